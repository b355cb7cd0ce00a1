from libc.stdint cimport int32_t, int64_t, uint8_t

from pysched.assembler.state cimport Assembly
from pysched.tables.target cimport OperandRule


cdef class Relocator:
    cdef Assembly unit
    cdef char **contents        # of each section
    cdef Record *found          # in the order of their fixups
    cdef Record *records        # by section
    cdef int32_t *starts        # of each section's records, and then their end
    cdef uint8_t *is_apart      # for the next record of each section
    cdef int32_t count, room

    cdef list tables(self)

# The order of relocations.

cdef struct Record:  # a relocation
    int64_t offset, addend
    const OperandRule *rule     # NULL in data
    int32_t section, symbol, kind, statement
    int32_t width               # 0 if nothing goes into the bytes
    int32_t serial              # its place in the order so far
    int32_t before, after       # its neighbours, while pairs are being made
    bint is_apart               # a fixup that needed no relocation lies before it
    bint needs_low              # the linker looks for the low part of its address after it


cdef Record *group_by_section(
    Assembly unit, const Record *records, int32_t count, int32_t *starts
) except NULL nogil
cdef void sort_by_offset(Record *records, int32_t count) noexcept nogil
cdef int pair_halves(Assembly unit, Record *records, int32_t count) except -1 nogil

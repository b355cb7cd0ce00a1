# The order of relocations.

from libc.stdint cimport int32_t, int64_t

from pysched.asm.output.unit cimport Unit
from pysched.tables.target cimport OperandRule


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
    Unit unit, const Record *records, int32_t count, int32_t *starts
) except NULL nogil
cdef void sort_by_offset(Record *records, int32_t count) noexcept nogil
cdef int pair_halves(Unit unit, Record *records, int32_t count) except -1 nogil

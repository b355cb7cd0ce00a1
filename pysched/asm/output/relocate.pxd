from libc.stdint cimport int32_t, uint8_t

from pysched.asm.output.ordering cimport Record
from pysched.asm.output.unit cimport Unit


cdef class Relocator:
    cdef Unit unit
    cdef char **contents        # of each section
    cdef Record *found          # in the order of their fixups
    cdef Record *records        # by section
    cdef int32_t *starts        # of each section's records, and then their end
    cdef uint8_t *is_apart      # for the next record of each section
    cdef int32_t count, room

    cdef list tables(self)

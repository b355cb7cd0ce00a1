# Unwind data for the saves that a pass has moved or dropped, and for a dropped frame pointer.
#
# The source's rules about such a register are left out. New ones say that it is in its slot from a
# save to a restore, or to the end of a block that has it among its `saved`.

from libc.stdint cimport int32_t

from pysched.base.registers cimport MAX_UNITS, RegisterSet
from pysched.base.storage cimport Text
from pysched.flow.graph cimport Block, Graph
from pysched.printer.writer cimport Lines


cdef class MovedSaves:
    cdef Graph graph
    cdef Lines lines
    cdef Text *texts          # by statement: what is written in its place; made when first needed
    cdef RegisterSet *moved   # by function: the registers that need new rules; likewise
    cdef int32_t function     # that the rest is about
    cdef int32_t slot[MAX_UNITS]
    cdef RegisterSet in_slots  # by the rules that have been written
    cdef bint is_unsure        # other rules may have overruled those

    cdef int plan(self, int32_t function) except -1 nogil
    cdef int replace(self, int32_t statement) except -1 nogil
    cdef list revised(self, list rules)
    cdef bint has_moved(self, const Block *block) noexcept nogil
    cdef int write_rules(self, const Block *block, int32_t after) except -1 nogil

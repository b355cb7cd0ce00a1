# Placing a block's `.cfi_*` directives in its new order, so that they are true at every address.
# The instructions that they describe never leave their block, so the state between blocks holds.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Graph
from pysched.printer.writer cimport Lines


cdef struct PlacedRule:
    int32_t statement
    int32_t after  # this many of the block's entries


cdef class FrameRules:
    cdef Graph graph
    cdef Lines lines
    cdef PlacedRule *rules
    cdef int32_t count, room

    cdef int32_t end_of_rules(self, const Block *block) noexcept nogil
    cdef int place_rules(self, const Block *block) except -1 nogil
    cdef int write_rules(self, int32_t after) except -1 nogil

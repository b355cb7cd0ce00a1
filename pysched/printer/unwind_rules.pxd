# Placing a block's `.cfi_*` directives in its new order, so that they are true at every address.
#
# The instructions that they describe stay in their block, so the state between blocks holds; the
# saves that do not get new rules, from moved_saves.pxd.
# A rule goes right after the last of the instructions that it waited for: from there on it is true,
# and whatever makes the rule before it false depends on one of those. Rules about one thing keep
# their order.

from libc.stdint cimport int32_t, uint8_t

from pysched.flow.graph cimport Block, Graph
from pysched.printer.moved_saves cimport MovedSaves
from pysched.printer.writer cimport Lines
from pysched.reader.unwind cimport RuleKind


cdef struct PlacedRule:
    int32_t statement
    RuleKind kind
    int32_t unit   # the register that it names, or NONE
    int32_t after  # this many of the block's entries


cdef class FrameRules:
    cdef Graph graph
    cdef Lines lines
    cdef MovedSaves saves
    cdef dict units          # by DWARF number; made when first needed
    cdef uint8_t *has_rules  # by statement: it lies after a `.cfi_startproc`; likewise
    cdef const Block *block
    cdef PlacedRule *rules
    cdef int32_t count, room
    cdef int32_t epilogue    # the entry from which rules must be made for the block, or NONE

    cdef int32_t end_of_rules(self, const Block *block) except -1 nogil
    cdef void clear(self, const Block *block) noexcept nogil
    cdef int place_rules(self, const Block *block) except -1 nogil
    cdef int write_rules(self, int32_t after) except -1 nogil

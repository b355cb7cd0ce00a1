# The order of a function's blocks in which its measured paths lose the fewest cycles to jumps.
#
# Blocks are `LaidPiece`s here, numbered as they lie now. The cost of an order counts what the model
# charges for each branch in the best form that the order allows, the jumps that it needs, and, if
# the model has an instruction cache, a little for each jump by how far it goes, and for each
# piece by how far it lies from the start, which packs the hottest into the fewest lines.
# A branch is relayed, by a jump further on, if it cannot reach or is cheaper as a forward one.

from libc.stdint cimport int32_t, int64_t

from pysched.base.storage cimport Arena
from pysched.tables.target cimport ControlCosts


cdef struct LaidPiece:

    int32_t goal[2]    # by way. One that always goes on has only NEXT, whether it jumps or falls
    double runs[2]
    double pull        # cycles that it loses for each byte before it
    int32_t size       # without such a jump
    int32_t reach      # of its branch, in bytes
    bint may_invert, may_relay
    bint is_glued      # to the piece after it, and its jump stays as it is
    int32_t address, position  # in the order that was costed last


cdef class OrderSearch:
    cdef Arena arena
    cdef LaidPiece *pieces
    cdef int32_t *order
    cdef int32_t *trial
    cdef int32_t count, hot_count  # the hot ones come first, and only their order is searched
    cdef ControlCosts control
    cdef double jump_cycles, jump_charge, line_waste
    cdef double spread_charge, pull  # for each byte
    cdef int32_t cache_size
    cdef int64_t effort
    cdef double cost

    cdef double cost_of(self, const int32_t *order, int32_t count) noexcept nogil
    cdef bint should_invert(self, int32_t piece, int32_t follower) noexcept nogil
    cdef bint should_relay(self, int32_t piece, int taken_way) noexcept nogil
    cdef int arrange(self, list hot, list cold) except -1

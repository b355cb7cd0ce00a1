from libc.stdint cimport int32_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Graph


cdef int find_loops(Graph graph) except -1 nogil


cdef inline bint is_inside(Graph graph, int block, int header) noexcept nogil:
    """Whether `block` is in the loop of `header`, at any depth."""
    cdef int loop = graph.blocks[block].loop
    while loop >= 0 and graph.blocks[loop].depth > graph.blocks[header].depth:
        loop = graph.blocks[loop].outer_loop
    return loop == header


cdef inline bint is_near(Graph graph, int block, int header, int levels) noexcept nogil:
    """Whether `is_inside` has at most so many levels of loops to climb."""
    return graph.blocks[block].depth - graph.blocks[header].depth <= levels


cdef bint is_shared(Graph graph, int32_t header) noexcept nogil

# The blocks of one loop.

cdef class Loop:
    cdef Graph graph
    cdef int32_t header
    cdef int32_t *members  # each comes after those that dominate it
    cdef int32_t count, room
    cdef int32_t latch     # the block with the only back edge, or NONE
    cdef int32_t size      # in instructions
    cdef float entries     # how often it is entered, for each entry to its function
    cdef bint is_regular   # it is entered at the header alone, and all its edges are known
    cdef bint is_innermost, has_calls
    cdef RegisterSet uses, defs
    cdef int32_t *marks    # by block: the last search that came there
    cdef int32_t *pending
    cdef int32_t mark, mark_room, pending_room
    cdef int32_t *outside  # while it is narrowed: the blocks that are left out
    cdef int32_t outside_count, outside_room

    cdef int collect(self, int32_t header, int most_levels=*) except -1 nogil
    cdef int collect_round(self, int32_t latch, int32_t header, int most_blocks) except -1 nogil
    cdef int narrow(self) except -1 nogil
    cdef void widen(self) noexcept nogil
    cdef bint holds(self, int32_t block) noexcept nogil
    cdef bint runs_every_trip(self, int32_t block) noexcept nogil
    cdef int way_out(self, int32_t block) noexcept nogil


cdef int32_t loop_at(Graph graph, int32_t statement) noexcept nogil

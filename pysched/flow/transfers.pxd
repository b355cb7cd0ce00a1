# Where in the file control goes at the exits that the graph has no edges for.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph


cdef struct Place:
    int32_t block, index


cdef class Transfers:
    cdef Graph graph
    cdef set taken      # the blocks whose address is taken
    cdef list indirect  # the blocks that may jump to those
    cdef set exposed    # the blocks that unknown code may enter
    cdef dict arrivals  # by block: the edges into it that the graph does not have
    cdef dict returns   # by block: what `callers_of` has found

    cdef tuple callers_of(self, int32_t block)
    cdef tuple search_back(self, list first_edges, list queue)
    cdef bint may_go_to_taken(self, int32_t block) noexcept nogil


cdef Place destination(Graph graph, int32_t block) noexcept nogil
cdef int32_t next_of(Graph graph, int32_t block) noexcept nogil

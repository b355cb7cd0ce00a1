from libc.stdint cimport int32_t, uint8_t

from pysched.base.registers cimport NONE, RegisterSet
from pysched.verifier.words cimport Version, Word


cdef struct WordEdge:  # words go by their `serial`
    int32_t source, goal
    int32_t next_out, next_in  # the next edge from that source, and to that goal, or NONE
    uint8_t is_in_table

cdef struct WordEnds:
    int32_t first_out, first_in
    uint8_t ends_call


cdef class ControlFlow:
    cdef Version code
    cdef WordEnds *ends
    cdef WordEdge *edges
    cdef int32_t edge_count, edge_room
    cdef dict calls       # by the last word that runs before each
    cdef dict callers     # those words, by callee
    cdef dict returns     # their last words, by function
    cdef dict tail_calls  # the callee or None, by the last word before it

    cdef list predecessors(self, Word word)
    cdef bint is_doubtful(self, const WordEdge *edge) noexcept
    cdef bint is_table_edge(self, Word word, Word successor) noexcept
    cdef list after(self, words, RegisterSet held, stops=*)
    cdef bint may_be_written(self, words, RegisterSet units) except -1


cdef inline bint has_one_way_in(ControlFlow flow, int32_t serial) noexcept:
    cdef int32_t first = flow.ends[serial].first_in
    return first != NONE and flow.edges[first].next_in == NONE

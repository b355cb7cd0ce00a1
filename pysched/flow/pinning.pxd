from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph


cdef int pin_instructions(Graph graph) except -1 nogil
cdef bint is_hinted(Graph graph, int32_t number) noexcept nogil

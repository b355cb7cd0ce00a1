from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph


cdef int connect(Graph graph) except -1
cdef int32_t block_named(Graph graph, int32_t symbol) noexcept nogil
cdef int32_t fallen_into(Graph graph, int32_t index) noexcept nogil

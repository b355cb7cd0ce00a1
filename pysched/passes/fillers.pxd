from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Graph


cdef int find_fillers(Graph graph) except -1
cdef bint drop_fillers(Graph graph, Block *block) noexcept nogil

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph


cdef int wipes_registers(Graph graph, int32_t function) except -1 nogil

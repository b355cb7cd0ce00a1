from pysched.flow.graph cimport Graph


cdef int connect(Graph graph) except -1

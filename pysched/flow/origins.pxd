from pysched.flow.graph cimport Graph


cdef int find_origins(Graph graph) except -1 nogil

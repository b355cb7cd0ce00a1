from pysched.flow.graph cimport Graph


cdef int close_hazards(Graph graph) except -1

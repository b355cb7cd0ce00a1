from pysched.flow.graph cimport Graph


cdef int protect_computed_jumps(Graph graph) except -1

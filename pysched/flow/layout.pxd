from pysched.flow.graph cimport Graph


cdef int protect_layout(Graph graph) except -1

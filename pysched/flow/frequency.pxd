from pysched.flow.graph cimport Graph


cdef int guess_branches(Graph graph) except -1 nogil
cdef int spread_frequencies(Graph graph) except -1 nogil

from pysched.flow.graph cimport Graph


cdef int find_frames(Graph graph) except -1

from pysched.flow.graph cimport Graph


cdef int pin_instructions(Graph graph) except -1 nogil

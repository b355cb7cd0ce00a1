from pysched.looping.draft cimport Draft


cdef int simplify_copies(Draft draft) except -1 nogil

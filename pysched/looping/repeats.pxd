from pysched.looping.draft cimport Draft


cdef int share_repeats(Draft draft) except -1 nogil

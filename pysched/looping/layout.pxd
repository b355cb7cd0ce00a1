from pysched.looping.draft cimport Draft


cdef int put_in_order(Draft draft) except -1 nogil

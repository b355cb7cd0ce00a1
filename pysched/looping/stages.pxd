from libc.stdint cimport int32_t

from pysched.looping.draft cimport Draft
from pysched.looping.shape cimport Loop


cdef enum:
    LONGEST_BODY = 256


cdef int split_stages(Draft draft, Loop loop, int32_t cut, bint runs_twice) except -1 nogil

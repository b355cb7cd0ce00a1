from libc.stdint cimport int32_t

from pysched.flow.loops cimport Loop
from pysched.passes.loops.draft cimport Draft


cdef enum:
    LONGEST_BODY = 256


cdef int split_stages(Draft draft, Loop loop, int32_t cut, bint runs_twice) except -1 nogil

# What limits a loop's speed, along the path that a trip is likeliest to take.

from libc.stdint cimport int32_t

from pysched.looping.shape cimport Loop
from pysched.timing.step cimport Pipeline


cdef enum:
    LONGEST_PATH = 1024

cdef struct Stop:
    int32_t block, index
    int32_t nops  # that run after it


cdef class Path:
    cdef Loop loop
    cdef Stop stops[LONGEST_PATH]
    cdef int32_t count  # 0 if there is no such path, or it is too long
    cdef Pipeline pipeline

    cdef void find(self) noexcept nogil
    cdef double steady_cycles(self) noexcept nogil
    cdef tuple resource_bound(self)
    cdef list dependences(self)
    cdef list memory_dependences(self)

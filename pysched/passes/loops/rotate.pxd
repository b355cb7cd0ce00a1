from libc.stdint cimport int32_t

from pysched.passes.loops.draft cimport Draft


cdef int duplicate_goal(Draft draft, int32_t block, int32_t longest, bint may_enter) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int shorten_jumps(BlockScheduler local, int32_t index) except -1 nogil

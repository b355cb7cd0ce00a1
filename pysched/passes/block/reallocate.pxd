from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int reallocate(BlockScheduler local, int32_t index, int variants) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int sink_from(BlockScheduler local, int32_t head) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int hoist_into(BlockScheduler local, int32_t head) except -1 nogil
cdef int hoist_from_join(BlockScheduler local, int32_t join) except -1 nogil
cdef int deposit(BlockScheduler local, int32_t destination, int32_t number) except -1 nogil

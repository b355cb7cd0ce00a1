from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int hoist_invariants(BlockScheduler local, int32_t header) except -1 nogil

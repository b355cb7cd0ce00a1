from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport BlockScheduler


cdef int order_operands(BlockScheduler local, int32_t index) except -1 nogil

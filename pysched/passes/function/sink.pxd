from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int sink_from(Context ctx, int32_t head) except -1 nogil

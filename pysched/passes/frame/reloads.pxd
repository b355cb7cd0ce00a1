from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int drop_reloads(Context ctx, int32_t first) except -1 nogil

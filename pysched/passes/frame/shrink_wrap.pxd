from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int drop_saves(Context ctx, int32_t first) except -1 nogil
cdef int wrap_saves(Context ctx, int32_t first) except -1 nogil

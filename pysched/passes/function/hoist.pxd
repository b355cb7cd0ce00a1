from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int hoist_into(Context ctx, int32_t head) except -1 nogil
cdef int hoist_from_join(Context ctx, int32_t join) except -1 nogil
cdef int deposit(Context ctx, int32_t destination, int32_t number) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int hoist_invariants(Context ctx, int32_t header) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int fold_offsets(Context ctx, int32_t index) except -1 nogil

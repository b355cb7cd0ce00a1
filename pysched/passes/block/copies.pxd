from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int remove_copies(Context ctx, int32_t index) except -1 nogil
cdef int merge_copy(Context ctx, int32_t index, int32_t position, bint of_source) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.context.block_scheduler cimport Context


cdef int spread_registers(Context ctx, int32_t index, int variants) except -1 nogil

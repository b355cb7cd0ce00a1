from libc.stdint cimport int32_t

from pysched.passes.loops.draft cimport Draft


cdef int sink_to_exits(
    Draft draft, int32_t head, bint may_reorder, double least, double byte_charge
) except -1 nogil

from libc.stdint cimport int32_t

from pysched.passes.loops.draft cimport Draft


cdef enum:
    LONGEST_TRACE = 10  # blocks

cdef struct HotTrace:
    int32_t source, count
    int32_t blocks[LONGEST_TRACE]
    int ways[LONGEST_TRACE]  # by which each is left for the next


cdef HotTrace trace_from(Draft draft, int32_t source, int32_t longest) noexcept nogil
cdef int copy_trace(Draft draft, const HotTrace *trace, int32_t count) except -1 nogil

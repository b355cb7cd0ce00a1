from libc.stdint cimport int32_t, int64_t

from pysched.flow.loops cimport Loop
from pysched.passes.loops.draft cimport Draft


from pysched.passes.loops.stages cimport Stages


cdef int split_stages(Draft draft, Loop loop, int32_t cut, bint runs_twice) except -1 nogil
cdef int lay_out_stages(
    Draft draft, int32_t prologue, const Stages *stages, float entries, int64_t least_trips
) except -1 nogil

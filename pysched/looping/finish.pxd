from libc.stdint cimport int32_t

from pysched.looping.draft cimport Draft
from pysched.passes.local cimport BlockScheduler


cdef struct Outcome:
    double saved    # cycles, for each entry to the function
    int32_t growth  # bytes
    bint is_valid


cdef int join_blocks(Draft draft) except -1 nogil
cdef void update_liveness(Draft draft) noexcept nogil
cdef Outcome finish(Draft draft) except * nogil
cdef int keep(Draft draft) except -1 nogil
cdef int tidy(BlockScheduler local, int32_t block) except -1 nogil

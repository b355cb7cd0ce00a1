# A profile's path as flat arrays, to be replayed through the instruction cache in any layout.

from libc.stdint cimport int32_t, uint64_t

from pysched.base.storage cimport Arena
from pysched.timing.cache cimport CacheState


cdef struct Fetch:  # one step
    int32_t owner   # whose address `offset` counts from
    int32_t size
    uint64_t offset

cdef struct Replayed:  # an excerpt, as a run of `steps`; those before `counted` warm the cache
    int32_t first, counted, end
    double weight


cdef class FetchPath:
    cdef Arena arena
    cdef CacheState cache
    cdef Fetch *steps
    cdef Replayed *excerpts
    cdef int32_t step_count, excerpt_count

    cdef double cycles(self, const uint64_t *addresses) noexcept nogil

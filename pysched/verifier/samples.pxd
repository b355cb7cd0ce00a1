from libc.stdint cimport int32_t, int64_t

from pysched.verifier.cutpoints cimport CutPoint
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.terms cimport TermRef, Terms


cdef struct Wanted:
    void *sample
    TermRef term


cdef class Inputs:  # what the samples that come from one root share
    cdef Terms terms
    cdef int64_t seed, count
    cdef list pool
    cdef KeyTable values  # by term, and by a sample's number with a side
    cdef Wanted *pending
    cdef int32_t pending_room
    cdef int64_t *operands
    cdef int32_t operand_room


cdef class Sample:
    cdef readonly CutPoint point
    cdef Sample previous
    cdef tuple traces  # that have led here
    cdef Inputs inputs
    cdef int64_t number

    cdef int64_t value_of(self, int side, TermRef term) except? -1


cdef class Samples:
    cdef int64_t seed
    cdef dict shortest, longer

    cpdef Sample nearest(self, CutPoint point)
    cpdef Sample wander(self, CutPoint point, int seed)


cdef Sample next_sample(CutPoint point, Sample previous)
cpdef list path_to(CutPoint point)
cdef bint test_alike(Sample one, TermRef before, Sample other, TermRef after) except -1


cdef inline int32_t events_in(int64_t history) noexcept:
    """The low word of a history's number counts its ordered events."""
    return <int32_t>history

# Trying the ways to change one innermost loop, and asking the model about each.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Thresholds
from pysched.flow.loops cimport Loop
from pysched.flow.trip_counts cimport Trips
from pysched.passes.loops.draft cimport Draft, Outcome
from pysched.passes.loops.unroll cimport Counter


cdef enum Method:
    AS_IT_IS, COUNTED, WITH_REMAINDER, WITH_TESTS, IN_STAGES

cdef struct Plan:
    Method method
    int32_t factor  # copies of the body; IN_STAGES: the position of the cut
    Outcome outcome
    double merit


cdef class Chooser:
    cdef Draft draft
    cdef Loop loop
    cdef const Thresholds *tuning
    cdef int32_t threshold, factor
    cdef double *miss_charges
    cdef Trips trips
    cdef Counter counter
    cdef bint has_counter
    cdef double cycles  # that the loop takes as it is, for each entry to its function
    cdef float scale    # by which `prepare` has multiplied the loop's frequencies
    cdef Plan best
    cdef list plans  # all that are worth their size

    cdef const char *obstacle(self) noexcept nogil
    cdef int prepare(self, bint may_simulate) except -1 nogil
    cdef Method method_for(self, int32_t factor) noexcept nogil
    cdef const Outcome *build(self, Method method, int32_t factor) except NULL nogil
    cdef int consider(self, Method method, int32_t factor) except -1 nogil
    cdef int consider_unrolling(self) except -1 nogil
    cdef int consider_stages(self) except -1 nogil
    cdef void conclude(self, bint is_changed) noexcept nogil
    cdef int adopt_best(self) except -1 nogil

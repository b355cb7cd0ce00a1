from libc.stdint cimport int32_t, int64_t

from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.words cimport Version, Word


cdef struct HazardStep:
    void *word       # the next, or None for unknown code
    void *jump       # in whose delay slots it lies, or None
    int32_t left     # how many of those are still to run
    int32_t distance  # how many instructions have run since the first
    bint is_straight  # the text has been followed so far
    bint is_jumped_to


cdef class HazardFinder:
    cdef Version code
    cdef int return_address
    cdef dict meant
    cdef list taken
    cdef dict return_points
    cdef HazardStep *steps
    cdef int32_t count, room
    cdef KeyTable memory  # of steps that a jump has led to, in which ways may meet
    cdef int64_t searches

    cdef bint may_fill(self, Word word, Word jump) except -1

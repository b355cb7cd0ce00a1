# Each of these builds its change in a Draft that it begins, for the caller to finish.

from libc.stdint cimport int32_t

from pysched.flow.loops cimport Loop
from pysched.flow.trip_counts cimport ExitTest, Trips
from pysched.passes.loops.draft cimport Draft


cdef enum:
    MOST_MEMBERS = 24

cdef struct Counter:  # a test of one register that counts towards another, in the loop's only latch
    ExitTest test
    int unit, compared, limit  # the first is the counter at the header
    int32_t step, lead         # `lead` is what the test sees beyond `unit + step`
    bint is_narrow

cdef struct Body:
    int32_t count
    int32_t hot                    # those up to the latch; the others are laid out after all copies
    int32_t members[MOST_MEMBERS]  # in the order of their layout, from the header round
    int32_t first_copy             # of the header. The others follow, member by member


cdef int32_t open_loop(Draft draft, Loop loop, int32_t copies, Body *body) except -2 nogil
cdef int32_t copy_body(
    Draft draft, Body *body, int32_t anchor, int32_t copies, int32_t peeled, float rounds
) except -1 nogil
cdef int32_t copy_of(const Body *body, int32_t trip, int32_t member) noexcept nogil

cdef bint find_counter(Draft draft, Loop loop, Counter *counter) noexcept nogil
cdef int unroll_counted(Draft draft, Loop loop, Trips trips, int32_t factor) except -1 nogil
cdef int unroll_with_tests(Draft draft, Loop loop, int32_t factor) except -1 nogil
cdef int unroll_with_remainder(
    Draft draft, Loop loop, const Counter *counter, int32_t factor
) except -1 nogil

cdef int simplify_copies(Draft draft) except -1 nogil

cdef int share_repeats(Draft draft) except -1 nogil

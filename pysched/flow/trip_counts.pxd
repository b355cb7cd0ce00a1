# Trip counts. A trip is one run of the header, so a loop that is entered makes at least one.

from libc.stdint cimport int32_t, int64_t

from pysched.flow.loops cimport Loop
from pysched.flow.sums cimport Sum
from pysched.tables.target cimport Operator


cdef struct Side:  # of a comparison
    int unit       # the register that is compared; NONE for a number
    Sum value      # over the registers at the start of the trip
    int64_t step   # from one trip to the next

cdef struct ExitTest:  # the loop goes on while `left relation right`
    int32_t block
    int32_t index      # of the instruction that compares: the jump, or one that it looks at
    int way_out
    Operator relation
    Side left, right
    int bits           # in which the two sides count

cdef struct Trips:
    int64_t most  # 0 if no bound is known
    bint is_exact
    int32_t block  # whose test gives the bound


cdef Sum step_of(Loop loop, Sum value) noexcept nogil
cdef bint read_test(Loop loop, int32_t block, ExitTest *test) noexcept nogil
cdef bint has_full_width(Loop loop, const ExitTest *test) noexcept nogil
cdef Trips count_trips(Loop loop, bint may_simulate) noexcept nogil

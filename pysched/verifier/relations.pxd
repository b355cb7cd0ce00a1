# What is known of some unknown numbers of one width: equations, bounds and comparisons.

from libc.stdint cimport int32_t, uint64_t

from pysched.verifier.linear cimport Basis, Linear
from pysched.verifier.progressions cimport Interval, Progression


cdef enum:
    NEVER, ALWAYS, UNDECIDED  # answers, of which the first two are False and True
    MOST_LISTED = 256

cdef struct Solved:
    int32_t unknown
    Linear value

cdef struct Bounded:
    uint64_t signature  # of the unknowns of `total`
    Linear total  # with no constant, and a first factor that is positive if negating makes it so
    Progression numbers

cdef struct LessThan:  # whether `left` is less than `right`
    bint is_signed
    Linear left
    Linear right
    Linear result

cdef struct UnknownList:  # in rising order; any that it has no room for are left out
    int count
    int32_t items[MOST_LISTED]

cdef struct RangeSearch:
    Linear total
    int position
    Progression found


cdef class Relations:
    cdef readonly int bits
    cdef uint64_t mask
    cdef uint64_t solved  # the signature of the unknowns that have values
    cdef Solved *values  # an unknown that has one is mentioned nowhere else
    cdef Bounded *bounds
    cdef LessThan *orderings
    cdef int32_t value_count, bound_count, ordering_count
    cdef int32_t value_capacity, bound_capacity, ordering_capacity

    cpdef Relations copy(self)
    cdef bint mentions(self, int32_t unknown) noexcept
    cdef void collect_solved(self, UnknownList *found, int32_t limit) noexcept
    cdef void collect_unknowns(self, UnknownList *found, int32_t limit) noexcept
    cdef void reduce(self, Linear *total) noexcept
    cpdef Linear reduced(self, Linear total) noexcept

    cdef bint own_bound(self, const Linear *total, Progression *found) noexcept
    cpdef Progression range_of(self, Linear total) noexcept
    cpdef bint lies_in(self, Linear total, Progression numbers) noexcept
    cpdef int is_zero(self, Linear total) noexcept
    cpdef Linear result(self, bint is_signed, Linear left, Linear right) noexcept

    cpdef int restrict(self, Linear total, Progression numbers) except -1
    cpdef int equate(self, Linear zero) except -1
    cpdef int exclude_zero(self, Linear total, bint is_wanted) except -1
    cpdef int order(self, LessThan test, bint is_wanted) except -1
    cdef int record(self, LessThan test) except -1
    cpdef int note_test(self, Linear difference) except -1
    cdef int assign(self, int32_t unknown, const Linear *value) except -1

    cpdef Relations restated(self, Basis basis)
    cdef int settle_results(self) except -1
    cpdef bint follows_from(self, Relations other) noexcept
    cdef bint gives(self, const LessThan *test) noexcept
    cdef LessThan *find_ordering(self, bint is_signed, Linear *left, Linear *right) noexcept

    cdef Bounded *_find_bound(self, const Linear *total, int sign) noexcept
    cdef bint _next_range(self, RangeSearch *search) noexcept
    cdef int _is_less(self, bint is_signed, Linear *left, Linear *right) noexcept
    cdef Interval _ends(self, bint is_signed, Linear *total) noexcept
    cdef int _trim(self, bint is_signed, Linear *total, uint64_t low, uint64_t high) except -1


cdef Relations no_relations(int bits)
cdef void collect(UnknownList *found, const Linear *total, int32_t limit) noexcept

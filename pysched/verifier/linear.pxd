# Sums of unknowns with whole coefficients, modulo a power of two.

from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t


cdef enum:
    MOST_PARTS = 8
    # The `count` of a sum that has outgrown the struct. Nothing is known of its value: it is not
    # constant, it equals no sum, not even itself, and whatever is made of it is too long as well.
    TOO_LONG = -1

cdef struct Linear:  # its numbers are held sign-extended
    int16_t bits
    int16_t count
    int64_t constant
    int32_t unknowns[MOST_PARTS]  # in rising order
    int64_t factors[MOST_PARTS]  # none is zero

cdef struct Restatement:  # `unknown` stands for `new`, in new unknowns, plus `rest`, in old ones
    int32_t unknown
    Linear new
    Linear rest

cdef struct BasisRow:  # one sum, in old unknowns and in new ones
    int32_t pivot
    int64_t factor  # of the pivot in `old`
    Linear old
    Linear new


cdef inline int64_t wrapped(int64_t number, int bits) noexcept nogil:
    return <int64_t>(<uint64_t>number << 64 - bits) >> 64 - bits


cdef inline uint64_t magnitude(int64_t number) noexcept nogil:
    return -<uint64_t>number if number < 0 else <uint64_t>number


cdef inline int64_t exact_quotient(int64_t number, int64_t divisor) noexcept nogil:
    """Return zero if there would be a remainder."""
    if divisor == 1 or divisor == -1:
        return number * divisor
    return 0 if number % divisor else number // divisor


cdef inline Linear constant_sum(int bits, int64_t number) noexcept nogil:
    cdef Linear total
    total.bits, total.count, total.constant = bits, 0, wrapped(number, bits)
    return total


cdef inline Linear variable(int bits, int32_t unknown) noexcept nogil:
    cdef Linear total
    total.bits, total.count, total.constant = bits, 1, 0
    total.unknowns[0], total.factors[0] = unknown, 1
    return total


cdef inline Linear with_constant(Linear total, int64_t number) noexcept nogil:
    total.constant = wrapped(number, total.bits)
    return total


cdef inline bint is_nil(const Linear *total) noexcept nogil:
    return not (total.count or total.constant)


cdef inline int64_t factor_of(const Linear *total, int32_t unknown) noexcept nogil:
    cdef int index
    for index in range(total.count):
        if total.unknowns[index] == unknown:
            return total.factors[index]
    return 0


cdef inline bint share_unknown(const Linear *one, const Linear *other) noexcept nogil:
    cdef int index
    for index in range(one.count):
        if factor_of(other, one.unknowns[index]):
            return True
    return False


cdef inline bint same_parts(const Linear *one, const Linear *other, int sign) noexcept nogil:
    """Whether `one` is `sign` times `other`, but for a constant."""
    cdef int index
    if one.count != other.count or one.count == TOO_LONG:
        return False
    for index in range(one.count):
        if one.unknowns[index] != other.unknowns[index]:
            return False
        if one.factors[index] != wrapped(sign * other.factors[index], one.bits):
            return False
    return True


cdef inline bint same_sum(const Linear *one, const Linear *other) noexcept nogil:
    return one.constant == other.constant and same_parts(one, other, 1)


cdef void add_multiple(Linear *total, const Linear *other, int64_t times) noexcept nogil


cdef inline Linear combined(Linear total, const Linear *other, int64_t times) noexcept nogil:
    add_multiple(&total, other, times)
    return total


cdef inline Linear scaled(const Linear *total, int64_t times) noexcept nogil:
    return combined(constant_sum(total.bits, 0), total, times)


cdef inline void add_variable(Linear *total, int32_t unknown, int64_t times) noexcept nogil:
    cdef Linear part = variable(total.bits, unknown)
    add_multiple(total, &part, times)


cdef class Basis:
    cdef int32_t spare  # an old unknown that is never a pivot
    cdef bint has_zeros  # some rows are equations
    cdef BasisRow *rows
    cdef Restatement *waiting
    cdef Restatement *redundant  # the new unknowns that add nothing, but perhaps the `spare`
    cdef int32_t row_count, waiting_count, redundant_count
    cdef int32_t row_capacity, waiting_capacity, redundant_capacity

    cpdef int define(self, int32_t unknown, Linear meaning) except -1
    cdef int finish(self) except -1
    cdef int take_as_zero(self, Linear zero) except -1
    cdef bint restate(self, Linear *total) noexcept
    cdef void _split(self, Restatement *split) noexcept
    cdef int _absorb(self, Restatement *split, bint has_waited) except -1

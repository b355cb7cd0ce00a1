# Evenly spaced sets of machine numbers, which may wrap around.

from libc.stdint cimport uint64_t


cdef struct Progression:  # the numbers from `first` to `first + length`, `step` apart
    uint64_t mask  # the modulus, less one
    uint64_t first
    uint64_t length  # a multiple of the step, and no more than the mask
    uint64_t step  # zero for a single number
    # The values nearest to its ends at which some test changes its outcome. They guide `widened`.
    bint has_stops
    uint64_t stop_below
    uint64_t stop_above

cdef struct Interval:  # unsigned, and with both ends
    uint64_t low
    uint64_t high


cdef inline Progression progression(
    uint64_t mask, uint64_t first, uint64_t length, uint64_t step
) noexcept nogil:
    return Progression(mask, first & mask, length, step if length else 0, False, 0, 0)


cdef inline Progression ring(uint64_t mask, uint64_t first, uint64_t step) noexcept nogil:
    """Return all that any number of steps leads to, so that only the low bits are known."""
    step &= -step & mask
    return progression(mask, first, -step & mask, step)


cdef inline Progression extended_words(uint64_t mask) noexcept nogil:
    """Return the numbers of a wide machine that are 32 bits, sign-extended."""
    return progression(mask, -<uint64_t>0x80000000U, 0xFFFFFFFFU, 1)


cdef inline uint64_t step_count(Progression numbers) noexcept nogil:
    return numbers.length // numbers.step if numbers.step > 1 else numbers.length


cdef inline bint is_ring(Progression numbers) noexcept nogil:
    return numbers.step and numbers.step - 1 == numbers.mask - numbers.length


cdef inline Progression shifted(Progression numbers, uint64_t amount) noexcept nogil:
    numbers.first = numbers.first + amount & numbers.mask
    numbers.stop_below += amount
    numbers.stop_above += amount
    return numbers


cdef inline Progression negated(Progression numbers) noexcept nogil:
    numbers.first = -(numbers.first + numbers.length) & numbers.mask
    numbers.stop_below, numbers.stop_above = -numbers.stop_above, -numbers.stop_below
    return numbers


cdef inline Interval ends(Progression numbers) noexcept nogil:
    if numbers.length > numbers.mask - numbers.first:
        return Interval(0, numbers.mask)
    return Interval(numbers.first, numbers.first + numbers.length)


cpdef bint includes(Progression numbers, uint64_t number) noexcept
cpdef bint covers(Progression numbers, Progression other) noexcept
cpdef Progression added(Progression numbers, Progression other) noexcept
cpdef Progression hull(Progression numbers, Progression other) noexcept
cpdef Progression stopping(Progression numbers, uint64_t stop) noexcept
cpdef Progression excluding(Progression numbers, uint64_t number) noexcept
cpdef Progression between(Progression numbers, uint64_t low, uint64_t high) noexcept
cpdef Progression widened(Progression numbers, Progression earlier) noexcept

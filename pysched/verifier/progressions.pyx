"""Evenly spaced sets of machine numbers, which may wrap around."""


cpdef bint includes(Progression numbers, uint64_t number) noexcept:
    cdef uint64_t offset = number - numbers.first & numbers.mask
    return offset <= numbers.length and is_multiple(offset, numbers.step)


cpdef bint covers(Progression numbers, Progression other) noexcept:
    cdef uint64_t offset = other.first - numbers.first & numbers.mask
    if not (includes(numbers, other.first) and is_multiple(other.step, numbers.step)):
        return False
    return is_ring(numbers) or other.length <= numbers.length - offset


cpdef Progression added(Progression numbers, Progression other) noexcept:
    numbers.first += other.first
    return lengthened(numbers, numbers.length, other.length, gcd(numbers.step, other.step))


cpdef Progression hull(Progression numbers, Progression other) noexcept:
    cdef Progression best = reaching(numbers, other), second = reaching(other, numbers)
    if is_ring(best) != is_ring(second):
        best = second if is_ring(best) else best
    elif is_ring(best) or best.length == second.length:
        best = second if step_count(second) < step_count(best) else best
    elif second.length < best.length:
        best = second
    return with_stops_of(with_stops_of(best, numbers), other)


cpdef Progression stopping(Progression numbers, uint64_t stop) noexcept:
    cdef Progression mirror = negated(numbers)
    if not numbers.has_stops or headroom(numbers, stop) < headroom(numbers, numbers.stop_above):
        numbers.stop_above = stop
    if not numbers.has_stops or headroom(mirror, -stop) < headroom(mirror, mirror.stop_above):
        numbers.stop_below = stop
    numbers.has_stops = True
    return numbers


cpdef Progression excluding(Progression numbers, uint64_t number) noexcept:
    """Leave a number out, if it is at an end and not the only one."""
    cdef uint64_t offset = number - numbers.first & numbers.mask
    if not (numbers.step and includes(numbers, number)):
        return numbers
    if is_ring(numbers) or not offset:
        return part(numbers, number + numbers.step, numbers.length - numbers.step)
    if offset == numbers.length:
        return part(numbers, numbers.first, offset - numbers.step)
    return numbers


cpdef Progression between(Progression numbers, uint64_t low, uint64_t high) noexcept:
    """Leave out what lies beyond two unsigned bounds, unless nothing is left."""
    cdef uint64_t step = numbers.step, first = numbers.first, last = first + numbers.length
    if not step or numbers.length > numbers.mask - first or low > last or high < first:
        return numbers
    if low > first:
        first = last - (last - low) // step * step
    if high < last:
        last = numbers.first + (high - numbers.first) // step * step
    return part(numbers, first, last - first) if first <= last else numbers


cpdef Progression widened(Progression numbers, Progression earlier) noexcept:
    """Grow it as far as it seems to be going. On a wide machine, words stay words at first."""
    cdef Progression wide = extrapolated(numbers, earlier), words = extended_words(numbers.mask)
    if numbers.mask <= words.length or covers(words, wide) or not covers(words, numbers):
        return wide
    cdef uint64_t step = numbers.step, first = (numbers.first - words.first) % step
    cdef uint64_t length = (words.length - first) // step * step
    return progression(numbers.mask, words.first + first, length, step)


cdef Progression extrapolated(Progression numbers, Progression earlier) noexcept:
    """Go on growing as it has since `earlier`, up to just before the next stop."""
    cdef uint64_t step = numbers.step, room
    if numbers.length == earlier.length or not step:
        numbers.has_stops = False
        return numbers
    if numbers.first != earlier.first:
        if negated(numbers).first == negated(earlier).first:
            return negated(extrapolated(negated(numbers), negated(earlier)))
    elif numbers.has_stops:
        room = max(headroom(numbers, numbers.stop_above) // step, 1) - 1
        return lengthened(numbers, numbers.length, room * step, step)
    return ring(numbers.mask, numbers.first, step)


cdef inline bint is_multiple(uint64_t number, uint64_t step) noexcept:
    return not (number % step if step & step - 1 else number & step - 1)


cdef uint64_t gcd(uint64_t one, uint64_t other) noexcept:
    while other and one != 1:
        one, other = other, one % other
    return one


cdef inline uint64_t headroom(Progression numbers, uint64_t stop) noexcept:
    """Return how far up a stop is, from just after the last number but one."""
    return stop - (numbers.first + numbers.length - numbers.step + 1) & numbers.mask


cdef Progression lengthened(
    Progression start, uint64_t length, uint64_t more, uint64_t step
) noexcept:
    if more > start.mask - length:  # it overtakes itself
        return ring(start.mask, start.first, step)
    return progression(start.mask, start.first, length + more, step)


cdef Progression reaching(Progression start, Progression other) noexcept:
    """Return a progression that begins like one, and goes on until it has all of both."""
    cdef uint64_t offset = other.first - start.first & start.mask
    cdef uint64_t step = gcd(gcd(start.step, other.step), offset)
    if offset <= start.length and other.length <= start.length - offset:
        return progression(start.mask, start.first, start.length, step)
    return lengthened(start, offset, other.length, step)


cdef Progression part(Progression numbers, uint64_t first, uint64_t length) noexcept:
    return with_stops_of(progression(numbers.mask, first, length, numbers.step), numbers)


cdef Progression with_stops_of(Progression numbers, Progression other) noexcept:
    if other.has_stops:
        return stopping(stopping(numbers, other.stop_below), other.stop_above)
    return numbers

"""What is known of some unknown numbers of one width: equations, bounds and comparisons.

Any fact may be forgotten, and one with a sum that is too long always is.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from pysched.base.storage cimport append, reserve
from pysched.verifier.linear cimport (
    TOO_LONG, Restatement, add_multiple, add_variable, combined, constant_sum, factor_of, is_nil,
    magnitude, same_parts, same_sum, scaled, with_constant,
)
from pysched.verifier.progressions cimport (
    added, between, covers, ends, excluding, includes, negated, progression, ring, shifted,
    step_count, stopping,
)


cdef Relations no_relations(int bits):
    cdef Relations known = Relations.__new__(Relations)
    known.bits, known.mask = bits, ~<uint64_t>0 >> 64 - bits
    return known


@cython.final
@cython.freelist(8)
cdef class Relations:
    def __init__(self, int bits):
        self.bits, self.mask = bits, no_relations(bits).mask

    def __dealloc__(self):
        free(self.values)
        free(self.bounds)
        free(self.orderings)

    def facts(self):
        """Return the values, the bounds and the comparisons, as plain data."""
        return (
            [self.values[index] for index in range(self.value_count)],
            [self.bounds[index] for index in range(self.bound_count)],
            [self.orderings[index] for index in range(self.ordering_count)],
        )

    cpdef Relations copy(self):
        cdef Relations new = no_relations(self.bits)
        new.solved, new.value_count = self.solved, self.value_count
        new.bound_count, new.ordering_count = self.bound_count, self.ordering_count
        fill(&new.values, &new.value_capacity, self.values, self.value_count, sizeof(Solved))
        fill(&new.bounds, &new.bound_capacity, self.bounds, self.bound_count, sizeof(Bounded))
        fill(
            &new.orderings, &new.ordering_capacity,
            self.orderings, self.ordering_count, sizeof(LessThan),
        )
        return new

    cdef bint mentions(self, int32_t unknown) noexcept:
        cdef Solved *solved
        cdef Bounded *bound
        cdef LessThan *test
        for solved in self.values[:self.value_count]:
            if solved.unknown == unknown or factor_of(&solved.value, unknown):
                return True
        for bound in self.bounds[:self.bound_count]:
            if factor_of(&bound.total, unknown):
                return True
        for test in self.orderings[:self.ordering_count]:
            if factor_of(&test.left, unknown) or factor_of(&test.right, unknown):
                return True
            if factor_of(&test.result, unknown):
                return True
        return False

    cdef void collect_solved(self, UnknownList *found, int32_t limit) noexcept:
        """Add the unknowns of the equations, if they are numbered below `limit`."""
        cdef Solved *solved
        for solved in self.values[:self.value_count]:
            if solved.unknown < limit:
                enlist(found, solved.unknown)
            collect(found, &solved.value, limit)

    cdef void collect_unknowns(self, UnknownList *found, int32_t limit) noexcept:
        """Likewise for those of all the facts."""
        cdef Bounded *bound
        cdef LessThan *test
        self.collect_solved(found, limit)
        for bound in self.bounds[:self.bound_count]:
            collect(found, &bound.total, limit)
        for test in self.orderings[:self.ordering_count]:
            collect(found, &test.left, limit)
            collect(found, &test.right, limit)
            collect(found, &test.result, limit)

    cdef void reduce(self, Linear *total) noexcept:
        """Replace the unknowns that have values."""
        cdef Linear old
        cdef Solved *solved
        cdef int index
        if not signature(total) & self.solved:
            return
        old = total[0]
        total.count = 0
        for index in range(old.count):
            for solved in self.values[:self.value_count]:
                if solved.unknown == old.unknowns[index]:
                    add_multiple(total, &solved.value, old.factors[index])
                    break
            else:
                add_variable(total, old.unknowns[index], old.factors[index])

    cpdef Linear reduced(self, Linear total) noexcept:
        self.reduce(&total)
        return total

    def ranges(self, Linear total):
        """Return every set that is known to hold a sum."""
        cdef RangeSearch search = RangeSearch(total, 0, ring(self.mask, 0, 1))
        found = []
        while self._next_range(&search):
            found.append(search.found)
        return found

    cdef Bounded *_find_bound(self, const Linear *total, int sign) noexcept:
        cdef uint64_t wanted = signature(total)
        cdef Bounded *bound
        for bound in self.bounds[:self.bound_count]:
            if bound.signature == wanted and same_parts(&bound.total, total, sign):
                return bound
        return NULL

    cdef bint own_bound(self, const Linear *total, Progression *found) noexcept:
        """Find the bound that there is on a reduced sum itself."""
        cdef Bounded *bound
        if total.count <= 0:
            return False
        bound = self._find_bound(total, 1 if total.factors[0] > 0 else -1)
        if bound:
            found[0] = bound.numbers if total.factors[0] > 0 else negated(bound.numbers)
            found[0] = shifted(found[0], total.constant)
        return bound != NULL

    cdef bint _next_range(self, RangeSearch *search) noexcept:
        """Find sets that each hold the sum: from its own bound, from two others, and from none."""
        cdef Linear *total = &search.total
        cdef Linear rest
        cdef Bounded *bound
        cdef int index, sign, last = 2 * self.bound_count + 1
        cdef uint64_t unknowns, step = 0
        if not search.position:
            self.reduce(total)
            search.position = 1 if total.count > 0 else last
            if self.own_bound(total, &search.found):
                return True
        unknowns = signature(total)
        while search.position < last:
            bound, sign = &self.bounds[search.position - 1 >> 1], 1 if search.position & 1 else -1
            search.position += 1
            if bound.signature & unknowns:
                rest = combined(total[0], &bound.total, -sign)
                if self.own_bound(&rest, &search.found):
                    search.found = added(
                        search.found, bound.numbers if sign > 0 else negated(bound.numbers)
                    )
                    return True
        if search.position > last:
            return False
        search.position += 1
        for index in range(total.count):
            step |= total.factors[index]
        search.found = ring(self.mask, total.constant, 1 if total.count == TOO_LONG else step)
        return True

    cpdef Progression range_of(self, Linear total) noexcept:
        cdef RangeSearch search
        cdef Progression best
        search.total, search.position = total, 0
        self._next_range(&search)
        best = search.found
        while self._next_range(&search):
            if step_count(search.found) < step_count(best):
                best = search.found
        return best

    cpdef bint lies_in(self, Linear total, Progression numbers) noexcept:
        cdef RangeSearch search
        search.total, search.position = total, 0
        while self._next_range(&search):
            if covers(numbers, search.found):
                return True
        return False

    cpdef int is_zero(self, Linear total) noexcept:
        cdef RangeSearch search
        search.total, search.position = total, 0
        while self._next_range(&search):
            if not includes(search.found, 0):
                return False
            if not search.found.step:
                return True
        return UNDECIDED

    cdef LessThan *find_ordering(self, bint is_signed, Linear *left, Linear *right) noexcept:
        cdef LessThan *test
        for test in self.orderings[:self.ordering_count]:
            if test.is_signed == is_signed and same_sum(&test.left, left):
                if same_sum(&test.right, right):
                    return test
        return NULL

    cpdef Linear result(self, bint is_signed, Linear left, Linear right) noexcept:
        """Return the value of a comparison, or a sum that is too long if it is not known."""
        cdef LessThan *known
        cdef int outcome
        self.reduce(&left)
        self.reduce(&right)
        known = self.find_ordering(is_signed, &left, &right)
        if not known or known.result.count:
            outcome = self._is_less(is_signed, &left, &right)
            if outcome != UNDECIDED:
                return constant_sum(self.bits, outcome)
        left.count = TOO_LONG
        return known.result if known else left

    cdef Interval _ends(self, bint is_signed, Linear *total) noexcept:
        """Signed numbers are moved up by half the modulus, which keeps their order."""
        return ends(shifted(self.range_of(total[0]), self.mask // 2 + 1 if is_signed else 0))

    cdef int _is_less(self, bint is_signed, Linear *left, Linear *right) noexcept:
        cdef Interval ours, theirs, gap
        cdef LessThan *test
        cdef RangeSearch search
        cdef Linear *low
        cdef Linear *high
        cdef Linear rise, fall
        cdef uint64_t least
        cdef int holds
        if same_sum(left, right):
            return False
        ours, theirs = self._ends(is_signed, left), self._ends(is_signed, right)
        if ours.high < theirs.low or ours.low >= theirs.high:
            return ours.high < theirs.low
        gap = ends(self.range_of(combined(right[0], left, -1)))
        if gap.low and gap.high <= self.mask - ours.high:  # adding that cannot wrap
            return True
        gap = ends(self.range_of(combined(left[0], right, -1)))
        if gap.high <= self.mask - theirs.high:
            return False
        for test in self.orderings[:self.ordering_count]:
            if test.is_signed != is_signed or test.result.count:
                continue
            low, high, least = &test.right, &test.left, 0
            if test.result.constant:
                low, high, least = high, low, 1
            # Nothing wraps between two numbers that are known to be in order.
            for holds in range(1, -1, -1):
                rise = combined((left if holds else right)[0], low, -1)
                fall = combined(high[0], right if holds else left, -1)
                if rise.count or fall.count or rise.constant < 0 or fall.constant < 0:
                    continue
                search.total, search.position = combined(high[0], low, -1), 0
                while self._next_range(&search):
                    least = max(least, ends(search.found).low)
                if least >= <uint64_t>rise.constant + <uint64_t>fall.constant + <uint64_t>holds:
                    return holds
        return UNDECIDED

    cpdef int restrict(self, Linear total, Progression numbers) except -1:
        """Of two bounds on one sum, the smaller is kept."""
        cdef Bounded bound
        cdef Bounded *known
        self.reduce(&total)
        if total.count <= 0 or (numbers.length == self.mask and numbers.step == 1):
            return 0
        if total.factors[0] < 0:
            total, numbers = scaled(&total, -1), negated(numbers)
        numbers = shifted(numbers, -total.constant)
        known = self._find_bound(&total, 1)
        if not known:
            bound = Bounded(signature(&total), with_constant(total, 0), numbers)
            append(&self.bounds, &self.bound_count, &self.bound_capacity, &bound, sizeof(Bounded))
        elif step_count(numbers) <= step_count(known.numbers):
            known.numbers = numbers
        return 0

    cdef int assign(self, int32_t unknown, const Linear *value) except -1:
        """Give a value to an unknown that has none. The caller removes all other mention of it."""
        reserve(&self.values, &self.value_capacity, self.value_count + 1, sizeof(Solved))
        self.values[self.value_count] = Solved(unknown, value[0])
        self.value_count += 1
        self.solved |= signature_bit(unknown)
        return 0

    cpdef int equate(self, Linear zero) except -1:
        cdef int index, count, pivot = -1
        cdef int32_t unknown
        cdef int64_t sign
        cdef Solved solved
        self.reduce(&zero)
        for index in range(zero.count):
            pivot = index if magnitude(zero.factors[index]) == 1 else pivot
        if pivot < 0:
            return self.restrict(zero, progression(self.mask, 0, 0, 0))
        unknown, sign = zero.unknowns[pivot], zero.factors[pivot]
        # Each array is filled again from its own items, which are never overtaken.
        count, self.value_count = self.value_count, 0
        for index in range(count):
            solved = self.values[index]
            add_multiple(&solved.value, &zero, -sign * factor_of(&solved.value, unknown))
            if solved.value.count != TOO_LONG:
                self.assign(solved.unknown, &solved.value)
        zero = scaled(&zero, -sign)
        add_variable(&zero, unknown, 1)
        self.assign(unknown, &zero)
        count, self.bound_count = self.bound_count, 0
        for index in range(count):
            self.restrict(self.bounds[index].total, self.bounds[index].numbers)
        count, self.ordering_count = self.ordering_count, 0
        for index in range(count):
            self.record(self.orderings[index])
        return 0

    cpdef int exclude_zero(self, Linear total, bint is_wanted) except -1:
        """Unless it `is_wanted`, this only trims a bound that there is."""
        cdef Progression numbers
        cdef Bounded *bound
        self.reduce(&total)
        if total.count <= 0:
            return 0
        if not self.own_bound(&total, &numbers):
            if not is_wanted:
                return 0
            numbers = self.range_of(total)
        if is_wanted and includes(excluding(numbers, 0), 0):
            bound = self._find_bound(&total, 1 if total.factors[0] > 0 else -1)
            if bound:
                remove(self.bounds, &self.bound_count, bound - self.bounds, sizeof(Bounded))
            numbers = ring(self.mask, numbers.first, numbers.step)
        return self.restrict(total, excluding(numbers, 0))

    cdef int _trim(self, bint is_signed, Linear *total, uint64_t low, uint64_t high) except -1:
        cdef uint64_t bias = self.mask // 2 + 1 if is_signed else 0
        cdef Progression numbers
        if self.own_bound(total, &numbers):
            self.restrict(total[0], shifted(between(shifted(numbers, bias), low, high), bias))
        return 0

    cpdef int order(self, LessThan test, bint is_wanted) except -1:
        """Take the outcome of a comparison. Unless it `is_wanted`, this only trims bounds."""
        cdef uint64_t holds = test.result.constant, end
        cdef Linear *lower = &test.left if holds else &test.right
        cdef Linear *upper = &test.right if holds else &test.left
        cdef Linear earlier = test.result
        cdef LessThan *known
        self.reduce(lower)
        self.reduce(upper)
        known = self.find_ordering(test.is_signed, &test.left, &test.right)
        if known:
            earlier = known.result
            remove(self.orderings, &self.ordering_count, known - self.orderings, sizeof(LessThan))
        end = self._ends(test.is_signed, upper).high
        if end >= holds:
            self._trim(test.is_signed, lower, 0, end - holds)
        end = self._ends(test.is_signed, lower).low
        if end <= self.mask - holds:
            self._trim(test.is_signed, upper, end + holds, self.mask)
        if is_wanted or not earlier.count:
            self.record(test)
        return self.equate(combined(earlier, &test.result, -1))

    cdef int record(self, LessThan test) except -1:
        cdef LessThan *known
        self.reduce(&test.left)
        self.reduce(&test.right)
        self.reduce(&test.result)
        if min(test.left.count, test.right.count, test.result.count) == TOO_LONG:
            return 0
        known = self.find_ordering(test.is_signed, &test.left, &test.right)
        if known:  # `equate` would move what its caller may be walking through
            self.restrict(combined(known.result, &test.result, -1), progression(self.mask, 0, 0, 0))
            known.result = test.result if known.result.count else known.result
        elif test.left.count or test.right.count or test.result.count:
            append(
                &self.orderings, &self.ordering_count, &self.ordering_capacity,
                &test, sizeof(LessThan),
            )
        return 0

    cpdef int note_test(self, Linear difference) except -1:
        cdef Progression numbers
        self.reduce(&difference)
        if self.own_bound(&difference, &numbers):
            self.restrict(difference, stopping(numbers, 0))
        return 0

    cpdef Relations restated(self, Basis basis):
        """Return what is known of the new unknowns of a basis, which stand for reduced sums."""
        cdef Relations new = no_relations(self.bits)
        cdef Restatement *split
        cdef Bounded *bound
        cdef Linear total, zero
        cdef LessThan test
        cdef int index
        basis.finish()
        for split in basis.redundant[:basis.redundant_count]:
            new.assign(split.unknown, &split.new)
        for bound in self.bounds[:self.bound_count]:
            if not bound.numbers.step:  # it may be an equation that can be solved now
                total = zero = with_constant(bound.total, -bound.numbers.first)
                new.equate(total) if basis.restate(&total) else basis.take_as_zero(zero)
        for bound in self.bounds[:self.bound_count]:
            total = bound.total
            if bound.numbers.step and basis.restate(&total):
                new.restrict(total, bound.numbers)
        for index in range(self.ordering_count):
            test = self.orderings[index]
            if basis.restate(&test.left) and basis.restate(&test.right):
                if basis.restate(&test.result):
                    new.record(test)
        new.settle_results()
        return new

    cdef int settle_results(self) except -1:
        """Give its value to the result of a comparison that has been decided since it was made."""
        cdef LessThan *test
        cdef int index = 0, outcome
        while index < self.ordering_count:
            test = &self.orderings[index]
            index += 1
            if test.result.count:
                outcome = self._is_less(test.is_signed, &test.left, &test.right)
                if outcome != UNDECIDED:
                    self.equate(with_constant(test.result, test.result.constant - outcome))
        return 0

    cpdef bint follows_from(self, Relations other) noexcept:
        cdef Solved *solved
        cdef Bounded *bound
        cdef LessThan *test
        cdef Linear zero
        for solved in self.values[:self.value_count]:
            zero = solved.value
            add_variable(&zero, solved.unknown, -1)
            other.reduce(&zero)
            if not is_nil(&zero) and not (zero.count and other.is_zero(zero) == ALWAYS):
                return False
        for bound in self.bounds[:self.bound_count]:
            if not other.lies_in(bound.total, bound.numbers):
                return False
        for test in self.orderings[:self.ordering_count]:
            if not other.gives(test):
                return False
        return True

    cdef bint gives(self, const LessThan *test) noexcept:
        cdef Linear result = self.result(test.is_signed, test.left, test.right)
        cdef Linear wanted = self.reduced(test.result)
        return same_sum(&result, &wanted)


cdef inline uint64_t signature_bit(int32_t unknown) noexcept:
    return <uint64_t>1 << (unknown & 63)


cdef inline uint64_t signature(const Linear *total) noexcept:
    """Sums whose signatures have no bit in common share no unknown."""
    cdef uint64_t found = 0
    cdef int index
    for index in range(total.count):
        found |= signature_bit(total.unknowns[index])
    return found


cdef void collect(UnknownList *found, const Linear *total, int32_t limit) noexcept:
    cdef int index
    for index in range(total.count):
        if total.unknowns[index] < limit:
            enlist(found, total.unknowns[index])


cdef void enlist(UnknownList *found, int32_t unknown) noexcept:
    cdef int index = found.count
    while index and found.items[index - 1] > unknown:
        index -= 1
    if found.count < MOST_LISTED and not (index and found.items[index - 1] == unknown):
        place = &found.items[index]
        memmove(place + 1, place, (found.count - index) * sizeof(int32_t))
        found.items[index] = unknown
        found.count += 1


cdef int fill(void *array, int32_t *capacity, void *items, int32_t count, size_t size) except -1:
    if count:
        reserve(array, capacity, count, size)
        memcpy((<void **>array)[0], items, count * size)
    return 0


cdef void remove(void *items, int32_t *count, size_t index, size_t size) noexcept:
    count[0] -= 1
    memmove(items + index * size, items + (index + 1) * size, (count[0] - index) * size)

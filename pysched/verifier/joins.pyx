"""What holds in both of two cases.

Each equation comes from elimination. Each bound and comparison is a guess, tried against both.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from pysched.base.storage cimport append
from pysched.verifier.linear cimport (
    Basis, Linear, Restatement, add_variable, combined, constant_sum, exact_quotient, factor_of,
    is_nil, magnitude, same_parts, scaled, share_unknown, variable, with_constant,
)
from pysched.verifier.progressions cimport Progression, covers, hull, is_ring, widened
from pysched.verifier.relations cimport (
    ALWAYS, Bounded, LessThan, Solved, UnknownList, no_relations,
)

cdef enum:
    MOST_BOUNDS = 48  # with so many, no more are looked for
    MOST_ORDERINGS = 24
    DRIFT = -1  # an unknown that is 0 in the first case and 1 in the second

cdef struct SumList:
    Linear *items
    int32_t count
    int32_t capacity

cdef struct Drift:  # a sum that is zero in the first case, and `size` in the second
    uint64_t size
    Linear total


cpdef Relations join(Relations earlier, Relations later, Widening widens):
    cdef Joiner joiner = Joiner.__new__(Joiner)
    cdef Linear *drift
    joiner.earlier, joiner.later, joiner.widens = earlier, later, widens
    joiner.joined = no_relations(earlier.bits)
    joiner.share_equations()
    if joiner.has_unsolved:
        joiner.keep_implied(earlier, later)
        joiner.keep_implied(later, earlier)
    for drift in joiner.drifts.items[:joiner.drifts.count]:
        joiner.keep_bound(drift[0], True)
    joiner.seeks_more = widens != FIRMLY or joiner.joined.value_count < earlier.value_count
    joiner.keep_facts(earlier)
    if joiner.seeks_more:
        joiner.drifts.count = 0
        joiner.keep_facts(later)
    joiner.joined.settle_results()
    return joiner.joined


@cython.final
cdef class Joiner:
    cdef Relations earlier, later, joined
    cdef bint widens, seeks_more, has_unsolved
    cdef SumList drifts  # one of each size
    cdef SumList lost  # the sums that are zero in the case at hand, but not in both
    cdef SumList tried
    cdef SumList variants
    cdef Drift *all_drifts  # the smallest first
    cdef int32_t drift_count, drift_capacity

    def __dealloc__(self):
        free(self.drifts.items)
        free(self.lost.items)
        free(self.tried.items)
        free(self.variants.items)
        free(self.all_drifts)

    cdef int share_equations(self) except -1:
        cdef Basis basis = Basis.__new__(Basis)
        cdef Restatement *split
        cdef Drift *drifts
        cdef int index, smaller
        cdef UnknownList unknowns
        cdef int32_t unknown
        cdef Linear total
        unknowns.count, basis.spare = 0, DRIFT
        self.earlier.collect_solved(&unknowns, INT32_MAX)
        self.later.collect_solved(&unknowns, INT32_MAX)
        self.use_unsolved(basis, self.earlier)
        self.use_unsolved(basis, self.later)
        for unknown in unknowns.items[:unknowns.count]:
            total = variable(self.joined.bits, unknown)
            basis.define(unknown, either(self.earlier.reduced(total), self.later.reduced(total)))
        basis.finish()
        for split in basis.redundant[:basis.redundant_count]:
            if split.rest.count:
                self.add_drift(split)
            else:
                self.joined.assign(split.unknown, &split.new)
        drifts = self.all_drifts
        for index in range(self.drift_count):
            for smaller in range(index - 1, -1, -1):
                if not drifts[index].size % drifts[smaller].size:
                    self.joined.equate(combined(
                        drifts[index].total, &drifts[smaller].total,
                        -(drifts[index].size // drifts[smaller].size),
                    ))
                    break
            if index + 1 == self.drift_count or drifts[index + 1].size != drifts[index].size:
                push(&self.drifts, drifts[index].total)
        return 0

    cdef int use_unsolved(self, Basis basis, Relations case) except -1:
        """An equation with no factor of one is held as a bound."""
        cdef Bounded *bound
        cdef Linear zero, nil = constant_sum(case.bits, 0)
        for bound in case.bounds[:case.bound_count]:
            if not bound.numbers.step:
                self.has_unsolved = True
                zero = with_constant(bound.total, -bound.numbers.first)
                basis.take_as_zero(either(zero, nil) if case is self.earlier else either(nil, zero))
        return 0

    cdef int add_drift(self, Restatement *split) except -1:
        cdef int64_t size = split.rest.factors[0]
        cdef Linear total = combined(variable(self.joined.bits, split.unknown), &split.new, -1)
        cdef Drift drift = Drift(magnitude(size), scaled(&total, 1 if size > 0 else -1))
        cdef int index = append(
            &self.all_drifts, &self.drift_count, &self.drift_capacity, &drift, sizeof(Drift)
        )
        while index and comes_before(&drift, &self.all_drifts[index - 1]):
            self.all_drifts[index] = self.all_drifts[index - 1]
            index -= 1
        self.all_drifts[index] = drift
        return 0

    cdef int keep_implied(self, Relations case, Relations other) except -1:
        """Elimination misses some equations that follow from unsolved ones."""
        cdef Solved *solved
        cdef Linear zero
        for solved in case.values[:case.value_count]:
            zero = solved.value
            add_variable(&zero, solved.unknown, -1)
            if other.is_zero(zero) == ALWAYS:
                self.joined.equate(zero)
        return 0

    cdef int keep_facts(self, Relations case) except -1:
        """What one case says of a sum, it may have meant of another that is equal there."""
        cdef Solved *solved
        cdef Bounded *bound
        cdef LessThan *test
        cdef Linear zero, rest
        self.lost.count = 0
        for solved in case.values[:case.value_count]:
            zero = solved.value
            add_variable(&zero, solved.unknown, -1)
            rest = self.joined.reduced(zero)
            if not is_nil(&rest):
                push(&self.lost, zero)
        for bound in case.bounds[:case.bound_count]:
            self.keep_bound(bound.total, True)
            if self.seeks_more:
                self.keep_bounds_like(bound)
        for test in case.orderings[:case.ordering_count]:
            self.keep_ordering(test)
        for test in case.orderings[:case.ordering_count * self.seeks_more]:
            self.keep_orderings_like(test[0], False)
            self.keep_orderings_like(test[0], True)
        return 0

    cdef int keep_bounds_like(self, Bounded *bound) except -1:
        cdef Linear *other
        self.variants.count = 0
        if not is_ring(bound.numbers):
            for other in self.drifts.items[:self.drifts.count]:
                self.add_shifts(&bound.total, other)
            if bound.numbers.step > 1 and not self.joined.lies_in(bound.total, bound.numbers):
                for other in self.lost.items[:self.lost.count]:
                    self.add_shifts(&bound.total, other)
        self.add_synonyms(&bound.total)
        for other in self.variants.items[:self.variants.count]:
            if self.joined.bound_count < MOST_BOUNDS:
                self.keep_bound(other[0], False)
        return 0

    cdef int keep_orderings_like(self, LessThan test, bint varies_right) except -1:
        cdef Linear *operand = &test.right if varies_right else &test.left
        cdef Linear *other
        self.variants.count = 0
        if operand.count:
            push(&self.variants, with_constant(operand[0], 0))
        for other in self.drifts.items[:self.drifts.count]:
            if not operand.count or share_unknown(operand, other):
                self.add_shifts(operand, other)
        self.add_synonyms(operand)
        for other in self.variants.items[:self.variants.count]:
            operand[0] = other[0]
            if self.joined.ordering_count >= MOST_ORDERINGS:
                break
            if not same_parts(&test.left, &test.right, 1):
                self.keep_ordering(&test)
        return 0

    cdef int add_shifts(self, Linear *total, Linear *shift) except -1:
        push(&self.variants, combined(total[0], shift, 1))
        return push(&self.variants, combined(total[0], shift, -1))

    cdef int add_synonyms(self, Linear *total) except -1:
        """Add the sum with one unknown put in other terms."""
        cdef Linear *zero
        cdef int64_t times
        cdef int index
        for zero in self.lost.items[:self.lost.count]:
            for index in range(zero.count):
                times = exact_quotient(factor_of(total, zero.unknowns[index]), zero.factors[index])
                if times:
                    push(&self.variants, combined(total[0], zero, -times))
                    break
        return 0

    cdef int keep_bound(self, Linear total, bint may_grow) except -1:
        cdef Progression ours, theirs, both
        cdef Linear *other
        self.joined.reduce(&total)
        total.constant = 0
        if total.count <= 0:
            return 0
        for other in self.tried.items[:self.tried.count]:
            if same_parts(other, &total, 1):
                return 0
        ours, theirs = telling_range(self.earlier, total), telling_range(self.later, total)
        if may_grow or covers(ours, theirs):
            push(&self.tried, total)
            both = hull(ours, theirs)
            self.joined.restrict(total, widened(both, ours) if self.widens and ours.step else both)
        return 0

    cdef int keep_ordering(self, LessThan *test) except -1:
        if not self.joined.find_ordering(test.is_signed, &test.left, &test.right):
            if self.earlier.gives(test) and self.later.gives(test):
                self.joined.record(test[0])
        return 0


cdef Linear either(Linear ours, Linear theirs) noexcept:
    """Return one sum for both cases: the first in even unknowns, and the second in odd ones.

    Those of the case that does not apply are zero. So it is zero if each sum is, in its own case.
    """
    cdef int index
    for index in range(ours.count):
        ours.unknowns[index] *= 2
    for index in range(theirs.count):
        theirs.unknowns[index] += theirs.unknowns[index] + 1
    add_variable(&ours, DRIFT, theirs.constant - ours.constant)
    theirs.constant = 0
    return combined(ours, &theirs, 1)


cdef Progression telling_range(Relations known, Linear total) noexcept:
    """A sum's own bound may be the larger, and yet leave out the number that matters."""
    cdef Progression numbers
    known.reduce(&total)
    return numbers if known.own_bound(&total, &numbers) else known.range_of(total)


cdef bint comes_before(Drift *one, Drift *other) noexcept:
    cdef int index
    if one.size != other.size:
        return one.size < other.size
    for index in range(min(one.total.count, other.total.count)):
        if one.total.unknowns[index] != other.total.unknowns[index]:
            return one.total.unknowns[index] < other.total.unknowns[index]
        if one.total.factors[index] != other.total.factors[index]:
            return one.total.factors[index] < other.total.factors[index]
    return one.total.count < other.total.count


cdef inline int push(SumList *sums, Linear total) except -1:
    return append(&sums.items, &sums.count, &sums.capacity, &total, sizeof(Linear))

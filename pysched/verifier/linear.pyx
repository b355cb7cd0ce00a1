"""Sums of unknowns with whole coefficients, modulo a power of two."""

cimport cython
from libc.stdlib cimport free

from pysched.base.storage cimport append, reserve


cdef enum:
    NOUGHT = -2  # in place of a new unknown


cdef void add_multiple(Linear *total, const Linear *other, int64_t times) noexcept nogil:
    cdef Linear first
    cdef int ours = 0, theirs = 0, bits = total.bits
    cdef int32_t unknown
    cdef int64_t factor
    total.constant = wrapped(total.constant + times * other.constant, bits)
    if other.count == TOO_LONG:
        total.count = TOO_LONG
    if not other.count or total.count == TOO_LONG:
        return
    first, total.count = total[0], 0
    while ours < first.count or theirs < other.count:
        if theirs == other.count or (
            ours < first.count and first.unknowns[ours] < other.unknowns[theirs]
        ):
            unknown, factor = first.unknowns[ours], first.factors[ours]
            ours += 1
        else:
            unknown, factor = other.unknowns[theirs], times * other.factors[theirs]
            theirs += 1
            if ours < first.count and first.unknowns[ours] == unknown:
                factor += first.factors[ours]
                ours += 1
            factor = wrapped(factor, bits)
        if factor and total.count == MOST_PARTS:
            total.count = TOO_LONG
            return
        if factor:
            total.unknowns[total.count], total.factors[total.count] = unknown, factor
            total.count += 1


@cython.final
@cython.freelist(4)
cdef class Basis:
    """Gaussian elimination, to restate sums of old unknowns by new ones.

    It divides only where that is exact, so it may miss a way to do so, but finds no wrong one.
    """

    def __cinit__(self):
        self.spare = -1

    def __dealloc__(self):
        free(self.rows)
        free(self.waiting)
        free(self.redundant)

    cpdef int define(self, int32_t unknown, Linear meaning) except -1:
        """Take on a new unknown, with the sum of old ones that it stands for."""
        cdef Restatement split
        split.unknown, split.rest = unknown, meaning
        split.new = constant_sum(meaning.bits, 0)
        return self._absorb(&split, False)

    cdef int finish(self) except -1:
        """Call this after the last `define`."""
        cdef int index
        for index in range(self.waiting_count):
            self._absorb(&self.waiting[index], True)
        self.waiting_count = 0
        return 0

    cdef int take_as_zero(self, Linear zero) except -1:
        """Use an equation between old unknowns."""
        cdef Restatement split
        split.unknown, split.new, split.rest = NOUGHT, constant_sum(zero.bits, 0), zero
        cdef int32_t count = self.redundant_count
        self._absorb(&split, True)
        self.has_zeros, self.redundant_count = True, count
        return 0

    cdef bint restate(self, Linear *total) noexcept:
        """Put a sum in new unknowns. If that fails, what is left in it means nothing."""
        cdef Restatement split
        split.new, split.rest = constant_sum(total.bits, 0), total[0]
        self._split(&split)
        total[0] = split.new
        return not split.rest.count and total.count != TOO_LONG

    cdef void _split(self, Restatement *split) noexcept:
        """Move all that can be moved from `rest` to `new`."""
        cdef BasisRow *row
        cdef int64_t times
        split.new.constant = wrapped(split.new.constant + split.rest.constant, split.new.bits)
        split.rest.constant = 0
        for row in self.rows[:self.row_count]:
            if split.rest.count <= 0:
                return
            times = factor_of(&split.rest, row.pivot)
            if times:
                times = exact_quotient(times, row.factor)
                add_multiple(&split.new, &row.new, times)
                add_multiple(&split.rest, &row.old, -times)

    cdef int _absorb(self, Restatement *split, bint has_waited) except -1:
        cdef int index, pivot = -1
        cdef int64_t *factors = split.rest.factors
        cdef BasisRow *row
        self._split(split)
        if self.has_zeros:  # a later row may have brought back a multiple of an equation
            self._split(split)
        if split.rest.count == TOO_LONG or split.new.count == TOO_LONG:
            return 0
        for index in range(split.rest.count):
            if split.rest.unknowns[index] != self.spare:
                if pivot < 0 or magnitude(factors[index]) < magnitude(factors[pivot]):
                    pivot = index
        if pivot < 0:
            return append(
                &self.redundant, &self.redundant_count, &self.redundant_capacity,
                split, sizeof(Restatement),
            )
        if magnitude(factors[pivot]) != 1 and not has_waited:  # another may have it with no factor
            return append(
                &self.waiting, &self.waiting_count, &self.waiting_capacity,
                split, sizeof(Restatement),
            )
        reserve(&self.rows, &self.row_capacity, self.row_count + 1, sizeof(BasisRow))
        row = &self.rows[self.row_count]
        self.row_count += 1
        row.pivot, row.factor, row.old = split.rest.unknowns[pivot], factors[pivot], split.rest
        row.new = scaled(&split.new, -1)
        if split.unknown != NOUGHT:
            add_variable(&row.new, split.unknown, 1)
        return 0

"""What holds of the registers of both versions at a cut point, and so which way a branch goes.

On a wide machine the low words of the registers have relations of their own, since counters that
are kept sign-extended add up only there. An invariant is a tuple of the Relations of each width.
"""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, pop_unit
from pysched.base.storage cimport reserve
from pysched.tables.target cimport (
    ADD, AND, EQ, LT, LTU, MUL, NUMBER, SEXT, SLL, SUB, Operator, apply,
)
from pysched.verifier cimport terms as k
from pysched.verifier.joins cimport join
from pysched.verifier.linear cimport (
    TOO_LONG, Basis, add_multiple, constant_sum, is_nil, same_sum, variable, wrapped,
)
from pysched.verifier.progressions cimport Progression, extended_words, progression, ring
from pysched.verifier.relations cimport UNDECIDED, LessThan, UnknownList, collect, no_relations
from pysched.verifier.terms cimport addend_of, base_of, is_comparison, is_operator


cdef enum:
    EFFORT = 4  # of following one value along an edge, in terms that could be made meanwhile
    DEEPEST_ADDRESS = 8
    DEEPEST_READING = 400
    # Unknowns are numbered: addresses, which both versions share, then registers, then all else.
    FIRST_REGISTER = (1 << 28) + 128
    FIRST_PASSING = FIRST_REGISTER + 2 * MAX_UNITS

cdef enum:  # keys in `traits`
    VAGUENESS, WHOLE_ADDRESS, ADDRESS_NUMBER


@cython.final
@cython.freelist(4)
cdef class Checkpoint:
    pass


@cython.final
cdef class Deduction:
    """Reads the terms of a routine's traces, one cut point at a time, by its invariant."""

    def __init__(self, Terms terms not None):
        self.terms, self.is_wide = terms, terms.bits > LOW_WORD
        self.places, self.traits = KeyTable(), KeyTable()

    def __dealloc__(self):
        free(self.readings)

    cdef tuple nothing_known(self):
        whole = no_relations(self.terms.bits)
        return (whole, no_relations(LOW_WORD)) if self.is_wide else (whole,)

    cdef int begin(self, tuple invariant) except -1:
        self.whole = (<Relations>invariant[0]).copy()
        self.low = (<Relations>invariant[1]).copy() if self.is_wide else self.whole
        self.reading_count, self.fresh = 0, FIRST_PASSING
        return 0

    cdef int name_constants(self, int side, Facts facts, RegisterSet units) except -1:
        """A trace starts with terms in some registers, of which the invariant speaks by name."""
        cdef int unit
        cdef int32_t unknown
        cdef TermRef term, base
        while (unit := pop_unit(&units)) != NONE and unit < facts.width:
            term, unknown = facts.values[unit], register_unknown(side, unit)
            if term == NULL or term.kind == NUMBER:
                continue
            base = base_of(self.terms, term)
            if self.whole.mentions(unknown) or (self.is_wide and self.low.mentions(unknown)):
                if address_in(self, base) == NULL and not is_vague(self, base):
                    note(self, side, base, shifted(unknown_sums(self, unknown), -addend_of(term)))
        return 0

    cdef Checkpoint save(self):
        cdef Checkpoint checkpoint = Checkpoint.__new__(Checkpoint)
        checkpoint.whole = self.whole.copy()
        checkpoint.low = self.low.copy() if self.is_wide else checkpoint.whole
        checkpoint.reading_count, checkpoint.fresh = self.reading_count, self.fresh
        return checkpoint

    cdef void restore(self, Checkpoint checkpoint) noexcept:
        """Forget all that has been read or assumed since. A checkpoint serves once."""
        self.whole, self.low = checkpoint.whole, checkpoint.low
        self.reading_count, self.fresh = checkpoint.reading_count, checkpoint.fresh

    cdef Sums sums(self, int side, TermRef term) except *:
        cdef Sums value
        if not evaluate(self, side, term, &value, 0):
            return fresh_sums(self)
        return value

    cdef int outcome(self, int side, TermRef condition) except -1:
        """Return whether a condition holds, or UNDECIDED."""
        cdef Sums value = self.sums(side, condition), zero = constant_sums(self, 0)
        cdef int is_zero = is_same(self, &value, &zero)
        return is_zero if is_zero == UNDECIDED else not is_zero

    cdef int assume(self, int side, TermRef condition, bint holds, Interest interest) except -1:
        """Take in the outcome of a branch."""
        cdef bint is_wanted = interest != BOUNDS
        cdef Relations whole = self.whole
        cdef LessThan *test
        if not is_comparison(condition):
            return 0
        cdef Sums left = self.sums(side, condition.args[0])
        cdef Sums right = self.sums(side, condition.args[1])
        cdef Linear result = constant_sum(whole.bits, holds)
        if condition.kind != EQ:
            return whole.order(
                LessThan(condition.kind == LT, left.whole, right.whole, result), is_wanted
            )
        for test in whole.orderings[:whole.ordering_count]:
            if left.whole.count and is_nil(&right.whole) and same_sum(&test.result, &left.whole):
                result.constant = not holds
                return whole.order(
                    LessThan(test.is_signed, test.left, test.right, result), is_wanted
                )
        cdef Sums gap = difference(left, &right)
        if holds:
            return self.equate(gap, whole.bits)
        if not (self.is_wide and is_extended(self, &left) and is_extended(self, &right)):
            return whole.exclude_zero(gap.whole, interest == OUTCOMES)
        whole.exclude_zero(gap.whole, False)  # this keeps the bounds that say so
        return self.low.exclude_zero(gap.low, interest == OUTCOMES)

    cdef int equate(self, Sums zero, int bits) except -1:
        """Take so many low bits of a value to be zero."""
        if bits == self.whole.bits:
            self.whole.equate(zero.whole)
        return self.low.equate(zero.low) if self.is_wide else 0

    cdef tuple invariant_after(self, tuple traces, const RegisterSet *units):
        """Return what holds of some registers of each version when its trace has run."""
        cdef Basis whole = Basis.__new__(Basis)
        cdef Basis low = Basis.__new__(Basis) if self.is_wide else None
        cdef Sums values[2 * MAX_UNITS]
        cdef int32_t unknowns[2 * MAX_UNITS]
        cdef int32_t address
        cdef RegisterSet left
        cdef int side, unit, index, count = 0
        cdef UnknownList addresses
        for side in range(2):
            left = units[side]
            while (unit := pop_unit(&left)) != NONE:
                values[count] = self.sums(side, (<Trace>traces[side]).value_of(unit))
                unknowns[count] = register_unknown(side, unit)
                count += 1
        cdef int64_t facts = self.whole.bound_count + self.whole.ordering_count
        self.terms.effort -= EFFORT * (count + 10) + facts * facts  # a join tries them in pairs
        if self.address_count:
            addresses.count = 0
            self.whole.collect_unknowns(&addresses, FIRST_REGISTER)
            self.low.collect_unknowns(&addresses, FIRST_REGISTER)
            for index in range(count):
                collect(&addresses, &values[index].whole, FIRST_REGISTER)
                collect(&addresses, &values[index].low, FIRST_REGISTER)
            for address in addresses.items[:addresses.count]:
                define(self, whole, low, address, unknown_sums(self, address))
        for index in range(count):
            define(self, whole, low, unknowns[index], values[index])
        if self.is_wide:
            return self.whole.restated(whole), self.low.restated(low)
        return (self.whole.restated(whole),)


cdef bint follows(tuple invariant, tuple other) noexcept:
    cdef Py_ssize_t index
    for index in range(len(invariant)):
        if not (<Relations>invariant[index]).follows_from(<Relations>other[index]):
            return False
    return True


cdef tuple joined(tuple earlier, tuple later, Widening widens):
    """Return what holds in both cases: `earlier` itself, if all of that does."""
    cdef Relations ours, theirs
    cdef list results = None
    cdef Py_ssize_t index
    for index in range(len(earlier)):
        ours, theirs = <Relations>earlier[index], <Relations>later[index]
        if not ours.follows_from(theirs):
            results = results or list(earlier)
            is_weaker = not widens and theirs.follows_from(ours)
            results[index] = theirs if is_weaker else join(ours, theirs, widens)
    return tuple(results) if results else earlier


cdef inline int define(
    Deduction self, Basis whole, Basis low, int32_t unknown, Sums value
) except -1:
    reduce(self, &value)
    whole.define(unknown, value.whole)
    return low.define(unknown, value.low) if self.is_wide else 0


cdef inline int32_t register_unknown(int side, int unit) noexcept:
    return FIRST_REGISTER + 2 * unit + side


cdef inline Sums unknown_sums(Deduction self, int32_t unknown) noexcept:
    return Sums(variable(self.whole.bits, unknown), variable(self.low.bits, unknown))


cdef inline Sums fresh_sums(Deduction self) noexcept:
    self.fresh += 1
    return unknown_sums(self, self.fresh - 1)


cdef inline Sums constant_sums(Deduction self, int64_t number) noexcept:
    return Sums(constant_sum(self.whole.bits, number), constant_sum(self.low.bits, number))


cdef inline Sums shifted(Sums value, int64_t amount) noexcept:
    value.whole.constant = wrapped(value.whole.constant + amount, value.whole.bits)
    value.low.constant = wrapped(value.low.constant + amount, value.low.bits)
    return value


cdef inline void accumulate(Sums *value, const Sums *other, int64_t times) noexcept:
    add_multiple(&value.whole, &other.whole, times)
    add_multiple(&value.low, &other.low, times)


cdef Sums difference(Sums value, const Sums *other) noexcept:
    accumulate(&value, other, -1)
    return value


cdef inline void reduce(Deduction self, Sums *value) noexcept:
    self.whole.reduce(&value.whole)
    if self.is_wide:
        self.low.reduce(&value.low)
    else:
        value.low = value.whole


cdef TermSums *note(Deduction self, int side, TermRef term, Sums value) except NULL:
    reserve(&self.readings, &self.reading_room, self.reading_count + 1, sizeof(TermSums))
    self.readings[self.reading_count] = TermSums(term, side, False, value)
    self.places.put(term, NULL, side)[0] = self.reading_count
    self.reading_count += 1
    return &self.readings[self.reading_count - 1]


cdef bint evaluate(Deduction self, int side, TermRef term, Sums *value, int depth) except -1:
    """Find a term's reduced sums, and return whether it has any, which a vague one has not."""
    cdef const int64_t *place
    cdef const TermSums *known
    cdef bint is_definite = True
    if term.kind == NUMBER:
        value[0] = constant_sums(self, term.code)
        return True
    if term.kind == k.REGISTER and 0 <= term.code < MAX_UNITS:
        value[0] = unknown_sums(self, register_unknown(side, term.code))
    elif term.kind == k.OFFSET:
        is_definite = evaluate(self, side, term.args[0], value, depth + 1)
        value[0] = shifted(value[0], term.code) if is_definite else value[0]
        return is_definite
    else:
        place = self.places.find(term, NULL, side)
        known = &self.readings[place[0]] if place and place[0] < self.reading_count else NULL
        if known and known.term == term and known.side == side:
            value[0], is_definite = known.sums, not known.is_vague
        else:
            is_definite = depth < DEEPEST_READING and derive(self, side, term, value, depth)
            note(self, side, term, value[0]).is_vague = not is_definite
    if is_definite:
        reduce(self, value)
    return is_definite


cdef bint derive(Deduction self, int side, TermRef term, Sums *value, int depth) except -1:
    cdef Sums right
    cdef int64_t *number
    cdef TermRef address = address_in(self, term)
    if address != NULL:
        number = self.traits.put(base_of(self.terms, address), NULL, ADDRESS_NUMBER)
        if not number[0]:
            self.address_count += 1
            number[0] = self.address_count
        value[0] = shifted(unknown_sums(self, number[0]), addend_of(address))
        return True
    if not is_operator(term.kind):
        value[0] = fresh_sums(self)
        return not is_vague(self, term)
    if not evaluate(self, side, term.args[1], &right, depth + 1):
        return False
    if not evaluate(self, side, term.args[0], value, depth + 1):
        return False
    operate(self, <Operator>term.kind, value, &right)
    if value.whole.count == TOO_LONG or value.low.count == TOO_LONG:
        value[0] = fresh_sums(self)
    return True


cdef int operate(Deduction self, Operator kind, Sums *left, Sums *right) except -1:
    """Leave the result in `left`."""
    cdef int64_t number = right.whole.constant
    cdef bint is_number = not right.whole.count
    if kind == ADD or kind == SUB:
        accumulate(left, right, 1 if kind == ADD else -1)
    elif is_number and not left.whole.count:
        left[0] = constant_sums(self, apply(kind, left.whole.constant, number, self.whole.bits))
    elif is_number and (kind == SLL or kind == MUL):
        right[0], left[0] = left[0], constant_sums(self, 0)
        accumulate(left, right, apply(kind, 1, number, self.whole.bits))
    elif kind == EQ or kind == LT or kind == LTU:
        left[0] = compared(self, kind, left, right)
    elif is_number and kind == SEXT and number == LOW_WORD and self.is_wide:
        extend(self, left)
    elif is_number and kind == AND and 0 < number <= 0x7FFFFFFF and not number & number + 1:
        left[0] = masked(self, left, number + 1)
    else:
        left[0] = fresh_sums(self)
    return 0


cdef Sums compared(Deduction self, Operator kind, Sums *left, Sums *right) except *:
    cdef Sums gap = difference(left[0], right), result = fresh_sums(self)
    cdef int outcome
    self.whole.note_test(gap.whole)
    if self.is_wide:
        self.low.note_test(gap.low)
    if kind == EQ:
        outcome = is_same(self, left, right)
        return result if outcome == UNDECIDED else constant_sums(self, outcome)
    cdef Linear value = self.whole.result(kind == LT, left.whole, right.whole)
    if value.count == TOO_LONG:
        self.whole.record(LessThan(kind == LT, left.whole, right.whole, result.whole))
        return result
    if not value.count:
        return constant_sums(self, value.constant)
    return Sums(value, result.low if self.is_wide else value)


cdef int is_same(Deduction self, const Sums *left, const Sums *right) noexcept:
    cdef Sums gap = difference(left[0], right)
    cdef int outcome = self.whole.is_zero(gap.whole)
    if outcome != UNDECIDED or not self.is_wide:
        return outcome
    outcome = self.low.is_zero(gap.low)
    if outcome and not (is_extended(self, left) and is_extended(self, right)):
        return UNDECIDED
    return outcome


cdef bint is_extended(Deduction self, const Sums *value) noexcept:
    return self.whole.lies_in(value.whole, extended_words(self.whole.mask))


cdef int extend(Deduction self, Sums *value) except -1:
    if not value.low.count:
        value[0] = constant_sums(self, value.low.constant)
        return 0
    if not is_extended(self, value):
        value.whole = fresh_sums(self).whole
    return self.whole.restrict(value.whole, extended_words(self.whole.mask))


cdef Sums masked(Deduction self, const Sums *value, uint64_t size) except *:
    """Split a value into a multiple of `size`, which is a power of two, and the rest."""
    cdef Progression bound = self.whole.range_of(value.whole)
    if bound.length < size - (bound.first & size - 1):  # the multiple is always the same
        return shifted(value[0], -(bound.first & -size))
    if bound.step & size - 1 and self.is_wide:
        bound = self.low.range_of(value.low)
    if not bound.step & size - 1:
        return constant_sums(self, bound.first & size - 1)
    cdef Sums rest = fresh_sums(self), multiple = difference(value[0], &rest)
    note_split(self.whole, multiple.whole, rest.whole, size)
    if self.is_wide:
        note_split(self.low, multiple.low, rest.low, size)
    return rest


cdef int note_split(Relations known, Linear multiple, Linear rest, uint64_t size) except -1:
    known.restrict(rest, progression(known.mask, 0, size - 1, 1))
    return known.restrict(multiple, ring(known.mask, 0, size))


cdef bint is_vague(Deduction self, TermRef term) except -1:
    """Whether it is made with a term that stands for many values."""
    cdef int64_t *known = self.traits.put(term, NULL, VAGUENESS)
    cdef int32_t index
    if not known[0]:
        known[0] = -1
        for index in range(self.terms.search(term)):
            if self.terms.found[index].kind in (k.JUNK, k.COUNTER):
                known[0] = 1
    return known[0] > 0


cdef TermRef address_in(Deduction self, TermRef term) except? NULL:
    """Return a term as an address that is the same in both versions, or NULL if it is none."""
    if term.kind == k.STACK:
        return term
    if term.kind != ADD or term.flags or term.depth > DEEPEST_ADDRESS:
        return NULL
    cdef int64_t *known = self.traits.put(term, NULL, WHOLE_ADDRESS)
    cdef TermRef address = term
    cdef int index
    if not known[0]:
        for index in range(2):
            if term.args[index].kind == k.LOW and address == term:
                address = joined_halves(self.terms, term, term.args[1 - index], term.args[index])
        known[0] = <size_t>address
    return NULL if known[0] == <int64_t><size_t>term else <TermRef><size_t>known[0]


cdef TermRef joined_halves(Terms terms, TermRef term, TermRef high, TermRef low) except NULL:
    """The upper half is a part that is shifted, and perhaps extended and added to the counter."""
    if high.kind == ADD and k.COUNTER in (high.args[0].kind, high.args[1].kind):
        high = high.args[high.args[0].kind == k.COUNTER]
    if high.kind == SEXT and high.args[1].kind == NUMBER and high.args[1].code == LOW_WORD:
        high = high.args[0]
    if high.kind != SLL or high.args[0].kind != k.PART or high.args[1].kind != NUMBER:
        return term
    cdef TermRef part = high.args[0], value = low.args[0]
    if part.args[0] != value:
        return term
    halves = terms.code_of((terms.subject_of(part)[0], terms.subject_of(low)[0]))
    term = terms.pair(k.ADDRESS, halves, base_of(terms, value), high.args[1])
    return terms.shifted(term, addend_of(value))

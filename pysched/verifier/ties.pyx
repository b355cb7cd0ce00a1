"""Guesses that tie what a branch of AFTER is about to BEFORE's registers, to settle their tests.

Samples suggest them. Each becomes a goal, so no choice here can make a proof wrong.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from pysched.base.registers cimport MAX_UNITS, NONE, has, pop_unit
from pysched.tables.target cimport AND, EQ, SEXT, SUB
from pysched.verifier.algebra cimport LARGEST_STEP, is_step
from pysched.verifier.cutpoints cimport ours, theirs
from pysched.verifier.deduction cimport LOW_WORD, Sums, difference
from pysched.verifier.linear cimport Linear, combined, magnitude, wrapped
from pysched.verifier.progressions cimport Progression
from pysched.verifier.relations cimport LessThan, Relations
from pysched.verifier.routines cimport NEW, OLD
from pysched.verifier.samples cimport Sample
from pysched.verifier.terms cimport Terms
from pysched.verifier.trace cimport Trace


cdef enum:
    BUCKETS = 16

cdef struct UnknownSet:  # numbers that are far apart may share a bit
    uint64_t bits[BUCKETS]

cdef struct Tie:  # a register of BEFORE, and what to add to AFTER's to get its low bits
    int unit, bits
    int64_t distance


cdef int guess_ties(
    Deduction deduction, CutPoint point, const RegisterSet *live, set refuted, bint is_bold
) except -1:
    cdef Trace before = ours(point), after = theirs(point)
    cdef Tie ties[MAX_UNITS]
    cdef int unit, index, count
    cdef uint64_t least
    # What is computed from values that are tied already needs no guess of its own.
    for _, unit in sorted(feeding(deduction, after, live[NEW])):
        if is_shared(deduction, after.value_of(unit), before, live[OLD]):
            continue
        count = find_ties(deduction, point, unit, live, refuted, is_bold, ties)
        least = LARGEST_STEP
        for index in range(count):
            least = min(least, magnitude(ties[index].distance))
        for index in range(count):
            if magnitude(ties[index].distance) == least:
                take_tie(deduction, point, unit, ties[index])
    return 0


cdef int find_ties(
    Deduction deduction, CutPoint point, int unit, const RegisterSet *live, set refuted,
    bint is_bold, Tie *ties,
) except -1:
    cdef Trace before = ours(point), after = theirs(point)
    cdef RegisterSet twins = live[OLD]
    cdef int twin, count = 0
    if has(&twins, unit) and seem_tied(point, unit, unit, refuted, ties):
        return 1
    # One such is the end of a round, which is near the limit without being it.
    cdef bint is_wary = not is_bold and is_near(deduction, after.value_of(unit), before, twins)
    while (twin := pop_unit(&twins)) != NONE:
        if seem_tied(point, twin, unit, refuted, &ties[count]):
            if not is_wary:
                count += 1
            elif not ties[count].distance:
                count += not is_shared(deduction, before.value_of(twin), after, live[NEW])
    return count


cdef bint seem_tied(CutPoint point, int twin, int unit, set refuted, Tie *tie) except -1:
    cdef TermRef before = ours(point).value_of(twin), after = theirs(point).value_of(unit)
    cdef Sample sample = <Sample>point.samples[0]
    cdef int64_t first = sample.value_of(OLD, before), value
    cdef int64_t distance = first - sample.value_of(NEW, after), spread = 0
    cdef bint varies = False
    cdef int bits
    if not is_step(wrapped(distance, LOW_WORD)):
        return False
    for sample in point.samples:
        value = sample.value_of(OLD, before)
        varies |= value != first
        spread |= value - sample.value_of(NEW, after) - distance
    if twin != unit and not (varies or spread):
        if distance or (after.kind == AND and before.kind != AND):
            return False  # any two constants are a constant apart, and a small one is its remainder
    for bits in range(point.context.terms.bits, 0, -LOW_WORD):
        tie[0] = Tie(twin, bits, wrapped(distance, bits))
        if bits > LOW_WORD and tie.distance and SEXT in (before.kind, after.kind):
            continue  # a narrow counter is at a constant distance only until it wraps
        if not wrapped(spread, bits) and is_step(tie.distance):
            if not refuted or guess_of(point, unit, tie[0]) not in refuted:
                return True
    return False


cdef tuple guess_of(CutPoint point, int unit, Tie tie):
    return theirs(point).word, ours(point).word, tie.unit, unit, tie.distance, tie.bits


cdef int take_tie(Deduction deduction, CutPoint point, int unit, Tie tie) except -1:
    cdef Terms terms = deduction.terms
    cdef TermRef before = ours(point).value_of(tie.unit), width = terms.constant(tie.bits)
    cdef TermRef after = terms.shifted(theirs(point).value_of(unit), tie.distance)
    cdef Sums gap = deduction.sums(OLD, before), other = deduction.sums(NEW, after)
    gap = difference(gap, &other)
    if gap.low.count or (gap.whole.count and tie.bits == terms.bits):
        deduction.equate(gap, tie.bits)
        point.guesses = point.guesses or {}
        point.guesses[guess_of(point, unit, tie)] = (
            terms.view(terms.operated(SEXT, before, width)),
            terms.view(terms.operated(SEXT, after, width)),
        )
    return 0


cdef list feeding(Deduction deduction, Trace trace, RegisterSet live):
    """Return the registers that have to do with what its last branch compares, with their sizes."""
    cdef UnknownSet compared, wanted
    cdef RegisterSet units = live
    cdef TermRef term
    cdef LessThan *test
    cdef Sums value
    cdef int unit, index
    cdef list found = []
    memset(&compared, 0, sizeof(UnknownSet))
    for term in trace.decisive.args[:trace.decisive.count]:
        add_both(&compared, deduction.sums(NEW, term))
        for index in range(2 * (term.kind == SUB)):  # what it is made of may cancel out
            add_both(&compared, deduction.sums(NEW, term.args[index]))
    for test in deduction.whole.orderings[:deduction.whole.ordering_count]:
        if count_in(&compared, &test.result):
            add_unknowns(&compared, &test.left)
            add_unknowns(&compared, &test.right)
    wanted = compared
    while (unit := pop_unit(&units)) != NONE:
        value = deduction.sums(NEW, trace.value_of(unit))
        if count_in(&compared, &value.whole) or count_in(&compared, &value.low):
            add_both(&wanted, value)
    while (unit := pop_unit(&live)) != NONE:
        value = deduction.sums(NEW, trace.value_of(unit))
        if count_in(&wanted, &value.whole) or count_in(&wanted, &value.low):
            found.append((value.low.count, unit))
    return found


cdef bint is_shared(Deduction deduction, TermRef term, Trace other, RegisterSet live) except -1:
    """Whether a value is made of unknowns that the other version's registers have too."""
    cdef UnknownSet whole, low
    cdef Sums value
    cdef int unit
    memset(&whole, 0, sizeof(UnknownSet))
    memset(&low, 0, sizeof(UnknownSet))
    while (unit := pop_unit(&live)) != NONE:
        value = deduction.sums(other.side, other.value_of(unit))
        add_unknowns(&whole, &value.whole)
        add_unknowns(&low, &value.low)
    value = deduction.sums(1 - other.side, term)
    return (
        count_in(&whole, &value.whole) == value.whole.count
        and count_in(&low, &value.low) == value.low.count
    )


cdef bint is_near(Deduction deduction, TermRef term, Trace before, RegisterSet live) except -1:
    """Whether there is a bound on the distance from a value of AFTER to a register of BEFORE."""
    cdef Sums other, gap
    cdef Progression bound
    cdef int unit
    while (unit := pop_unit(&live)) != NONE:
        other = deduction.sums(OLD, before.value_of(unit))
        gap = difference(deduction.sums(NEW, term), &other)
        if other.whole.count and deduction.whole.own_bound(&gap.whole, &bound):
            return True
        if other.low.count and deduction.low.own_bound(&gap.low, &bound):
            return True
    return False


cdef bint are_apart(Deduction deduction, TermRef before, TermRef after) except -1:
    """Whether two tests for equality are known to be off by an amount that varies."""
    if before.kind != EQ or after.kind != EQ:
        return False
    cdef Sums one = tested_gap(deduction, OLD, before), other = tested_gap(deduction, NEW, after)
    return differ_boundedly(deduction.whole, &one.whole, &other.whole) or differ_boundedly(
        deduction.low, &one.low, &other.low
    )


cdef Sums tested_gap(Deduction deduction, int side, TermRef test) except *:
    cdef Sums left = deduction.sums(side, test.args[0]), right = deduction.sums(side, test.args[1])
    return difference(left, &right)


cdef bint differ_boundedly(Relations known, const Linear *one, const Linear *other) noexcept:
    cdef Linear less = combined(one[0], other, -1), more = combined(one[0], other, 1)
    cdef Progression bound
    if not (one.count and other.count and less.count and more.count):
        return False
    return known.own_bound(&less, &bound) or known.own_bound(&more, &bound)


cdef inline void add_unknowns(UnknownSet *unknowns, const Linear *total) noexcept:
    cdef int index
    cdef int32_t unknown
    for index in range(total.count):
        unknown = total.unknowns[index]
        unknowns.bits[unknown >> 6 & BUCKETS - 1] |= <uint64_t>1 << (unknown & 63)


cdef inline void add_both(UnknownSet *unknowns, Sums value) noexcept:
    add_unknowns(unknowns, &value.whole)
    add_unknowns(unknowns, &value.low)


cdef inline int count_in(const UnknownSet *unknowns, const Linear *total) noexcept:
    cdef int index, count = 0
    cdef int32_t unknown
    for index in range(total.count):
        unknown = total.unknowns[index]
        count += unknowns.bits[unknown >> 6 & BUCKETS - 1] >> (unknown & 63) & 1
    return count

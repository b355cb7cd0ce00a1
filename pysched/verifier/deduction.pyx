"""What holds of the registers of both versions at a cut point, and so which way a branch goes.

On a wide machine the low words of the registers have relations of their own, since counters that
are kept sign-extended add up only there.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.verifier.joins cimport join
from pysched.verifier.linear cimport (
    TOO_LONG, Basis, Linear, combined, constant_sum, is_nil, same_sum, variable,
)
from pysched.verifier.progressions cimport Progression, progression, ring
from pysched.verifier.relations cimport UNDECIDED, LessThan, Relations, collect, no_relations

from collections import Counter

from pysched.verifier.arithmetic import signed
from pysched.verifier.terms import subterms
from pysched.verifier.tested_registers import TestedRegisters
from pysched.verifier.trace import FIRST_SLOT

LOW_WORD = 32
Invariant = tuple

cdef enum:
    LOW_BITS = 32
    EFFORT = 30  # of following one value along an edge, in terms that could be made meanwhile
    DEEPEST_ADDRESS = 8
    # Unknowns are numbered: first the addresses of symbols, then registers, then all else.
    FIRST_REGISTER = 1 << 28
    FIRST_PASSING = 1 << 29

cdef struct Sums:  # one value in each width, which are the same on a narrow machine
    Linear whole
    Linear low

cdef object UPPER_HALF = Counter(["part", "sll", "sext", "add", "pc"])  # all that makes one
cdef frozenset VAGUE = frozenset({"junk", "pc"})  # one such term stands for many values


@cython.final
@cython.freelist(64)
cdef class TermSums:
    cdef Sums sums


@cython.final
cdef class Unknowns:
    """The values that are followed in one routine."""

    cdef readonly object context
    cdef readonly list tested
    cdef readonly tuple widths
    cdef dict addresses

    def __init__(self, context):
        self.context = context
        self.addresses = {}
        self.tested = [TestedRegisters(context, side) for side in range(2)]
        bits = context.terms.bits
        self.widths = (bits, LOW_BITS) if bits > LOW_BITS else (bits,)

    def nothing_known(self):
        return tuple([no_relations(bits) for bits in self.widths])

    cpdef list live_after(self, trace):
        return sorted(set().union(*map(self.tested[trace.side].at, trace.successors)))


@cython.final
cdef class Deduction:
    """Reads the terms of one cut point's traces in the light of its invariant."""

    cdef Unknowns unknowns
    cdef object terms
    cdef Relations whole, low
    cdef bint is_wide
    cdef tuple readings  # of each side's terms; None for a vague one
    cdef int32_t fresh  # the next unknown

    def __init__(self, Unknowns unknowns, tuple invariant):
        self.unknowns, self.terms = unknowns, unknowns.context.terms
        self._start(invariant[0], invariant[-1])
        self.readings, self.fresh = ({}, {}), FIRST_PASSING

    cdef int _start(self, Relations whole, Relations low) except -1:
        self.is_wide = whole is not low
        self.whole = whole.copy()
        self.low = low.copy() if self.is_wide else self.whole
        return 0

    cpdef Deduction fork(self):
        cdef Deduction other = Deduction.__new__(Deduction)
        other.unknowns, other.terms, other.fresh = self.unknowns, self.terms, self.fresh
        other._start(self.whole, self.low)
        other.readings = (<dict>self.readings[0]).copy(), (<dict>self.readings[1]).copy()
        return other

    cpdef name_constants(self, facts):
        """A trace starts with terms in some registers, of which the invariant speaks by name."""
        cdef int side, unknown
        for side in range(2):
            for unit, term in facts[side].constants.items():
                unknown = register_unknown(side, unit)
                if self.whole.mentions(unknown) or (self.is_wide and self.low.mentions(unknown)):
                    base, offset = self.terms.split(term)
                    if not self._is_plain(base):
                        value = self._shifted(self._variable(unknown), -<int64_t>offset)
                        self.readings[side][base] = reading(value)

    cdef Sums sums(self, int side, term) except *:
        cdef dict found = self.readings[side]
        cdef list pending
        cdef TermSums known
        if term not in found:
            pending = [term]
            while pending:
                top = pending[-1]
                if top in found:
                    pending.pop()
                elif (address := self._address(top)) is not None:
                    found[top] = address
                elif top.op != "offset" and top.op not in self.terms.operators:
                    found[top] = None if is_vague(top) else reading(self._atom(side, top))
                elif missing := [arg for arg in top.args if arg not in found]:
                    pending += missing
                else:
                    found[top] = self._applied(side, top, found[top.args[0]], found[top.args[-1]])
        known = found[term]
        return self._fresh() if known is None else self._reduced(known.sums)

    cpdef outcome(self, int side, condition):
        """Return whether a condition holds, if that is known."""
        cdef int is_zero = self._is_same(self.sums(side, condition), self._constant(0))
        return None if is_zero == UNDECIDED else not is_zero

    cpdef assume(self, int side, condition, bint holds, bint is_wanted):
        """Take in the outcome of a branch. If it `is_wanted`, it is to settle a later one."""
        cdef Relations whole = self.whole
        cdef Sums left, right, gap
        cdef LessThan *test
        cdef bint are_extended
        if condition.op not in ("eq", "lt", "ltu"):
            return
        left, right = self.sums(side, condition.args[0]), self.sums(side, condition.args[1])
        if condition.op != "eq":
            outcome = constant_sum(whole.bits, holds)
            whole.order(LessThan(condition.op == "lt", left.whole, right.whole, outcome), is_wanted)
            return
        for test in whole.orderings[:whole.ordering_count]:
            if left.whole.count and is_nil(&right.whole) and same_sum(&test.result, &left.whole):
                outcome = constant_sum(whole.bits, not holds)
                whole.order(LessThan(test.is_signed, test.left, test.right, outcome), is_wanted)
                return
        gap = self._combined(left, right, -1)
        if holds:
            self._equate(gap, whole.bits)
            return
        are_extended = self.is_wide and self._is_extended(left) and self._is_extended(right)
        whole.exclude_zero(gap.whole, is_wanted and not are_extended)
        if are_extended:
            self.low.exclude_zero(gap.low, is_wanted)

    cpdef bint tie(self, before, after, int bits) except -1:
        """Take two values to be the same in their low bits, and return whether that is news."""
        cdef Sums ours = self.sums(0, before)
        cdef Sums gap = self._combined(ours, self.sums(1, after), -1)
        if not (gap.low.count or (gap.whole.count and bits == self.whole.bits)):
            return False
        self._equate(gap, bits)
        return True

    cdef int _equate(self, Sums zero, int bits) except -1:
        if bits == self.whole.bits:
            self.whole.equate(zero.whole)
        return self.low.equate(zero.low) if self.is_wide else 0

    cpdef list feeding(self, trace):
        """Return the registers that have to do with the values that its last branch compares."""
        cdef set wanted = set()
        cdef LessThan *test
        cdef int side = trace.side
        for term in trace.compared:
            # What a difference is made of may cancel out.
            for each in (term, *term.args[:2 * (term.op == "sub")]):
                wanted |= self._unknowns(side, each)
        for test in self.whole.orderings[:self.whole.ordering_count]:
            if not wanted.isdisjoint(unknowns_in(&test.result)):
                wanted.update(unknowns_in(&test.left), unknowns_in(&test.right))
        units = self.unknowns.live_after(trace)
        inside = [self._unknowns(side, trace.read(unit)) for unit in units]
        wanted.update(*[each for each in inside if not wanted.isdisjoint(each)])
        return [unit for unit, each in zip(units, inside) if not wanted.isdisjoint(each)]

    cdef set _unknowns(self, int side, term):
        cdef Sums value = self.sums(side, term)
        return {*unknowns_in(&value.whole), *unknowns_in(&value.low)}

    cpdef int size(self, trace, unit) except -2:
        return self.sums(trace.side, trace.read(unit)).low.count

    cpdef bint is_shared(self, int side, term, other) except -1:
        """Whether a value is made of unknowns that the other version's registers have too."""
        cdef set whole = set(), low = set()
        cdef Sums value
        for unit in self.unknowns.live_after(other):
            value = self.sums(1 - side, other.read(unit))
            whole.update(unknowns_in(&value.whole))
            low.update(unknowns_in(&value.low))
        value = self.sums(side, term)
        return whole.issuperset(unknowns_in(&value.whole)) and low.issuperset(
            unknowns_in(&value.low)
        )

    cpdef bint is_near(self, int side, term, other) except -1:
        """Whether there is a bound on its distance from a register of the other version."""
        cdef Sums theirs, gap
        cdef Progression bound
        for unit in self.unknowns.live_after(other):
            theirs = self.sums(1 - side, other.read(unit))
            gap = self._combined(self.sums(side, term), theirs, -1)
            if theirs.whole.count and self.whole.own_bound(&gap.whole, &bound):
                return True
            if theirs.low.count and self.low.own_bound(&gap.low, &bound):
                return True
        return False

    cpdef bint are_apart(self, before, after) except -1:
        """Whether two tests for equality are known to be off by an amount that varies."""
        cdef Sums ours, theirs
        if before.op != "eq" or after.op != "eq":
            return False
        ours, theirs = self._difference(0, before), self._difference(1, after)
        return differ_boundedly(self.whole, ours.whole, theirs.whole) or differ_boundedly(
            self.low, ours.low, theirs.low
        )

    cdef Sums _difference(self, int side, test) except *:
        cdef Sums left = self.sums(side, test.args[0])
        return self._combined(left, self.sums(side, test.args[1]), -1)

    cpdef tuple invariant_after(self, traces, starts):
        cdef Basis whole = Basis.__new__(Basis), low = Basis.__new__(Basis)
        cdef Sums value
        cdef int side
        cdef list assigned = []
        cdef set addresses = set()
        for side in range(2):
            trace = traces[side]
            for unit in sorted(self.unknowns.tested[side].at(starts[side])):
                value = self.sums(side, trace.read(unit))
                assigned.append((register_unknown(side, unit), reading(value)))
        self.terms.effort -= EFFORT * (len(assigned) + self.whole.bound_count + 10)
        if self.unknowns.addresses:
            self.whole.collect_unknowns(addresses, FIRST_REGISTER)
            self.low.collect_unknowns(addresses, FIRST_REGISTER)
            for _, each in assigned:
                collect(addresses, &(<TermSums>each).sums.whole, FIRST_REGISTER)
                collect(addresses, &(<TermSums>each).sums.low, FIRST_REGISTER)
        assigned[:0] = [(each, reading(self._variable(each))) for each in sorted(addresses)]
        for unknown, each in assigned:
            value = self._reduced((<TermSums>each).sums)
            whole.define(unknown, value.whole)
            if self.is_wide:
                low.define(unknown, value.low)
        if self.is_wide:
            return self.whole.restated(whole), self.low.restated(low)
        return (self.whole.restated(whole),)

    cdef Sums _reduced(self, Sums value) noexcept:
        self.whole.reduce(&value.whole)
        self.low.reduce(&value.low)
        return value

    cdef Sums _variable(self, int32_t unknown) noexcept:
        return Sums(variable(self.whole.bits, unknown), variable(self.low.bits, unknown))

    cdef Sums _fresh(self) noexcept:
        self.fresh += 1
        return self._variable(self.fresh - 1)

    cdef Sums _constant(self, int64_t number) noexcept:
        return Sums(constant_sum(self.whole.bits, number), constant_sum(self.low.bits, number))

    cdef Sums _shifted(self, Sums value, int64_t amount) noexcept:
        return self._combined(value, self._constant(amount), 1)

    cdef Sums _combined(self, Sums value, Sums other, int64_t times) noexcept:
        value.whole = combined(value.whole, &other.whole, times)
        value.low = combined(value.low, &other.low, times) if self.is_wide else value.whole
        return value

    cdef Sums _atom(self, int side, term) except *:
        if term.op == "number":
            return self._constant(term.detail)
        if term.op == "register" and term.detail < FIRST_SLOT:
            return self._variable(register_unknown(side, term.detail))
        return self._fresh()

    cdef bint _is_plain(self, term) except -1:
        """Whether a constant is no value of its own: a number, an address, or a vague one."""
        return term.op == "number" or self._address(term) is not None or is_vague(term)

    cdef TermSums _address(self, term):
        """Put the two halves of an address together."""
        if term.op != "add" or term.flags or term.depth > DEEPEST_ADDRESS:
            return None
        for low, high in (term.args, term.args[::-1]):
            inside = [each for each in subterms(high) if each not in subterms(low)]
            steps = Counter([each.op for each in inside if each.op != "number"])
            if low.op == "low" and steps["part"] == 1 and steps <= UPPER_HALF:
                part = [each for each in inside if each.op == "part"][0]
                if part.args == low.args and steps["add"] == steps["pc"] and steps["sll"]:
                    symbol, offset = self.terms.split(low.args[0])
                    shift = [each.args[1] for each in inside if each.op == "sll"][0]
                    halves = part.detail[0], low.detail[0]
                    whole = self.terms.make("address", halves, (symbol, shift))
                    addresses = self.unknowns.addresses
                    unknown = addresses.setdefault(whole, len(addresses))
                    return reading(self._shifted(self._variable(unknown), offset))
        return None

    cdef TermSums _applied(self, int side, term, TermSums left, TermSums right):
        cdef Sums value
        if left is None or right is None:
            return None
        value = self._computed(term, self._reduced(left.sums), self._reduced(right.sums))
        return reading(self._fresh() if TOO_LONG in (value.whole.count, value.low.count) else value)

    cdef Sums _computed(self, term, Sums left, Sums right) except *:
        cdef int64_t number = right.whole.constant
        cdef bint is_number = not right.whole.count
        op = term.op
        if op == "offset":
            return self._shifted(left, term.detail)
        if op in ("add", "sub"):
            return self._combined(left, right, 1 if op == "add" else -1)
        if is_number and not left.whole.count:
            return self._constant(signed(self.terms.operators[op](left.whole.constant, number), 64))
        if is_number and op in ("sll", "mul"):
            number = signed(self.terms.operators[op](1, number), 64)
            return self._combined(self._constant(0), left, number)
        if op in ("eq", "lt", "ltu"):
            return self._compared(op, left, right)
        if is_number and op == "sext" and number == LOW_BITS and self.is_wide:
            return self._extended(left)
        if is_number and op == "and" and 0 < number <= 0x7FFFFFFF and not number & number + 1:
            return self._masked(left, number + 1)
        return self._fresh()

    cdef Sums _compared(self, op, Sums left, Sums right) except *:
        cdef Sums gap = self._combined(left, right, -1), result = self._fresh()
        cdef Linear value
        cdef int is_same
        self.whole.note_test(gap.whole)
        if self.is_wide:
            self.low.note_test(gap.low)
        if op == "eq":
            is_same = self._is_same(left, right)
            return result if is_same == UNDECIDED else self._constant(is_same)
        value = self.whole.result(op == "lt", left.whole, right.whole)
        if value.count == TOO_LONG:
            self.whole.record(LessThan(op == "lt", left.whole, right.whole, result.whole))
            return result
        if not value.count:
            return self._constant(value.constant)
        return Sums(value, result.low if self.is_wide else value)

    cdef int _is_same(self, Sums left, Sums right) noexcept:
        cdef Sums gap = self._combined(left, right, -1)
        cdef int is_same = self.whole.is_zero(gap.whole)
        if is_same != UNDECIDED or not self.is_wide:
            return is_same
        is_same = self.low.is_zero(gap.low)
        if is_same and not (self._is_extended(left) and self._is_extended(right)):
            return UNDECIDED
        return is_same

    cdef bint _is_extended(self, Sums value) noexcept:
        return self.whole.lies_in(value.whole, extended_words(self.whole.mask))

    cdef Sums _extended(self, Sums value) except *:
        if not value.low.count:
            return self._constant(value.low.constant)
        if not self._is_extended(value):
            value.whole = self._fresh().whole
            self.whole.restrict(value.whole, extended_words(self.whole.mask))
        return value

    cdef Sums _masked(self, Sums value, uint64_t size) except *:
        """Split a value into a multiple of `size`, which is a power of two, and the rest."""
        cdef Progression bound = self.whole.range_of(value.whole)
        cdef Sums rest, multiple
        if bound.step % size and self.is_wide:
            bound = self.low.range_of(value.low)
        if not bound.step % size:
            return self._constant(bound.first % size)
        rest = self._fresh()
        multiple = self._combined(value, rest, -1)
        note_split(self.whole, multiple.whole, rest.whole, size)
        if self.is_wide:
            note_split(self.low, multiple.low, rest.low, size)
        return rest


cpdef tuple joined(tuple earlier, tuple later, bint widens):
    """Return what holds in both cases: `earlier` itself, if all of that does."""
    cdef Relations ours, theirs
    cdef list results = []
    cdef bint has_changed = False
    for index in range(len(earlier)):
        ours, theirs = earlier[index], later[index]
        if not ours.follows_from(theirs):
            has_changed = True
            is_weaker = not widens and theirs.follows_from(ours)
            ours = theirs if is_weaker else join(ours, theirs, widens)
        results.append(ours)
    return tuple(results) if has_changed else earlier


cdef inline TermSums reading(Sums value):
    cdef TermSums made = TermSums.__new__(TermSums)
    made.sums = value
    return made


cdef int note_split(Relations known, Linear multiple, Linear rest, uint64_t size) except -1:
    known.restrict(rest, progression(known.mask, 0, size - 1, 1))
    return known.restrict(multiple, ring(known.mask, 0, size))


cdef inline Progression extended_words(uint64_t mask) noexcept:
    return progression(mask, -(<uint64_t>1 << LOW_BITS - 1), (<uint64_t>1 << LOW_BITS) - 1, 1)


cdef bint differ_boundedly(Relations known, Linear ours, Linear theirs) noexcept:
    cdef Linear less = combined(ours, &theirs, -1), more = combined(ours, &theirs, 1)
    cdef Progression bound
    if not (ours.count and theirs.count and less.count and more.count):
        return False
    return known.own_bound(&less, &bound) or known.own_bound(&more, &bound)


cdef list unknowns_in(const Linear *total):
    return [total.unknowns[index] for index in range(total.count)]


cdef bint is_vague(term) except -1:
    for each in subterms(term):
        if each.op in VAGUE:
            return True
    return False


cdef inline int32_t register_unknown(int side, int unit) noexcept:
    return FIRST_REGISTER + 2 * unit + side

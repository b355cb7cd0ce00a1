"""What holds of the registers of both versions at a cut point, and so which way a branch goes.

On a wide machine the low words of the registers have relations of their own, since counters that
are kept sign-extended add up only there.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from pysched.verifier.context import Facts, Setting
from pysched.verifier.linear import Linear, unknowns_in, variable
from pysched.verifier.progressions import progression
from pysched.verifier.relations import Relations
from pysched.verifier.routines import SIDES
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.tested_registers import TestedRegisters
from pysched.verifier.trace import FIRST_SLOT, Position, Trace

LOW_WORD = 32
EFFORT = 30  # of following one value along an edge, in terms that could be made meanwhile
DEEPEST_ADDRESS = 8
WHOLE, LOW = 0, -1  # indices into the widths, which are the same on a narrow machine
ORDERINGS = frozenset({"lt", "ltu"})

# Unknowns are numbered: first the addresses of symbols, then registers, then all else.
_REGISTERS, _PASSING = 1 << 30, 1 << 31
_UPPER_HALF = Counter(["part", "sll", "sext", "add", "pc"])  # all that makes one
_VAGUE = frozenset({"junk", "pc"})  # one such term stands for many values

Invariant = tuple[Relations, ...]  # for each width
Sums = tuple[Linear, ...]  # one value, in each width


class Equal(NamedTuple):
    """Two terms, BEFORE's and AFTER's, that are taken to be the same in their low bits."""

    terms: tuple[Symbolic, Symbolic]
    bits: int
    distance: int  # what has been added to AFTER's, without its sign


class Unknowns:
    """The values that are followed in one routine."""

    def __init__(self, context: Setting) -> None:
        self.context = context
        self.addresses: dict[Symbolic, int] = {}
        self.tested = [TestedRegisters(context, side) for side in SIDES]
        bits = context.terms.bits
        self.widths = (bits, LOW_WORD) if bits > LOW_WORD else (bits,)

    def nothing_known(self) -> Invariant:
        return tuple(map(Relations, self.widths))

    def live_after(self, trace: Trace) -> list[int]:
        return sorted(set[int]().union(*map(self.tested[trace.side].at, trace.successors)))


class Deduction:
    """Reads the terms of one cut point's traces in the light of its invariant."""

    def __init__(self, unknowns: Unknowns, invariant: Invariant) -> None:
        self.unknowns = unknowns
        self.terms = unknowns.context.terms
        self.known = tuple(each.copy() for each in invariant)
        self._sums: tuple[dict[Symbolic, Sums | None], ...] = {}, {}  # None if it is vague
        self._numbers = count(_PASSING)

    def fork(self) -> "Deduction":
        other = Deduction(self.unknowns, self.known)
        other._sums, other._numbers = tuple(map(dict, self._sums)), self._numbers
        return other

    def name_constants(self, facts: Iterable[Facts]) -> None:
        """A trace starts with terms in some registers, of which the invariant speaks by name."""
        named = set[int]().union(*map(Relations.unknowns, self.known))
        for side, each in enumerate(facts):
            for unit, term in each.constants.items():
                base, offset = self.terms.split(term)
                if _register(side, unit) in named and not self._is_plain(base):
                    value = self._variable(_register(side, unit))
                    self._sums[side][base] = tuple(total.shifted(-offset) for total in value)

    def sums(self, side: int, term: Symbolic) -> Sums:
        found, pending = self._sums[side], [term]
        while pending:
            top = pending[-1]
            if top in found:
                pending.pop()
            elif address := self._address(top):
                found[top] = address
            elif top.op != "offset" and top.op not in self.terms.operators:
                found[top] = None if _is_vague(top) else self._atom(side, top)
            elif missing := [arg for arg in top.args if arg not in found]:
                pending += missing
            else:
                inputs = [self._reduced(each) for arg in top.args if (each := found[arg])]
                is_vague = len(inputs) < len(top.args)
                found[top] = None if is_vague else self._computed(side, top, inputs)
        return self._reduced(found[term] or self._variable(next(self._numbers)))

    def outcome(self, side: int, condition: Symbolic) -> bool | None:
        """Return whether a condition holds, if that is known."""
        is_zero = self._is_same(self.sums(side, condition), self._constant(0))
        return None if is_zero is None else not is_zero

    def assume(self, side: int, condition: Symbolic, holds: bool, is_wanted: bool) -> None:
        """Take in the outcome of a branch. If it `is_wanted`, it is to settle a later one."""
        whole = self.known[WHOLE]
        if condition.op != "eq" and condition.op not in ORDERINGS:
            return
        left, right = (self.sums(side, each) for each in condition.args)
        if condition.op in ORDERINGS:
            whole.order(condition.op, left[WHOLE], right[WHOLE], holds, is_wanted)
            return
        tests = (key for key, result in whole.results.items() if result == left[WHOLE])
        if left[WHOLE].parts and right[WHOLE].is_zero and (test := next(tests, None)):
            whole.order(*test, not holds, is_wanted)
            return
        are_extended = self._is_extended(left) and self._is_extended(right)
        for known, ours, theirs in zip(self.known, left, right, strict=True):
            if holds:
                known.equate(ours.minus(theirs))
            elif known is self.known[LOW if are_extended else WHOLE]:
                known.exclude_zero(ours.minus(theirs), is_wanted)
            elif known is whole:  # this keeps the bounds that say so
                known.exclude_zero(ours.minus(theirs), False)

    def gaps(self, equal: Equal) -> list[tuple[Relations, Linear]]:
        """Return what would be zero, in each width of which it speaks."""
        ours, theirs = (self.sums(side, equal.terms[side]) for side in SIDES)
        gaps = zip(self.known, map(Linear.minus, ours, theirs), strict=True)
        return [(known, gap) for known, gap in gaps if known.bits <= equal.bits]

    def feeding(self, trace: Trace) -> list[int]:
        """Return the registers that have to do with the values that its last branch compares."""
        whole = self.known[WHOLE]
        compared = [self.sums(trace.side, each) for term in trace.compared for each in _steps(term)]
        wanted = unknowns_in(each for sums in compared for each in sums)
        for (_, left, right), result in whole.results.items():
            wanted |= left.unknowns | right.unknowns if result.unknowns & wanted else set()
        units = self.unknowns.live_after(trace)
        inside = [unknowns_in(self.sums(trace.side, trace.read(unit))) for unit in units]
        wanted = wanted.union(*(each for each in inside if each & wanted))
        return [unit for unit, each in zip(units, inside, strict=True) if each & wanted]

    def size(self, trace: Trace, unit: int) -> int:
        return len(self.sums(trace.side, trace.read(unit))[LOW].parts)

    def is_shared(self, side: int, term: Symbolic, other: Trace) -> bool:
        """Whether a value is made of unknowns that the other version's registers have too."""
        theirs = self._live_sums(other)
        return all(
            total.unknowns <= unknowns_in(each[index] for each in theirs)
            for index, total in enumerate(self.sums(side, term))
        )

    def is_near(self, side: int, term: Symbolic, other: Trace) -> bool:
        """Whether there is a bound on its distance from a register of the other version."""
        return any(
            theirs.parts and known.bound(ours.minus(theirs))
            for sums in self._live_sums(other)
            for known, ours, theirs in zip(self.known, self.sums(side, term), sums, strict=True)
        )

    def are_apart(self, before: Symbolic, after: Symbolic) -> bool:
        """Whether two tests for equality are known to be off by an amount that varies."""
        if before.op != "eq" or after.op != "eq":
            return False
        operands = [self.sums(side, n) for side in SIDES for n in (before, after)[side].args]
        for known, *sums in zip(self.known, *operands, strict=True):
            ours, theirs = sums[0].minus(sums[1]), sums[2].minus(sums[3])
            gaps = ours.minus(theirs), ours.plus(theirs)
            if all(each.parts for each in (ours, theirs, *gaps)) and any(map(known.bound, gaps)):
                return True
        return False

    def _live_sums(self, trace: Trace) -> list[Sums]:
        return [self.sums(trace.side, trace.read(n)) for n in self.unknowns.live_after(trace)]

    def invariant_after(self, traces: Iterable[Trace], starts: Iterable[Position]) -> Invariant:
        assigned = {
            _register(trace.side, unit): self.sums(trace.side, trace.read(unit))
            for trace, start in zip(traces, starts, strict=True)
            for unit in sorted(self.unknowns.tested[trace.side].at(start))
        }
        self.terms.effort -= EFFORT * sum(len(assigned) + len(n.bounds) + 10 for n in self.known)
        results = []
        for index, known in enumerate(self.known):
            values = {key: sums[index] for key, sums in assigned.items()}
            named = sorted(known.unknowns() | unknowns_in(values.values()))
            fixed = {key: variable(known.bits, key) for key in named if key < _REGISTERS}
            results.append(known.restated(fixed | values))
        return tuple(results)

    def _reduced(self, sums: Sums) -> Sums:
        return tuple(map(Relations.reduced, self.known, sums))

    def _variable(self, unknown: int) -> Sums:
        return tuple(variable(known.bits, unknown) for known in self.known)

    def _constant(self, number: int) -> Sums:
        return tuple(Linear(known.bits).shifted(number) for known in self.known)

    def _atom(self, side: int, term: Symbolic) -> Sums:
        if term.op == "number":
            return self._constant(term.detail)
        is_register = term.op == "register" and term.detail < FIRST_SLOT
        return self._variable(_register(side, term.detail) if is_register else next(self._numbers))

    def _symbol(self, term: Symbolic) -> Sums:
        addresses = self.unknowns.addresses
        return self._variable(addresses.setdefault(term, len(addresses)))

    def _is_plain(self, term: Symbolic) -> bool:
        """Whether a constant is no value of its own: a number, an address, or a vague one."""
        return term.op == "number" or bool(self._address(term)) or _is_vague(term)

    def _address(self, term: Symbolic) -> Sums | None:
        """Put the two halves of an address together."""
        if term.op != "add" or term.flags or term.depth > DEEPEST_ADDRESS:
            return None
        for low, high in (term.args, term.args[::-1]):
            inside = [each for each in subterms(high) if each not in subterms(low)]
            steps = Counter(each.op for each in inside if each.op != "number")
            if low.op == "low" and steps["part"] == 1 and steps <= _UPPER_HALF:
                part = next(each for each in inside if each.op == "part")
                if part.args == low.args and steps["add"] == steps["pc"] and steps["sll"]:
                    symbol, offset = self.terms.split(low.args[0])
                    shift = next(each.args[1] for each in inside if each.op == "sll")
                    halves = part.detail[0], low.detail[0]
                    whole = self.terms.make("address", halves, (symbol, shift))
                    return tuple(each.shifted(offset) for each in self._symbol(whole))
        return None

    def _computed(self, side: int, term: Symbolic, inputs: list[Sums]) -> Sums:
        op, left, right = term.op, inputs[0], inputs[-1]
        if op == "offset":
            return tuple(each.shifted(term.detail) for each in left)
        if op in ("add", "sub"):
            return tuple(map(Linear.plus if op == "add" else Linear.minus, left, right))
        number = None if right[WHOLE].parts else right[WHOLE].constant
        if number is not None and not left[WHOLE].parts:
            return self._constant(self.terms.operators[op](left[WHOLE].constant, number))
        if number is not None and op in ("sll", "mul"):
            return tuple(each.times(self.terms.operators[op](1, number)) for each in left)
        result = self._atom(side, term)
        if op == "eq" or op in ORDERINGS:
            return self._compared(op, left, right, result)
        if op == "sext" and number == LOW_WORD:
            return self._extended(left, result)
        if op == "and" and number is not None and 0 < number < 1 << LOW_WORD - 1:
            return result if number & number + 1 else self._masked(left, number + 1, result)
        return result

    def _compared(self, op: str, left: Sums, right: Sums, result: Sums) -> Sums:
        whole = self.known[WHOLE]
        for known, ours, theirs in zip(self.known, left, right, strict=True):
            known.note_test(ours.minus(theirs))
        if op == "eq":
            is_same = self._is_same(left, right)
            return result if is_same is None else self._constant(is_same)
        value = whole.result(op, left[WHOLE], right[WHOLE])
        if value is None:
            whole.record(op, left[WHOLE], right[WHOLE], result[WHOLE])
            return result
        return (value, *result[1:]) if value.parts else self._constant(value.constant)

    def _is_same(self, left: Sums, right: Sums) -> bool | None:
        is_same = self.known[WHOLE].is_zero(left[WHOLE].minus(right[WHOLE]))
        if is_same is not None or len(self.known) == 1:
            return is_same
        is_same = self.known[LOW].is_zero(left[LOW].minus(right[LOW]))
        is_open = is_same and not (self._is_extended(left) and self._is_extended(right))
        return None if is_open else is_same

    def _is_extended(self, value: Sums) -> bool:
        whole = self.known[WHOLE]
        words = progression(whole.modulus, -1 << LOW_WORD - 1, (1 << LOW_WORD) - 1, 1)
        return whole.lies_in(value[WHOLE], words)

    def _extended(self, value: Sums, result: Sums) -> Sums:
        whole = self.known[WHOLE]
        if not value[LOW].parts:
            return self._constant(value[LOW].constant)
        if self._is_extended(value):
            return value
        words = progression(whole.modulus, -1 << LOW_WORD - 1, (1 << LOW_WORD) - 1, 1)
        whole.restrict(result[WHOLE], words)
        return result[WHOLE], value[LOW]

    def _masked(self, value: Sums, size: int, result: Sums) -> Sums:
        """Split a value into a multiple of `size`, which is a power of two, and the rest."""
        for known, total in zip(self.known, value, strict=True):
            if not (bound := known.range(total)).step % size:
                return self._constant(bound.first % size)
        for known, total, rest in zip(self.known, value, result, strict=True):
            known.restrict(rest, progression(known.modulus, 0, size - 1, 1))
            known.restrict(total.minus(rest), progression(known.modulus, 0, known.modulus, size))
        return result


def joined(earlier: Invariant, later: Invariant, widens: bool) -> Invariant:
    """Return what holds in both cases: `earlier` itself, if all of that does."""
    results = []
    for ours, theirs in zip(earlier, later, strict=True):
        if ours.follows_from(theirs):
            results.append(ours)
        elif not widens and theirs.follows_from(ours):
            results.append(theirs)
        else:
            results.append(ours.join(theirs, widens))
    return earlier if tuple(results) == earlier else tuple(results)


def _steps(term: Symbolic) -> list[Symbolic]:
    """Return a value with what it is made of, since that may cancel out."""
    return [term, *term.args[: 2 * (term.op == "sub")]]


def _is_vague(term: Symbolic) -> bool:
    return any(each.op in _VAGUE for each in subterms(term))


def _register(side: int, unit: int) -> int:
    return _REGISTERS + 2 * unit + side

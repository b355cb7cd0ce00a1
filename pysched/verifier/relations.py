"""What is known of some unknown numbers of one width: equations, bounds and comparisons."""

from collections.abc import Iterator, Mapping
from math import gcd

from pysched.verifier.linear import Basis, Linear, Parts, unknowns_in, variable
from pysched.verifier.progressions import Progression, progression

Comparison = tuple[str, Linear, Linear]  # "lt" or "ltu", and its operands

MOST_BOUNDS = 48
_DRIFT = -1  # in a join, an unknown that is 0 in the first case and 1 in the second


class Relations:
    """An unknown that has a value is mentioned nowhere else."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.modulus = 1 << bits
        self.values: dict[int, Linear] = {}
        self.bounds: dict[Parts, Progression] = {}  # the first coefficient is positive
        self.results: dict[Comparison, Linear] = {}

    def copy(self) -> "Relations":
        other = Relations(self.bits)
        other.values, other.bounds = dict(self.values), dict(self.bounds)
        other.results = dict(self.results)
        return other

    def unknowns(self) -> set[int]:
        sums = [*self.values.values(), *(Linear(self.bits, parts) for parts in self.bounds)]
        sums += [each for key, result in self.results.items() for each in (*key[1:], result)]
        return unknowns_in(sums).union(self.values)

    def reduced(self, total: Linear) -> Linear:
        return total.substituted(self.values)

    def ranges(self, total: Linear) -> Iterator[Progression]:
        """Yield sets that each hold the sum: from its own bound, from two others, and from none."""
        total = self.reduced(total)
        if not total.parts:
            yield progression(self.modulus, total.constant)
            return
        if own := self.bound(total):
            yield own
        unknowns = total.unknowns
        for parts, bound in self.bounds.items():
            for sign in (1, -1) if any(each in unknowns for each, _ in parts) else ():
                if rest := self.bound(total.plus(Linear(self.bits, parts), -sign)):
                    yield rest.plus(bound if sign > 0 else bound.negated())
        step = gcd(*(factor for _, factor in total.parts))
        yield progression(self.modulus, total.constant, self.modulus, step)

    def range(self, total: Linear) -> Progression:
        return min(self.ranges(total), key=lambda each: each.size)

    def lies_in(self, total: Linear, bound: Progression) -> bool:
        return any(map(bound.covers, self.ranges(total)))

    def is_zero(self, total: Linear) -> bool | None:
        for each in self.ranges(total):
            if not (each.step and each.has(0)):
                return each.has(0)
        return None

    def result(self, op: str, left: Linear, right: Linear) -> Linear | None:
        """Return the value of a comparison, if it is known."""
        left, right = self.reduced(left), self.reduced(right)
        known = self.results.get((op, left, right))
        outcome = self._is_less(op, left, right) if known is None or known.parts else None
        return known if outcome is None else Linear(self.bits, (), int(outcome))

    def _is_less(self, op: str, left: Linear, right: Linear) -> bool | None:
        if left == right:
            return False
        ours, theirs = (self.range(each).ends(self._least(op)) for each in (left, right))
        if ours[1] < theirs[0] or ours[0] >= theirs[1]:
            return ours[1] < theirs[0]
        top = self._least(op) + self.modulus
        for lower, upper, highest in ((left, right, ours[1]), (right, left, theirs[1])):
            least, most = self.range(upper.minus(lower)).ends()
            if highest + most < top and least >= (lower is left):  # adding that cannot wrap
                return lower is left
        for (kind, low, high), result in self.results.items():
            if kind != op or result.parts or {low.parts, high.parts} != {left.parts, right.parts}:
                continue
            low, high = (low, high) if result.constant else (high, low)
            # Nothing wraps between two numbers that are known to be in order.
            gap = max(result.constant, *(each.ends()[0] for each in self.ranges(high.minus(low))))
            for lower, upper in ((left, right), (right, left)):
                rise, fall = lower.minus(low), high.minus(upper)
                if not (rise.parts or fall.parts) and min(rise.constant, fall.constant) >= 0:
                    spare = gap - rise.constant - fall.constant
                    if spare >= (lower is left):
                        return lower is left
        return None

    def _least(self, op: str) -> int:
        return -self.modulus // 2 if op == "lt" else 0

    def bound(self, total: Linear) -> Progression | None:
        """Return a reduced sum's own bound."""
        if not total.parts:
            return None
        if total.parts[0][1] > 0:
            bound = self.bounds.get(total.parts)
        else:
            bound = self.bounds.get(total.times(-1).parts)
            bound = bound and bound.negated()
        return bound and bound.shifted(total.constant)

    def restrict(self, total: Linear, bound: Progression) -> None:
        """Of two bounds on one sum, the smaller is kept."""
        total = self.reduced(total)
        if not total.parts or bound.size == self.modulus:
            return
        if total.parts[0][1] < 0:
            total, bound = total.times(-1), bound.negated()
        known = self.bounds.get(total.parts)
        if known is None or bound.size <= known.size:
            self.bounds[total.parts] = bound.shifted(-total.constant)

    def equate(self, zero: Linear) -> None:
        zero = self.reduced(zero)
        pivots = [part for part in zero.parts if abs(part[1]) == 1]
        if not pivots:
            self.restrict(zero, progression(self.modulus, 0))
            return
        unknown, sign = pivots[-1]
        solved = {unknown: variable(self.bits, unknown).plus(zero, -sign)}
        self.values = {key: each.substituted(solved) for key, each in self.values.items()} | solved
        bounds, results, self.bounds, self.results = self.bounds, self.results, {}, {}
        for parts, bound in bounds.items():
            self.restrict(Linear(self.bits, parts), bound)
        for (op, left, right), result in results.items():
            self.record(op, left, right, result)

    def exclude_zero(self, total: Linear, is_wanted: bool) -> None:
        """Unless it `is_wanted`, this only trims a bound that there is."""
        total = self.reduced(total)
        if bound := self.bound(total) or (self.range(total) if is_wanted else None):
            is_inside = is_wanted and bound.without(0).has(0)
            if is_inside:
                self.bounds.pop(total.parts, None)
                self.bounds.pop(total.times(-1).parts, None)
                bound = progression(self.modulus, bound.first, self.modulus, bound.step)
            self.restrict(total, bound.without(0))

    def order(self, op: str, left: Linear, right: Linear, holds: bool, is_wanted: bool) -> None:
        """Take the outcome of a comparison. Unless it `is_wanted`, this only trims bounds."""
        left, right = self.reduced(left), self.reduced(right)
        outcome, least = Linear(self.bits, (), int(holds)), self._least(op)
        known = self.results.pop((op, left, right), outcome)
        lower, upper = (left, right) if holds else (right, left)
        if bound := self.bound(lower):
            high = self.range(upper).ends(least)[1] - holds
            self.restrict(lower, bound.between(least, high, least))
        if bound := self.bound(upper):
            low = self.range(lower).ends(least)[0] + holds
            self.restrict(upper, bound.between(low, least + self.modulus, least))
        if is_wanted or not known.parts:
            self.record(op, left, right, outcome)
        self.equate(known.minus(outcome))

    def record(self, op: str, left: Linear, right: Linear, result: Linear) -> None:
        left, right = self.reduced(left), self.reduced(right)
        if left.parts or right.parts:
            self.results[op, left, right] = self.reduced(result)

    def note_test(self, difference: Linear) -> None:
        difference = self.reduced(difference)
        if bound := self.bound(difference):
            self.restrict(difference, bound.stopping(bound.stops | {0}))

    def restated(self, assigned: Mapping[int, Linear]) -> "Relations":
        """Return what is known of new unknowns that are `assigned` these sums of the old ones."""
        basis, new = Basis(self.bits), Relations(self.bits)
        for unknown, value, _ in basis.absorb({n: self.reduced(assigned[n]) for n in assigned}):
            new.values[unknown] = value
        for parts, bound in self.bounds.items():
            restated = basis.restated(Linear(self.bits, parts))
            if restated and bound.step:
                new.restrict(restated, bound)
            elif restated:  # it may be one that can be solved now
                new.equate(restated.shifted(-bound.first))
        for (op, *operands), known in self.results.items():
            left, right, result = map(basis.restated, (*operands, known))
            if left and right and result:
                new.record(op, left, right, result)
        return new

    def follows_from(self, other: "Relations") -> bool:
        return (
            all(other.reduced(zero).is_zero for zero in self._zeros())
            and all(other.lies_in(Linear(self.bits, n), each) for n, each in self.bounds.items())
            and all(other._gives(*each) for each in self.results.items())
        )

    def _zeros(self) -> Iterator[Linear]:
        return (value.minus(variable(self.bits, key)) for key, value in self.values.items())

    def _gives(self, comparison: Comparison, result: Linear) -> bool:
        return self.result(*comparison) == self.reduced(result)

    def join(self, later: "Relations", widens: bool) -> "Relations":
        """Return what holds in both cases. With `widens`, a bound that has grown goes further."""
        joined, drifts = self._shared_equations(later)
        tried: set[object] = set()

        def keep_bound(total: Linear, may_grow: bool) -> None:
            total = Linear(self.bits, joined.reduced(total).parts)
            if total not in tried:
                # A sum's own bound may be the larger, and yet leave out the number that matters.
                ours, theirs = (n.bound(n.reduced(total)) or n.range(total) for n in (self, later))
                if may_grow or ours.covers(theirs):
                    tried.add(total)
                    hull = ours.hull(theirs)
                    joined.restrict(total, hull.widened(ours) if widens and ours.step else hull)

        def keep_result(op: str, left: Linear, right: Linear, result: Linear) -> None:
            is_new = (op, left, right) not in joined.results
            if is_new and all(case._gives((op, left, right), result) for case in (self, later)):
                joined.record(op, left, right, result)

        for drift in drifts:
            keep_bound(drift, True)
        for case in (self, later):
            # What one case says of a sum, it may have meant of another that is equal there.
            lost = [zero for zero in case._zeros() if not joined.reduced(zero).is_zero]
            shifts = drifts if case is self else []
            for parts, bound in case.bounds.items():
                total = Linear(self.bits, parts)
                keep_bound(total, True)
                extra = [] if bound.is_ring else shifts
                if not bound.is_ring and bound.step > 1 and not joined.lies_in(total, bound):
                    extra = extra + lost
                for other in _variants(total, lost, extra):
                    if len(joined.bounds) < MOST_BOUNDS:
                        keep_bound(other, False)
            for (op, left, right), result in case.results.items():
                keep_result(op, left, right, result)
                for index, total in enumerate((left, right)):
                    near = [n for n in shifts if not total.parts or n.unknowns & total.unknowns]
                    bare = [Linear(self.bits, total.parts)] if total.parts else []
                    for other in (*bare, *_variants(total, lost, near)):
                        keep_result(op, *((left, other) if index else (other, right)), result)
        return joined

    def _shared_equations(self, later: "Relations") -> tuple["Relations", list[Linear]]:
        """Also return the sums that are zero here, and some other constant in `later`."""
        bits, cases = self.bits, (self, later)
        joined, basis = Relations(bits), Basis(bits)
        unknowns = unknowns_in(each for case in cases for each in case.values.values())
        both = {}
        for unknown in sorted(unknowns.union(self.values, later.values)):
            ours, theirs = (case.reduced(variable(bits, unknown)) for case in cases)
            parts = [(2 * n + odd, k) for odd in (0, 1) for n, k in (ours, theirs)[odd].parts]
            total = Linear(bits, tuple(sorted(parts)), ours.constant)
            both[unknown] = total.plus(variable(bits, _DRIFT), theirs.constant - ours.constant)
        drifts = []
        for unknown, value, rest in basis.absorb(both, _DRIFT):
            if rest.parts:
                size, drift = rest.parts[0][1], variable(bits, unknown).minus(value)
                drifts.append((abs(size), drift.times(size // abs(size))))
            else:
                joined.values[unknown] = value
        drifts.sort()
        for index, (size, drift) in enumerate(drifts):
            for smaller, other in drifts[:index][::-1]:
                if not size % smaller:
                    joined.equate(drift.plus(other, -size // smaller))
                    break
        return joined, list(dict(drifts).values())


def _variants(total: Linear, lost: list[Linear], drifts: list[Linear]) -> Iterator[Linear]:
    """Yield the sum with a drift added or taken off, or with one unknown put in other terms."""
    yield from (total.plus(drift, sign) for drift in drifts for sign in (1, -1))
    factors = dict(total.parts)
    for zero in lost if factors else ():
        for unknown, factor in zero.parts:
            if unknown in factors and not factors[unknown] % factor:
                yield total.plus(zero, -factors[unknown] // factor)
                break

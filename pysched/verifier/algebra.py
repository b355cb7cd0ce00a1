"""Equalities between sums, for code in which constant additions have been merged or moved."""

from collections import Counter

from pysched.verifier.arithmetic import signed
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.routines import AFTER, BEFORE
from pysched.verifier.samples import Samples
from pysched.verifier.terms import LEAVES, Symbolic, Terms

Pairs = list[tuple[Symbolic, Symbolic]]

LARGEST_STEP = 1 << 20
PATHS = 3  # on which a constant distance must be seen before it is believed


class Algebra:
    def __init__(self, terms: Terms, samples: Samples) -> None:
        self.terms = terms
        self.samples = samples

    def simplify(self, point: CutPoint, before: Symbolic, after: Symbolic) -> Pairs | None:
        """Return equalities that together imply this one, or None if there is no rule for it.

        The equality itself is returned if it is best left until more is known of its leaves.
        """
        base, offset = self.terms.split(after)
        if before.op not in ("add", "sub", "mul", "sext"):
            return None
        if before.op == "sext":
            is_alike = after.op == "sext" and before.args[1] is after.args[1]
            return self._low_bits(point, before, after) if is_alike else None
        if base is self.terms.zero:
            return self._constant(point, before, offset)
        is_alike = base.op == before.op != "mul"
        return self._sums(point, before, base, offset) if is_alike else None

    def _sums(
        self, point: CutPoint, before: Symbolic, after: Symbolic, offset: int
    ) -> Pairs | None:
        """Share `offset` out between the operands, as the samples suggest."""
        (first, second), plus = before.args, self.terms.plus
        for others in (after.args, after.args[::-1])[: 2 if before.op == "add" else 1]:
            distance = self._distance(point, first, others[0])
            if distance is not None:
                rest = offset - distance if before.op == "add" else distance - offset
                return [(first, plus(others[0], distance)), (second, plus(others[1], rest))]
        return None

    def _distance(self, point: CutPoint, before: Symbolic, after: Symbolic) -> int | None:
        distances = set()
        for seed in range(PATHS):
            sample = self.samples.wander(point, seed) if seed else self.samples.nearest(point)
            ours, theirs = sample.value(BEFORE, before), sample.value(AFTER, after)
            distances.add(signed(ours - theirs, self.terms.bits))
            if len(distances) > 1 or abs(min(distances)) > LARGEST_STEP:
                return None
            if abs(ours) > LARGEST_STEP:  # no coincidence, then
                break
        return min(distances)

    def _low_bits(self, point: CutPoint, before: Symbolic, after: Symbolic) -> Pairs | None:
        """Extensions inside another one of the same width make no difference to a sum."""
        terms, width = self.terms, before.args[1]
        (ours, our_offset), (theirs, their_offset) = map(self._peeled, (before, after))
        shifted = terms.plus(theirs, their_offset - our_offset)
        if point.parent and (ours.op in LEAVES or theirs.op in LEAVES):
            return [(terms.binary("sext", ours, width), terms.binary("sext", shifted, width))]
        return [(ours, shifted)] if ours is not terms.zero else None

    def _peeled(self, extension: Symbolic) -> tuple[Symbolic, int]:
        term, total = extension, 0
        while term.op == "sext" and term.args[1] is extension.args[1]:
            term, offset = self.terms.split(term.args[0])
            total += offset
        return term, total

    def _constant(self, point: CutPoint, term: Symbolic, wanted: int) -> Pairs | None:
        """Cancel what can be cancelled in a sum that is to be a constant."""
        atoms: Counter[Symbolic] = Counter()
        pending = [(term, 1)]
        while pending and len(atoms) < 16:
            top, times = pending.pop()
            base, offset = point.context.memory.whole_address(top) or self.terms.split(top)
            wanted -= times * offset
            if base.op in ("add", "sub") and base.depth < 16:
                pending += (
                    (base.args[1], times if base.op == "add" else -times),
                    (base.args[0], times),
                )
            elif base.op in ("sll", "mul") and base.args[1].op == "number":
                factor = self.terms.operators[base.op](1, base.args[1].detail)
                pending.append((base.args[0], times * factor))
            elif base is not self.terms.zero:
                atoms[base] += times
        if pending:
            return None
        terms, total = self.terms, self.terms.zero
        for atom in sorted(atoms, key=lambda each: (each.op, str(each.detail))):
            if signed(atoms[atom], terms.bits):
                scaled = terms.binary("mul", atom, terms.number(atoms[atom]))
                total = terms.binary("add", total, scaled)
        return [(total, terms.number(wanted))]

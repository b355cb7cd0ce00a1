"""Numbers for terms along one path. They guide the proof and confirm differences."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from pysched.verifier.arithmetic import signed
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.memory import MOVABLE, ORDER
from pysched.verifier.routines import AFTER, BEFORE
from pysched.verifier.terms import COMPARISONS, LEAVES, Symbolic

MOST_EVENTS = 1 << 32

_EVENTS = frozenset({"access", "call"})


class Sample:
    """The state at the start of `point`, reached through `previous` from made-up inputs.

    Inputs are drawn from `pool` about half of the time. A history is a number too: a count of
    ordered events, plus a sum over the effects that may change places.
    """

    def __init__(
        self, point: CutPoint, previous: "Sample | None", seed: int = 0, pool: Sequence[int] = ()
    ) -> None:
        self.point = point
        self.previous = previous
        self.traces = previous.point.traces if previous else ()  # that have led here
        self.seed: int = previous.seed if previous else seed
        self.pool: Sequence[int] = previous.pool if previous else pool
        self.terms = point.context.terms
        self.values: tuple[dict[Symbolic, int], ...] = {}, {}

    def along(self, points: Iterable[CutPoint]) -> "Sample":
        sample = self
        for point in points:
            sample = Sample(point, sample)
        return sample

    def value(self, side: int, term: Symbolic) -> int:
        if term in self.values[side]:
            return self.values[side][term]
        # Terms are as deep as paths are long, so this keeps its own stack.
        pending = [(self, term)]
        while pending:
            sample, top = pending[-1]
            values = sample.values[side]
            if top in values:
                pending.pop()
                continue
            if top.op in LEAVES and sample.previous:
                source = sample.previous
                inputs: Sequence[Symbolic] = (sample.traces[side].substitute(top),)
            else:
                source = sample
                inputs = (top.detail.histories[ORDER],) if top.op == "call" else top.args
                inputs = inputs[:1] if top.op == "access" else inputs
            known = source.values[side]
            missing = [(source, each) for each in inputs if each not in known]
            if missing:
                pending += missing
            elif source is not sample:
                values[top] = known[inputs[0]]
            else:
                values[top] = sample._combine(top, [known[each] for each in inputs])
        return self.values[side][term]

    def definition(self, side: int, term: Symbolic) -> tuple["Sample", Symbolic]:
        """Follow a register back to the term that was put in it."""
        sample = self
        while term.op == "register" and sample.previous:
            sample, term = sample.previous, sample.traces[side].substitute(term)
        return sample, term

    def _combine(self, term: Symbolic, inputs: list[int]) -> int:
        op, bits = term.op, self.terms.bits
        operator = self.terms.operators.get(op)
        if op == "add" and not term.flags:
            extent = self.point.context.memory.extent(term, 1)
            if extent.base is None and extent.symbol:
                return signed(self._arbitrary(extent.symbol, []), 31) + extent.start
        if operator:
            return signed(operator(*inputs), bits)
        if op == "number":
            return int(term.detail)
        if op == "offset":
            return signed(inputs[0] + term.detail, bits)
        if op == "select":
            return inputs[1] if inputs[0] else inputs[2]
        if op in _EVENTS:
            return inputs[0] + 1
        if op == "earlier":
            return inputs[0] - 1
        if op == "history":
            return 0
        if op in MOVABLE:
            return inputs[0] + self._arbitrary(term, inputs[1:2]) * MOST_EVENTS
        if op == "read":  # which of the stores before it are in sight depends on where it is
            inputs[0] %= MOST_EVENTS
        if op == "operands":
            inputs.sort()
        if op == "merge":
            del inputs[term.detail[1]]
        number = self._arbitrary(term, inputs)
        if self.pool and op in ("register", "after", "loaded", "fetch", "read") and number & 64:
            return signed(self.pool[(number >> 8) % len(self.pool)], bits)
        return signed(number, bits)

    def _arbitrary(self, term: Symbolic, inputs: list[int]) -> int:
        detail = None if term.op == "junk" else term.detail
        name = "register" if term.op == "entry" else term.op
        mixed = hash((self.seed, crc32(f"{name}{detail}".encode()), *[2 * n for n in inputs]))
        for _ in range(2):  # the hash of a tuple is too close to linear
            mixed = (mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15 & (1 << 64) - 1
        return mixed ^ mixed >> 32


class Samples:
    """One Sample for each point, on a shortest path to it, and others on demand."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._nearest: dict[CutPoint, Sample] = {}
        self._longer: dict[tuple[CutPoint, int], Sample] = {}

    def nearest(self, point: CutPoint) -> Sample:
        path = []
        while point not in self._nearest and point.parent:
            path.append(point)
            point = point.parent
        sample = self._nearest.setdefault(point, Sample(point, None, self.seed))
        for step in reversed(path):
            sample = self._nearest[step] = Sample(step, sample)
        return sample

    def wander(self, point: CutPoint, seed: int) -> Sample:
        """Return a sample on some longer path, which may go round loops."""
        if (point, seed) not in self._longer:
            self._longer[point, seed] = self._wander(point, seed)
        return self._longer[point, seed]

    def _wander(self, point: CutPoint, seed: int) -> Sample:
        path = []
        state = seed
        for _ in range(4 + 6 * seed):
            if not point.predecessors:
                break
            path.append(point)
            state = state * 1103515245 + 12345 & 0x7FFFFFFF
            choices = [
                each for each in point.predecessors if each.predecessors
            ] or point.predecessors
            point = choices[(state >> 16) % len(choices)]
        return self.nearest(point).along(reversed(path))


def path_to(point: CutPoint) -> list[CutPoint]:
    """Return a shortest path from the root to `point`."""
    path = [point]
    while path[-1].parent:
        path.append(path[-1].parent)
    return path[::-1]


def compare_alike(ours: tuple[Sample, Symbolic], theirs: tuple[Sample, Symbolic]) -> bool:
    """Whether two conditions, BEFORE's and AFTER's, make the same test of the same numbers."""
    (one, before), (other, after) = (
        ours[0].definition(BEFORE, ours[1]),
        theirs[0].definition(AFTER, theirs[1]),
    )
    if before.op not in COMPARISONS or after.op not in COMPARISONS:
        return one.value(BEFORE, before) == other.value(AFTER, after)
    return before.op == after.op and any(
        all(compare_alike((one, a), (other, b)) for a, b in zip(before.args, order, strict=True))
        for order in (after.args, after.args[::-1])[: 2 if before.op == "eq" else 1]
    )

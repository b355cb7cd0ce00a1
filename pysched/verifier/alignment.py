"""Keeping the versions in step where AFTER does not make the same decisions as BEFORE.

AFTER runs to its next branch. BEFORE runs through the branches that the invariant settles, up to
the twin of that one. If there is no twin, BEFORE waits while AFTER goes each way, and what that
shows is added to the invariant. Samples choose where BEFORE stops, and guess which of its registers
are AFTER's. No choice can make a proof wrong, and each guess becomes a goal.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from pysched.verifier.algebra import LARGEST_STEP
from pysched.verifier.arithmetic import signed
from pysched.verifier.context import Setting
from pysched.verifier.cutpoints import CutPoint, Guess, Pair
from pysched.verifier.deduction import LOW_WORD, Deduction, Invariant, Unknowns
from pysched.verifier.routines import AFTER, BEFORE, SIDES
from pysched.verifier.samples import Sample, Samples, compare_alike
from pysched.verifier.terms import Symbolic
from pysched.verifier.trace import Trace
from pysched.verifier.words import Word

MOST_SKIPS = 600  # branches that BEFORE may run through in one trace
MOST_WAITS = 6  # branches in a row that AFTER may take while BEFORE stands still
LARGEST_LEAD = 200  # in accesses, beyond which no twin is looked for
SEEDS = 0, 1, 2


class Edge(NamedTuple):
    starts: Pair
    invariant: Invariant
    waits: int = 0  # it is part of the key, so that no cycle leaves BEFORE behind
    way: Hashable = None  # by which AFTER has left BEFORE waiting


class Equal(NamedTuple):
    """Two terms, BEFORE's and AFTER's, that are taken to be the same in their low bits."""

    terms: tuple[Symbolic, Symbolic]
    bits: int
    distance: int  # what has been added to AFTER's, without its sign


class _Stop(NamedTuple):
    """A branch at which BEFORE could end its trace."""

    words: int  # that run before it
    is_twin: bool
    shares_operand: bool
    lead: int
    is_inside: bool = False  # it stays within an innermost loop


class Aligner:
    def __init__(self, context: Setting, refuted: set[Guess]) -> None:
        self.context = context
        self.unknowns = Unknowns(context)
        self.refuted = refuted
        self.ranks = self.unknowns.tested[AFTER].ranks
        self.innermost = self.unknowns.tested[AFTER].innermost
        self.samples: dict[CutPoint, list[Sample]] = {}
        self.leads: dict[CutPoint, int] = {}  # BEFORE's, in accesses

    def admit(self, point: CutPoint, parent: CutPoint) -> None:
        """Fix a path to a new point, which stays as it is if the parent's traces change."""
        earlier = self.samples.get(parent) or [Sample(parent, None, seed) for seed in SEEDS]
        self.samples[point] = [Sample(point, each) for each in earlier]
        before, after = parent.traces
        self.leads[point] = self.leads.get(parent, 0) + before.progress - after.progress

    def run(self, point: CutPoint) -> Deduction:
        """Run both traces of a point."""
        after = point.traces[AFTER]
        after.run(point.starts[AFTER])
        deduction = Deduction(self.unknowns, point.invariant)
        deduction.name_constants(point.facts)
        walk = _Walk(self, point, deduction.fork())
        point.traces[BEFORE].run(point.starts[BEFORE], walk)
        stop = walk.best_stop() if after.ending == "branch" else None
        if stop and not (stop.is_twin and stop is walk.stops[-1] and walk.has_stopped):
            point.traces = Trace(self.context, BEFORE, point.facts[BEFORE]), after
            walk = _Walk(self, point, deduction, stop)
            point.traces[BEFORE].run(point.starts[BEFORE], walk)
        point.skipped, point.guesses = walk.skipped, {}
        point.is_settled = False
        return walk.deduction

    def edges(self, point: CutPoint, deduction: Deduction) -> Iterator[Edge]:
        """Yield the ways on from a branch of AFTER that the invariant leaves open."""
        before, after = point.traces
        is_alone = point.is_alone
        deciders = [after] if is_alone else point.traces
        outcomes = [deduction.outcome(each.side, each.subject) for each in deciders]
        point.is_settled = is_alone or (outcomes[0] is not None and outcomes[0] == outcomes[1])
        if is_alone:
            self._guess(point, deduction)
        waits = point.waits + 1 if is_alone and not before.steps else 0
        point.is_mismatched = waits > MOST_WAITS
        for way, holds in enumerate((True, False)):
            if (not holds) in outcomes:
                continue
            case = deduction.fork()
            for trace in deciders:
                case.assume(trace.side, trace.subject, holds, is_alone)
            starts = before.successors[0 if is_alone else way], after.successors[way]
            invariant = case.invariant_after(point.traces, starts)
            yield Edge(starts, invariant, waits, (after.word, way) if is_alone else None)

    def refutes(self, points: list[CutPoint]) -> bool:
        """Give up the guesses that are wrong on some longer path, and say if there were any."""
        samples, count = [Samples(seed) for seed in range(len(SEEDS), 9)], len(self.refuted)
        for point in points:
            before, after = point.traces
            is_paired = before.ending == after.ending == "branch" and not point.is_settled
            is_paired &= before.word.uses != after.word.uses  # or else it is hardly by chance
            if not (point.guesses or is_paired):
                continue
            paths = [
                each.wander(point, length) if point.guesses else each.nearest(point)
                for length, each in enumerate(samples)
            ]
            tests = (((n, before.subject), (n, after.subject)) for n in paths)
            if is_paired and not all(compare_alike(*each) for each in tests):
                self.refuted.add((after.word, before.word))
            for guess, (ours, theirs) in point.guesses.items():
                gaps = [n.value(BEFORE, ours) - n.value(AFTER, theirs) for n in paths]
                if any(gaps):
                    self.refuted.add(guess)
                if len(guess) == 4 and any(signed(gap, LOW_WORD) for gap in gaps):
                    self.refuted.add((*guess[:3], LOW_WORD))
        return len(self.refuted) > count

    def _guess(self, point: CutPoint, deduction: Deduction) -> None:
        """Tie what AFTER's branch is about to BEFORE's registers, so that it can settle theirs."""
        terms, (before, after) = self.context.terms, point.traces
        word, twins = after.word, self.unknowns.live_after(before)
        # What is computed from values that are tied already needs no guess of its own.
        for unit in sorted(deduction.feeding(after), key=lambda n: deduction.size(after, n)):
            if deduction.is_shared(AFTER, after.read(unit), before):
                continue
            options = {n: equal for n in twins if (equal := self._seeming_equal(point, n, unit))}
            if unit in options:
                options = {unit: options[unit]}
            elif deduction.is_near(AFTER, after.read(unit), before):  # such as the end of a round
                options = {
                    n: equal
                    for n, equal in options.items()
                    if not (equal.distance or deduction.is_shared(BEFORE, before.read(n), after))
                }
            least = min((equal.distance for equal in options.values()), default=0)
            for twin, equal in options.items():
                if equal.distance == least and deduction.tie(*equal.terms, equal.bits):
                    width = terms.number(equal.bits)
                    ours, theirs = (terms.binary("sext", each, width) for each in equal.terms)
                    point.guesses[word, twin, unit, equal.bits] = ours, theirs

    def _seeming_equal(self, point: CutPoint, twin: int, unit: int) -> Equal | None:
        before, after = point.traces
        ours, theirs = before.read(twin), after.read(unit)
        values = [(n.value(BEFORE, ours), n.value(AFTER, theirs)) for n in self.samples[point]]
        if twin != unit and len(set(values)) == 1 and values[0][0] != values[0][1]:
            return None  # any two constants are a constant apart
        for bits in self.unknowns.widths:
            distance, *others = {signed(one - other, bits) for one, other in values}
            # A narrow counter is at a constant distance only until it wraps.
            may_wrap = bits > LOW_WORD and distance and "sext" in (ours.op, theirs.op)
            is_refuted = (after.word, twin, unit, bits) in self.refuted
            if not (others or may_wrap or is_refuted) and abs(distance) < LARGEST_STEP:
                return Equal((ours, self.context.terms.plus(theirs, distance)), bits, abs(distance))
        return None


class _Walk:
    """Guides BEFORE to a given stop, or else as far as a stop is worth looking for."""

    def __init__(
        self, aligner: Aligner, point: CutPoint, deduction: Deduction, goal: _Stop | None = None
    ) -> None:
        self.after = point.traces[AFTER]
        self.samples = aligner.samples[point]
        self.refuted = aligner.refuted
        self.inside = aligner.unknowns.tested[BEFORE].inside
        self.lead = aligner.leads[point] - self.after.progress
        self.deduction = deduction
        self.goal = goal
        self.stops: list[_Stop] = []
        self.skipped: list[Word] = []
        self.has_stopped = False
        self.is_open = False  # it has stopped because the invariant does not settle a branch

    def pauses_before(self, trace: Trace, word: Word) -> bool:
        return self.goal is not None and not self.goal.is_twin and trace.steps == self.goal.words

    def way(self, trace: Trace) -> int | None:
        if self.goal:
            self.has_stopped = trace.steps > self.goal.words
        elif self.after.ending == "branch":
            stop = self._stop(trace)
            self.stops.append(stop)
            self.has_stopped = stop.lead >= (0 if stop.is_twin else LARGEST_LEAD)
        self.has_stopped |= len(self.skipped) > MOST_SKIPS
        holds = None if self.has_stopped else self.deduction.outcome(BEFORE, trace.subject)
        if holds is None:
            self.has_stopped, self.is_open = True, not self.has_stopped
            return None
        self.skipped.append(trace.word)
        return 0 if holds else 1

    def best_stop(self) -> _Stop:
        stops = [each for each in self.stops if each.is_twin]
        if not stops and self.is_open and self.deduction.outcome(AFTER, self.after.subject) is None:
            # Only the tests at exits are ever dropped, so AFTER has yet to come to any other.
            stops = [each for each in self.stops if each.is_inside][:1] or self.stops[-1:]
        if not stops:
            stops = [each for each in self.stops if each.shares_operand]
            stops = stops if len(stops) == 1 else self.stops
        return min(stops, key=lambda each: abs(each.lead), default=_Stop(0, False, False, 0))

    def _stop(self, before: Trace) -> _Stop:
        after, sample = self.after, self.samples[0]
        is_twin = all(compare_alike((n, before.subject), (n, after.subject)) for n in self.samples)
        is_twin &= (after.word, before.word) not in self.refuted
        if is_twin and before.word.uses != after.word.uses:  # the samples may have no remainder
            is_twin = not self.deduction.are_apart(before.subject, after.subject)
        operands: list[set[int]] = [
            {sample.value(side, each) for each in _operands((before, after)[side].subject)}
            for side in (() if is_twin else SIDES)
        ]
        shares = is_twin or not operands[BEFORE].isdisjoint(operands[AFTER])
        lead = self.lead + before.progress
        return _Stop(before.steps - 1, is_twin, shares, lead, before.word in self.inside)


def _operands(condition: Symbolic) -> list[Symbolic]:
    """Return what is compared, also where a branch only tests the result of that."""
    inner = condition.args[0] if condition.args else condition
    return list((inner if inner.op in ("lt", "ltu") else condition).args)

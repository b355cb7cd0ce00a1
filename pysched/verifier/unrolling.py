"""Following loops in which AFTER does not make the same decisions as BEFORE.

Such a loop is run through, case by case. In each case its counter and limit have numbers, which
settle its exit test in BEFORE and whichever tests AFTER has in its place; all other values stay
symbolic. What AFTER's registers have to do with those numbers is guessed from samples, and each
guess that is used has to be proved like any other equality.
"""

from pysched.verifier.algebra import LARGEST_STEP
from pysched.verifier.arithmetic import signed
from pysched.verifier.context import Setting
from pysched.verifier.counting import ORDINARY_START, CountedLoop, LoopFinder
from pysched.verifier.cutpoints import Counters, CutPoint, Known
from pysched.verifier.memory import ORDER
from pysched.verifier.routines import AFTER, BEFORE, SIDES
from pysched.verifier.samples import MOST_EVENTS, SCATTERED, Sample, Samples, compare_alike
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.trace import Trace
from pysched.verifier.words import Word

MOST_WORDS = 200_000  # that one trace may run
DEEPEST_GUESS = 8
LARGEST_LAG = 1  # in ordered effects, between two versions of one decision


class Unroller:
    """Learns which loops of a routine must be run through, and runs points accordingly."""

    def __init__(self, context: Setting) -> None:
        self.context = context
        self.loops: dict[Word, CountedLoop] = {}  # by header
        self.assumed: dict[
            tuple[CutPoint, CountedLoop], tuple[Symbolic, int]
        ] = {}  # constant distances
        self._finder = LoopFinder(context)
        self.samples = Samples()

    def run(self, point: CutPoint) -> list[Counters | None]:
        """Run both sides of `point`, and return the cases in which its successors are entered."""
        walk = _Walk(self, point)
        before, after = point.traces
        before.run(point.starts[BEFORE], walk)
        size = len(self.context.routine.reached[AFTER])
        walk.words_left = 2 * (MOST_WORDS - walk.words_left) + 2 * size
        after.run(point.starts[AFTER], walk)
        return walk.cases()

    def learnt_from(self, point: CutPoint) -> CountedLoop | None:
        """If the two sides have come to different decisions in a new loop, take that loop on."""
        before, after = point.traces
        if before.ending != "branch" or point.counters:
            return None
        if not point.is_mismatched and _seem_alike(self.samples.nearest(point), after.subject):
            return None
        loop = self._finder.counted_loop_around(before.word)
        if loop is None or any(not loop.body.isdisjoint(each.body) for each in self.loops.values()):
            return None
        self.loops[loop.header] = loop
        return loop

    def untried_branch(self, points: list[CutPoint]) -> Word | None:
        """Return a branch that the cases of a bounded proof never took one way: some count may.

        The loop for the trips that are left over is let off, since it may never need a second.
        """
        if not any(point.is_bounded for point in points):
            return None
        ways = {way for point in points for way in point.decided}
        ends = (point.traces[AFTER] for point in points)
        followed = {trace.word for trace in ends if trace.ending == "branch"}
        tests = {(loop.test.effect, len(loop.test.uses)) for loop in self.loops.values()}
        for word, way in sorted(ways, key=lambda each: (each[0].number, each[1])):
            goes_back = word.destination is not None and word.destination.number < word.number
            is_let_off = goes_back and (word.effect, len(word.uses)) in tests
            if (word, 1 - way) not in ways and word not in followed and not is_let_off:
                return word
        return None

    def retracts(self, points: list[CutPoint]) -> bool:
        """Give up on a count being constant, if on some longer path it is not."""
        samples, live, assumed, self.assumed = Samples(), set(points), self.assumed, {}
        for (point, loop), (term, distance) in assumed.items():
            for seed in range(1, 6) if point in live else ():
                if samples.wander(point, seed).value(BEFORE, term) != distance:
                    loop.is_constant = False
        return any(point in live and not loop.is_constant for point, loop in assumed)


class _Walk:
    """Guides the two traces of one point, BEFORE's first."""

    def __init__(self, unroller: Unroller, point: CutPoint) -> None:
        self.unroller = unroller
        self.point = point
        self.terms = point.context.terms
        self.words_left = MOST_WORDS
        self.known: tuple[dict[Symbolic, Known | None], ...] = {}, {}
        self.seeds: list[
            Symbolic
        ] = []  # the values of BEFORE that were given numbers in this point
        self.loop: CountedLoop | None = None  # the one that BEFORE is in
        self.case = point.counters.case if point.counters else None
        self.is_counting = point.counters is not None
        self.is_exhausted = False
        self._sample: Sample | None = None
        point.guesses, point.relies_on, point.decided, point.is_bounded = {}, set(), set(), False
        if point.counters:
            self.loop = unroller.loops[point.counters.header]
            for side in SIDES:
                for unit, known in point.counters.registers[side].items():
                    value = point.traces[side].read(unit)
                    self._give(side, value, known, is_seed=point.counters.is_fresh)

    def pauses_before(self, trace: Trace, word: Word) -> bool:
        self.words_left -= 1
        self.is_exhausted |= self.words_left < 0
        if self.is_exhausted:
            return True
        if trace.side == AFTER:
            # BEFORE waits at a loop whose count varies, and AFTER at the first test that it needs.
            if self.point.traces[BEFORE].ending != "pause" or not word.is_conditional:
                return False
            assert word.effect and word.effect.condition
            return self._outcome(word.effect.condition(trace, word.operands)) is None
        if self.loop and word not in self.loop.body:
            self.loop = None
        loop = self.unroller.loops.get(word)
        if loop is None or loop is self.loop:
            return False
        self.loop = loop
        return not self._enter_constant(trace, loop)

    def way(self, trace: Trace) -> int | None:
        condition = trace.subject
        if trace.side == AFTER:
            known = self._outcome(condition)
        elif self.loop and trace.word is self.loop.test:
            known = self._number(BEFORE, condition)
        else:
            known = Known(condition.detail) if self.loop and condition.op == "number" else None
        if known is None:
            return None
        self.point.relies_on |= known.guesses
        if trace.side == AFTER and condition.op != "number":
            self.point.decided.add((trace.word, 0 if known.number else 1))
        return 0 if known.number else 1

    def cases(self) -> list[Counters | None]:
        loop, (before, after) = self.loop, self.point.traces
        if self.is_exhausted:
            return []
        if loop is None:
            return [None]
        values = {unit: before.read(unit) for unit in loop.units}
        if before.ending == "pause":
            fixed = {unit: value.detail for unit, value in values.items() if value.op == "number"}
            return [
                Counters(
                    loop.header,
                    loop.body,
                    (self.point.starts, *case.values()),
                    ({unit: Known(number) for unit, number in case.items()}, {}),
                    True,
                )
                for case in loop.cases(fixed)
            ]
        ours = {u: known for u, value in values.items() if (known := self._number(BEFORE, value))}
        units = self.point.context.convention.everything
        theirs = {u: known for u in units if (known := self._number(AFTER, after.read(u)))}
        return [Counters(loop.header, loop.body, self.case, (ours, theirs), False)]

    def _outcome(self, condition: Symbolic) -> Known | None:
        """Settle a test of AFTER's, unless it is the decision at which BEFORE has stopped."""
        known = self._number(AFTER, condition) if self.is_counting else None
        before, after = self.point.traces
        if known is None or before.ending != "branch":
            return known
        sample = self.unroller.samples.nearest(self.point)
        numbers = [self._compared(trace) for trace in (before, after)]
        if None not in numbers[BEFORE] and numbers[BEFORE] != numbers[AFTER]:
            return known
        if numbers[BEFORE] == {None} and None not in numbers[AFTER]:  # only AFTER tests a counter
            return known
        if condition.op != "number":
            return None if _seem_alike(sample, condition) else known
        if condition is not before.subject or before.compared != after.compared:
            return known
        ours, theirs = (sample.value(each.side, each.histories[ORDER]) for each in (before, after))
        return known if ours % MOST_EVENTS > theirs % MOST_EVENTS + LARGEST_LAG else None

    def _compared(self, trace: Trace) -> set[int | None]:
        values = (self._number(trace.side, term) for term in trace.compared)
        return {each.number if each else None for each in values}

    def _enter_constant(self, trace: Trace, loop: CountedLoop) -> bool:
        """Start on a loop if its counter is at a constant distance from its limit."""
        terms, counter = self.terms, trace.read(loop.counter)
        limit = terms.zero if loop.limit is None else trace.read(loop.limit)
        gap = terms.binary("sub", limit, counter)
        is_evident = terms.split(limit)[0] is terms.split(counter)[0]
        distances = {Samples(seed).nearest(self.point).value(BEFORE, gap) for seed in (0, 1)}
        if len(distances) > 1 or not (is_evident or loop.is_constant):
            return False
        distance = distances.pop()
        start, end = self._number(BEFORE, counter), self._number(BEFORE, limit)
        first = start.number if start else (end.number if end else ORDINARY_START) - distance
        if not loop.may_end(dict(zip(loop.units, (first, first + distance), strict=False))):
            return False
        if gap.op != "number":
            self.point.guesses[gap] = gap, terms.number(distance)
            self.point.relies_on.add((self.point, gap))
        if not is_evident:
            self.unroller.assumed[self.point, loop] = gap, distance
        self._give(BEFORE, counter, Known(first), is_seed=True)
        self._give(BEFORE, limit, Known(first + distance), is_seed=True)
        self.is_counting, self.case = True, self.point.starts
        return True

    def _give(self, side: int, term: Symbolic, known: Known, is_seed: bool) -> None:
        base, offset = self.terms.split(term)
        if base is self.terms.zero or self.known[side].get(base):
            return
        for each in [each for each, value in self.known[side].items() if value is None]:
            del self.known[side][each]
        self.known[side][base] = known._replace(
            number=signed(known.number - offset, self.terms.bits)
        )
        if is_seed:
            self.seeds.append(base)
            self.point.is_bounded = True

    def _number(self, side: int, term: Symbolic) -> Known | None:
        """Return the number that `term` has in this case, if it follows from the counters."""
        known, pending = self.known[side], [term]
        while pending:
            top = pending[-1]
            is_arithmetic = top.op == "offset" or top.op in self.terms.operators
            missing = [arg for arg in top.args if arg not in known] if is_arithmetic else []
            if top in known:
                pending.pop()
            elif missing:
                pending += missing
            else:
                known[top] = self._computed(side, top) if is_arithmetic else None
                if top.op == "number":
                    known[top] = Known(top.detail)
                elif known[top] is None and side == AFTER and self.seeds:
                    known[top] = self._guessed(top)
        return known[term]

    def _computed(self, side: int, term: Symbolic) -> Known | None:
        inputs = [each for arg in term.args if (each := self.known[side][arg])]
        if len(inputs) < len(term.args):
            return None
        numbers = [each.number for each in inputs]
        if term.op == "offset":
            total = numbers[0] + term.detail
        else:
            total = self.terms.operators[term.op](*numbers)
        return Known(signed(total, self.terms.bits), inputs[0].guesses | inputs[-1].guesses)

    def _guessed(self, term: Symbolic) -> Known | None:
        self._sample = self._sample or Samples(SCATTERED).nearest(self.point)
        depth = DEEPEST_GUESS if term.op == "register" else 0
        twin = self._restated(self._sample, term, depth)
        known = twin and self._number(BEFORE, twin)
        if not (twin and known):
            return None
        self.point.guesses[term] = twin, term
        return Known(known.number, known.guesses | {(self.point, term)})

    def _restated(self, sample: Sample, term: Symbolic, depth: int) -> Symbolic | None:
        """Express a value of AFTER, as `sample` has it, by the seeds of BEFORE."""
        assert self._sample
        if term.op == "number":
            return term
        value = sample.value(AFTER, term)
        distances = {
            seed: signed(value - self._sample.value(BEFORE, seed), self.terms.bits)
            for seed in self.seeds
        }
        seed = min(distances, key=lambda each: abs(distances[each]))
        if abs(distances[seed]) < LARGEST_STEP and (
            abs(value) > LARGEST_STEP or not distances[seed]
        ):
            near: Symbolic | None = self.terms.plus(seed, distances[seed])
        else:
            near = None
        if not depth:
            return near
        sample, term = sample.definition(AFTER, term)
        if term.op != "offset" and term.op not in self.terms.operators:
            return near
        args = [each for arg in term.args if (each := self._restated(sample, arg, depth - 1))]
        if len(args) < len(term.args):
            return near
        restated = self.terms.apply(term.op, term.detail, tuple(args))
        # On this one path, a limit may have been computed from the counter and a constant.
        return near if near is seed and seed not in subterms(restated) else restated


def _seem_alike(sample: Sample, condition: Symbolic) -> bool:
    """Whether a condition of AFTER's compares the values that BEFORE's decision does."""
    ours = sample.point.traces[BEFORE].subject
    if (ours.op == "number") != (condition.op == "number"):
        return False
    return compare_alike((sample, ours), (sample, condition))

"""Following loops in which AFTER does not make the same decisions as BEFORE.

Such a loop is run through, case by case. In each case its counter and limit have numbers, which
settle its exit test in BEFORE and whichever tests AFTER has in its place; all other values stay
symbolic. What AFTER's registers have to do with those numbers is guessed from samples, and each
guess that is used has to be proved like any other equality.
"""

from pysched.verifier.algebra import LARGEST_STEP
from pysched.verifier.arithmetic import signed
from pysched.verifier.code import Word
from pysched.verifier.counting import ORDINARY_START, CountedLoop, LoopFinder
from pysched.verifier.memory import ORDER
from pysched.verifier.nodes import Counters, Known, Node
from pysched.verifier.routines import AFTER, BEFORE, SIDES
from pysched.verifier.samples import MOST_EVENTS, SCATTERED, Sample, Samples, compare_alike
from pysched.verifier.setting import Setting
from pysched.verifier.stretch import Stretch
from pysched.verifier.terms import Term, subterms

MOST_WORDS = 200_000  # that one stretch may run
DEEPEST_GUESS = 8
LARGEST_LAG = 1  # in ordered effects, between two versions of one decision


class Unroller:
    """Learns which loops of a routine must be run through, and runs nodes accordingly."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.loops: dict[Word, CountedLoop] = {}  # by header
        self.assumed: dict[tuple[Node, CountedLoop], tuple[Term, int]] = {}  # constant distances
        self._finder = LoopFinder(setting)
        self.samples = Samples()

    def run(self, node: Node) -> list[Counters | None]:
        """Run both sides of `node`, and return the cases in which its successors are entered."""
        walk = _Walk(self, node)
        before, after = node.stretches
        before.run(node.starts[BEFORE], walk)
        size = len(self.setting.routine.reached[AFTER])
        walk.words_left = 2 * (MOST_WORDS - walk.words_left) + 2 * size
        after.run(node.starts[AFTER], walk)
        return walk.cases()

    def learnt_from(self, node: Node) -> CountedLoop | None:
        """If the two sides have come to different decisions in a new loop, take that loop on."""
        before, after = node.stretches
        if before.ending != "branch" or node.counters:
            return None
        if not node.is_mismatched and _seem_alike(self.samples.nearest(node), after.subject):
            return None
        loop = self._finder.counted_loop_around(before.word)
        if loop is None or any(not loop.body.isdisjoint(each.body) for each in self.loops.values()):
            return None
        self.loops[loop.header] = loop
        return loop

    def retracts(self, nodes: list[Node]) -> bool:
        """Give up on a count being constant, if on some longer path it is not."""
        samples, live, assumed, self.assumed = Samples(), set(nodes), self.assumed, {}
        for (node, loop), (term, distance) in assumed.items():
            for seed in range(1, 6) if node in live else ():
                if samples.wander(node, seed).value(BEFORE, term) != distance:
                    loop.is_constant = False
        return any(node in live and not loop.is_constant for node, loop in assumed)


class _Walk:
    """Guides the two stretches of one node, BEFORE's first."""

    def __init__(self, unroller: Unroller, node: Node) -> None:
        self.unroller = unroller
        self.node = node
        self.terms = node.setting.terms
        self.words_left = MOST_WORDS
        self.known: tuple[dict[Term, Known | None], ...] = {}, {}
        self.seeds: list[Term] = []  # the values of BEFORE that were given numbers in this node
        self.loop: CountedLoop | None = None  # the one that BEFORE is in
        self.case = node.counters.case if node.counters else None
        self.is_counting = node.counters is not None
        self.is_exhausted = False
        self._sample: Sample | None = None
        node.guesses, node.relies_on, node.is_bounded = {}, set(), False
        if node.counters:
            self.loop = unroller.loops[node.counters.header]
            for side in SIDES:
                for unit, known in node.counters.registers[side].items():
                    value = node.stretches[side].read(unit)
                    self._give(side, value, known, is_seed=node.counters.is_fresh)

    def pauses_before(self, stretch: Stretch, word: Word) -> bool:
        self.words_left -= 1
        self.is_exhausted |= self.words_left < 0
        if self.is_exhausted:
            return True
        if stretch.side == AFTER:
            # BEFORE waits at a loop whose count varies, and AFTER at the first test that it needs.
            if self.node.stretches[BEFORE].ending != "pause" or not word.is_conditional:
                return False
            assert word.effect and word.effect.condition
            return self._outcome(word.effect.condition(stretch, word.operands)) is None
        if self.loop and word not in self.loop.body:
            self.loop = None
        loop = self.unroller.loops.get(word)
        if loop is None or loop is self.loop:
            return False
        self.loop = loop
        return not self._enter_constant(stretch, loop)

    def way(self, stretch: Stretch) -> int | None:
        condition = stretch.subject
        if stretch.side == AFTER:
            known = self._outcome(condition)
        elif self.loop and stretch.word is self.loop.test:
            known = self._number(BEFORE, condition)
        else:
            known = Known(condition.detail) if self.loop and condition.op == "number" else None
        if known is None:
            return None
        self.node.relies_on |= known.guesses
        return 0 if known.number else 1

    def cases(self) -> list[Counters | None]:
        loop, (before, after) = self.loop, self.node.stretches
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
                    (self.node.starts, *case.values()),
                    ({unit: Known(number) for unit, number in case.items()}, {}),
                    True,
                )
                for case in loop.cases(fixed)
            ]
        ours = {u: known for u, value in values.items() if (known := self._number(BEFORE, value))}
        units = self.node.setting.convention.everything
        theirs = {u: known for u in units if (known := self._number(AFTER, after.read(u)))}
        return [Counters(loop.header, loop.body, self.case, (ours, theirs), False)]

    def _outcome(self, condition: Term) -> Known | None:
        """Settle a test of AFTER's, unless it is the decision at which BEFORE has stopped."""
        known = self._number(AFTER, condition) if self.is_counting else None
        before, after = self.node.stretches
        if known is None or before.ending != "branch":
            return known
        sample = self.unroller.samples.nearest(self.node)
        numbers = [self._compared(stretch) for stretch in (before, after)]
        if None not in numbers[BEFORE] and numbers[BEFORE] != numbers[AFTER]:
            return known
        if condition.op != "number":
            return None if _seem_alike(sample, condition) else known
        if condition is not before.subject or before.compared != after.compared:
            return known
        ours, theirs = (sample.value(each.side, each.histories[ORDER]) for each in (before, after))
        return known if ours % MOST_EVENTS > theirs % MOST_EVENTS + LARGEST_LAG else None

    def _compared(self, stretch: Stretch) -> set[int | None]:
        values = (self._number(stretch.side, term) for term in stretch.compared)
        return {each.number if each else None for each in values}

    def _enter_constant(self, stretch: Stretch, loop: CountedLoop) -> bool:
        """Start on a loop if its counter is at a constant distance from its limit."""
        terms, counter = self.terms, stretch.read(loop.counter)
        limit = terms.zero if loop.limit is None else stretch.read(loop.limit)
        gap = terms.binary("sub", limit, counter)
        is_evident = terms.split(limit)[0] is terms.split(counter)[0]
        distances = {Samples(seed).nearest(self.node).value(BEFORE, gap) for seed in (0, 1)}
        if len(distances) > 1 or not (is_evident or loop.is_constant):
            return False
        distance = distances.pop()
        start, end = self._number(BEFORE, counter), self._number(BEFORE, limit)
        first = start.number if start else (end.number if end else ORDINARY_START) - distance
        if not loop.may_end(dict(zip(loop.units, (first, first + distance), strict=False))):
            return False
        if gap.op != "number":
            self.node.guesses[gap] = gap, terms.number(distance)
            self.node.relies_on.add((self.node, gap))
        if not is_evident:
            self.unroller.assumed[self.node, loop] = gap, distance
        self._give(BEFORE, counter, Known(first), is_seed=True)
        self._give(BEFORE, limit, Known(first + distance), is_seed=True)
        self.is_counting, self.case = True, self.node.starts
        return True

    def _give(self, side: int, term: Term, known: Known, is_seed: bool) -> None:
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
            self.node.is_bounded = True

    def _number(self, side: int, term: Term) -> Known | None:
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

    def _computed(self, side: int, term: Term) -> Known | None:
        inputs = [each for arg in term.args if (each := self.known[side][arg])]
        if len(inputs) < len(term.args):
            return None
        numbers = [each.number for each in inputs]
        if term.op == "offset":
            total = numbers[0] + term.detail
        else:
            total = self.terms.operators[term.op](*numbers)
        return Known(signed(total, self.terms.bits), inputs[0].guesses | inputs[-1].guesses)

    def _guessed(self, term: Term) -> Known | None:
        self._sample = self._sample or Samples(SCATTERED).nearest(self.node)
        depth = DEEPEST_GUESS if term.op == "register" else 0
        twin = self._restated(self._sample, term, depth)
        known = twin and self._number(BEFORE, twin)
        if not (twin and known):
            return None
        self.node.guesses[term] = twin, term
        return Known(known.number, known.guesses | {(self.node, term)})

    def _restated(self, sample: Sample, term: Term, depth: int) -> Term | None:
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
            near: Term | None = self.terms.plus(seed, distances[seed])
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


def _seem_alike(sample: Sample, condition: Term) -> bool:
    """Whether a condition of AFTER's compares the values that BEFORE's decision does."""
    ours = sample.node.stretches[BEFORE].subject
    if (ours.op == "number") != (condition.op == "number"):
        return False
    return compare_alike((sample, ours), (sample, condition))

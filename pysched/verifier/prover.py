"""The proof: equalities that are needed, carried backwards until they hold or reach an entry.

Each decision, exit and call needs some values to be the same in both files. A goal that says
`f(a) = f(b)` becomes `a = b`. What is left over is a goal on the state at the start of its point,
and is restated for each predecessor. A goal that is met again is assumed, which is induction over
the length of the path. Goals that reach a routine's entry become goals at each call to it, and what
a caller needs of a register after a call becomes a goal at the callee's exits.
"""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

from pysched.verifier.algebra import Algebra
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.memory import HISTORIES, MOVABLE, ORDER, unstacked
from pysched.verifier.product import Product
from pysched.verifier.routines import AFTER, BEFORE, SIDES, Routine, Routines
from pysched.verifier.samples import MOST_EVENTS, Samples, path_to
from pysched.verifier.saves import reloaded_elsewhere
from pysched.verifier.terms import CALLED, LEAVES, OPEN, UNORDERED, Symbolic, subterms
from pysched.verifier.trace import Call
from pysched.verifier.words import Word

# How firmly a value is needed. A register's own number says that it is live at an exit.
USED = -1  # it is computed with
OFFERED = -2  # unknown code may look at it, unless the convention leaves it undefined
MERGED = -3  # a partial load keeps some of it, which matters only if it is defined
SHOWN = -4  # a barrier may look at it, and even if it is undefined, a caller may have set it

DEEPEST_GOAL = 200
MOST_OFFSETS = 3  # between the same two values; a correct program needs one
MOST_FAILURES = 12  # for each routine
MOST_GOALS = 1000  # on computed values, at one point
MOST_SAMPLES = 8

Trail = tuple[CutPoint, "Trail"] | None  # the points from the next one up to the claim's


class Claim(NamedTuple):
    """Something that can be observed, for the sake of which a goal is followed."""

    what: str
    words: tuple[Word, Word]
    values: tuple[Symbolic, Symbolic]
    unit: int | None = None


class Goal(NamedTuple):
    point: CutPoint
    before: Symbolic
    after: Symbolic
    strength: int
    claim: Claim
    trail: Trail = None
    sources: tuple[Word | None, Word | None] = (None, None)  # that computed these values


class Failure(NamedTuple):
    goal: Goal
    is_certain: bool  # no choice of values could make up for it


class Prover:
    def __init__(self, routines: Routines, products: dict[Routine, Product]) -> None:
        self.routines = routines
        self.products = products
        self.terms = routines.codes[BEFORE].terms
        self.samples = Samples()
        self._algebra = Algebra(self.terms, self.samples)
        self.failures: dict[Routine, list[Failure]] = defaultdict(list)
        self._pending: deque[Goal] = deque()
        self._seen: dict[CutPoint, dict[tuple[Symbolic, Symbolic, int], None]] = defaultdict(dict)
        self._offsets: dict[tuple[CutPoint, Symbolic, Symbolic], set[int]] = defaultdict(set)
        self._computed: Counter[CutPoint] = Counter()
        # In these two, None stands for all the routines whose addresses are taken.
        self._reads: dict[Routine | None, dict[int, int]] = defaultdict(dict)
        self._sites: dict[Routine | None, list[tuple[CutPoint, Call, Call]]] = defaultdict(list)
        self._exits: set[tuple[Routine, int, bool]] = set()
        self._passes: set[tuple[Routine, int]] = set()
        self._constants: set[tuple[Routine, Symbolic, int | None, bool]] = set()
        self._waiting: dict[tuple[Routine, int], list[Goal]] = defaultdict(list)

    def prove(self) -> None:
        for routine, product in self.products.items():
            self._require_control(product)
            if routine.rules.abi:
                escapes = product.context.saves is not None
                for unit in reloaded_elsewhere(self.routines, product.frame_accesses(), escapes):
                    self._require_of_callers(routine, unit, USED)
            for unit in self.routines.may_differ(
                routine, self.routines.live_at_exit(routine.rules)
            ):
                self._require_at_exits(routine, unit)
            while self._pending:
                self._settle(self._pending.popleft())

    def _claim(
        self,
        point: CutPoint,
        what: str,
        words: tuple[Word, Word],
        values: tuple[Symbolic, Symbolic],
        strength: int = USED,
        unit: int | None = None,
    ) -> None:
        if not self._holds(point, *values, strength, unit):
            self._pending.append(Goal(point, *values, strength, Claim(what, words, values, unit)))

    def _holds(
        self, point: CutPoint, before: Symbolic, after: Symbolic, strength: int, unit: int | None
    ) -> bool:
        """Whether two values are one constant, which may be made of preserved registers."""
        if before is not after or before.flags:
            return False
        routine = point.context.routine
        if not routine.rules.abi or strength == MERGED or before.op == "put":
            return True
        kept = unit if strength not in (USED, SHOWN) and before.op in ("entry", "fetch") else None
        if (routine, before, kept, strength == SHOWN) not in self._constants:
            self._constants.add((routine, before, kept, strength == SHOWN))
            for each in subterms(before):
                is_read = each.op == "entry" and each.detail != kept  # not left alone, or restored
                if is_read and each.detail in self.routines.convention.preserved:
                    self._require_of_callers(
                        routine, each.detail, SHOWN if strength == SHOWN else USED
                    )
        return True

    def _require_control(self, product: Product) -> None:
        ending = [point for point in product.points if point.is_exit]
        reaches_exit = set(ending)
        for point in ending:
            fresh = [each for each in point.predecessors if each not in reaches_exit]
            reaches_exit.update(fresh)
            ending += fresh
        for point in product.points[1:]:
            before, after = point.traces
            words = before.word, after.word
            for values in point.guesses.values():
                self._claim(point, "counter", words, values)
            if not (point.is_mismatched or point.is_settled):
                what = "condition" if before.ending == "branch" else "destination"
                self._claim(point, what, words, (before.subject, after.subject))
            if point.is_exit and not point.is_mismatched:
                for kind in HISTORIES:
                    pair = before.histories[kind], after.histories[kind]
                    self._claim(point, "effects", words, pair)
            elif point not in reaches_exit:
                self._require_prefix(point)

    def _require_prefix(self, point: CutPoint) -> None:
        """Code that never ends must still have the same effects, though one side may run ahead."""
        histories = [trace.histories[ORDER] for trace in point.traces]
        sample = self.samples.nearest(point)
        ours, theirs = (sample.value(side, histories[side]) % MOST_EVENTS for side in SIDES)
        lead = ours - theirs
        if not lead:  # stores to plain memory are not counted
            ours, theirs = (self._plain_stores(point, side) for side in SIDES)
            lead = ours - theirs
        ahead = BEFORE if lead > 0 else AFTER
        for _ in range(abs(lead) if abs(lead) < DEEPEST_GOAL else 0):
            histories[ahead] = self.terms.apply("earlier", None, (histories[ahead],))
        before, after = point.traces
        self._claim(point, "effects", (before.word, after.word), (histories[0], histories[1]))

    def _plain_stores(self, point: CutPoint, side: int) -> int:
        if point.context.memory.is_ordered:
            return 0
        histories = (each.traces[side].histories[ORDER] for each in path_to(point))
        return sum(len(unstacked(history)[1]) for history in histories)

    def _require_at_exits(self, routine: Routine, unit: int, is_used: bool = False) -> None:
        """With `is_used`, a caller relies on a register that the convention says it may not."""
        if (routine, unit, is_used) in self._exits:
            return
        self._exits.add((routine, unit, is_used))
        strength = USED if is_used else unit
        for point in self.products[routine].points:
            before, after = point.traces
            if point.is_exit and not point.is_mismatched and before.may_return():
                values = before.read(unit), after.read(unit)
                self._claim(point, "exit", (before.word, after.word), values, strength, unit)

    def _settle(self, goal: Goal) -> None:
        point, before, after, strength = goal[:4]
        if self._holds(point, before, after, strength, goal.claim.unit):
            return
        if strength not in (USED, MERGED) and before.detail != goal.claim.unit:
            strength = USED  # the original has put it there
            goal = goal._replace(strength=USED)
        seen = self._seen[point]
        if (before, after, strength) in seen:
            return
        seen[before, after, strength] = None
        if len(self.failures.get(point.context.routine, ())) >= MOST_FAILURES:
            return
        op = before.op
        if op in LEAVES:
            self._defer(goal)
        elif op == "offset":  # with one constant, a counter's step does not make it a new goal
            self._also(goal, before.args[0], self.terms.plus(after, -before.detail))
        elif op == "after":
            self._settle_result(goal)
        elif op in MOVABLE or after.op in MOVABLE:
            self._settle_unordered(goal)
        elif (
            point.context.is_reshaped and (simpler := self._algebra.simplify(*goal[:3])) is not None
        ):
            self._settle_simpler(goal, simpler)
        elif op != after.op:
            self._defer(goal)
        elif op == "call":
            self._settle_calls(goal)
        elif op == "floor":
            self._settle_floor(goal)
        elif (
            before.detail != after.detail
            or len(before.args) != len(after.args)
            or (op == "read" and self._awaits_stores(goal))
        ):
            self._defer(goal)
        elif op == "access":
            self._settle_effects(goal, before, after)
            self._also(goal, before.args[0], after.args[0])
        else:
            self._settle_arguments(goal)

    def _also(self, goal: Goal, before: Symbolic, after: Symbolic, strength: int = USED) -> None:
        if self._holds(goal.point, before, after, strength, goal.claim.unit):
            return
        sources = self._sources(goal)
        self._pending.append(Goal(goal.point, before, after, strength, *goal[4:6], sources))

    def _sources(self, goal: Goal) -> tuple[Word | None, Word | None]:
        before, after = goal.point.traces
        return (
            before.origins.get(goal.before) or goal.sources[BEFORE],
            after.origins.get(goal.after) or goal.sources[AFTER],
        )

    def _fail(self, goal: Goal, is_certain: bool = False) -> None:
        failure = Failure(goal._replace(sources=self._sources(goal)), is_certain)
        self.failures[goal.point.context.routine].append(failure)

    def _settle_simpler(self, goal: Goal, pairs: list[tuple[Symbolic, Symbolic]]) -> None:
        if pairs == [(goal.before, goal.after)]:
            self._defer(goal)
        else:
            for pair in pairs:
                self._also(goal, *pair)

    def _settle_arguments(self, goal: Goal) -> None:
        before, after = goal.before, goal.after
        others = after.args
        if before.op in UNORDERED and self._are_swapped(goal):
            others = others[::-1]
        for index, pair in enumerate(zip(before.args, others, strict=True)):
            is_kept = before.op == "merge" and index == before.detail[1]
            self._also(goal, *pair, MERGED if is_kept else USED)

    def _awaits_stores(self, goal: Goal) -> bool:
        """Whether a store, which two plain loads may not care about, has run on one side only."""
        ours, theirs = (unstacked(read.args[0])[0] for read in (goal.before, goal.after))
        if ours.op != "history" or theirs.op != "history":
            return False
        sample = self.samples.nearest(goal.point)
        pairs = (ours, theirs), (goal.before.args[0], goal.after.args[0])
        return all(sample.value(BEFORE, one) != sample.value(AFTER, other) for one, other in pairs)

    def _are_swapped(self, goal: Goal) -> bool:
        ours, theirs = goal.before.args, goal.after.args
        if not (ours[1].flags or theirs[1].flags) and ours[1] is theirs[1]:
            return False
        for seed in range(MOST_SAMPLES):
            point = goal.point
            sample = self.samples.wander(point, seed) if seed else self.samples.nearest(point)
            first, second = sample.value(BEFORE, ours[0]), sample.value(BEFORE, ours[1])
            if first != second:
                return sample.value(AFTER, theirs[0]) == second
            if ours[0] is ours[1]:
                break
        return ours[0] is theirs[1] and ours[1] is theirs[0]

    def _settle_effects(self, goal: Goal, before: Symbolic, after: Symbolic) -> None:
        """Require the operands of two effects of one kind to be the same."""
        point = goal.point
        ours, theirs = point.traces
        words = ours.origins.get(before, ours.word), theirs.origins.get(after, theirs.word)
        names = {
            "put": ("stored",),
            "write": ("address", "stored", "floor"),
            "note": ("operand", "floor"),
            "access": ("operand",) if len(before.args) == 2 else _ACCESS_OPERANDS,
        }[before.op]
        is_in_frame = before.op == "put" or (self.terms.frame_offset(before.args[1]) or 0) < 0
        for name, value, other in zip(names, before.args[1:], after.args[1:], strict=False):
            if not (is_in_frame and value is other and value.op == "entry"):  # a save is no read
                self._claim(point, name, words, (value, other))

    def _settle_floor(self, goal: Goal) -> None:
        """An access through a pointer may not come after more of the frame has been given up."""
        pointers = goal.before.args[0], goal.after.args[0]
        before, after = map(self.terms.frame_offset, pointers)
        if not goal.after.detail:
            return
        if before is None or after is None:
            self._also(goal, *pointers)
        elif after > before:
            self._fail(goal, is_certain=True)

    def _settle_unordered(self, goal: Goal) -> None:
        """Pair off effects that may have changed places, and go on with what is left."""
        memory = goal.point.context.memory
        (our_rest, ours), (their_rest, theirs) = unstacked(goal.before), unstacked(goal.after)
        our_bases, their_bases = (trace.bases_of for trace in goal.point.traces)
        unpaired: list[Symbolic] = []
        for effect in ours:
            twin = self._twin(goal.point, effect, theirs)
            if (
                twin is not None
                and all(memory.commute(effect, later, our_bases) for later in unpaired)
                and all(memory.commute(theirs[twin], later, their_bases) for later in theirs[:twin])
            ):
                self._settle_effects(goal, effect, theirs.pop(twin))
            else:
                unpaired.append(effect)
        if not unpaired and not theirs:
            self._also(goal, our_rest, their_rest)
            return
        before, after = memory.stacked(our_rest, unpaired), memory.stacked(their_rest, theirs)
        origins = [trace.origins for trace in goal.point.traces]
        sources = (
            origins[BEFORE].get(unpaired[-1]) if unpaired else None,
            origins[AFTER].get(theirs[-1]) if theirs else None,
        )
        rest = Goal(goal.point, before, after, USED, *goal[4:6], sources)
        if (unpaired and their_rest.op not in LEAVES) or (theirs and our_rest.op not in LEAVES):
            self._fail(rest, is_certain=True)
        else:
            self._defer(rest)

    def _twin(self, point: CutPoint, effect: Symbolic, others: list[Symbolic]) -> int | None:
        """Return the index of the latest of `others` that seems to be the same effect."""
        alike = [n for n, each in enumerate(others) if _kind(each) == _kind(effect)]
        for seed in range(MOST_SAMPLES if effect.op != "put" else 0):
            if seed and len({others[n].args[1] for n in alike}) < 2:
                break
            sample = self.samples.wander(point, seed) if seed else self.samples.nearest(point)
            wanted = sample.value(BEFORE, effect.args[1])
            alike = [n for n in alike if sample.value(AFTER, others[n].args[1]) == wanted]
        # One symbol's address may be made in two ways, of which each is only equal to itself.
        wanted_term = effect.args[1] if effect.op == "note" and not effect.args[1].flags else None
        return min(alike, key=lambda n: others[n].args[1] is not wanted_term, default=None)

    def _settle_calls(self, goal: Goal) -> None:
        point, ours, theirs = goal.point, goal.before.detail, goal.after.detail
        words = ours.word, theirs.word
        if len({(each.key, len(each.inputs), len(each.slots)) for each in (ours, theirs)}) > 1:
            self._fail(goal, is_certain=True)
            return
        for pair in zip(ours.histories, theirs.histories, strict=True):
            self._claim(point, "effects", words, pair)
        for pair in zip(ours.slots, theirs.slots, strict=True):
            self._claim(point, "slot", words, pair)
        for pair in zip(ours.inputs, theirs.inputs, strict=True):
            self._claim(point, "operand", words, pair)
        units = self.routines.may_differ(point.context.routine, ours.summary.reads)
        reads = dict.fromkeys(units, SHOWN if ours.key[0] == "barrier" else OFFERED)
        if ours.skipped != theirs.skipped:
            self._fail(goal)
        callee = ours.summary.callee
        if callee or ours.is_indirect:
            reads.update(self._reads[callee])
            self._sites[callee].append((point, ours, theirs))
        for unit, strength in reads.items():
            self._require_argument(point, ours, theirs, unit, strength)

    def _require_argument(
        self, point: CutPoint, ours: Call, theirs: Call, unit: int, strength: int
    ) -> None:
        if unit != ours.skipped:
            before, after = point.traces
            values = before.read_before(ours, unit), after.read_before(theirs, unit)
            self._claim(point, "argument", (ours.word, theirs.word), values, strength, unit)

    def _settle_result(self, goal: Goal) -> None:
        """Settle a goal on what a register holds after a call or a barrier."""
        point, before, after, strength = goal[:4]
        unit, ours = before.detail, before.args[0].detail
        summary = ours.summary
        if strength != USED and unit in summary.undefined:
            return
        earlier = point.traces[BEFORE].read_before(ours, unit)
        if after.op != "after" or after.detail != unit:
            if strength != USED and summary.callee and unit in summary.untouched:
                self._also(goal, earlier, after, strength)
            else:
                self._fail(goal)
            return
        self._also(goal, before.args[0], after.args[0])
        other = point.traces[AFTER].read_before(after.args[0].detail, unit)
        callee = summary.callee
        if unit == ours.skipped:
            return
        is_held = strength == USED and unit in summary.undefined
        for routine in self.routines.taken if is_held and ours.is_indirect else ():
            self._require_at_exits(routine, unit, is_held)
        if unit in summary.untouched:
            self._also(goal, earlier, other, strength)
        elif callee:
            # What a callee gets from a further callee that overwrites it is not held, but unset.
            is_held &= (goal.claim.what, goal.claim.unit) != ("exit", unit)
            self._require_at_exits(callee, unit, is_held)
            if (callee, unit) in self._passes:
                self._also(goal, earlier, other, strength)
            else:
                self._waiting[callee, unit].append(goal._replace(before=earlier, after=other))

    def _defer(self, goal: Goal) -> None:
        """Pass a goal on the state at the start of a point to its predecessors."""
        point, before, after, strength = goal[:4]
        if after.flags & CALLED and strength != USED and not before.flags & CALLED:
            after = self.terms.junk  # harmless, if BEFORE turns out to have no value here
        flags = before.flags | after.flags
        if flags & CALLED or not flags & OPEN:
            self._fail(goal)
        elif not point.predecessors:
            self._enter(goal)
        elif (before.args or after.args or not after.flags or not before.flags) and (
            self._is_hopeless(goal, before, after)
        ):
            self._fail(goal)
        else:
            trail, sources = (point, goal.trail), self._sources(goal)
            for earlier in point.predecessors:
                ours, theirs = earlier.traces
                values = ours.substitute(before), theirs.substitute(after)
                self._pending.append(Goal(earlier, *values, strength, goal.claim, trail, sources))

    def _is_hopeless(self, goal: Goal, before: Symbolic, after: Symbolic) -> bool:
        """Keep goals from growing without end as they go round loops."""
        self._computed[goal.point] += 1
        if max(before.depth, after.depth) > DEEPEST_GOAL or self._computed[goal.point] > MOST_GOALS:
            return True
        (our_base, ours), (their_base, theirs) = self.terms.split(before), self.terms.split(after)
        offsets = self._offsets[goal.point, our_base, their_base]
        offsets.add(ours - theirs)
        if len(offsets) > MOST_OFFSETS:
            return True
        if goal.strength != USED and before.op in LEAVES and after.depth < 4:
            return False
        sample = self.samples.nearest(goal.point)
        return sample.value(BEFORE, before) != sample.value(AFTER, after)

    def _enter(self, goal: Goal) -> None:
        """At an entry the two states are the same, as far as the callers make them so."""
        routine, convention = goal.point.context.routine, self.routines.convention
        before, unit, strength = goal.before, goal.before.detail, goal.strength
        is_passed = unit in convention.arguments | convention.reserved | routine.rules.reserve
        is_undefined = routine.rules.abi and not is_passed and strength not in (USED, SHOWN)
        if before.op == "register" and is_undefined and not routine.rules.wipes:
            return
        if before is not goal.after:
            self._fail(goal)
        elif before.op != "register" or is_undefined:
            return
        elif strength == unit:
            self._passes.add((routine, unit))
            self._pending += self._waiting.pop((routine, unit), ())
        else:
            self._require_of_callers(
                routine, unit, strength if strength in (USED, SHOWN) else OFFERED
            )

    def _require_of_callers(self, routine: Routine | None, unit: int, strength: int) -> None:
        firmness = None, OFFERED, SHOWN, USED
        if firmness.index(self._reads[routine].get(unit)) < firmness.index(strength):
            self._reads[routine][unit] = strength
            for site in self._sites[routine]:
                self._require_argument(*site, unit, strength)
            is_passed = unit in self.routines.convention.arguments
            if strength != OFFERED and routine in self.routines.taken and not is_passed:
                self._require_of_callers(None, unit, strength)


_ACCESS_OPERANDS = "address", "stored", "floor"


def _kind(effect: Symbolic) -> tuple[str, object, int]:
    return effect.op, effect.detail, len(effect.args)

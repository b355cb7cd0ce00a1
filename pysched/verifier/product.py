"""Both versions of one routine, run in step from each decision to the next."""

from collections.abc import Hashable, Iterable
from heapq import heappop, heappush
from itertools import count

from pysched.verifier.alignment import Aligner, Edge
from pysched.verifier.context import Facts, Setting
from pysched.verifier.cutpoints import CutPoint, Guess, Pair
from pysched.verifier.deduction import joined
from pysched.verifier.memory import ANY_BASE
from pysched.verifier.routines import AFTER, BEFORE, SIDES
from pysched.verifier.samples import Samples, compare_alike
from pysched.verifier.saves import Slot, proven_saves, whole_slots
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.trace import FIRST_SLOT, FrameAccess, TailCall, Trace
from pysched.verifier.wipes import has_protector
from pysched.verifier.words import Word

MOST_PAIRS_PER_WORD = 8  # more pairs of places than this mean that the two have drifted apart
MOST_MISMATCHES = 20  # a weaker invariant may lead round the first few
MOST_CHANGES = 60  # to the invariant at the head of a loop, before all of it is given up


class Product:
    """The graph of CutPoints for one routine. Its `root` is empty, and stands for the entry."""

    def __init__(self, context: Setting, refuted: set[Guess] | None = None) -> None:
        """With `refuted`, the guesses not to be made again, its branches need not pair off."""
        self.context = context
        self.routines = context.routines
        self.routine = context.routine
        self.terms = context.terms
        self.aligner = None if refuted is None else Aligner(context, refuted)
        self.points: list[CutPoint] = []
        self._reads_tables, self._has_read_table = True, False
        # An invariant may rule out the only path that reads a slot.
        self._on_any_path = [self._accesses_alone(side) if self.aligner else [] for side in SIDES]
        unproved = set(refuted or ())
        self._explore()
        starts = {point.starts[BEFORE] for point in self.points}
        labels = map(self.routines.codes[BEFORE].word_at.get, self.routine.labels)
        if self._has_read_table and not starts.issuperset(labels):
            self._reads_tables = False  # no label may be left out of the proof
            self._explore()
        known = context.saves  # from another product
        escapes = known is not None or any(map(self._leaks_frame, self.points))
        if escapes:
            context.saves = self._proven_saves()
        if not all(map(_uses_frame_alike, self.points)):
            slots, context.lasting = self._register_like_slots()
            context.slot_units = {slot: FIRST_SLOT + n for n, slot in enumerate(sorted(slots))}
        if context.saves != known or context.slot_units:
            if refuted and context.slot_units:  # samples could not tell a reload from its value
                refuted &= unproved
            self._explore()
        if context.slot_units:  # the paths that have just been followed may be others
            slots, lasting = self._register_like_slots()
            has_escaped = not escapes and any(map(self._leaks_frame, self.points))
            if has_escaped or not (slots >= set(context.slot_units) and lasting >= context.lasting):
                context.slot_units, context.lasting = {}, set()
                self._explore()
        if self.aligner and not self._knows_frame():  # each search may rule out other paths
            self.points[1].is_abandoned = True

    @property
    def is_complete(self) -> bool:
        return not any(point.is_abandoned for point in self.points)

    @property
    def is_doubtful(self) -> bool:
        """Whether one version has taken a branch without the other, as in an unrolled loop."""
        return self.routine.may_be_unrolled and any(
            point.skipped or point.is_alone for point in self._known.values()
        )

    def frame_accesses(self, side: int = BEFORE) -> list[FrameAccess]:
        return [each for point in self.points for each in point.traces[side].frame_accesses]

    def seems_in_step(self) -> bool:
        """Whether each branch is paired with the same test, as far as samples show."""
        samples = Samples()
        return self.is_complete and all(
            compare_alike(
                (sample, point.traces[BEFORE].subject), (sample, point.traces[AFTER].subject)
            )
            for point in self.points
            if point.traces[BEFORE].ending == "branch"
            for sample in (samples.nearest(point), samples.wander(point, 1))
        )

    def _knows_frame(self) -> bool:
        saves = self.context.saves
        if saves is None:
            return not any(map(self._leaks_frame, self.points))
        return saves <= self._proven_saves()

    def _proven_saves(self) -> set[Slot]:
        accesses = self.frame_accesses() + self._on_any_path[BEFORE]
        return proven_saves(self.routines, accesses, self.routine.rules.reserve)

    def _accesses_alone(self, side: int) -> list[FrameAccess]:
        """Return one version's accesses to its frame, with each branch taken both ways."""
        entry, word_at = self.routine.entries[side], self.routines.codes[side].word_at
        link = self.routines.convention.return_address
        facts, pending, found = {entry: self._entry_facts()}, [entry], {}
        while pending:
            start = pending.pop()
            trace = Trace(self.context, side, facts[start])
            trace.run(start)
            found[start], outcome = trace.frame_accesses, trace.facts()
            is_switch = trace.ending == "jump" and link not in trace.word.uses
            for word in (*trace.successors, *map(word_at.get, self.routine.labels * is_switch)):
                if isinstance(word, Word):
                    met = facts[word].meet(outcome, self.context) if word in facts else outcome
                    pending += [word] * (met != facts.get(word) and word not in pending)
                    facts[word] = met
        return [each for accesses in found.values() for each in accesses]

    def _register_like_slots(self) -> tuple[set[Slot], set[Slot]]:
        """Return those that may be followed like registers, and the ones that last across calls."""
        if has_protector(self.routine.reached[BEFORE]):  # a canary is only of use in memory
            return set(), set()
        before, after = (self.frame_accesses(side) + self._on_any_path[side] for side in SIDES)
        whole = whole_slots(before, after, self.context.zeros)
        slots = {slot for slot in whole if self.context.is_private(*slot)}
        return slots, (slots & self._proven_saves() if self.routine.rules.abi else set())

    def _leaks_frame(self, point: CutPoint) -> bool:
        """A frame that is still there at an exit is left to other code."""
        trace, stack_pointer = point.traces[BEFORE], self.routines.convention.stack_pointer
        is_left = point.is_exit and trace.ending != "end" and trace.may_return()
        return trace.has_leaked or (
            is_left and (self.terms.frame_offset(trace.read(stack_pointer)) or 0) < 0
        )

    def _entry_facts(self) -> Facts:
        convention, rules = self.routines.convention, self.routine.rules
        saved = convention.savable - rules.scratch
        constants = {unit: self.terms.make("entry", unit) for unit in saved}
        constants[convention.stack_pointer] = self.terms.stack
        for slot, unit in self.context.slot_units.items():
            constants[unit] = self.terms.make("fetch", slot, (self.terms.nothing,))
        units = max(convention.everything) + 1 if self.context.memory.is_noalias else 0
        is_inside = self.routine.entries[BEFORE] not in self.routines.functions
        bases = tuple(ANY_BASE if is_inside else 2 << unit for unit in range(units))
        return Facts(constants, frozenset(), False, bases)

    def _explore(self) -> None:
        while not self._try_exploring():
            pass

    def _try_exploring(self) -> bool:
        """Run each point until the facts at its start hold on every path.

        Return False if a guess has turned out wrong, which calls for a new start.
        """
        facts = self._entry_facts()
        self.root = CutPoint(self.context, (None, None), (facts, facts), None)
        self.root.traces = tuple(Trace(self.context, side, facts) for side in SIDES)
        self._known: dict[Hashable, CutPoint] = {}
        self._queue: list[tuple[int, int, int, CutPoint]] = []
        self._sweep = 0
        self._tickets = count()
        self._partners: dict[Word, Word] = {}
        self._samples = Samples()
        limit = MOST_PAIRS_PER_WORD * sum(map(len, self.routine.reached)) + 100
        mismatches = 0
        invariant = self.aligner.unknowns.nothing_known() if self.aligner else ()
        entry = Edge(self.routine.entries, invariant)
        self.root.successors = [self._reach(self.root, entry, self.root.facts)]
        while self._queue:
            self._sweep, _, _, point = heappop(self._queue)
            point.is_queued = False
            point.traces = tuple(Trace(self.context, s, point.facts[s]) for s in SIDES)
            edges = self._run_aligned(point, self.aligner) if self.aligner else self._run(point)
            mismatches += point.is_mismatched and self.aligner is not None
            point.is_mismatched |= len(self._known) > limit or mismatches > MOST_MISMATCHES
            point.is_abandoned = point.is_mismatched or self._has_drifted(point)
            if point.is_abandoned:
                edges = []
            outcome = tuple(trace.facts() for trace in point.traces)
            point.successors = list(dict.fromkeys(self._reach(point, n, outcome) for n in edges))
        self.points = [self.root]
        for point in self.points:
            for successor in point.successors:
                if not successor.predecessors:
                    successor.parent = point
                    self.points.append(successor)
                successor.predecessors.append(point)
        return not (self.aligner and self.aligner.refutes(self.points))

    def _run(self, point: CutPoint) -> list[Edge]:
        for trace, start in zip(point.traces, point.starts, strict=True):
            trace.run(start)
        return [Edge(pair, ()) for pair in self._follow(point)]

    def _run_aligned(self, point: CutPoint, aligner: Aligner) -> list[Edge]:
        deduction = aligner.run(point)
        before, after = point.traces
        if after.ending == "branch" and before.ending in ("branch", "pause"):
            point.is_exit = False
            return list(aligner.edges(point, deduction))
        pairs = self._follow(point)
        return [Edge(pair, deduction.invariant_after(point.traces, pair)) for pair in pairs]

    def _has_drifted(self, point: CutPoint) -> bool:
        """Whether a branch has met a second partner that is no copy of the first.

        Going on from there would pair every branch with every other.
        """
        before, after = point.traces
        if self.aligner or before.ending != "branch":
            return False
        if self._partners.setdefault(before.word, after.word) is after.word:
            return False
        return not any(
            compare_alike((sample, before.subject), (sample, after.subject))
            for samples in (self._samples, Samples())  # the first may be out of date
            for sample in [samples.nearest(point)]
        )

    def _reach(self, parent: CutPoint, edge: Edge, facts: tuple[Facts, ...]) -> CutPoint:
        key = edge.starts, edge.waits, edge.way
        point, goes_back = self._known.get(key), False
        if point is None:
            point = self._known[key] = CutPoint(self.context, edge.starts, facts, parent)
            point.invariant, point.waits = edge.invariant, edge.waits
            if self.aligner:
                self.aligner.admit(point, parent)
        else:
            facts = tuple(point.facts[side].meet(facts[side], self.context) for side in SIDES)
            goes_back = bool(self.aligner) and self._rank(point) <= self._rank(parent)
            invariant = joined(point.invariant, edge.invariant, goes_back)
            if facts == point.facts and invariant is point.invariant:
                return point
            point.changes += goes_back
            if self.aligner and point.changes > MOST_CHANGES:
                invariant = self.aligner.unknowns.nothing_known()
            point.facts, point.invariant = facts, invariant
        # An outer loop goes round again only when all that is in it has had its turn.
        waits = self.aligner and goes_back and edge.starts[AFTER] not in self.aligner.innermost
        if not point.is_queued:
            point.is_queued = True
            order = self._sweep + bool(waits), self._rank(point), next(self._tickets)
            heappush(self._queue, (*order, point))
        return point

    def _rank(self, point: CutPoint) -> int:
        if self.aligner:
            return self.aligner.ranks.get(point.starts[AFTER], 0)
        first = point.starts[BEFORE]
        return first.number if isinstance(first, Word) else 1 << 62

    def _follow(self, point: CutPoint) -> list[Pair]:
        before, after = point.traces
        point.is_mismatched = before.ending != after.ending
        point.is_mismatched |= len(before.successors) != len(after.successors)
        point.is_exit = before.ending in ("exit", "end")
        if point.is_mismatched:
            return []
        pairs = list(zip(before.successors, after.successors, strict=True))
        if before.ending != "jump":
            return pairs
        convention = self.routines.convention
        is_return = convention.return_address in before.word.uses
        is_return = is_return and all(each.op != "symbol" for each in subterms(before.subject))
        if is_return or self.routine.is_irregular:
            point.is_exit = True
            # It may also go to a label whose address this routine has taken.
            landings = self.routines.landings if self.routine.rules.abi else []
            named = {w.symbol for w in self.routine.reached[BEFORE] if landings and not w.is_jump}
            symbols = (self.terms.make("symbol", each.name) for each in landings)
            return pairs + _tail_calls(point, (each for each in symbols if each in named))
        table = self._table_behind(before.subject)
        labels = table or self.routine.labels
        words = [code.word_at for code in self.routines.codes]
        pairs += [(words[BEFORE][name], words[AFTER].get(name)) for name in labels]
        # With no register free, a jump to unknown code already needs all that any label can.
        callees: list[Symbolic | None] = [
            self.terms.make("symbol", each.name)
            for each in (self.routines.landings if self.routines.free(self.routine.rules) else ())
            if each.name not in labels
        ]
        callees += [] if table else [None]
        return pairs + _tail_calls(point, callees)

    def _table_behind(self, pointer: Symbolic) -> list[str]:
        """Return the labels of the one constant table that `pointer` evidently comes from."""
        if not (self._reads_tables and self.routine.labels):
            return []
        code = self.routines.codes[BEFORE]
        pending, loads = [pointer], []
        for term in pending:
            if term.op in ("loaded", "read", "constant"):
                loads.append(term.args[0].args[1] if term.op == "loaded" else term.args[-1])
            elif (term.flags or term is pointer) and len(pending) < 20:
                pending += term.args
        terms = _summands(loads[0]) if len(loads) == 1 else []
        names = {t.detail for each in terms for t in subterms(each) if t.op == "symbol"}
        tables = [code.tables[name] for name in names & code.literals if code.tables.get(name)]
        if len(tables) != 1 or not set(tables[0]) <= set(self.routine.labels):
            return []
        self._has_read_table = True
        return list(dict.fromkeys(tables[0]))


def _uses_frame_alike(point: CutPoint) -> bool:
    ours, theirs = (
        sorted((each.offset, bool(each.word.defs)) for each in trace.frame_accesses)
        for trace in point.traces
    )
    return ours == theirs


def _tail_calls(point: CutPoint, callees: Iterable[Symbolic | None]) -> list[Pair]:
    before, after = point.traces
    return [(TailCall(before.word, to), TailCall(after.word, to)) for to in callees]


def _summands(term: Symbolic) -> list[Symbolic]:
    """Return the parts of a sum that have no leaves."""
    if not term.flags:
        return [term]
    return [part for arg in term.args for part in _summands(arg)] if _is_sum(term) else []


def _is_sum(term: Symbolic) -> bool:
    return term.op in ("add", "offset") and term.depth < 50

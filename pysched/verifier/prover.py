"""The proof: equalities that are needed, carried backwards until they hold or reach an entry.

Each decision, exit and call needs some values to be the same in both files. A need that says
`f(a) = f(b)` becomes `a = b`. What is left over is a need on the state at the start of its node,
and is restated for each predecessor. A need that is met again is assumed, which is induction over
the length of the path. Needs that reach a routine's entry become needs at each call to it, and what
a caller needs of a register after a call becomes a need at the callee's exits.
"""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

from pysched.verifier.algebra import Algebra
from pysched.verifier.code import Word
from pysched.verifier.memory import HISTORIES, MOVABLE, ORDER, unstacked
from pysched.verifier.nodes import Node
from pysched.verifier.product import Product
from pysched.verifier.routines import AFTER, BEFORE, SIDES, Routine, Routines
from pysched.verifier.samples import MOST_EVENTS, Samples, path_to
from pysched.verifier.stretch import Call
from pysched.verifier.terms import CALLED, LEAVES, OPEN, UNORDERED, Term

# How firmly a value is needed. A register's own number says that it is live at an exit.
USED = -1  # it is computed with
OFFERED = -2  # unknown code may look at it, unless the convention leaves it undefined
MERGED = -3  # a partial load keeps some of it, which matters only if it is defined

DEEPEST_NEED = 200
MOST_OFFSETS = 3  # between the same two values; a correct program needs one
MOST_FAILURES = 12  # for each routine
MOST_NEEDS = 1000  # on computed values, at one node
MOST_SAMPLES = 8

Trail = tuple[Node, "Trail"] | None  # the nodes from the next one up to the claim's


class Claim(NamedTuple):
    """Something that can be observed, for the sake of which a need is followed."""

    what: str
    words: tuple[Word, Word]
    values: tuple[Term, Term]
    unit: int | None = None


class Need(NamedTuple):
    node: Node
    before: Term
    after: Term
    strength: int
    claim: Claim
    trail: Trail = None
    sources: tuple[Word | None, Word | None] = (None, None)  # that computed these values


class Failure(NamedTuple):
    need: Need
    is_certain: bool  # no choice of values could make up for it


class Prover:
    def __init__(self, routines: Routines, products: dict[Routine, Product]) -> None:
        self.routines = routines
        self.products = products
        self.terms = routines.codes[BEFORE].terms
        self.samples = Samples()
        self._algebra = Algebra(self.terms, self.samples)
        self.failures: dict[Routine, list[Failure]] = defaultdict(list)
        self._pending: deque[Need] = deque()
        self._seen: dict[Node, dict[tuple[Term, Term, int], None]] = defaultdict(dict)
        self._offsets: dict[tuple[Node, Term, Term], set[int]] = defaultdict(set)
        self._computed: Counter[Node] = Counter()
        self._reads: dict[Routine, dict[int, int]] = defaultdict(dict)
        self._sites: dict[Routine, list[tuple[Node, Call, Call]]] = defaultdict(list)
        self._exits: set[tuple[Routine, int, bool]] = set()
        self._passes: set[tuple[Routine, int]] = set()
        self._waiting: dict[tuple[Routine, int], list[Need]] = defaultdict(list)

    def prove(self) -> None:
        for routine, product in self.products.items():
            self._require_control(product)
            for unit in sorted(self.routines.live_at_exit(routine.rules)):
                self._require_at_exits(routine, unit)
            while self._pending:
                self._settle(self._pending.popleft())

    def _claim(
        self,
        node: Node,
        what: str,
        words: tuple[Word, Word],
        values: tuple[Term, Term],
        strength: int = USED,
        unit: int | None = None,
    ) -> None:
        if values[0] is not values[1] or values[0].flags:
            self._pending.append(Need(node, *values, strength, Claim(what, words, values, unit)))

    def _require_control(self, product: Product) -> None:
        ending = [node for node in product.nodes if node.is_exit]
        reaches_exit = set(ending)
        for node in ending:
            fresh = [each for each in node.predecessors if each not in reaches_exit]
            reaches_exit.update(fresh)
            ending += fresh
        for node, values in product.guesses():
            words = node.stretches[BEFORE].word, node.stretches[AFTER].word
            self._claim(node, "counter", words, values)
        for node in product.nodes[1:]:
            before, after = node.stretches
            words = before.word, after.word
            if not node.is_mismatched:
                what = "condition" if before.ending == "branch" else "destination"
                self._claim(node, what, words, (before.subject, after.subject))
            if node.is_exit and not node.is_mismatched:
                for kind in HISTORIES:
                    pair = before.histories[kind], after.histories[kind]
                    self._claim(node, "effects", words, pair)
            elif node not in reaches_exit:
                self._require_prefix(node)

    def _require_prefix(self, node: Node) -> None:
        """Code that never ends must still have the same effects, though one side may run ahead."""
        histories = [stretch.histories[ORDER] for stretch in node.stretches]
        sample = self.samples.nearest(node)
        ours, theirs = (sample.value(side, histories[side]) % MOST_EVENTS for side in SIDES)
        lead = ours - theirs
        if not lead:  # stores to plain memory are not counted
            ours, theirs = (self._plain_stores(node, side) for side in SIDES)
            lead = ours - theirs
        ahead = BEFORE if lead > 0 else AFTER
        for _ in range(abs(lead) if abs(lead) < DEEPEST_NEED else 0):
            top = histories[ahead]
            if top.op in ("access", "call", "write"):
                histories[ahead] = top.args[0] if top.args else top.detail.histories[ORDER]
        before, after = node.stretches
        self._claim(node, "effects", (before.word, after.word), (histories[0], histories[1]))

    def _plain_stores(self, node: Node, side: int) -> int:
        if node.setting.memory.is_ordered:
            return 0
        histories = (each.stretches[side].histories[ORDER] for each in path_to(node))
        return sum(len(unstacked(history)[1]) for history in histories)

    def _require_at_exits(self, routine: Routine, unit: int, is_used: bool = False) -> None:
        """With `is_used`, a caller relies on a register that the convention says it may not."""
        if (routine, unit, is_used) in self._exits:
            return
        self._exits.add((routine, unit, is_used))
        strength = USED if is_used else unit
        for node in self.products[routine].nodes:
            if node.is_exit and not node.is_mismatched:
                before, after = node.stretches
                if before.ending != "end" or not self.routines.is_compiled:
                    values = before.read(unit), after.read(unit)
                    self._claim(node, "exit", (before.word, after.word), values, strength, unit)

    def _settle(self, need: Need) -> None:
        node, before, after, strength = need[:4]
        if before is after and not before.flags:
            return
        if strength not in (USED, MERGED) and before.detail != need.claim.unit:
            strength = USED  # the original has put it there
            need = need._replace(strength=USED)
        seen = self._seen[node]
        if (before, after, strength) in seen:
            return
        seen[before, after, strength] = None
        if len(self.failures.get(node.setting.routine, ())) >= MOST_FAILURES:
            return
        op = before.op
        if op in LEAVES:
            self._defer(need)
        elif op == "offset":  # with one constant, a counter's step does not make it a new need
            self._also(need, before.args[0], self.terms.plus(after, -before.detail))
        elif op == "after":
            self._settle_result(need)
        elif op in MOVABLE or after.op in MOVABLE:
            self._settle_unordered(need)
        elif (
            node.setting.is_reshaped and (simpler := self._algebra.simplify(*need[:3])) is not None
        ):
            self._settle_simpler(need, simpler)
        elif op != after.op:
            self._defer(need)
        elif op == "call":
            self._settle_calls(need)
        elif op == "floor":
            self._settle_floor(need)
        elif (
            before.detail != after.detail
            or len(before.args) != len(after.args)
            or (op == "read" and self._awaits_stores(need))
        ):
            self._defer(need)
        elif op == "access":
            self._settle_effects(need, before, after)
            self._also(need, before.args[0], after.args[0])
        else:
            self._settle_arguments(need)

    def _also(self, need: Need, before: Term, after: Term, strength: int = USED) -> None:
        if before is after and not before.flags:
            return
        sources = self._sources(need)
        self._pending.append(Need(need.node, before, after, strength, *need[4:6], sources))

    def _sources(self, need: Need) -> tuple[Word | None, Word | None]:
        before, after = need.node.stretches
        return (
            before.origins.get(need.before) or need.sources[BEFORE],
            after.origins.get(need.after) or need.sources[AFTER],
        )

    def _fail(self, need: Need, is_certain: bool = False) -> None:
        failure = Failure(need._replace(sources=self._sources(need)), is_certain)
        self.failures[need.node.setting.routine].append(failure)

    def _settle_simpler(self, need: Need, pairs: list[tuple[Term, Term]]) -> None:
        if pairs == [(need.before, need.after)]:
            self._defer(need)
        else:
            for pair in pairs:
                self._also(need, *pair)

    def _settle_arguments(self, need: Need) -> None:
        before, after = need.before, need.after
        others = after.args
        if before.op in UNORDERED and self._are_swapped(need):
            others = others[::-1]
        for index, pair in enumerate(zip(before.args, others, strict=True)):
            is_kept = before.op == "merge" and index == before.detail[1]
            self._also(need, *pair, MERGED if is_kept else USED)

    def _awaits_stores(self, need: Need) -> bool:
        """Whether a store, which two plain loads may not care about, has run on one side only."""
        ours, theirs = (unstacked(read.args[0])[0] for read in (need.before, need.after))
        if ours.op != "history" or theirs.op != "history":
            return False
        sample = self.samples.nearest(need.node)
        return sample.value(BEFORE, ours) != sample.value(AFTER, theirs)

    def _are_swapped(self, need: Need) -> bool:
        ours, theirs = need.before.args, need.after.args
        if not (ours[1].flags or theirs[1].flags) and ours[1] is theirs[1]:
            return False
        for seed in range(MOST_SAMPLES):
            node = need.node
            sample = self.samples.wander(node, seed) if seed else self.samples.nearest(node)
            first, second = sample.value(BEFORE, ours[0]), sample.value(BEFORE, ours[1])
            if first != second:
                return sample.value(AFTER, theirs[0]) == second
            if ours[0] is ours[1]:
                break
        return ours[0] is theirs[1] and ours[1] is theirs[0]

    def _settle_effects(self, need: Need, before: Term, after: Term) -> None:
        """Require the operands of two effects of one kind to be the same."""
        node = need.node
        ours, theirs = node.stretches
        words = ours.origins.get(before, ours.word), theirs.origins.get(after, theirs.word)
        names = {
            "put": ("stored",),
            "write": ("address", "stored", "floor"),
            "note": ("operand", "floor"),
            "access": ("operand",) if len(before.args) == 2 else _ACCESS_OPERANDS,
        }[before.op]
        for index, pair in enumerate(zip(before.args[1:], after.args[1:], strict=True)):
            self._claim(node, names[min(index, len(names) - 1)], words, pair)

    def _settle_floor(self, need: Need) -> None:
        """An access through a pointer may not come after more of the frame has been given up."""
        pointers = need.before.args[0], need.after.args[0]
        before, after = map(self.terms.frame_offset, pointers)
        if not need.after.detail:
            return
        if before is None or after is None:
            self._also(need, *pointers)
        elif after > before:
            self._fail(need, is_certain=True)

    def _settle_unordered(self, need: Need) -> None:
        """Pair off effects that may have changed places, and go on with what is left."""
        memory = need.node.setting.memory
        (our_rest, ours), (their_rest, theirs) = unstacked(need.before), unstacked(need.after)
        our_bases, their_bases = (stretch.bases_of for stretch in need.node.stretches)
        unpaired: list[Term] = []
        for effect in ours:
            twin = self._twin(need.node, effect, theirs)
            if (
                twin is not None
                and all(memory.commute(effect, later, our_bases) for later in unpaired)
                and all(memory.commute(theirs[twin], later, their_bases) for later in theirs[:twin])
            ):
                self._settle_effects(need, effect, theirs.pop(twin))
            else:
                unpaired.append(effect)
        if not unpaired and not theirs:
            self._also(need, our_rest, their_rest)
            return
        before, after = memory.stacked(our_rest, unpaired), memory.stacked(their_rest, theirs)
        origins = [stretch.origins for stretch in need.node.stretches]
        sources = (
            origins[BEFORE].get(unpaired[-1]) if unpaired else None,
            origins[AFTER].get(theirs[-1]) if theirs else None,
        )
        rest = Need(need.node, before, after, USED, *need[4:6], sources)
        if (unpaired and their_rest.op not in LEAVES) or (theirs and our_rest.op not in LEAVES):
            self._fail(rest, is_certain=True)
        else:
            self._defer(rest)

    def _twin(self, node: Node, effect: Term, others: list[Term]) -> int | None:
        """Return the index of the latest of `others` that seems to be the same effect."""
        alike = [n for n, each in enumerate(others) if _kind(each) == _kind(effect)]
        for seed in range(MOST_SAMPLES if effect.op != "put" else 0):
            if seed and len({others[n].args[1] for n in alike}) < 2:
                break
            sample = self.samples.wander(node, seed) if seed else self.samples.nearest(node)
            wanted = sample.value(BEFORE, effect.args[1])
            alike = [n for n in alike if sample.value(AFTER, others[n].args[1]) == wanted]
        return alike[0] if alike else None

    def _settle_calls(self, need: Need) -> None:
        node, ours, theirs = need.node, need.before.detail, need.after.detail
        words = ours.word, theirs.word
        if ours.key != theirs.key or len(ours.inputs) != len(theirs.inputs):
            self._fail(need, is_certain=True)
            return
        for pair in zip(ours.histories, theirs.histories, strict=True):
            self._claim(node, "effects", words, pair)
        for pair in zip(ours.inputs, theirs.inputs, strict=True):
            self._claim(node, "operand", words, pair)
        reads = dict.fromkeys(sorted(ours.contract.reads), OFFERED)
        if ours.skipped != theirs.skipped:
            self._fail(need)
        if callee := ours.contract.callee:
            reads.update(self._reads[callee])
            self._sites[callee].append((node, ours, theirs))
        for unit, strength in reads.items():
            self._require_argument(node, ours, theirs, unit, strength)

    def _require_argument(
        self, node: Node, ours: Call, theirs: Call, unit: int, strength: int
    ) -> None:
        if unit != ours.skipped:
            before, after = node.stretches
            values = before.read_before(ours, unit), after.read_before(theirs, unit)
            self._claim(node, "argument", (ours.word, theirs.word), values, strength, unit)

    def _settle_result(self, need: Need) -> None:
        """Settle a need on what a register holds after a call or a barrier."""
        node, before, after, strength = need[:4]
        unit, ours = before.detail, before.args[0].detail
        contract = ours.contract
        if strength != USED and unit in contract.undefined:
            return
        earlier = node.stretches[BEFORE].read_before(ours, unit)
        if after.op != "after" or after.detail != unit:
            if strength != USED and contract.callee and unit in contract.untouched:
                self._also(need, earlier, after, strength)
            else:
                self._fail(need)
            return
        self._also(need, before.args[0], after.args[0])
        other = node.stretches[AFTER].read_before(after.args[0].detail, unit)
        callee = contract.callee
        if unit == ours.skipped:
            return
        if unit in contract.untouched:
            self._also(need, earlier, other, strength)
        elif callee:
            # A compiler uses what its callee has overwritten only as an uninitialised variable.
            is_used = strength == USED and not self.routines.is_compiled
            self._require_at_exits(callee, unit, is_used and unit in contract.undefined)
            if (callee, unit) in self._passes:
                self._also(need, earlier, other, strength)
            else:
                self._waiting[callee, unit].append(need._replace(before=earlier, after=other))

    def _defer(self, need: Need) -> None:
        """Pass a need on the state at the start of a node to its predecessors."""
        node, before, after, strength = need[:4]
        if after.flags & CALLED and strength != USED and not before.flags & CALLED:
            after = self.terms.junk  # harmless, if BEFORE turns out to have no value here
        flags = before.flags | after.flags
        if flags & CALLED or not flags & OPEN:
            self._fail(need)
        elif not node.predecessors:
            self._enter(need)
        elif (before.args or after.args or not after.flags or not before.flags) and (
            self._is_hopeless(need, before, after)
        ):
            self._fail(need)
        else:
            trail, sources = (node, need.trail), self._sources(need)
            for earlier in node.predecessors:
                ours, theirs = earlier.stretches
                values = ours.substitute(before), theirs.substitute(after)
                self._pending.append(Need(earlier, *values, strength, need.claim, trail, sources))

    def _is_hopeless(self, need: Need, before: Term, after: Term) -> bool:
        """Keep needs from growing without end as they go round loops."""
        self._computed[need.node] += 1
        if max(before.depth, after.depth) > DEEPEST_NEED or self._computed[need.node] > MOST_NEEDS:
            return True
        (our_base, ours), (their_base, theirs) = self.terms.split(before), self.terms.split(after)
        offsets = self._offsets[need.node, our_base, their_base]
        offsets.add(ours - theirs)
        if len(offsets) > MOST_OFFSETS:
            return True
        if need.strength != USED and before.op in LEAVES and after.depth < 4:
            return False
        sample = self.samples.nearest(need.node)
        return sample.value(BEFORE, before) != sample.value(AFTER, after)

    def _enter(self, need: Need) -> None:
        """At an entry the two states are the same, as far as the callers make them so."""
        routine, convention = need.node.setting.routine, self.routines.convention
        before, unit, strength = need.before, need.before.detail, need.strength
        is_passed = unit in convention.arguments | convention.reserved | routine.rules.reserve
        if before.op == "register" and routine.rules.abi and not is_passed and strength != USED:
            return
        if before is not need.after:
            self._fail(need)
        elif before.op != "register":
            return
        elif strength == unit:
            self._passes.add((routine, unit))
            self._pending += self._waiting.pop((routine, unit), ())
        elif self._reads[routine].get(unit) not in (USED, USED if strength == USED else OFFERED):
            strength = self._reads[routine][unit] = USED if strength == USED else OFFERED
            for site in self._sites[routine]:
                self._require_argument(*site, unit, strength)


_ACCESS_OPERANDS = "address", "stored", "effects", "floor"


def _kind(effect: Term) -> tuple[str, object, int]:
    return effect.op, effect.detail, len(effect.args)

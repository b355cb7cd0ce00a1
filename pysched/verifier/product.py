"""Both versions of one routine, run in step from each decision to the next."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count

from pysched.verifier.code import Word
from pysched.verifier.nodes import Counters, Node, Pair
from pysched.verifier.routines import AFTER, BEFORE, SIDES
from pysched.verifier.samples import Samples, compare_alike
from pysched.verifier.setting import Facts, Setting
from pysched.verifier.stretch import Leave, Stretch
from pysched.verifier.terms import Term, subterms
from pysched.verifier.unrolling import Unroller

MOST_PAIRS_PER_WORD = 8  # more pairs of places than this mean that the two have drifted apart
MOST_UNROLLED_PAIRS = 10_000


class Product:
    """The graph of Nodes for one routine. Its `root` is empty, and stands for the entry."""

    def __init__(self, setting: Setting, may_unroll: bool = False) -> None:
        self.setting = setting
        self.routines = setting.routines
        self.routine = setting.routine
        self.terms = setting.terms
        self.unroller = Unroller(setting) if may_unroll else None
        self.nodes: list[Node] = []
        self._explore()
        if any(node.stretches[BEFORE].has_leaked for node in self.nodes):
            self.setting.saves = self._saves()
            self._explore()

    @property
    def is_complete(self) -> bool:
        return not any(node.is_abandoned for node in self.nodes)

    @property
    def is_bounded(self) -> bool:
        return any(node.is_bounded for node in self.nodes)

    @property
    def is_unrolled(self) -> bool:
        """Whether loops were run through, and AFTER has other branches or more instructions."""
        before, after = (sum(not word.is_nop for word in words) for words in self.routine.reached)
        has_grown = after > before or not self.routine.has_same_branches
        return bool(self.unroller and self.unroller.loops) and has_grown

    def seems_in_step(self) -> bool:
        """Whether each branch is paired with the same test, as far as samples show."""
        samples = Samples()
        return self.is_complete and all(
            compare_alike(
                (sample, node.stretches[BEFORE].subject), (sample, node.stretches[AFTER].subject)
            )
            for node in self.nodes
            if node.stretches[BEFORE].ending == "branch"
            for sample in (samples.nearest(node), samples.wander(node, 1))
        )

    def guesses(self) -> Iterator[tuple[Node, tuple[Term, Term]]]:
        """Yield the equalities on the strength of which branches were followed."""
        for node, key in dict.fromkeys(each for user in self.nodes for each in user.relies_on):
            if key in node.guesses and node.predecessors:
                yield node, node.guesses[key]

    def _entry_facts(self) -> Facts:
        convention, rules = self.routines.convention, self.routine.rules
        saved = (convention.preserved | {convention.return_address}) - rules.scratch
        constants = {unit: self.terms.make("entry", unit) for unit in saved}
        constants[convention.stack_pointer] = self.terms.stack
        units = max(convention.everything) + 1 if self.setting.memory.is_noalias else 0
        return Facts(constants, frozenset(), False, tuple(2 << unit for unit in range(units)))

    def _explore(self) -> None:
        while not self._try_exploring():
            pass

    def _try_exploring(self) -> bool:
        """Run each node until the facts at its start hold on every path.

        Return False if the Unroller has taken something back, which calls for a new start.
        """
        facts = self._entry_facts()
        self.root = Node(self.setting, (None, None), (facts, facts), None, None)
        self.root.stretches = tuple(Stretch(self.setting, side, facts) for side in SIDES)
        self._known: dict[Hashable, Node] = {}
        self._queue: list[tuple[int, int, Node]] = []
        self._tickets = count()
        self._partners: dict[Word, Word] = {}
        self._samples = Samples()
        limit = MOST_PAIRS_PER_WORD * sum(map(len, self.routine.reached)) + 100
        limit += MOST_UNROLLED_PAIRS if self.unroller else 0
        self.root.successors = [self._reach(self.root, self.routine.entries, self.root.facts, None)]
        while self._queue:
            node = heappop(self._queue)[2]
            node.is_queued = False
            node.stretches = tuple(Stretch(self.setting, s, node.facts[s]) for s in SIDES)
            cases: list[Counters | None] = [None]
            if self.unroller:
                cases = self.unroller.run(node)
            else:
                for stretch, start in zip(node.stretches, node.starts, strict=True):
                    stretch.run(start)
            pairs = list(dict.fromkeys(self._follow(node)))
            if loop := self.unroller and self.unroller.learnt_from(node):
                node.is_abandoned, node.successors = True, []
                self._enter_again(loop.body)
                continue
            node.is_mismatched |= len(self._known) > limit or not cases
            node.is_abandoned = node.is_mismatched or self._has_drifted(node)
            if node.is_abandoned:
                pairs = []
            outcome = tuple(stretch.facts() for stretch in node.stretches)
            node.successors = [self._reach(node, p, outcome, case) for p in pairs for case in cases]
        self.nodes = [self.root]
        for node in self.nodes:
            for successor in node.successors:
                if not successor.predecessors:
                    successor.parent = node
                    self.nodes.append(successor)
                successor.predecessors.append(node)
        return not (self.unroller and self.unroller.retracts(self.nodes))

    def _enter_again(self, body: set[Word]) -> None:
        """Forget the nodes inside a loop, and run those that lead into it once more."""
        for key, node in list(self._known.items()):
            is_entered = node.parent is self.root or not (
                node.parent and node.parent.stretches[BEFORE].word in body
            )
            if node.starts[BEFORE] in body and not is_entered:
                del self._known[key]
                node.is_abandoned, node.successors = True, []
                self._queue = [entry for entry in self._queue if entry[2] is not node]
            elif node.stretches and node.stretches[BEFORE].word in body:
                self._enqueue(node)
        heapify(self._queue)

    def _has_drifted(self, node: Node) -> bool:
        """Whether a branch has met a second partner that is no copy of the first.

        Going on from there would pair every branch with every other.
        """
        before, after = node.stretches
        if node.is_mismatched or before.ending != "branch":
            return False
        if self._partners.setdefault(before.word, after.word) is after.word:
            return False
        return not any(
            compare_alike((sample, before.subject), (sample, after.subject))
            for samples in (self._samples, Samples())  # the first may be out of date
            for sample in [samples.nearest(node)]
        )

    def _reach(
        self, parent: Node, starts: Pair, facts: tuple[Facts, ...], counters: Counters | None
    ) -> Node:
        if counters and starts[BEFORE] not in counters.body:
            counters = None
        key = starts, counters and counters.key
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = Node(self.setting, starts, facts, counters, parent)
        else:
            facts = tuple(node.facts[side].meet(facts[side], self.setting) for side in SIDES)
            counters = counters and node.counters and node.counters.meet(counters)
            if (facts, counters) == (node.facts, node.counters):
                return node
            node.facts, node.counters = facts, counters
        self._enqueue(node)
        return node

    def _enqueue(self, node: Node) -> None:
        if not node.is_queued:
            node.is_queued = True
            first = node.starts[BEFORE]
            rank = first.number if isinstance(first, Word) else 1 << 62
            heappush(self._queue, (rank, next(self._tickets), node))

    def _follow(self, node: Node) -> list[Pair]:
        before, after = node.stretches
        node.is_mismatched = before.ending != after.ending
        node.is_mismatched |= len(before.successors) != len(after.successors)
        node.is_exit = before.ending in ("exit", "end")
        if node.is_mismatched:
            return []
        pairs = list(zip(before.successors, after.successors, strict=True))
        if before.ending != "jump":
            return pairs
        convention = self.routines.convention
        if convention.return_address in before.word.uses or self.routine.is_irregular:
            node.is_exit = True
            return pairs
        table = self._table_behind(before.subject)
        labels = table or self.routine.labels
        words = [code.word_at for code in self.routines.codes]
        pairs += [(words[BEFORE][name], words[AFTER].get(name)) for name in labels]
        has_frame = self.terms.frame_offset(before.read(convention.stack_pointer)) != 0
        if not (self.routine.rules.abi and labels and (table or has_frame)):
            pairs.append((Leave(before.word, None), Leave(after.word, None)))
        return pairs

    def _table_behind(self, pointer: Term) -> list[str]:
        """Return the labels of the one table that `pointer` was loaded from, if that is evident."""
        code = self.routines.codes[BEFORE]
        pending, loads = [pointer], []
        for term in pending:
            if term.op in ("loaded", "read"):
                loads.append(term.args[0].args[1] if term.op == "loaded" else term.args[1])
            elif term.flags and len(pending) < 20:
                pending += term.args
        terms = _summands(loads[0]) if len(loads) == 1 else []
        names = {t.detail for each in terms for t in subterms(each) if t.op == "symbol"}
        tables = [code.tables[name] for name in names if code.tables.get(name)]
        if len(tables) != 1 or not set(tables[0]) <= set(self.routine.labels):
            return []
        return list(dict.fromkeys(tables[0]))

    def _saves(self) -> set[int]:
        """Return the bytes of the frame that only ever hold a register's value on entry."""
        stores = {
            (access.offset, access.size, access.stored)
            for node in self.nodes
            for access in node.stretches[BEFORE].frame_accesses
            if access.stored is not None
        }
        # The highest copy of a register is its save; a lower one may be an argument.
        highest: dict[Term, tuple[int, int]] = {}
        for offset, size, value in stores:
            if value.op == "entry" and offset < 0:
                highest[value] = max(highest.get(value, (offset, size)), (offset, size))
        saves = {byte for offset, size in highest.values() for byte in range(offset, offset + size)}
        for offset, size, value in stores:
            if highest.get(value) != (offset, size) and value.op not in ("register", "after"):
                saves.difference_update(range(offset, offset + size))
        return saves


def _summands(term: Term) -> list[Term]:
    """Return the parts of a sum that have no leaves."""
    if not term.flags:
        return [term]
    return [part for arg in term.args for part in _summands(arg)] if _is_sum(term) else []


def _is_sum(term: Term) -> bool:
    return term.op in ("add", "offset") and term.depth < 50

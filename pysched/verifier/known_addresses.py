"""The words of BEFORE that do arithmetic on what is a code address on every path."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from pysched.verifier.cells import Cells
from pysched.verifier.lineage import (
    COMPARISONS,
    Lineage,
    address_named,
    is_load,
    values_stored,
)
from pysched.verifier.routines import BEFORE, Routines
from pysched.verifier.terms import Symbolic
from pysched.verifier.words import Word

Pointer = frozenset[tuple[Symbolic, bool]]  # each address, and whether a constant was added to it
Fact = Literal["label", "link"] | Pointer | int  # a number is an address in the stack
Facts = dict[int | tuple[int], Fact]  # by register, or by such an address in a tuple
Edge = tuple[Word, Word | None]  # out of a function; None stands for its caller

_CODE = ("label", "link")


class KnownAddresses:
    """Nothing is known at first of arguments, results and variables. Each round may add some."""

    def __init__(self, routines: Routines, lineage: Lineage) -> None:
        self.routines, self.lineage = routines, lineage
        self.code, self.flow = routines.codes[BEFORE], routines.flow
        self.convention = routines.convention
        self.cells = Cells(self.code)
        self.sums: dict[Word, bool] = {}
        self.written: dict[Word, list[tuple[Symbolic, int]]] = {}
        self.missed: dict[Word, set[tuple[Symbolic, int]]] = defaultdict(set)  # by function
        self.passed: dict[Edge, Facts] = {}
        self.results: dict[Word | None, Facts] = defaultdict(dict)  # by function
        self.ways_in: dict[Word, list[Word]] = defaultdict(list)
        self.ways_out: dict[Word, list[Word | None]] = defaultdict(list)
        for goal, lasts in self.flow.callers.items():
            self.ways_in[goal] += lasts
        for last, goals in self.flow.successors.items():
            for goal in goals:
                if routines.head[goal] is not routines.head[last]:
                    self.ways_in[goal].append(last)
        for goal, lasts in self.ways_in.items():
            for last in lasts:
                self.ways_out[last].append(goal)
        for lasts in self.flow.returns.values():
            for last in lasts:
                self.ways_out[last].append(None)

    def arithmetic(self) -> list[Word]:
        stale = set(self.routines.functions)
        while stale:
            for head in self.routines.functions:
                if head in stale:
                    stale.remove(head)
                    stale.update(self._publish(head, self._solve(head)))
            stale.update(self._readers_of_new_cells())
        return [word for word, is_sum in self.sums.items() if is_sum]

    def _readers_of_new_cells(self) -> Iterator[Word]:
        for cells in self.written.values():
            for cell in cells:
                self.cells.add(*cell)
        for head, missed in self.missed.items():
            if found := {cell for cell in missed if self.cells.holds_code(*cell)}:
                missed -= found
                yield head

    def _solve(self, head: Word) -> dict[Edge, Facts]:
        before: dict[Word, Facts] = {}
        exits: dict[Edge, Facts] = {}
        for start in self.routines.functions[head]:
            if start in before and start not in self.ways_in:
                continue
            ways = [self.passed.get((last, start), {}) for last in self.ways_in.get(start, ())]
            facts = _common(ways) | {self.convention.stack_pointer: 0}
            if start is head:
                facts[self.convention.return_address] = "link"
            pending = [(start, facts)]
            while pending:
                word, facts = pending.pop()
                if word in before:
                    facts = _common([before[word], facts])
                    if facts == before[word]:
                        continue
                before[word] = facts
                facts = self._run(word, facts)
                call = self.flow.calls.get(word)
                after = self._after_call(call, facts) if call else facts
                for goal in self.ways_out.get(word, ()):
                    exits[word, goal] = facts if call and goal is call.destination else after
                for goal in self.flow.successors.get(word, ()):
                    if self.routines.head[goal] is head:
                        pending.append((goal, after))
        return exits

    def _publish(self, head: Word, exits: dict[Edge, Facts]) -> Iterator[Word]:
        """Yield the functions of which more is now known."""
        results: list[Facts] = []
        for (last, goal), facts in exits.items():
            passed = self._passed(facts)
            if goal and _grow(self.passed.setdefault((last, goal), {}), passed):
                yield self.routines.head[goal]
            if goal is None:
                results.append({key: passed[key] for key in passed if isinstance(key, int)})
            elif last not in self.flow.calls or goal is not self.flow.calls[last].destination:
                results.append(self.results[self.routines.head[goal]])
        if _grow(self.results[head], _common(results)):
            for word in self.routines.functions[head]:
                yield from (self.routines.head[last] for last in self.ways_in.get(word, ()))

    def _passed(self, facts: Facts) -> Facts:
        top = facts.get(self.convention.stack_pointer)
        passed: Facts = {}
        for key, fact in facts.items():
            if isinstance(key, int):
                if fact in _CODE and key not in self.convention.savable:
                    passed[key] = fact
            elif fact == "label" and isinstance(top, int) and key[0] >= top:
                passed[key[0] - top,] = fact
        return passed

    def _after_call(self, call: Word, facts: Facts) -> Facts:
        callee = self.routines.head[call.destination] if call.destination else None
        return self._without_results(facts) | self.results[callee]

    def _without_results(self, facts: Facts) -> Facts:
        return {key: facts[key] for key in facts if key not in self.convention.results}

    def _run(self, word: Word, facts: Facts) -> Facts:
        """Return what holds after a word. `facts` may be shared, and is left as it is."""
        self.sums.pop(word, None)
        self.written.pop(word, None)
        changes: dict[int | tuple[int], Fact | None] = {}
        if word.effect is None:
            self.sums[word] = any(facts.get(unit) in _CODE for unit in word.uses[1:] or word.uses)
            changes = dict.fromkeys(word.uses[:1])
        elif word.copies:
            for goal, value in word.copies.items():
                if goal and (key := self._key(goal, facts)) is not None:
                    changes[key] = self._value(value, facts)
        else:
            fact: Fact | None = None
            if word.is_jump:
                fact = "link"
            elif word.effect.loads or word.effect.stores:
                fact = self._access(word, facts, changes)
            elif name := address_named(word):
                fact = self._address(word, name, facts)
            elif not facts.keys().isdisjoint(word.uses):
                fact = self._compute(word, facts)
            for unit in word.defs:
                changes[unit] = fact
            if self.convention.stack_pointer in word.defs and not isinstance(fact, int):
                changes[self.convention.stack_pointer] = (word.number + 1) << 32  # another stack
            if word.is_barrier:
                facts = self._without_results(facts)
        if all(facts.get(key) == new for key, new in changes.items()):
            return facts
        return {key: new for key, new in (facts | changes).items() if new is not None}

    def _key(self, place: Symbolic, facts: Facts) -> int | tuple[int] | None:
        if place.op == "cell":
            address = self._value(place.args[0], facts)
            return (address,) if isinstance(address, int) else None
        return place.detail if place.op == "register" else None

    def _value(self, term: Symbolic, facts: Facts) -> Fact | None:
        base, offset = self.code.terms.split(term)
        fact = None if (key := self._key(base, facts)) is None else facts.get(key)
        return fact + offset if isinstance(fact, int) else fact

    def _address(self, word: Word, name: Symbolic, facts: Facts) -> Fact | None:
        if self.lineage.names_entry(word) and not is_load(word):
            return None
        if self.code.code_named(name):
            return "label"
        self.sums[word] = not is_load(word) and any(facts.get(n) in _CODE for n in word.uses)
        return frozenset({(name, False)})

    def _access(
        self, word: Word, facts: Facts, changes: dict[int | tuple[int], Fact | None]
    ) -> Fact | None:
        effect, name = word.effect, address_named(word)
        assert effect
        if name and self.lineage.names_entry(word):
            return self._address(word, name, facts)
        base = None if effect.base is None else facts.get(word.operands[effect.base])
        if not name and (base is None or isinstance(base, str)):
            return None
        stored = [facts.get(unit) for _, unit in values_stored([word]) if isinstance(unit, int)]
        offset = sum(each.detail for each in word.immediates if each.op == "number")
        if name:
            addresses = [name]
        elif isinstance(base, int):
            if effect.stores:
                changes[base + offset,] = stored[0] if stored else None
            return facts.get((base + offset,))
        else:
            assert isinstance(base, frozenset)
            addresses = [self.code.terms.plus(address, offset) for address, _ in base]
        cells = [(address, effect.access_size) for address in addresses]
        if "label" in stored:
            self.written[word] = cells
        missed = [cell for cell in cells if effect.loads and not self.cells.holds_code(*cell)]
        self.missed[self.routines.head[word]].update(missed)
        if missed or not effect.loads:
            return None
        self.sums[word] = bool(effect.outputs) and self.code.stores_what_it_loads(word)
        return "label"

    def _compute(self, word: Word, facts: Facts) -> Fact | None:
        result = self.code.result(word)
        base, step = self.code.terms.split(result)
        source = facts.get(base.detail) if base.op == "register" else None
        if isinstance(source, int):
            return None if self.convention.frame_pointers.isdisjoint(word.defs) else source + step
        if (units := self.lineage.chosen_by(word)) is not None:
            fact = _common([{0: facts[n]} if n in facts else {} for n in units]).get(0)
            return None if isinstance(fact, int) else fact
        operands = [facts.get(unit) for unit in word.uses]
        if any(each in _CODE for each in operands):
            self.sums[word] = bool(word.defs) and not self._only_tests(word, result)
            is_code = self.sums[word] and self.convention.reserved.isdisjoint(word.defs)
            return "label" if is_code else None
        # An index is taken to choose a record, so the first record tells what a field holds.
        pointers = [pair for each in operands if isinstance(each, frozenset) for pair in each]
        if source:
            plus = self.code.terms.plus
            pointers = [(plus(address, step), True) for address, moved in pointers if not moved]
        return frozenset(pointers) if pointers and (source or result.op == "add") else None

    def _only_tests(self, word: Word, result: Symbolic) -> bool:
        if result.op in COMPARISONS or (result.op in ("xor", "and") and len(word.uses) == 2):
            return True
        reader = word.next if result.op in ("sub", "and") and not word.in_slot else None
        while reader and word.defs[0] not in reader.uses + reader.defs:
            reader = reader.next if not reader.is_jump or reader.has_slots else None
            if reader and reader.in_slot and word.defs[0] not in reader.uses:
                return False
        if reader is None or set(reader.uses) != set(word.defs):
            return False
        return reader.is_conditional or self.code.result(reader).op in COMPARISONS


def _common(ways: list[Facts]) -> Facts:
    """Return what holds on all of some ways to a place, and nothing if there is none."""
    common = ways[0] if ways else {}
    for other in ways[1:]:
        if other != common:
            pairs = ((key, _either(fact, other.get(key))) for key, fact in common.items())
            common = {key: fact for key, fact in pairs if fact is not None}
    return common


def _either(one: Fact, other: Fact | None) -> Fact | None:
    if one == other:
        return one
    if isinstance(one, frozenset) and isinstance(other, frozenset):
        return one | other
    return "link" if one in _CODE and other in _CODE else None


def _grow(known: Facts, found: Facts) -> bool:
    fresh = {key: found[key] for key in found.keys() - known.keys()}
    known |= fresh
    return bool(fresh)

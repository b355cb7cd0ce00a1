"""Ordering a program's functions against the instruction cache."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from pysched.disassembler.linked_names import OutputSection
from pysched.errors import Diagnostic, Location, PyschedError
from pysched.placement.annealing import Annealer
from pysched.placement.fetches import FetchPath
from pysched.placement.fitting import FittedProfile
from pysched.placement.input_sections import InputSections, plain_names
from pysched.placement.plan import CacheOutcome, Conflict, FunctionOrder
from pysched.placement.regions import region_of
from pysched.tables.target import Target

MOST_HOT = 160  # sections whose conflicts the search weighs
MOST_FILLERS = 24  # other sections, which it may put between them
MOST_PADS = 16
LISTED_CONFLICTS = 200
WRAP = "__wrap_"
RECOMPILE = "compile with -ffunction-sections, so that the linker can move each function"


@dataclass(eq=False)
class _Section:
    """All that one name in a script selects: static functions of several files may share it."""

    names: dict[str, None] = field(default_factory=dict)
    size: int = 0
    offsets: dict[int, int] = field(default_factory=dict)  # by function
    heat: int = 0
    wrapper: str = ""  # that goes before it, and counts as its start


class FunctionOrderer:
    """The order is taken to stand at the start of the output section that has most of the work."""

    def __init__(
        self,
        target: Target,
        inputs: InputSections,
        profile: FittedProfile,
        wrappers: Mapping[str, int] = {},
    ) -> None:
        """`wrappers` has the size of each that the next link will add, by its function's name."""
        self.target, self.image, self.profile = target, inputs.image, profile
        self.cache, self.warnings = target.model.instruction_cache, list[Diagnostic]()
        self.addresses = [function.address for function in self.image.functions]
        self.ranges = [
            each if each and self._is_cached(each[0]) else None for each in profile.ranges
        ]
        named = {name: f for f, each in enumerate(self.image.functions) for name in each.names}
        self.wrappers = {
            named[n]: (n, size) for n, size in wrappers.items() if WRAP + n not in named
        }
        self.output = max(inputs.names.sections, key=self._heat_in)
        self.alignment = self._alignment()
        self.sections: list[_Section] = []
        self.tail = _Section()  # what has no section of its own, and so follows the rest
        self._gather(inputs)
        self._check_movable(inputs)

    def order(self, padding: int | None) -> FunctionOrder:
        front = [each for each in self.sections[:1] if self._must_lead(each)]
        before = after = self._outcome(self.addresses)
        chosen: list[_Section | int] = [*front, *self._by_calls(front)]
        if before is None:
            message = f"{self.target.name} has no instruction cache, so the order saves nothing"
            self.warnings.append(Diagnostic("warning", message))
        else:
            chosen = self._cheapest(front, padding)
            after = self._outcome(self._addresses(chosen))
            unchanged = self._outcome(self._addresses([*self.sections]))
            if after and unchanged and unchanged.cycles <= after.cycles:
                chosen, after = [*self.sections], unchanged
        line = self.cache.line if self.cache and not self.output.address % self.cache.line else 1
        entries: list[tuple[str, ...] | int] = []
        for each in chosen:
            if isinstance(each, _Section) and each.wrapper:
                entries.append((WRAP + each.wrapper,))
            entries.append(each if isinstance(each, int) else tuple(each.names))
        size = sum(each.size for each in self.sections)
        return FunctionOrder(entries, size, line, before, after)

    def _is_cached(self, function: int) -> bool:
        region = region_of(self.target, self.addresses[function])
        return region is None or region.cached

    def _heat_in(self, output: OutputSection) -> tuple[int, int]:
        heat = self.profile.heat
        inside = [f for f in heat if output.address <= self.addresses[f] < output.end]
        return sum(heat[f] for f in inside if self._is_cached(f)), len(inside)

    def _alignment(self) -> int:
        """An alignment above that of a word shows as gaps between functions."""
        functions = self.image.functions
        common = min(each.address & -each.address or 1 << 30 for each in functions)
        has_gaps = any(a.end != b.address for a, b in pairwise(functions))
        return min(common, 64 if has_gaps and len(functions) > 3 else 4)

    def _gather(self, inputs: InputSections) -> None:
        named: dict[str, _Section] = {}
        starts: dict[int, int] = {}
        for index, function in enumerate(self.image.functions):
            if not self.output.address <= function.address < self.output.end:
                continue
            own, section = inputs.of_function(function), self.tail
            start, size = own[:2] if own else (function.address, function.end - function.address)
            if own:
                section = named.setdefault(own.name, _Section())
                section.names |= dict.fromkeys(plain_names(function.names))
            if own and index in self.wrappers and not section.size:
                section.wrapper, section.size = self.wrappers[index]
            if start not in starts:
                starts[start] = _aligned(section.size, self.alignment)
                section.size = starts[start] + size
            section.offsets[index] = starts[start] + function.address - start
            section.heat += self.profile.heat[index]
        self.sections = list(named.values())

    def _check_movable(self, inputs: InputSections) -> None:
        here, total = Location(self.image.name), self.profile.heat.total()
        stuck = sorted(self.tail.offsets, key=lambda function: -self.profile.heat[function])
        hottest = self.image.functions[stuck[0]].names[0] if stuck else ""
        if 20 * sum(each.heat for each in self.sections) <= self.tail.heat:
            cause = f"it was built without -ffunction-sections: {hottest} has no section of its own"
            raise PyschedError(cause, here, help=RECOMPILE)
        if 10 * self.tail.heat > total:
            message = (
                f"{self.tail.heat / total:.0%} of what ran cannot be moved: "
                f"{hottest} has no section of its own"
            )
            self.warnings.append(Diagnostic("warning", message, here, help=RECOMPILE))
        if not inputs.is_certain:
            message = "the order needs -ffunction-sections, and nothing here shows if that was used"
            advice = "give the linker's map with --map to have it checked"
            self.warnings.append(Diagnostic("note", message, here, help=advice))

    def _must_lead(self, section: _Section) -> bool:
        """A loader may start a program at its first byte."""
        return self.addresses[min(section.offsets)] == self.image.entry == self.output.address

    def _by_calls(self, front: list[_Section]) -> list[_Section]:
        """Chain callers to their callees, the commonest calls first, as Pettis and Hansen do."""
        free = [each for each in self.sections if each not in front]
        chains = {each: [each] for each in free}
        homes = {function: each for each in free for function in each.offsets}
        for caller, callee, _ in sorted(self.profile.calls, key=lambda call: -call[2]):
            if caller in homes and callee in homes:
                first, second = chains[homes[caller]], chains[homes[callee]]
                if first is not second:
                    first += second
                    chains |= dict.fromkeys(second, first)
        whole = [chain for each, chain in chains.items() if chain[0] is each]
        whole.sort(key=lambda chain: -sum(each.heat for each in chain))
        return [each for chain in whole for each in chain]

    def _cheapest(self, front: list[_Section], padding: int | None) -> list[_Section | int]:
        """Padding must save a cycle for each of its bytes."""
        assert self.cache

        def cost(order: list[_Section | int]) -> int:
            outcome = self._outcome(self._addresses(order))
            return (outcome.cycles if outcome else 0) + sum(n for n in order if isinstance(n, int))

        budget = self.cache.size if padding is None else min(padding, 4 * self.cache.size)
        return min((self._search(front, each) for each in sorted({0, budget})), key=cost)

    def _search(self, front: list[_Section], padding: int) -> list[_Section | int]:
        assert self.cache
        chained = self._by_calls(front)
        hottest = set(sorted(chained, key=lambda each: -each.heat)[:MOST_HOT])
        hot = front + [each for each in chained if each.heat and each in hottest]
        others = [each for each in chained if not (each.heat and each in hottest)]
        unused = sorted((each for each in others if not each.heat), key=lambda each: each.size)
        fillers = unused[:: len(unused) // MOST_FILLERS + 1]
        rest = [each for each in others if each not in fillers]
        pads = _pads(padding, self.alignment)
        choices: list[_Section | int] = [*hot, *fillers, *pads]
        places = {f: (len(choices) + 1, address) for f, address in enumerate(self.addresses)}
        places |= {f: (len(choices), at) for f, at in self._lay_out([*rest, self.tail], 0).items()}
        for owner, section in enumerate(hot):
            places |= {function: (owner, at) for function, at in section.offsets.items()}
        ranges = [r and (places[r[0]][0], places[r[0]][1] + r[1], r[2]) for r in self.ranges]
        for index, each in enumerate(self.ranges):  # a wrapper runs with its function's entry
            if each and each[1] == 0 and each[0] in self.wrappers and (entry := ranges[index]):
                size = min(self.wrappers[each[0]][1], entry[1])
                ranges[index] = entry[0], entry[1] - size, entry[2] + size
        pieces = [(each.size, self.alignment, False) for each in hot + fillers]
        search = Annealer(
            FetchPath(self.target, ranges, self.profile.path),
            pieces + [(size, 1, True) for size in pads],
            len(hot), len(front), self.output.address,
        )  # fmt: skip
        order: list[_Section | int] = []
        for choice in map(choices.__getitem__, search.best_order()):
            if isinstance(choice, int) and order and isinstance(order[-1], int):
                order[-1] += choice
            else:
                order.append(choice)
        return [*order, *rest]

    def _lay_out(self, order: list[_Section | int], address: int) -> dict[int, int]:
        addresses: dict[int, int] = {}
        for each in order:
            if isinstance(each, _Section):
                address = _aligned(address, self.alignment)
                addresses |= {function: address + at for function, at in each.offsets.items()}
            address += each if isinstance(each, int) else each.size
        return addresses

    def _addresses(self, order: list[_Section | int]) -> list[int]:
        moved = self._lay_out([*order, self.tail], self.output.address)
        return [moved.get(function, address) for function, address in enumerate(self.addresses)]

    def _outcome(self, addresses: list[int]) -> CacheOutcome | None:
        if not self.cache:
            return None
        cycles, by_set, pairs = FetchPath(self.target, self.ranges, self.profile.path).misses(
            addresses
        )
        named: Counter[tuple[str, str]] = Counter()
        for (one, other), misses in pairs.items():
            functions = self.image.functions
            named[functions[one].names[0], functions[other].names[0]] += round(misses)
        conflicts = [Conflict(*pair, n) for pair, n in named.most_common(LISTED_CONFLICTS) if n]
        return CacheOutcome(round(sum(by_set)), round(cycles), list(map(round, by_set)), conflicts)


def _aligned(address: int, alignment: int) -> int:
    return address + alignment - 1 & -alignment


def _pads(budget: int, smallest: int) -> list[int]:
    """Split `budget` into pieces, each about a third of what is left."""
    pads: list[int] = []
    while budget >= smallest and len(pads) < MOST_PADS:
        pads.append(max(budget // 3 & -smallest, smallest))
        budget -= pads[-1]
    return pads

"""A model while it is being fitted. Each change makes a new one, so that they can be compared."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pysched.fitting.starting_point import StartingPoint
from pysched.isa.meaning import meaning_of
from pysched.isa.rows import Op, SchedClass, SchedWrite
from pysched.model import Entry, ProcResource, ReadAdvance, WriteRes
from pysched.tables.target import Target

Peers = tuple[Op, ...]  # instructions with one SchedWrite, which no probe has told apart


class DraftEntry(NamedTuple):
    """An entry as its decorator is written."""

    kind: type[Entry]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def declare(kind: type[Entry], *arguments: Any, **keywords: Any) -> DraftEntry:
    return DraftEntry(kind, arguments, keywords)


class OpTiming(NamedTuple):
    """The arguments of a WriteRes. With a `formula`, the numbers are those for typical operands."""

    latency: int = 1
    blocks: int = 0
    holds: tuple[tuple[str, int, int], ...] = ()  # unit, acquire, release
    formula: str = ""
    micro_ops: int = 1
    begin_group: bool = False
    end_group: bool = False
    retire_ooo: bool = False

    def holding(self, unit: str, cycles: int | None) -> "OpTiming":
        """With None, it does not need the unit."""
        others = [hold for hold in self.holds if hold[0] != unit]
        own = [] if cycles is None else [(unit, 0, cycles)]
        return self._replace(holds=tuple(sorted(others + own)))

    def keywords(self) -> dict[str, Any]:
        def following(cycles: int, least: int) -> int | str:
            if not self.formula or cycles < least:
                return cycles
            gap = cycles - self.latency
            return f"latency {'-+'[gap > 0]} {abs(gap)}" if gap else "latency"

        holds = {
            unit: (start, end) if start else following(end, 2) for unit, start, end in self.holds
        }
        defaults = self._field_defaults
        found = {"latency": self.formula or self.latency}
        found |= {"assume": self.latency} if self.formula else {}
        others = {"blocks": following(self.blocks, max(self.latency // 2, 1)), "holds": holds}
        flags = {key: getattr(self, key) for key in self._fields[4:]}
        flags = {key: value for key, value in flags.items() if value != defaults[key]}
        return found | {key: value for key, value in others.items() if value} | flags


@dataclass(frozen=True)
class ModelDraft:
    start: StartingPoint
    width: int = 1
    timings: Mapping[Peers, OpTiming] = field(default_factory=dict)
    others: Mapping[str, DraftEntry] = field(default_factory=dict)  # by name

    def timed(self, peers: Peers, timing: OpTiming) -> "ModelDraft":
        return replace(self, timings={**self.timings, peers: timing})

    def having(
        self, name: str, kind: type[Entry], *arguments: Any, **keywords: Any
    ) -> "ModelDraft":
        return replace(self, others={**self.others, name: DraftEntry(kind, arguments, keywords)})

    def amended(self, name: str, **keywords: Any) -> "ModelDraft":
        kind, arguments, earlier = self.others[name]
        return self.having(name, kind, *arguments, **earlier | keywords)

    def declarations(self) -> dict[str, DraftEntry]:
        """Return the entries by name. Instructions of equal timing share one."""
        held = dict.fromkeys(hold[0] for timing in self.timings.values() for hold in timing.holds)
        found = {name: each for name, each in self.others.items() if each.kind is ProcResource}
        found |= {unit: declare(ProcResource) for unit in held if unit not in found}
        votes: dict[SchedWrite, Counter[OpTiming]] = defaultdict(Counter)
        for peers, timing in self.timings.items():
            votes[peers[0].write][timing] += len(peers)
        usual = {write: count.most_common(1)[0][0] for write, count in votes.items()}
        groups: dict[tuple[bool, str, OpTiming], list[Op]] = defaultdict(list)
        for peers, timing in self.timings.items():
            groups[timing != usual[peers[0].write], role_of(peers[0]), timing] += peers
        for (is_exception, role, timing), ops in groups.items():
            name = role or short_name(ops[0].write)
            only = {"only": [op.mnemonic for op in ops]} if is_exception else {}
            if is_exception:
                name = "".join(filter(str.isalnum, ops[0].mnemonic.title()))
            elif name in found:
                name = short_name(ops[0].write)
            while name in found or name in self.others or not name.isidentifier():
                name = f"Other{name}"
            writes = dict.fromkeys(op.write for op in ops)
            found[name] = declare(WriteRes, *writes, **only, **timing.keywords())
        advances: dict[str, str] = {}  # the first name for each set of keywords
        for name, entry in self.others.items():
            first = (
                advances.setdefault(repr(entry.keywords), name)
                if entry.kind is ReadAdvance
                else name
            )
            earlier = found[first].arguments if first != name else ()
            found[first] = entry._replace(arguments=earlier + entry.arguments)
        return found

    def compile(self, features: str = "", name: str = "") -> Target:
        entries = []
        for title, (kind, arguments, keywords) in self.declarations().items():
            entries.append(kind(*arguments, **keywords))
            entries[-1].name = title
        return self.start.derive(entries, features, name=name, issue_width=self.width)


def role_of(op: Op) -> str:
    meaning = meaning_of(op.effect)
    return "Store" if meaning.stores else "Load" if meaning.loads else ""


def short_name(each: SchedClass) -> str:
    """Return its name, less LLVM's prefix, as a part of an identifier."""
    name = each.name.removeprefix("Write").removeprefix("Read")
    return "".join(letter for letter in name if letter.isascii() and letter.isalnum())

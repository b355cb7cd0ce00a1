"""What an analysis found. The fields are also the keys of the JSON."""

from collections.abc import Callable, Iterator
from dataclasses import InitVar, dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

_SCALARS = {bool, int, float, str, type(None)}


@dataclass(slots=True)
class Stall:
    """Why a step issued late. With no `cycles`, it only lost a slot in the cycle before."""

    cycles: int
    kind: str  # operand, overwrite, unit, group, block, branch, rule or hazard
    subject: str  # the register, unit or rule
    cause: str  # what totals go by, such as `Multiply result`
    culprit: int | None  # the step that gives the register or holds the unit


@dataclass(slots=True)
class BrokenHazard:
    name: str
    culprit: int | None


@dataclass(slots=True)
class DataDependence:
    on: int  # a step
    through: str  # a register, or `memory`
    latency: int
    carried: bool  # from the iteration before


@dataclass(slots=True)
class Step:
    """One machine instruction on a timeline. Steps name each other by their index in the region."""

    line: int
    place: str  # where it is not in the main file's text: `macros.inc:7`, or `.text+0x1c`
    text: str
    cycle: int
    latency: int
    is_nop: bool
    label: str = ""  # of the block that it starts
    frequency: float = 1.0  # estimated executions for one call of its function
    stall: Stall | None = None
    hazard: BrokenHazard | None = None
    dependences: list[DataDependence] = field(default_factory=list)


@dataclass(slots=True)
class Chain:
    """Steps of which each needs the one before. A recurrence's `cycles` are for one iteration."""

    cycles: float
    steps: list[int]


class Details(NamedTuple):
    """The fields of a `TimedCode` that are worked out when one of them is first read."""

    pressure: dict[str, float]
    critical_path: Chain
    steps: list[Step]
    recurrence: Chain | None


@dataclass(kw_only=True)
class TimedCode:
    """A function with each block counted once, or one iteration of a loop or straight line."""

    kind: Literal["function", "loop", "block"]
    name: str
    line: int
    cycles: float
    ipc: float
    instructions: int
    nops: int
    stalls: float
    causes: dict[str, float]  # stall cycles, the most first
    # The cycles for which each unit of a resource is busy, the most first
    pressure: dict[str, float] = field(init=False)
    critical_path: Chain = field(init=False)
    steps: list[Step] = field(init=False)
    recurrence: Chain | None = field(init=False)  # the slowest one
    calls: int = 0  # whose time is not counted
    depth: int = 0  # of a loop; an outermost one has 1
    estimated_cycles: float | None = None  # of one call of a function, by its blocks' frequencies
    loops: list["TimedCode"] = field(default_factory=list)
    start: InitVar[str]
    describe: InitVar[Callable[[], Details]]

    def __post_init__(self, start: str, describe: Callable[[], Details]) -> None:
        self.place, self._describe = start, describe  # `place` is that of its first step

    def __getstate__(self) -> dict[str, Any]:
        self._complete()
        return vars(self)

    if not TYPE_CHECKING:  # or any name would pass

        def __getattr__(self, name):
            if name in Details._fields:
                self._complete()
            return object.__getattribute__(self, name)

    def _complete(self) -> None:
        if describe := vars(self).get("_describe"):
            vars(self).update(describe()._asdict())
            vars(self).pop("_describe", None)

    @property
    def marked_chain(self) -> Chain:
        """The recurrence, unless it is too short to explain much."""
        if self.recurrence and 2 * self.recurrence.cycles >= self.critical_path.cycles:
            return self.recurrence
        return self.critical_path


@dataclass(kw_only=True)
class AnalysisData:
    title: str  # what sets it apart from `compared`
    target: str
    file: str
    total_cycles: int | None = None  # with `block`: of all `iterations`, as llvm-mca counts them
    iterations: int | None = None
    functions: list[TimedCode]  # with `block`, the one straight line
    notes: list[str] = field(default_factory=list)
    compared: "AnalysisData | None" = None  # another target's, or that of the code afterwards

    def pairs(self) -> Iterator[tuple[TimedCode, TimedCode | None]]:
        """Yield each function and then its loops, beside its counterpart in `compared`."""
        others = self.compared.functions if self.compared else []
        for function, other in _matched(self.functions, others):
            yield function, other
            yield from _matched(function.loops, other.loops if other else [])


def _matched(
    regions: list[TimedCode], others: list[TimedCode]
) -> Iterator[tuple[TimedCode, TimedCode | None]]:
    """Scheduling may move a loop's label, so what has no namesake is matched in order."""
    by_name: dict[str, list[TimedCode]] = {}
    for other in others:
        by_name.setdefault(other.name, []).append(other)
    found = [by_name[each.name].pop(0) if by_name.get(each.name) else None for each in regions]
    taken = set(map(id, found))
    spare = [other for other in others if id(other) not in taken]
    if len(spare) == sum(other is None for other in found):
        found = [other or spare.pop(0) for other in found]
    return zip(regions, found, strict=True)


def as_json(value: Any) -> Any:
    """Like `dataclasses.asdict`, which takes ten times as long since it copies every number."""
    if isinstance(value, list):
        return [each if type(each) in _SCALARS else as_json(each) for each in value]
    if isinstance(value, dict):
        return dict(value)
    return {
        name: each if type(each := getattr(value, name)) in _SCALARS else as_json(each)
        for name in _field_names(value.__class__)
    }


@cache
def _field_names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]

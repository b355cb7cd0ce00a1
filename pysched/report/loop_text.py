"""The loops of a file, as data and as text."""

from pysched.analysis.loop_facts import BestUnrolling, Induction, LoopRecurrence
from pysched.errors import Location
from pysched.hints import Any, NamedTuple

UNKNOWN_STRATEGY = "cannot determine unroll strategy"
LISTED_RECURRENCES = 6


class LoopReport(NamedTuple):
    """One loop. docs/loops.md explains the fields."""

    function: str
    header: str
    file: str
    line: int
    depth: int
    innermost: bool
    blocks: int
    size: int
    has_calls: bool
    induction_variables: list[Induction]
    trip_count: int | None
    max_trip_count: int | None
    trip_expression: str | None
    recurrences: list[LoopRecurrence]
    cycles: float | None = None
    resource_bound: float | None = None
    resource: str | None = None
    recurrence_bound: float | None = None
    advice: str | None = None
    factor: int | None = None
    best: BestUnrolling | None = None
    obstacle: str | None = None

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "induction_variables": [each._asdict() for each in self.induction_variables],
            "recurrences": [each._asdict() for each in self.recurrences],
            "best": self.best and self.best._asdict(),
        }

    def __str__(self) -> str:
        name = " ".join(filter(None, [self.header, self.function and f"in {self.function}"]))
        kind = "innermost" if self.innermost else "outer"
        title = f"{Location(self.file, self.line)}: loop {name}, depth {self.depth}, {kind}"
        rows = {
            "trip count": _trip_count(self),
            "inductions": ", ".join(map(_induction, self.induction_variables)),
            "recurrences": f"\n{'':15}".join(
                _recurrence(each, not self.line) for each in self.recurrences[:LISTED_RECURRENCES]
            ),
            "cycles": _cycles(self),
            "advice": _advice(self),
            "model's best": _best(self),
        }
        return "\n".join([title, *(f"  {key:13}{text}" for key, text in rows.items() if text)])


def _trip_count(loop: LoopReport) -> str:
    if loop.trip_count is not None:
        return str(loop.trip_count)
    bound = f", at most {loop.max_trip_count}" if loop.max_trip_count else ""
    return (loop.trip_expression or "unknown") + bound


def _induction(variable: Induction) -> str:
    start = "" if variable.start is None else f" from {variable.start}"
    return f"{variable.register} {'-=' if variable.step < 0 else '+='} {abs(variable.step)}{start}"


def _recurrence(each: LoopRecurrence, is_binary: bool) -> str:
    through = each.register or ("memory" if each.certain else "memory, if the addresses alias")
    span = "" if each.distance == 1 else f" in {each.distance} iterations"
    lines = ", ".join(map(hex if is_binary else str, each.lines))
    where = "at" if is_binary else "line" + "s" * (len(each.lines) > 1)
    return f"{through}: latency {each.latency}{span} ({where} {lines})"


def _cycles(loop: LoopReport) -> str:
    if loop.cycles is None:
        return ""
    path = " on its likeliest path" * (loop.blocks > 1) + ", without its callees" * loop.has_calls
    return (
        f"{loop.cycles:g} an iteration{path}; bounds: {loop.resource_bound:g} by resources"
        f" ({loop.resource}), {loop.recurrence_bound:g} by recurrences"
    )


def _advice(loop: LoopReport) -> str:
    words = {"partial": f"partial, by {loop.factor}", "unknown": f"unknown ({UNKNOWN_STRATEGY})"}
    return words.get(loop.advice or "", loop.advice or "")


def _best(loop: LoopReport) -> str:
    if loop.best is None:
        return f"factor 1, since {loop.obstacle}" if loop.obstacle else ""
    how = " (full)" * loop.best.full + ", pipelined" * loop.best.pipelined
    return (
        f"factor {loop.best.factor}{how}: {loop.best.cycles:g} cycles an iteration,"
        f" {loop.best.size} bytes (now {loop.size})"
    )

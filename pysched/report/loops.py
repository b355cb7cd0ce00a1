"""The loops of a file, as data and as text."""

from typing import Any, NamedTuple

from pysched.looping.facts import Induction, LoopFacts
from pysched.looping.options import Unrolling
from pysched.looping.recurrences import find_recurrences, recurrence_bound
from pysched.program.program import Program

UNKNOWN_STRATEGY = "cannot determine unroll strategy"
LISTED_RECURRENCES = 6


class LoopRecurrence(NamedTuple):
    """`kind` is "register" or "memory". It spans `distance` trips and takes `latency` cycles."""

    kind: str
    register: str | None
    latency: int
    distance: int
    certain: bool
    lines: list[int]


class BestUnrolling(NamedTuple):
    """The model's choice. `cycles` is for one trip, with its share of any set-up."""

    factor: int
    full: bool
    pipelined: bool
    cycles: float
    size: int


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
    cycles: float | None
    resource_bound: float | None
    resource: str | None
    recurrence_bound: float | None
    advice: str | None
    factor: int | None
    best: BestUnrolling | None
    obstacle: str | None

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "induction_variables": [each._asdict() for each in self.induction_variables],
            "recurrences": [each._asdict() for each in self.recurrences],
            "best": self.best and self.best._asdict(),
        }

    def __str__(self) -> str:
        name = " ".join(filter(None, [self.header, self.function and f"in {self.function}"]))
        kind = "innermost" if self.innermost else "outer"
        title = f"{self.file}:{self.line}: loop {name}, depth {self.depth}, {kind}"
        rows = {
            "trip count": _trips(self),
            "inductions": ", ".join(map(_induction, self.induction_variables)),
            "recurrences": f"\n{'':15}".join(
                map(_recurrence, self.recurrences[:LISTED_RECURRENCES])
            ),
            "cycles": _cycles(self),
            "advice": _advice(self),
            "model's best": _best(self),
        }
        return "\n".join([title, *(f"  {key:13}{text}" for key, text in rows.items() if text)])


def report_loop(program: Program, facts: LoopFacts, options: Unrolling) -> LoopReport:
    file, line, _ = program.statement_location(facts.statement)
    trip, choice = facts.trip, facts.choice
    recurrences = find_recurrences(trip) if trip else []
    statements = trip.statements if trip else []
    advice, factor = _rule(facts, options)
    best = BestUnrolling(
        choice.factor, choice.is_full, choice.is_pipelined, round(choice.cycles, 2), choice.size
    )
    return LoopReport(
        function=facts.function,
        header=facts.label,
        file=file,
        line=line,
        depth=facts.depth,
        innermost=facts.is_innermost,
        blocks=facts.blocks,
        size=facts.size,
        has_calls=facts.has_calls,
        induction_variables=facts.inductions,
        trip_count=facts.trip_count,
        max_trip_count=facts.most_trips,
        trip_expression=str(facts.formula) if facts.formula else None,
        recurrences=[
            LoopRecurrence(
                *each[:5], [program.statement_location(statements[at]).line for at in each.places]
            )
            for each in recurrences
        ],
        cycles=round(trip.cycles, 2) if trip else None,
        resource_bound=round(trip.resource_bound, 2) if trip else None,
        resource=trip.resource if trip else None,
        recurrence_bound=round(recurrence_bound(recurrences), 2) if trip else None,
        advice=advice,
        factor=factor,
        best=None if choice.obstacle else best,
        obstacle=choice.obstacle if choice.obstacle and facts.is_innermost else None,
    )


def _rule(facts: LoopFacts, options: Unrolling) -> tuple[str | None, int | None]:
    if not facts.is_innermost:
        return None, None
    if facts.trip_count is None:
        return "unknown", None
    if facts.trip_count <= options.threshold:
        return "full", facts.trip_count
    return "partial", options.factor


def _trips(loop: LoopReport) -> str:
    if loop.trip_count is not None:
        return str(loop.trip_count)
    bound = f", at most {loop.max_trip_count}" if loop.max_trip_count else ""
    return (loop.trip_expression or "unknown") + bound


def _induction(variable: Induction) -> str:
    start = "" if variable.start is None else f" from {variable.start}"
    return f"{variable.register} {'-=' if variable.step < 0 else '+='} {abs(variable.step)}{start}"


def _recurrence(each: LoopRecurrence) -> str:
    through = each.register or ("memory" if each.certain else "memory, if the addresses meet")
    span = "" if each.distance == 1 else f" in {each.distance} trips"
    lines = ", ".join(map(str, each.lines))
    return f"{through}: latency {each.latency}{span} (line{'s' * (len(each.lines) > 1)} {lines})"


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

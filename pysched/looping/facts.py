"""What the survey finds out about one loop."""

from typing import NamedTuple


class Induction(NamedTuple):
    register: str
    step: int
    start: int | None


class Formula(NamedTuple):
    """`(terms + constant) / step` trips, over the registers on entry.

    If the loop tests for equality, the difference wraps, and the division must be exact for the
    loop to end. If it tests for order, the formula holds as long as the counter does not wrap.
    """

    terms: list[tuple[str, int]]
    constant: int
    step: int
    tests_equality: bool

    def __str__(self) -> str:
        parts = [
            (weight, name if abs(weight) == 1 else f"{abs(weight)} * {name}")
            for name, weight in sorted(self.terms, key=lambda term: -term[1])
        ]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        text = "".join(f" {'-' if weight < 0 else '+'} {part}" for weight, part in parts)
        text = text[3:] if text[1] == "+" else f"-{text[3:]}"
        if self.step != 1:
            text = f"({text}) / {self.step}" if len(parts) > 1 else f"{text} / {self.step}"
        if self.tests_equality:
            return text
        return f"max(1, {text if self.step == 1 else f'ceil({text})'})"


class Trip(NamedTuple):
    """The likeliest path round a loop. Dependences name instructions by their place on it."""

    statements: list[int]
    cycles: float
    resource_bound: float
    resource: str
    dependences: list[tuple[int, int, int, int, int]]  # writer, reader, register, cycles, trips
    register_names: dict[int, str]
    memory_dependences: list[tuple[int, int, int, bool]]  # store, load, trips, is certain


class Choice(NamedTuple):
    """What the model finds best. `cycles` is for one trip, with its share of any set-up."""

    factor: int = 1
    is_full: bool = False
    is_pipelined: bool = False
    cycles: float = 0
    size: int = 0
    obstacle: str = ""


class LoopFacts(NamedTuple):
    function: str
    label: str
    statement: int
    depth: int
    is_innermost: bool
    has_calls: bool
    blocks: int
    size: int
    inductions: list[Induction]
    trip_count: int | None
    most_trips: int | None
    formula: Formula | None
    trip: Trip | None
    choice: Choice = Choice()

"""What is found out about a loop. `pysched loops` starts sooner without the dataclasses."""

from pysched.hints import NamedTuple


class Recurrence(NamedTuple):
    """It takes `latency` cycles to go round `words`, which spans `distance` iterations."""

    unit: int | None  # the register that carries it from its last word, or None for memory
    latency: int
    distance: int
    is_certain: bool
    words: list[int]

    @property
    def cycles(self) -> float:
        return self.latency / self.distance


class Induction(NamedTuple):
    register: str
    step: int
    start: int | None


class LoopRecurrence(NamedTuple):
    """`kind` is "register" or "memory". It spans `distance` iterations and `latency` cycles."""

    kind: str
    register: str | None
    latency: int
    distance: int
    certain: bool
    lines: list[int]


class BestUnrolling(NamedTuple):
    """The model's choice. `cycles` is for one iteration, with its share of any set-up."""

    factor: int
    full: bool
    pipelined: bool
    cycles: float
    size: int

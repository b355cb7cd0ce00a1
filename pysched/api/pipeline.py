"""Issuing instructions one at a time, from a script."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pysched.errors import AssemblyError, PyschedError
from pysched.program.program import Program
from pysched.reader.read import read
from pysched.tables.lookup import TargetLike, load_target
from pysched.tables.target import Target
from pysched.timing.blame import Stepper, lacks


class Issued(NamedTuple):
    """What became of one instruction. A macro has its last part's cycles, and all its waits."""

    cycle: int  # in which it issued, counted from 0
    ready: int  # that, plus its latency
    stall: int  # the cycles for which an interlock held it
    cause: str  # "operand", "overwrite", "unit", "group", "rule", or "" if it did not stall
    subject: str  # the register, unit or rule that it waited for
    nops: int  # issued before it, because of `hazard`
    hazard: str


class Pipeline:
    """A processor that is given one instruction after another, and says when each issues.

    Nothing is executed and no jump is followed: after a jump comes whatever is issued next, which
    is its delay slot if it has one. Memory use does not grow.
    """

    def __init__(self, target: TargetLike, features: str = "") -> None:
        self.target = load_target(target, features)
        self._stepper = Stepper(self.target)

    @property
    def cycle(self) -> int:
        """The first cycle with a free issue slot."""
        return self._stepper.cycle

    @property
    def instructions(self) -> int:
        """The machine instructions issued so far, nops included."""
        return self._stepper.count

    @property
    def total_cycles(self) -> int:
        """The cycles until every result is written, as llvm-mca counts them."""
        return self._stepper.finish + 1

    def issue(self, instruction: str, values: Sequence[int] = ()) -> Issued:
        """Issue `instruction` as early as the processor allows.

        `values` are those of the first and second register that it reads, for timings that depend
        on them. If only the first is given, the second counts as 0.
        """
        program = _parsed(self.target, instruction)
        parts = [Issued(*part) for part in self._stepper.issue(program, _operands(values))]
        slowest = max(parts, key=lambda part: part.stall)
        return slowest._replace(
            cycle=parts[-1].cycle,
            ready=parts[-1].ready,
            stall=sum(part.stall for part in parts),
            nops=sum(part.nops for part in parts),
            hazard=max(parts, key=lambda part: part.nops).hazard,
        )

    def peek(self, instruction: str, values: Sequence[int] = ()) -> Issued:
        """Return what `issue` would, and change nothing."""
        return self.copy().issue(instruction, values)

    def copy(self) -> "Pipeline":
        """Return a pipeline in the same state, which goes its own way from here."""
        other = Pipeline(self.target)
        other._stepper = self._stepper.copy()
        return other

    __copy__ = copy

    def reset(self) -> None:
        self._stepper = Stepper(self.target)

    def __repr__(self) -> str:
        return f"<Pipeline {self.target.name} at cycle {self.cycle}>"


@lru_cache(maxsize=256)
def _parsed(target: Target, text: str) -> Program:
    if not isinstance(text, str):
        raise PyschedError(f"an instruction is a string, not {text!r}")
    program = read(target, text.encode(errors="replace"), "<instruction>")
    if program.instruction_count != 1:
        raise AssemblyError(f"expected one instruction, not {program.instruction_count}: {text!r}")
    if lacks(program):
        message = f"{target.name} has no such instruction: {program.source_text(0)}"
        raise AssemblyError(message, program.location(0))
    return program


def _operands(values: Sequence[int]) -> tuple[int, int] | None:
    if len(values) > 2 or not all(isinstance(value, int) for value in values):
        raise PyschedError(f"values are one or two integers, not {values!r}")
    first, second, *_ = ((value + (1 << 63)) % (1 << 64) - (1 << 63) for value in (*values, 0, 0))
    return (first, second) if values else None

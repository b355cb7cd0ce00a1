"""What a run found. The fields are also the keys of the JSON."""

from dataclasses import dataclass, field

from pysched.profiling.locality import Locality


@dataclass(kw_only=True)
class Counts:
    """With one instruction a cycle, `cycles` is `instructions` (nops included) plus `stalls`."""

    cycles: int = 0
    instructions: int = 0
    nops: int = 0
    stalls: int = 0
    causes: dict[str, int] = field(default_factory=dict)  # stall cycles, the most first
    instruction_misses: int = 0
    data_misses: int = 0
    mispredictions: int = 0

    @property
    def wasted(self) -> int:
        return self.nops + self.stalls

    @property
    def ipc(self) -> float:
        return self.instructions / self.cycles if self.cycles else 0.0


@dataclass(kw_only=True)
class FunctionProfile(Counts):
    """A function's own instructions, without its callees."""

    name: str
    address: int


@dataclass
class CodeAddress:
    address: int
    label: str  # such as `main+0x1c`
    text: str


@dataclass
class StallSite:
    at: CodeAddress
    culprit: CodeAddress | None
    kind: str
    subject: str  # the register, unit, rule, cache or kind of jump
    cause: str
    cycles: int
    times: int


@dataclass
class HazardMet:
    at: CodeAddress
    culprit: CodeAddress | None
    name: str
    times: int


@dataclass
class CountedCode:
    """A function as it ran, by which the scheduler finds its branches in the source."""

    names: list[str]
    file: str  # of a static function, if the symbol table tells
    address: int
    hex: str
    runs: float  # of its first instruction
    branches: list[list[float]]  # [taken, not taken] of each conditional one, in order


@dataclass(kw_only=True)
class ProfileData(Counts):
    target: str
    program: str
    exit_status: int | None  # None unless it is of one `run`
    hazard_count: int
    hazards: list[HazardMet]
    functions: list[FunctionProfile]  # those that ran, the costliest first
    stall_sites: list[StallSite]  # the costliest ones
    branches: dict[str, list[list[float]]]  # those of `code`, by each name that is unique
    code: list[CountedCode]
    locality: Locality | None = None

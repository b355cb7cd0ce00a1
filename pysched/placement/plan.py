"""What `place` decides."""

from dataclasses import dataclass, field

from pysched.errors import Diagnostic


@dataclass
class Conflict:
    function: str  # whose code had to be fetched again
    evictor: str
    misses: int


@dataclass
class CacheOutcome:
    misses: int
    cycles: int
    by_set: list[int]
    conflicts: list[Conflict]  # the worst first


@dataclass
class FunctionOrder:
    entries: list[tuple[str, ...] | int]  # a section's functions by all their names, or padding
    size: int  # of the functions, in bytes
    alignment: int  # that the first needs for the prediction to hold
    before: CacheOutcome | None  # None if the model has no instruction cache
    after: CacheOutcome | None

    @property
    def padding(self) -> int:
        return sum(entry for entry in self.entries if isinstance(entry, int))


@dataclass
class FastObject:
    names: tuple[str, ...]
    size: int
    alignment: int  # at most
    accesses: int
    saves: int  # cycles, at most


@dataclass
class CallTree:
    root: str
    depth: int | None  # bytes of stack, at worst
    why_unknown: str
    seen: int  # bytes at most in the profile, if that tells
    arguments: int  # bytes that the root takes on the stack
    calls: int
    saves: int  # cycles at most, less those of switching stacks
    promised: int | None = None  # in place of `depth`
    pointer_call: str = ""  # a function that makes one, if `depth` counts on where that may lead

    @property
    def option(self) -> str:
        """Return what `--fast-stack` takes for it."""
        return self.root if self.promised is None else f"{self.root}:{self.promised}"


@dataclass
class StackAdvice:
    trees: list[CallTree]
    saves: int  # together with the objects that then fit


@dataclass
class FastPlan:
    address: int
    size: int
    objects: list[FastObject]
    stack: int  # bytes
    trees: list[CallTree]  # of the functions that ran, those that would save most first
    on_stack: list[CallTree]
    advised: StackAdvice  # among those of known depth
    ventured: StackAdvice  # if no other goes much deeper than it was seen to
    regions: tuple[str, str] | None = None  # in the linker script: its own, and the code's

    @property
    def saves(self) -> int:
        return sum(each.saves for each in self.objects) + sum(each.saves for each in self.on_stack)


@dataclass(kw_only=True)
class PlacementData:
    target: str
    program: str
    functions: FunctionOrder
    fast: FastPlan | None
    warnings: list[Diagnostic] = field(default_factory=list)

"""What a fit starts from: an instruction set, its hazards, and the way to write programs in it."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from pysched.errors import PyschedError
from pysched.isa import InstructionSet
from pysched.isa.idioms import ProbeIdioms
from pysched.model import Entry, Processor
from pysched.profiling.session import emulation_of
from pysched.tables.lookup import TargetLike, as_loaded, find_processor, variant
from pysched.tables.target import Target


class StartingPoint:
    """`processor` is the class to derive from. It is given `isa` if it has none of its own."""

    def __init__(
        self, processor: type[Processor], isa: InstructionSet | None, features: str
    ) -> None:
        self.processor, self.features = processor, features
        self.keywords: dict[str, Any] = {"isa": isa, "complete_model": False} if isa else {}
        self.target = self.derive([])
        self.isa = self.target.model.processor.isa
        self.emulation = emulation_of(self.target)
        if self.emulation.machine not in _families():
            raise PyschedError(f"fit cannot write programs for {self.isa.name}")
        self.package: str = _families()[self.emulation.machine]
        self.idioms: ProbeIdioms = self.module("probing").idioms(self.isa.bits)
        # Some mnemonics have a second row, for a relocation.
        rows = {op.mnemonic: op for op in reversed(self.isa.ops) if self.target.model.has(op)}
        self.ops = [op for op in self.isa.ops if rows.get(op.mnemonic) is op]

    def derive(self, entries: list[Entry], features: str = "", **settings: Any) -> Target:
        switches = f"{self.features},{features}".strip(",")
        return variant(self.processor, *entries, features=switches, **self.keywords, **settings)

    def module(self, name: str) -> ModuleType:
        return import_module(f"{self.package}.{name}")


def starting_point(isa: TargetLike, features: str = "") -> StartingPoint:
    """`isa` is the name of an instruction set, or a target."""
    for module in probing_modules():
        if isinstance(isa, str) and hasattr(module, "untimed") and (found := module.untimed(isa)):
            return StartingPoint(found[0], found[1], f"{found[2]},{features}".strip(","))
    processor, earlier = as_loaded(isa) if isinstance(isa, Target) else (find_processor(isa), "")
    return StartingPoint(processor, None, f"{earlier},{features}".strip(","))


def probing_modules() -> Iterator[ModuleType]:
    return (import_module(f"{package}.probing") for package in _families().values())


def _families() -> dict[str, str]:
    return cast(dict[str, str], import_module("pysched.targets").FAMILIES)

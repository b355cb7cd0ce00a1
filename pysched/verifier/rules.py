"""What the user and the calling convention promise about one function."""

from bisect import bisect
from typing import NamedTuple

from pysched.errors import Location, PyschedError
from pysched.tables.target import Target

MEMORY_MODELS = ("ordered", "plain", "noalias")

Units = frozenset[int]


def units_named(target: Target, names: str) -> Units:
    mask = target.catalog.registers(names)
    return frozenset(unit for unit in range(mask.bit_length()) if mask >> unit & 1)


class AbiUnits:
    """The target's ABI, as sets of register units."""

    def __init__(self, target: Target, zeros: Units) -> None:
        abi = target.model.isa.abi
        self.stack_pointer = min(units_named(target, abi.stack_pointer), default=-1)
        self.return_address = min(units_named(target, abi.return_address), default=-1)
        self.stack = units_named(target, abi.stack_pointer)
        self.frame_pointers = self.stack | units_named(target, abi.frame_pointer)
        self.everything = frozenset(range(len(target.catalog.unit_names))) - zeros
        self.arguments = units_named(target, abi.arguments)
        self.results = units_named(target, abi.results)
        starts = sorted(target.catalog.first_unit.values())  # of the register files
        self.first_results = frozenset(
            {bisect(starts, unit): unit for unit in sorted(self.results, reverse=True)}.values()
        )
        self.preserved = units_named(target, abi.preserved)
        self.reserved = units_named(target, abi.reserved)
        self.temporaries = self.everything - self.preserved - self.reserved - self.stack
        self.savable = self.preserved | {self.return_address}
        self.irregular_calls = tuple(abi.irregular_calls)
        self.pinned_symbols = frozenset(abi.pinned_symbols)
        self.absent = {  # by the bit of a mode
            1 << target.catalog.modes[mode]: units_named(target, names)
            for mode, names in abi.absent.items()
        }


class Rules(NamedTuple):
    """The options in force for one function."""

    abi: bool
    scratch: Units
    reserve: Units
    memory: str
    wipes: bool = False  # it zeroes a register that nothing reads, so it may leave no new value
    inline_asm: bool = False

    @property
    def frees_temporaries(self) -> bool:
        return self.abi and not self.wipes

    def amended(self, remark: str, target: Target, place: Location) -> "Rules":
        """Apply the words of a `# pysched:` comment. Others do not bear on what code computes."""
        rules = self
        for setting in remark.split():
            name, _, value = setting.partition("=")
            try:
                if name == "abi":
                    rules = rules._replace(abi=True)
                elif name == "scratch":
                    rules = rules._replace(scratch=rules.scratch | units_named(target, value))
                elif name == "reserve":
                    rules = rules._replace(reserve=rules.reserve | units_named(target, value))
                elif name == "memory":
                    rules = rules._replace(memory=memory_model(value))
            except PyschedError as error:
                found = error.diagnostic
                raise PyschedError(found.message, place, help=found.help) from None
        return rules


def memory_model(name: str) -> str:
    if name not in MEMORY_MODELS:
        choices = f"choose from: {', '.join(MEMORY_MODELS)}"
        raise PyschedError(f"unknown memory model {name}", help=choices)
    return name

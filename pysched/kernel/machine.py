"""A target's `Lowering`, compiled for one processor and kept with the target."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pysched.errors import ModelError, PyschedError
from pysched.isa import Macro
from pysched.kernel.banks import SIZES, BankTable
from pysched.kernel.lowering import Lowering
from pysched.kernel.row_facts import RowFacts, bits_of
from pysched.kernel.virtual_code import LIMITS
from pysched.tables.compile import compile_formula
from pysched.tables.lookup import TargetLike, load_target
from pysched.tables.target import Formula, Target

_REQUIRED = ("banks", "patterns", "conventions", "jump", "call", "call_indirect", "ret")


def machine_of(target: Target) -> "Machine":
    if "kernel" not in target.derived:
        target.derived["kernel"] = Machine(target)
    machine: Machine = target.derived["kernel"]
    return machine


def model_banks(target: TargetLike, features: str = "") -> str:
    """Return the table by which a Kernel chooses register banks."""
    return str(machine_of(load_target(target, features)).table)


class Machine:
    """Rows and formulas are compiled when they are first used."""

    def __init__(self, target: Target) -> None:
        isa, catalog, features = target.model.isa, target.catalog, target.model.features
        self.target = target
        self.bits = target.bits
        self.lowering = _find_lowering(target)
        self.table = BankTable(self.lowering.mappings, self.bits, features)
        self.widths = {bank: bank.width(self.bits, features) for bank in self.lowering.banks}
        self.banks = [bank for bank in self.lowering.banks if self.widths[bank]]
        self.integers = self.banks[0]
        self.bank_of_file = {bank.file: bank for bank in self.lowering.banks}
        self.bank_of_unit = {
            catalog.first_unit[bank.file] + number: bank
            for bank in self.banks
            for number in range(len(bank.file))
        }
        self.zeros = {
            bank: catalog.first_unit[bank.file] + bank.file.zero
            for bank in self.banks
            if bank.file.zero is not None
        }
        self.allocatable = {bank: self.units(bank.registers) for bank in self.banks}
        self.preserved = set(self.units(isa.abi.preserved))
        self.names = catalog.unit_names
        if not (isa.abi.stack_pointer and isa.abi.return_address):
            message = f"the Abi of {isa.name} needs a stack_pointer and a return_address"
            raise ModelError(message, self.lowering.location)
        [self.stack_pointer] = self.units(isa.abi.stack_pointer)
        [self.return_address] = self.units(isa.abi.return_address)
        self._check_banks()
        self.ops: dict[str, list[int]] = {}  # numbers of rows
        for number, op in enumerate(isa.ops, 1):
            self.ops.setdefault(op.mnemonic, []).append(number)
        self.macros: dict[str, list[Macro]] = {}
        for row in isa.rows:
            if isinstance(row, Macro):
                self.macros.setdefault(row.mnemonic, []).append(row)
        self.mnemonics = {name.replace(".", "_"): name for name in (*self.macros, *self.ops)}
        self.derived: dict[object, Any] = {}
        self._rows: dict[str, list[RowFacts]] = {}
        self._formulas: dict[tuple[str, ...], Formula] = {}
        self.fused: dict[str, set[str]] = {}  # the inner opcodes of patterns, by the outer
        for pattern in self.lowering.patterns:
            outer, _, inner = pattern.opcode.rstrip(")").partition("(")
            mnemonic = pattern.steps[0].partition(" ")[0] if inner else ""
            if any(row.is_available for row in self.rows(mnemonic)):
                self.fused.setdefault(outer, set()).add(inner)

    def units(self, names: str) -> list[int]:
        """Return the units of a list such as `"t0-t6 a0"`, in the order of its items."""
        masks = map(self.target.catalog.registers, names.replace(",", " ").split())
        return [unit for mask in masks for unit in bits_of(mask)]

    def rows(self, mnemonic: str) -> list[RowFacts]:
        if mnemonic not in self._rows:
            self._rows[mnemonic] = [RowFacts(self.target, n) for n in self.ops.get(mnemonic, ())]
        return self._rows[mnemonic]

    def evaluate(self, text: str, values: Mapping[str, object]) -> int:
        """Evaluate a formula of the instruction set."""
        key = text, *values
        if key not in self._formulas:
            self._formulas[key] = compile_formula(self.target, text, values)
        return self._formulas[key]([*values.values()])

    def _check_banks(self) -> None:
        place = self.lowering.location
        if len(self.banks) > LIMITS["banks"]:
            raise ModelError(f"a lowering may have at most {LIMITS['banks']} banks", place)
        barred = {self.stack_pointer, self.return_address, *self.zeros.values()}
        barred.update(self.units(self.target.model.isa.abi.reserved))
        for bank, units in self.allocatable.items():
            if len(units) > LIMITS["registers"]:
                raise ModelError(f"{bank} has more than {LIMITS['registers']} registers", place)
            for unit in units:
                if unit in barred or self.bank_of_unit.get(unit) is not bank:
                    raise ModelError(f"{bank} cannot allocate {self.names[unit]}", place)


def _find_lowering(target: Target) -> type[Lowering]:
    isa = target.model.isa
    lowering = resolve_name(isa.lowering) if isinstance(isa.lowering, str) else isa.lowering
    if not (isinstance(lowering, type) and issubclass(lowering, Lowering)):
        hint = "give its InstructionSet a pysched.kernel.Lowering subclass as `lowering`"
        raise PyschedError(f"{target.name} has no register banks or patterns", help=hint)
    if target.bits not in SIZES:
        raise PyschedError(f"kernels need 32-bit or 64-bit addresses; {isa.name} has {isa.bits}")
    for name in _REQUIRED:
        if not getattr(lowering, name, None):
            raise ModelError(f"{lowering.__name__} does not declare `{name}`", lowering.location)
    return lowering

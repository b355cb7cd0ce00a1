"""A target's `Lowering`, compiled for one processor and kept with the target."""

from importlib import import_module

from pysched.errors import ModelError, PyschedError
from pysched.isa import Macro, Op
from pysched.kernel.banks import SIZES, BankTable, RegBank
from pysched.kernel.code import LIMITS
from pysched.kernel.lowering import Lowering, Pattern
from pysched.kernel.patterns import CompiledPattern
from pysched.kernel.rows import Row
from pysched.tables.target import Target

_REQUIRED = ("banks", "patterns", "conventions", "jump", "call", "call_indirect", "ret")
Signature = tuple[str, tuple[int, ...], tuple[RegBank, ...]]


def machine_of(target: Target) -> "Machine":
    if "kernel" not in target.derived:
        target.derived["kernel"] = Machine(target)
    machine: Machine = target.derived["kernel"]
    return machine


class Machine:
    """Rows and patterns are compiled when they are first used."""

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
        self.ops: dict[str, list[Op]] = {}
        self.macros: dict[str, list[Macro]] = {}
        for row in isa.rows:
            if isinstance(row, Op):
                self.ops.setdefault(row.mnemonic, []).append(row)
            elif isinstance(row, Macro):
                self.macros.setdefault(row.mnemonic, []).append(row)
        self.mnemonics = {name.replace(".", "_"): name for name in (*self.macros, *self.ops)}
        self.declared: dict[str, list[Pattern]] = {}
        for pattern in self.lowering.patterns:
            self.declared.setdefault(pattern.opcode, []).append(pattern)
        self.derived: dict[object, object] = {}
        self._rows: dict[str, list[Row]] = {}
        self._compiled: dict[Pattern, CompiledPattern] = {}
        self._patterns: dict[tuple[Signature, bool], list[CompiledPattern]] = {}

    def units(self, names: str) -> list[int]:
        """Return the units of a list such as `"t0-t6 a0"`, in the order of its items."""
        masks = map(self.target.catalog.registers, names.replace(",", " ").split())
        return [unit for mask in masks for unit in range(mask.bit_length()) if mask >> unit & 1]

    def rows(self, mnemonic: str) -> list[Row]:
        if mnemonic not in self._rows:
            self._rows[mnemonic] = [Row(op, self.target) for op in self.ops.get(mnemonic, ())]
        return self._rows[mnemonic]

    def patterns(self, signature: Signature, has_result: bool) -> list[CompiledPattern]:
        """Return the patterns for an opcode whose operands have these sizes and banks."""
        found = self._patterns.get((signature, has_result))
        if found is None:
            opcode, sizes, banks = signature
            found = self._patterns[signature, has_result] = []
            if all(size <= self.widths[bank] for size, bank in zip(sizes, banks, strict=True)):
                for pattern in self.declared.get(opcode, ()):
                    if pattern.sizes == sizes[: len(pattern.sizes)]:
                        compiled = self._compile(pattern)
                        needs = zip(compiled.banks[not has_result :], banks, strict=False)
                        if compiled.is_available and all(need in (None, b) for need, b in needs):
                            found.append(compiled)
        return found

    def _compile(self, pattern: Pattern) -> CompiledPattern:
        if pattern not in self._compiled:
            self._compiled[pattern] = CompiledPattern(pattern, self)
        return self._compiled[pattern]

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
    lowering = isa.lowering
    if isinstance(lowering, str):
        module, _, name = lowering.partition(":")
        lowering = getattr(import_module(module), name)
    if not (isinstance(lowering, type) and issubclass(lowering, Lowering)):
        hint = "give its InstructionSet a pysched.kernel.Lowering subclass as `lowering`"
        raise PyschedError(f"{target.name} has no register banks or patterns", help=hint)
    if target.bits not in SIZES:
        raise PyschedError(f"kernels need 32-bit or 64-bit addresses; {isa.name} has {isa.bits}")
    for name in _REQUIRED:
        if not getattr(lowering, name, None):
            raise ModelError(f"{lowering.__name__} does not declare `{name}`", lowering.location)
    return lowering

"""The part of a `Kernel` that names a target's own registers and instructions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pysched.errors import suggestion
from pysched.isa import Immediate, Operand, Register
from pysched.kernel import opcodes as G
from pysched.kernel.banks import RegBank
from pysched.kernel.body import RowUse
from pysched.kernel.build.control import Control
from pysched.kernel.build.matching import Unnamed, resolve
from pysched.kernel.convention import Linkage
from pysched.kernel.ir import KernelError, Label, Value, error
from pysched.kernel.row_facts import RowFacts
from pysched.kernel.types import FLOATS, Type


class UnknownInstruction(KernelError, AttributeError):
    """No method and no instruction has this name."""


class Instructions(Control):
    def __init__(self, protocol: Linkage) -> None:
        super().__init__(protocol.machine)
        self._protocol = protocol
        self._reserved = set(protocol.unusable)

    def reg(self, name: str, type: Type | None = None) -> Value:
        """Return a physical register as a variable. The allocator then leaves it alone."""
        machine = self.machine
        units = machine.target.catalog.units
        unit = units.get(name, units.get(f"${name}"))
        if unit not in machine.bank_of_unit:
            names = [each for each, unit in units.items() if unit in machine.bank_of_unit]
            raise error(f"no register bank has {name}", suggestion(str(name), names))
        assert unit is not None
        bank = machine.bank_of_unit[unit]
        value = self.var(type or self._widest(bank))
        if value.bits > machine.widths[bank]:
            raise error(f"{name} cannot hold {type}")
        value.unit = unit
        self._reserved.add(unit)
        return value

    def emit(self, mnemonic: str, *operands: Any, type: Type | None = None) -> Any:
        """Add an instruction, with its operands in the order in which they are written.

        If its result is left out, it goes to a new variable of `type`, which is returned.
        """
        uses, result = resolve(self.machine, mnemonic, operands)
        if not uses:
            raise self._mismatch(mnemonic, operands)
        made: dict[Unnamed, Value] = {}
        for row, words in uses:
            for position, word in enumerate(words):
                if isinstance(word, Unnamed) and word not in made:
                    wanted = type if word is result else None
                    made[word] = self.var(wanted or self._result_type(row, position, words))
                    if made[word].bits > self.machine.widths[self._bank(row, position)]:
                        raise error(f"the result of {mnemonic} cannot hold {type}")
            self._use(row, [made[each] if isinstance(each, Unnamed) else each for each in words])
        return made.get(result)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Each instruction is a method, with `_` for `.`, and after a name that Python reserves."""
        if name.startswith("_") or name == "machine":
            raise AttributeError(name)
        mnemonics = self.machine.mnemonics
        mnemonic = mnemonics.get(name.removesuffix("_"))
        if mnemonic is None:
            hint = suggestion(name, [*mnemonics, *(n for n in dir(self) if n[0] != "_")])
            message, location, *_ = error(
                f"{self.machine.target.name} has no instruction {name}"
            ).args
            raise UnknownInstruction(message, location, help=hint * hint.startswith("did"))
        return partial(self.emit, mnemonic)

    def _mismatch(self, mnemonic: str, operands: tuple[Any, ...]) -> KernelError:
        machine = self.machine
        rows = machine.rows(mnemonic)
        if not rows and mnemonic not in machine.macros:
            return error(f"{machine.target.name} has no instruction {mnemonic}")
        if rows and not any(row.is_available for row in rows):
            op, features = rows[0].op, machine.target.model.features
            feature = op.extension if op.feature in ("", *features) else op.feature
            return error(f"{mnemonic} needs the feature {feature.replace('|', ' or ')}")
        syntaxes = [row.op.format.syntax for row in rows]
        syntaxes += [macro.syntax for macro in machine.macros.get(mnemonic, ())]
        forms = "; ".join(f"{mnemonic} {syntax}".strip() for syntax in dict.fromkeys(syntaxes))
        given = ", ".join(map(repr, operands))
        hint = f"its forms are: {forms} (but no macro that depends on its own address)"
        return error(
            f"{mnemonic} cannot take ({given})",
            hint if len(syntaxes) > len(rows) else f"write {forms}",
        )

    def _bank(self, row: RowFacts, position: int) -> RegBank:
        operand = row.operands[position]
        assert isinstance(operand, Register)
        return self.machine.bank_of_file[operand.file]

    def _widest(self, bank: RegBank) -> Type:
        return self.word if bank is self.machine.integers else FLOATS[self.machine.widths[bank]]

    def _result_type(self, row: RowFacts, position: int, words: list[Any]) -> Type:
        bank = self._bank(row, position)
        if bank is self.machine.integers:
            return self.word
        for pattern in self.machine.lowering.patterns:
            if pattern.sizes and pattern.steps[-1].startswith(f"{row.op.mnemonic} d,"):
                return FLOATS[pattern.sizes[0]]
        floats = (each.type for each in words if isinstance(each, Value) and each.type.is_float)
        return next(floats, self._widest(bank))

    def _use(self, row: RowFacts, words: list[Any]) -> None:
        machine = self.machine
        for position in {*row.written, *row.read}:
            words[position] = self._register_operand(row, position, words[position])
        labels = [self._destination(each) for each in words if isinstance(each, Label)]
        flags, clobbered = self._flow(row, words, bool(labels))
        form, positions = row.form(len(words), {}, f"kept {flags}", len(clobbered))
        operands: list[Value] = []
        banks, registers, results, base = [], [], 0, None
        for index, position in enumerate(positions):
            word = words[position]
            if not isinstance(word, Value):
                registers.append(word)
                continue
            if index < len(row.written):
                self._check_writable(word)
                results += 1
            elif position == row.base:
                base = len(operands)
            registers.append(~len(operands))
            operands.append(word)
            banks.append(self._bank(row, position))
        registers[len(row.written) : len(row.written)] = row.fixed_written + clobbered
        others = [
            pair
            for n, pair in enumerate(zip(words, row.operands, strict=False))
            if n not in positions
        ]
        offset = 0 if row.offset is None else words[row.offset]
        use = RowUse(
            tuple(banks),
            form,
            registers + row.fixed_read,
            [_spelt(word, operand) for word, operand in others],
            labels[0] if labels else None,
            base,
            offset if isinstance(offset, int) and abs(offset) < 1 << 30 else None,
            row.flags,
        )
        if any(unit in machine.bank_of_unit for unit in row.fixed_written + row.fixed_read):
            self._reserved.update(row.fixed_written, row.fixed_read)
        self._record(G.ROW, results, tuple(operands), use)
        self._time += 1

    def _register_operand(self, row: RowFacts, position: int, word: Any) -> Value | int:
        """Return a value, or the unit of a register that no bank has."""
        if isinstance(word, Value):
            return self._value(word)
        operand = row.operands[position]
        assert isinstance(operand, Register)
        numbers = operand.file.numbers
        number = numbers[word if word in numbers else f"${word}"]
        unit = self.machine.target.catalog.first_unit[operand.file] + number
        if unit in self.machine.bank_of_unit:
            return self.reg(self.machine.names[unit])
        if position in row.written and unit in self.machine.preserved:
            raise error(f"{word} must be preserved, and frames save only the registers of banks")
        self._reserved.update(range(unit, unit + operand.span))
        return unit

    def _flow(self, row: RowFacts, words: list[Any], has_label: bool) -> tuple[str, list[int]]:
        """Return the flags for how `row` leaves its block, and the units that it may clobber."""
        jump, mnemonic = row.meaning.jump, row.op.mnemonic
        if jump is None:
            if has_label:
                raise error(f"{mnemonic} does not jump, so it cannot take a label")
            return "", []
        outputs = [getattr(words[n], "unit", words[n]) for n in row.written] + row.fixed_written
        if None in outputs:
            raise error(f"the result of {mnemonic} must be a physical register", "use kernel.call")
        if row.meaning.link and not set(outputs) <= set(self.machine.zeros.values()):
            if has_label:
                raise error(f"{mnemonic} calls, so it needs a symbol and not a label")
            return "fixed", self._protocol.clobbered
        return ("branches" if has_label else "fixed") + " stops" * (not jump.condition), []


def _spelt(word: Any, operand: Operand) -> Any:
    """A wide field with no sign is a pattern of bits, and reads best in hex."""
    if not isinstance(word, int):
        return None if isinstance(word, Label) else word
    is_pattern = isinstance(operand, Immediate) and operand.width > 16 and operand.limits[0] >= 0
    return f"0x{word:0{(operand.width + 3) // 4}X}" if is_pattern else int(word)

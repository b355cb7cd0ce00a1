"""Patterns, compiled against the rows of one target."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pysched.errors import ModelError
from pysched.isa import Immediate, Operand, Register
from pysched.isa.expression import split_operands
from pysched.kernel.banks import RegBank
from pysched.kernel.lowering import Pattern
from pysched.kernel.machine import Machine
from pysched.kernel.row_facts import RowFacts, fits, literal
from pysched.kernel.virtual_code import Descriptor
from pysched.tables.compile import compile_formula

VARIABLES = "dabctu"
INPUTS = "abc"
_NAMES = set(VARIABLES)
_INPUT = re.compile(r"\b[abc]\b")
Signature = tuple[str, tuple[int, ...], tuple[RegBank, ...]]  # an opcode, sizes and banks


class CompiledStep(NamedTuple):
    form: Descriptor
    registers: list[int]  # units, or the complements of positions in `VARIABLES`
    immediates: slice  # of the pattern's
    offset: int | None  # which of them is the offset of its access


class CompiledPattern:
    """`banks` gives the bank of each variable that is a register; `constants` must be constant."""

    def __init__(self, pattern: Pattern, machine: Machine) -> None:
        self.sizes = pattern.sizes
        self.banks: list[RegBank | None] = [None] * len(VARIABLES)
        self.constants: set[int] = set()
        self.is_available = True
        self.limits: list[tuple[int, Operand]] = []
        self._machine = machine
        self._pattern = pattern
        self._formulas: list[Callable[[Sequence[Any]], Any] | None] = []  # None for the label
        self.steps = [self._step(step) for step in pattern.steps]
        self._when = self._formula(pattern.when) if pattern.when else None
        self.temporaries = [(n, bank) for n, bank in enumerate(self.banks) if n > 3 and bank]

    def immediates(self, constants: Sequence[Any], label: str) -> tuple[Any, ...] | None:
        """Return the immediates of all steps, or None if the inputs' `constants` do not fit."""
        for index in self.constants:
            if constants[index] is None:
                return None
        if self._when and not self._when(constants):
            return None
        values: Any = [formula(constants) if formula else label for formula in self._formulas]
        for index, operand in self.limits:
            if not fits(operand, values[index]):
                return None
        return tuple(values)

    def _error(self, message: str) -> ModelError:
        return ModelError(f"pattern {self._pattern.opcode}: {message}", self._pattern.location)

    def _formula(self, text: str) -> Callable[[Sequence[Any]], Any]:
        """Return `text` as a function of the inputs, which must then be constants."""
        self.constants |= {INPUTS.index(name) for name in _INPUT.findall(text)}
        try:
            return compile_formula(self._machine.target, text, INPUTS)
        except ValueError as error:
            raise self._error(str(error)) from None

    def _step(self, text: str) -> CompiledStep:
        mnemonic, _, rest = text.partition(" ")
        words = [word for word, _ in split_operands(rest)]
        rows = self._machine.rows(mnemonic)
        row = next((row for row in rows if self._suits(row, words)), None)
        if row is None:
            return self._macro_step(mnemonic, rest, words)
        self.is_available &= row.is_available
        spelt: dict[int, str] = {}
        numbers: dict[int, int] = {}
        start, offset = len(self._formulas), None
        for position, (word, operand) in enumerate(zip(words, row.operands, strict=False)):
            if isinstance(operand, Register):
                number = self._register(word, self._machine.bank_of_file.get(operand.file))
                if number in self._machine.zeros.values():
                    spelt[position] = word
                numbers[position] = number
            elif isinstance(operand, Immediate) and (word == "label" or _INPUT.search(word)):
                offset = len(self._formulas) if position == row.offset else offset
                self._immediate(word, operand)
            else:
                spelt[position] = word
        form, positions = row.form(len(words), spelt, "branches" * ("label" in words))
        registers = [numbers[position] for position in positions]
        written = sum(position not in spelt for position in row.written)
        registers[written:written] = row.fixed_written
        return CompiledStep(
            form, registers + row.fixed_read, slice(start, len(self._formulas)), offset
        )

    def _suits(self, row: RowFacts, words: list[str]) -> bool:
        return row.required <= len(words) <= len(row.operands) and all(
            word in _NAMES or word in operand.file.numbers
            for word, operand in zip(words, row.operands, strict=False)
            if isinstance(operand, Register)
        )

    def _register(self, word: str, bank: RegBank | None) -> int:
        if word not in _NAMES:
            return self._machine.target.catalog.units[word]
        index = VARIABLES.index(word)
        if bank is None or self.banks[index] not in (None, bank):
            raise self._error(f"{word} must stand for a register of one bank")
        self.banks[index] = bank
        return ~index

    def _immediate(self, word: str, operand: Operand | None) -> None:
        if word == "label":
            self._formulas.append(None)
        elif self._pattern.opcode == "address":  # its input is a symbol
            self._formulas.append(lambda inputs: _INPUT.sub(inputs[0], word))
        else:
            self.limits += [(len(self._formulas), operand)] if operand else []
            self._formulas.append(self._formula(word))

    def _macro_step(self, mnemonic: str, rest: str, words: list[str]) -> CompiledStep:
        """A macro may only make the result from a constant, as in `li d, a`."""
        if mnemonic not in self._machine.target.catalog.mnemonics:
            raise self._error(f"there is no instruction {mnemonic}")
        if len(words) != 2 or words[0] != "d" or not _INPUT.search(words[1]):
            raise self._error(f"no row of {mnemonic} takes `{rest}`")
        start = len(self._formulas)
        self._immediate(words[1], None)
        registers = [self._register("d", self._machine.integers)]
        return CompiledStep(
            Descriptor(f"{literal(mnemonic)}\t{{1}}, {{0}}", 1),
            registers,
            slice(start, start + 1),
            None,
        )


def find_patterns(
    machine: Machine, signature: Signature, has_result: bool
) -> list[CompiledPattern]:
    """Return the patterns for an opcode whose operands have these sizes and banks."""
    found: list[CompiledPattern] | None = machine.derived.get((signature, has_result))
    if found is None:
        (opcode, sizes, banks), found = signature, []
        if all(size <= machine.widths[bank] for size, bank in zip(sizes, banks, strict=True)):
            for pattern in machine.lowering.patterns:
                if pattern.opcode == opcode and pattern.sizes == sizes[: len(pattern.sizes)]:
                    compiled = CompiledPattern(pattern, machine)
                    needs = zip(compiled.banks[not has_result :], banks, strict=False)
                    if compiled.is_available and all(need in (None, b) for need, b in needs):
                        found.append(compiled)
        machine.derived[signature, has_result] = found
    return found

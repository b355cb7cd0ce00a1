"""Turning operations on registers into instructions, by the target's patterns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pysched.kernel.banks import RegBank
from pysched.kernel.convention import Linkage
from pysched.kernel.ir import Line
from pysched.kernel.provenance import UNKNOWN
from pysched.kernel.select.patterns import CompiledPattern, find_patterns
from pysched.kernel.types import sext
from pysched.kernel.virtual_code import Descriptor

# Its form, its registers, its immediates, a label or (origin, volatile, offset), and its line.
Emitted = tuple[Descriptor, Sequence[int], Sequence[Any], Any, Line]
LABEL = Descriptor("{0}:", 0, "label")


class Unsupported(Exception):
    """No pattern, expansion or library function does the operation that is named."""


class Held:
    """A value of `size` bits in `bank`: a register, a constant, or two `parts`, the low one first.

    In a wider integer register, a 32-bit value is kept sign-extended, whatever its type.
    """

    __slots__ = ("bank", "constant", "parts", "register", "size")

    def __init__(
        self,
        bank: RegBank,
        size: int,
        register: int = -1,
        constant: Any = None,
        parts: "tuple[Held, ...]" = (),
    ) -> None:
        self.bank = bank
        self.size = size
        self.register = register
        self.constant = constant
        self.parts = parts


class Making(NamedTuple):
    """The operation that gave a register its value."""

    name: str
    size: int
    inputs: Sequence[Held]
    time: int


class Emitter:
    """Appends to `out`. A subclass says what to do where no pattern fits."""

    def __init__(self, protocol: Linkage, prefix: str = "") -> None:
        self.protocol = protocol
        self.machine = machine = protocol.machine
        self.bits = machine.bits
        self.prefix = prefix  # of labels
        self.out: list[Emitted] = []
        self.line: Line = ("", 0)
        self.access = UNKNOWN  # of the memory operation being emitted
        self.label_count = 0
        self.stack_pointer = Held(machine.integers, self.bits, machine.stack_pointer)
        self.bank_of = bytearray(len(machine.names))  # by register
        self._bank_numbers = {bank: number for number, bank in enumerate(machine.banks)}

    def new_register(self, bank: RegBank) -> int:
        self.bank_of.append(self._bank_numbers[bank])
        return len(self.bank_of) - 1

    def fresh(self, bank: RegBank, size: int) -> Held:
        if size <= self.machine.widths[bank]:
            return Held(bank, size, self.new_register(bank))
        return self.pair(self.fresh(bank, size // 2), self.fresh(bank, size // 2))

    def pair(self, low: Held, high: Held) -> Held:
        return Held(low.bank, 2 * low.size, parts=(low, high))

    def constant(self, value: int, size: int, bank: RegBank | None = None) -> Held:
        bank = bank or self.machine.integers
        held = Held(bank, size, constant=sext(value, size))
        if size > self.machine.widths[bank]:
            half = size // 2
            held.parts = self.constant(value, half, bank), self.constant(value >> half, half, bank)
        return held

    def new_label(self) -> int:
        self.label_count += 1
        return self.label_count - 1

    def place(self, label: int) -> None:
        self.out.append((LABEL, (), (f"{self.prefix}{label}",), label, self.line))

    def register(self, held: Held) -> int:
        """Return a register with the value of `held`."""
        if held.constant is None:
            return held.register
        if held.constant == 0 and held.bank in self.machine.zeros:
            return self.machine.zeros[held.bank]
        return self.materialize(held)

    def materialize(self, held: Held) -> int:
        result = self.fresh(held.bank, held.size)
        self.set_constant(result, held.constant)
        return result.register

    def set_constant(self, result: Held, value: int) -> None:
        if self.match("const", result, [self.constant(value, result.size)]):
            return
        if result.bank is not self.machine.integers:
            bits = self.fresh(self.machine.integers, result.size)
            self.move(bits, self.constant(value, result.size))
            self.move(result, bits)
        elif result.size == 64:
            low = sext(value, 32)
            high = self.op("shl", 64, sext(value - low >> 32, 32), 32)
            self.move(result, self.op("add", 64, high, low) if low else high)
        else:
            raise Unsupported("const")

    def making(self, held: Held) -> Making | None:
        """Return what made `held`, if that is known and its inputs still have their values."""
        return None

    def find(
        self, name: str, result: Held | None, inputs: Sequence[Held], label: int = -1
    ) -> tuple[CompiledPattern, tuple[Any, ...]] | None:
        """Return the first pattern that fits, and its immediates."""
        operands = (result, *inputs) if result else inputs
        signature = name, tuple([v.size for v in operands]), tuple([v.bank for v in operands])
        constants = [each.constant for each in inputs]
        label_name = f"{self.prefix}{label}" if label >= 0 else ""
        for pattern in find_patterns(self.machine, signature, result is not None):
            values = pattern.immediates(constants, label_name)
            if values is not None:
                return pattern, values
        return None

    def match(
        self, name: str, result: Held | None, inputs: Sequence[Held], label: int = -1
    ) -> bool:
        """Emit the first pattern that fits, and return whether there was one."""
        if not (found := self.find(name, result, inputs, label)):
            return False
        pattern, values = found
        variables = [result.register if result else -1, -1, -1, -1, -1, -1]
        for index, each in enumerate(inputs, 1):
            if pattern.banks[index]:
                variables[index] = each.register if each.constant is None else self.register(each)
        for index, bank in pattern.temporaries:
            variables[index] = self.new_register(bank)
        for form, registers, immediates, offset in pattern.steps:
            numbers = [variables[~each] if each < 0 else each for each in registers]
            detail = (
                label if label >= 0 else (*self.access, None if offset is None else values[offset])
            )
            self.out.append((form, numbers, values[immediates], detail, self.line))
        return True

    def op(self, name: str, size: int, *inputs: Held | int) -> Held:
        """Return the result of an operation in the integer bank. Plain numbers are of `size`."""
        held = [self.constant(each, size) if isinstance(each, int) else each for each in inputs]
        return self.operate(name, self.machine.integers, size, held)

    def operate(self, name: str, bank: RegBank, size: int, inputs: Sequence[Held]) -> Held:
        result = self.fresh(bank, size)
        if not self.match(name, result, inputs):
            self.move(result, self.expand(name, result, inputs))
        return result

    def expand(self, name: str, result: Held, inputs: Sequence[Held]) -> Held:
        raise Unsupported(name)

    def move(self, to: Held, source: Held, flags: str = "copy") -> None:
        if to.parts and source.parts:
            for part, source_part in zip(to.parts, source.parts, strict=True):
                self.move(part, source_part, flags)
        elif source.constant is not None:
            self.set_constant(to, source.constant)
        elif to.bank is source.bank:
            form = self._copy_form(to.bank, flags)
            self.out.append((form, (to.register, source.register), (), None, self.line))
        elif not self.match("copy", to, [source]):
            access, self.access = self.access, UNKNOWN
            offset = self.transfer_slot()
            self.store("store", source, self.stack_pointer, offset)
            self.load("load", to, self.stack_pointer, offset)
            self.access = access

    def call(
        self,
        callee: str | Held,
        arguments: Sequence[tuple[bool, Held]],
        result: tuple[bool, int] | None,
    ) -> Held | None:
        raise Unsupported(f"a call of {callee}")

    def transfer_slot(self) -> int:
        """Return the offset of eight bytes of stack, for a copy between banks."""
        raise Unsupported("copy")

    def _copy_form(self, bank: RegBank, flags: str) -> Descriptor:
        form = self.machine.derived.get((bank, flags))
        if not isinstance(form, Descriptor):
            width = self.machine.widths[bank]
            patterns = find_patterns(self.machine, ("copy", (width, width), (bank, bank)), True)
            if not patterns or len(patterns[0].steps) != 1:
                raise Unsupported("copy")
            [step], names = patterns[0].steps, self.machine.names
            fields = [f"{{{~each}}}" if each < 0 else names[each] for each in step.registers]
            text = step.form.text.format(*fields)
            form = self.machine.derived[bank, flags] = Descriptor(text, 1, flags)
        return form

    def load(self, name: str, result: Held, base: Held, offset: int) -> None:
        for index, part in enumerate(result.parts or [result]):
            self._access(name, part, [], base, offset + index * part.size // 8)

    def store(self, name: str, value: Held, base: Held, offset: int) -> None:
        for index, part in enumerate(value.parts or [value]):
            self._access(name, None, [part], base, offset + index * part.size // 8)

    def _access(
        self, name: str, result: Held | None, value: list[Held], base: Held, offset: int
    ) -> None:
        distance = Held(base.bank, self.bits, constant=offset)
        if not self.match(name, result, [*value, base, distance]):
            address = self.op("add", self.bits, base, distance)
            if not self.match(name, result, [*value, address, self.constant(0, self.bits)]):
                raise Unsupported(name)

"""Executing by their effects the instructions that the emulator does not know."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pysched.base.extensions import meets
from pysched.isa import Op, Register
from pysched.isa.expression import Term
from pysched.isa.meaning import LINK, PC, meaning_of
from pysched.profiling.emulator import Emulator
from pysched.tables.catalog import NONE
from pysched.verifier.arithmetic import operators, signed

Value = Callable[[], int]  # held sign-extended
Action = Callable[[], None]


class Decoded(NamedTuple):
    address: int
    size: int
    form: int
    row: int
    operands: Sequence[int]  # a direct jump's is the address that it goes to


class Substitute(NamedTuple):
    """`before` runs first. Without `after`, which follows the instruction, it takes its place."""

    before: Action
    after: Action | None = None


class NotStated(Exception):
    """An effect calls an unknown function, or names a register that the emulator lacks."""


class Interpreter:
    def __init__(self, machine: Emulator) -> None:
        self.machine, self.emulation = machine, machine.emulation
        self.catalog, self.bits = machine.target.catalog, machine.target.bits
        self.operators = operators(self.bits)
        mask = self.mask = (1 << self.bits) - 1
        self.functions: dict[str, Callable[..., int]] = {
            "clz": lambda x: self.bits - x.bit_length(),
            "trailing_zeros": lambda x: ((x & -x) - 1 & mask).bit_length(),
            **self.emulation.functions,
        }
        names = frozenset(self.emulation.extensions.split())
        rows = self.catalog.forms if self.emulation.rows is None else self.emulation.rows
        native = {row for row in rows if meets(names, row.extension)}
        self.native = {number for number, row in enumerate(self.catalog.forms) if row in native}
        self.after_slot: int | None = None  # where the jump before a delay slot goes

    def substitute(self, word: Decoded, slot: Decoded | None = None) -> Substitute | None:
        """Return how to execute one instruction, or None if that is left to the emulator.

        The emulator cannot skip a delay slot, so a jump is taken over along with its `slot`.
        """
        op = self.catalog.ops[word.row]
        if op is None or not op.effect:
            return None
        if not self.substitute(slot) if slot else word.form in self.native:
            return None
        if op.extension in self.emulation.twins:
            return self._through_twin(op, word.operands)
        try:
            return Substitute(_EffectCompiler(self, op, word, slot.size if slot else 0).whole())
        except NotStated:
            return None

    def _through_twin(self, op: Op, operands: Sequence[int]) -> Substitute:
        """The emulator takes the word for another row, so the values visit that one's registers."""
        extension, bits = self.emulation.twins[op.extension]
        machine, first = self.machine, self.catalog.first_unit
        twin = next(
            each
            for each in self.catalog.ops
            if each and (each.mnemonic, each.extension) == (op.mnemonic, extension)
        )
        pairs = {
            ours.name: (unit, unit - first[ours.file] + first[theirs.file])
            for ours, theirs, unit in zip(
                op.format.operands, twin.format.operands, operands, strict=False
            )
            if isinstance(ours, Register) and isinstance(theirs, Register)
            if ours.file is not theirs.file
        }
        meaning = meaning_of(op.effect)
        inputs = [pairs[name] for name in meaning.inputs & pairs.keys()]
        outputs = [pairs[name] for name in meaning.outputs & pairs.keys()]

        def lend() -> None:
            for ours, theirs in inputs:
                machine.put(theirs, machine.get(ours) | -1 << bits)

        def take_back() -> None:
            for ours, theirs in outputs:
                machine.put(ours, signed(machine.get(theirs), bits))

        return Substitute(lend, take_back)


class _EffectCompiler:
    """Turns the effect of one instruction, with its operands, into a function."""

    def __init__(self, owner: Interpreter, op: Op, word: Decoded, slot_size: int) -> None:
        self.owner, self.machine, self.op = owner, owner.machine, op
        self.following, self.slot_size = word.address + word.size, slot_size
        self.units: dict[str, int] = {}
        self.numbers = {PC[1]: word.address, LINK[1]: self.following + slot_size}
        for operand, value in zip(op.format.operands, word.operands, strict=False):
            if not isinstance(operand, Register):
                self.numbers[operand.name] = value
            elif operand.span == 1:
                self.units[operand.name] = value

    def whole(self) -> Action:
        steps = [
            (self.value(condition or ("number", 1)), *self.place(place), self.value(value))
            for place, value, condition in meaning_of(self.op.effect).assignments
        ]
        owner, jump, following = self.owner, self.machine.jump, self.following
        past_slot = following + self.slot_size if self.slot_size else None

        def execute() -> None:
            results = [(put, at(), value()) for holds, put, at, value in steps if holds()]
            jump(following if owner.after_slot is None else owner.after_slot)
            owner.after_slot = past_slot
            for put, at, value in results:
                put(at, value)

        return execute

    def place(self, term: Term) -> tuple[Callable[[int, int], None], Value]:
        """Return a function that stores a value somewhere, and one that says where."""
        machine, mask = self.machine, self.owner.mask
        if term[0] == "load":
            size = term[2][1]
            return lambda at, value: machine.store(at & mask, size, value), self.value(term[1])
        if term == PC and self.slot_size:
            return lambda _, value: setattr(self.owner, "after_slot", value & mask), int
        if term == PC:
            return lambda _, value: machine.jump(value & mask), int
        unit = self.unit(term[1])
        return machine.put, lambda: unit

    def unit(self, name: str) -> int:
        units = self.owner.catalog.units
        unit = self.units.get(name, units.get(name, units.get(f"${name}")))
        if unit is None or self.machine.register_ids[unit] == NONE:
            raise NotStated
        return unit

    def value(self, term: Term) -> Value:
        machine, kind = self.machine, term[0]
        mask, half = self.owner.mask, 1 << self.owner.bits - 1
        if kind == "number" or (kind == "name" and term[1] in self.numbers):
            number = signed(term[1] if kind == "number" else self.numbers[term[1]], self.owner.bits)
            return lambda: number
        if kind == "name":
            unit = self.unit(term[1])
            return lambda: (machine.get(unit) + half & mask) - half
        parts = [self.value(each) for each in term[2 if kind == "opaque" else 1 :]]
        if kind == "select":
            return lambda: parts[1]() if parts[0]() else parts[2]()
        if kind == "load":
            return lambda: (machine.load(parts[0]() & mask, parts[1]()) + half & mask) - half
        if kind in self.owner.operators:
            operator, (left, right) = self.owner.operators[kind], parts
            return lambda: (operator(left(), right()) + half & mask) - half
        function = self.owner.functions.get(term[1] if kind == "opaque" else kind)
        if function is None:
            raise NotStated
        return lambda: (function(*[part() & mask for part in parts]) + half & mask) - half

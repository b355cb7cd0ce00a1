"""Location expressions: reading them, and saying the same in terms of the scheduled code."""

from collections.abc import Mapping
from typing import NamedTuple

from pysched.dwarf.debug_sections import symbol_name
from pysched.dwarf.edits import Cursor, data
from pysched.dwarf.original import UnsupportedError
from pysched.dwarf.recomputation import OPERATORS, Formula, Recomputer
from pysched.dwarf.tracking import CONSTANT, Tracking
from pysched.dwarf.units import Unit

# Operations, by the numbers of the DWARF standard.
_CONSTS, _REG0, _BREG0, _REGX, _FBREG, _BREGX = 0x11, 0x50, 0x70, 0x90, 0x91, 0x92
_ADDR, _PIECE, _BIT_PIECE, _CFA, _STACK_VALUE = 0x03, 0x93, 0x9D, 0x9C, 0x9F
_TYPED_REGISTERS, _BRANCHES = (0xA5, 0xF5), (0x28, 0x2F)
_WITH_OPERAND = {"number": _CONSTS, "pick": 0x15}  # steps of a formula
_LOADS = (0x06, 0x94, 0xA6, 0xF6)
_NOT_IN_MEMORY = (_REGX, _STACK_VALUE, 0x9E, 0xA0, 0xF2, 0xF0)  # as the last operation
# Their operands: a digit is so many bytes, `u` and `s` are LEBs, `a` is an address, `b` and `c` are
# blocks with a LEB and a byte for their length, and `t`, `r` and `p` are offsets of entries.
_OPERANDS = {
    code: operands
    for operands, codes in {
        "": (0x06, *range(0x12, 0x15), *range(0x16, 0x23), *range(0x24, 0x28), *range(0x29, 0x2F),
             *range(0x30, 0x70), 0x96, 0x97, 0x9B, 0x9C, 0x9F, 0xE0, 0xF0),
        "1": (0x08, 0x09, 0x15, 0x94), "2": (0x0A, 0x0B, *_BRANCHES), "4": (0x0C, 0x0D),
        "8": (0x0E, 0x0F), "a": (0x03,), "u": (0x10, 0x23, _REGX, _PIECE, 0xA1, 0xA2),
        "s": (_CONSTS, _FBREG, *range(_BREG0, _REGX)), "us": (_BREGX,), "uu": (_BIT_PIECE,),
        "b": (0x9E, 0xA3, 0xF3), "r": (0x99, 0xFA), "p": (0x9A, 0xFD), "ps": (0xA0, 0xF2),
        "t": (0xA8, 0xA9, 0xF7, 0xF9), "tc": (0xA4, 0xF4), "ut": _TYPED_REGISTERS,
        "1t": (0xA6, 0xF6),
    }.items()
    for code in codes
}  # fmt: skip
_LARGEST_SCALAR = 16  # bytes. A larger object in memory simply shows the stores made so far
_WIDEST_WORD = 8


class StackStep(NamedTuple):
    code: int  # `regx` and `bregx` stand for their short forms too
    operands: tuple[int, ...]
    size: int
    text: str


Expression = tuple[StackStep, ...]
Choices = list[tuple[int, Expression]]  # each with the points at which it is true


class LocationReader:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.last_type = 0  # the highest offset that a LEB gives, which must not move
        self._known: dict[bytes, Expression] = {}

    def read(self, cursor: Cursor, end: int) -> Expression:
        key = bytes(cursor.data[cursor.at : end])
        if key in self._known:
            cursor.at = end
            return self._known[key]
        operations = []
        while cursor.at < end:
            operations.append(self._operation(cursor))
        if all(set(_OPERANDS[each.code]).isdisjoint("48arpb") for each in operations):
            self._known[key] = tuple(operations)
        return tuple(operations)

    def _operation(self, cursor: Cursor) -> StackStep:
        start, code, operands = cursor.at, cursor.byte(), []
        if code not in _OPERANDS:
            raise UnsupportedError(f"it has the operation {code:#x}")
        for kind in _OPERANDS[code]:
            if kind in "rp":
                self.unit.pin_reference(
                    cursor, 4 if kind == "r" else self.unit.pointer_size, kind == "p"
                )
                continue
            size = int(kind) if kind.isdigit() else self.unit.address_size * (kind == "a")
            operands.append(cursor.signed() if kind == "s" else cursor.number(size + (kind == "c")))
            cursor.at += operands[-1] * (kind in "bc")
            self.last_type = max(self.last_type, operands[-1] * (kind == "t"))
        if _REG0 <= code < _REGX:
            operands.insert(0, (code - _REG0) % 32)
            code = _REGX if code < _BREG0 else _BREGX
        # As it was written, it keeps its symbols and its byte order.
        text = self.unit.edits.source(cursor.section, start, cursor.at)
        return StackStep(code, tuple(operands), cursor.at - start, text)


def names_register(expression: Expression) -> bool:
    return any(each.code in (_REGX, _BREGX, *_TYPED_REGISTERS) for each in expression)


class Translator:
    """For one function."""

    def __init__(
        self,
        tracking: Tracking,
        units: Mapping[int, int],
        base: Expression,
        recomputer: Recomputer | None,
    ) -> None:
        """`units` has the unit for each register's DWARF number, and `base` is the frame base."""
        self.tracking, self.units, self.recomputer = tracking, units, recomputer
        self.numbers = {unit: number for number, unit in units.items()}
        self.base = base[0] if len(base) == 1 else None

    def translate(self, expression: Expression, points: int, size: int | None) -> Choices:
        """Return what to say at these points, about an object of `size` bytes."""
        ends = [at for at, each in enumerate(expression) if each.code in (_PIECE, _BIT_PIECE)]
        if not ends:
            return self._piece(expression, points, size)
        choices: Choices = [(points, ())]
        for start, end in zip([-1, *ends], ends, strict=False):
            piece, former, choices = expression[end], choices, []
            size = piece.operands[0] if piece.code == _PIECE else _LARGEST_SCALAR
            for points, head in former:
                for some, tail in self._piece(expression[start + 1 : end], points, size):
                    choices.append((some, (*head, *tail, piece)))
                    points &= ~some
                choices += [(points, (*head, piece))] if points else []
        return [(points, each) for points, each in choices if len(each) > len(ends)]

    def new_base(self) -> Expression:
        """Return the frame base, if it must now name another register."""
        if self.base is None or self.base.code not in (_REGX, _BREGX):
            return ()
        unit = self.tracking.stand_ins.get(self.units.get(self.base.operands[0]))
        if unit is None:
            return ()
        return (_made(self.base.code, self.numbers[unit], *self.base.operands[1:]),)

    def _piece(self, expression: Expression, points: int, size: int | None) -> Choices:
        # With each choice goes the frame offset on top of its stack, if that is known.
        choices: list[tuple[int, Expression, int | None]] = [(points, (), None)]
        for operation in expression:
            choices = [
                (some, head + tail, offset)
                for points, head, top in choices
                for some, tail, offset in self._operation(operation, points, top)
            ]
        is_in_memory = expression and expression[-1].code not in _NOT_IN_MEMORY
        is_static = all(each.code not in (_BREGX, _FBREG) for each in expression)
        if is_in_memory and not is_static and size and size <= _LARGEST_SCALAR:
            former, choices = choices, []
            for some, each, top in former:
                in_step = self.tracking.memory_in_step(top, size)
                choices.append((some & in_step, each, top))
                if self.recomputer and top is not None and len(expression) == 1:
                    choices += [
                        (where, self._computed(formula, 0, True), None)
                        for where, formula in self.recomputer.of_slot(top, size, some & ~in_step)
                    ]
        elif is_in_memory and not is_static:
            lacks_none = self.tracking.no_store_lost
            choices = [(some & lacks_none(top, size), each, top) for some, each, top in choices]
        if any(each.code in _BRANCHES for each in expression):  # they count bytes
            sizes = [each.size for each in expression]
            choices = [each for each in choices if [one.size for one in each[1]] == sizes]
        return [(some, each) for some, each, _ in choices if some]

    def _operation(
        self, operation: StackStep, points: int, top: int | None
    ) -> list[tuple[int, Expression, int | None]]:
        code, operands = operation[:2]
        if code in _LOADS:
            size = operands[0] if operands else _WIDEST_WORD
            return [(points & self.tracking.memory_in_step(top, size), (operation,), None)]
        if code == _FBREG and self.base and self.base.code == _CFA:
            return [(points, (operation,), operands[0])]
        if code == _FBREG and self.base and self.base.code in (_REGX, _BREGX):
            register, addend = self.base.operands[0], sum(self.base.operands[1:] + operands)
        elif code in (_REGX, _BREGX, *_TYPED_REGISTERS):
            register, addend = operands[0], operands[1] if code == _BREGX else 0
        else:
            return [(points, (operation,), None)]
        unit, found = self.units.get(register), []
        own = self.tracking.stand_ins.get(unit, unit) if code == _FBREG else unit
        holders = {} if unit is None else self.tracking.holders[unit]
        for (holder, excess, offset), where in holders.items():
            if some := where & points:
                is_same = (holder, excess) == (own, 0)
                new = (operation,) if is_same else self._moved(operation, holder, excess + addend)
                found += [(some, new, None if offset is None else offset + addend)] if new else []
                if not (points := points ^ some):
                    break
        if self.recomputer and unit is not None and code not in _TYPED_REGISTERS:
            for some, formula in self.recomputer.of_register(unit, points):
                found.append((some, self._computed(formula, addend, code == _REGX), None))
        return found

    def _computed(self, formula: Formula, addend: int, is_value: bool) -> Expression:
        if addend:
            formula += ("number", addend), ("add", 0)
        return (*(self._step(*each) for each in formula), *[_made(_STACK_VALUE)] * is_value)

    def _step(self, kind: str, operand: int) -> StackStep:
        if kind == "register":
            return _made(_BREGX, self.numbers[operand], 0)
        if kind == "symbol":
            program = self.tracking.graph.program
            size = program.target.bits // 8
            text = f"{data(1, _ADDR)}\n{data(size, symbol_name(program, operand))}"
            return StackStep(_ADDR, (operand,), 1 + size, text)
        return (
            _made(_WITH_OPERAND[kind], operand) if kind in _WITH_OPERAND else _made(OPERATORS[kind])
        )

    def _moved(self, operation: StackStep, holder: int, addend: int) -> Expression:
        """Return the operation for a value that is `addend` more than what `holder` holds."""
        is_exact = holder != CONSTANT and addend == 0
        number = self.numbers.get(holder, 0)
        if operation.code in _TYPED_REGISTERS:
            return (_made(operation.code, number, operation.operands[1]),) if is_exact else ()
        if operation.code == _REGX and is_exact:
            return (_made(_REGX, number),)
        value = _made(_CONSTS, addend) if holder == CONSTANT else _made(_BREGX, number, addend)
        return (value, _made(_STACK_VALUE)) if operation.code == _REGX else (value,)


def _made(code: int, *operands: int) -> StackStep:
    first, rest = code, operands
    if code in (_REGX, _BREGX) and operands[0] < 32:
        first, rest = operands[0] + (_REG0 if code == _REGX else _BREG0), operands[1:]
    encoded = [first]
    for kind, number in zip(_OPERANDS[first], rest, strict=True):
        while not (-64 <= number < 64 if kind == "s" else number < 128):
            encoded.append(number & 127 | 128)
            number >>= 7
        encoded.append(number & 127)
    return StackStep(code, operands, len(encoded), data(1, ",".join(map(str, encoded))))

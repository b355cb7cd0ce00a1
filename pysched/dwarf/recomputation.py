"""Working out a value that no register holds, from those that are still there, or already."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import cache

from pysched.dwarf.tracking import CONSTANT, Tracking
from pysched.isa.expression import Term
from pysched.isa.meaning import meaning_of
from pysched.isa.operand_kinds import Register

# In postfix order: `("register", unit)`, `("number", value)`, `("pick", depth)`, `(operator, 0)`,
# and `("symbol", index)`.
Formula = tuple[tuple[str, int], ...]
Formulas = list[tuple[int, Formula]]  # each with the points at which it gives the value
Bits = tuple[int, int, Formula]  # the points at which it gives the bits of a mask, and that mask

OPERATORS = {  # by the numbers of the DWARF standard, whose comparisons are signed too
    "and": 0x1A, "sub": 0x1C, "mul": 0x1E, "or": 0x21, "add": 0x22, "sll": 0x24, "srl": 0x25,
    "sra": 0x26, "xor": 0x27, "eq": 0x29, "ge": 0x2A, "lt": 0x2D, "ne": 0x2E,
    "load": 0x06, "swap": 0x16, "rot": 0x17,
}  # fmt: skip
_INVERSES = {"add": "sub", "sub": "add", "xor": "xor", "sll": "srl", "srl": "sll"}
_UNDOABLE = {*_INVERSES, "or"}
_UNDONE = 4  # instructions in a row, for the variable itself. Its operands get one
_UNKNOWN = ("opaque",)
_DEEPEST = 10  # instructions in a row
_LONGEST = 150  # steps of a formula
# The upper half of a product, from half words. A digit picks that entry of the stack.
_UPPER_PRODUCT = """
    1 low 1 low mul high  2 high 2 low mul add
    0 low 3 low 3 high mul add high  swap high add  rot high swap high mul add
"""


class Recomputer:
    """For one function."""

    def __init__(self, tracking: Tracking) -> None:
        target = tracking.graph.program.target
        self.tracking, self.catalog, self.bits = tracking, target.catalog, target.bits
        file = target.model.isa.registers[0]
        self.general = range(max(file.numbers.values()) + 1)  # its units are its numbers
        self.ones = (1 << self.bits) - 1
        self._definition = cache(self._read_definition)

    def of_register(self, unit: int, points: int) -> Formulas:
        """Return formulas for what the original has in `unit` at these points."""
        names = self._names(unit, points if unit in self.general else 0)
        return [each for name, some in names for each in self._value(name, some, 0)]

    def of_slot(self, offset: int, size: int, points: int) -> Formulas:
        """The same for a word of the frame, which may not have been stored yet."""
        values = self.tracking.values
        column = values.slots.get((offset, offset + size - 1))
        if column is None or not values.pointed_at.isdisjoint(range(offset, offset + size)):
            return []
        return [
            each
            for name, some in self._names(column, points)
            if name in values.spilled
            for each in self._value(values.spilled[name], some, 0)
        ]

    def _names(self, column: int, points: int) -> Iterable[tuple[int, int]]:
        by_name: dict[int, int] = {}
        while points:
            point = points & -points
            name = self.tracking.name_at(point.bit_length() - 1, column)
            by_name[name], points = by_name.get(name, 0) | point, points ^ point
        return by_name.items()

    def _value(self, name: int, points: int, depth: int) -> Formulas:
        if name == CONSTANT:
            return [(points, (("number", 0),))]
        found = self._in_register(name, points)
        for way in (self._in_frame, self._from_join, self._from_inputs, self._from_result):
            for some, _ in found:
                points &= ~some
            found += way(name, points, depth + 1) if points and depth < _DEEPEST else []
        return found

    def _in_register(self, name: int, points: int) -> Formulas:
        found: Formulas = []
        for unit, where in self.tracking.columns_with.get(name, {}).items():
            if unit in self.general and where & points:
                found.append((where & points, (("register", unit),)))
                points &= ~where
        return found

    def _in_frame(self, name: int, points: int, depth: int) -> Formulas:
        found: Formulas = []
        for base, offset, memory in self.tracking.values.spills.get(name, ()):
            intact = points
            for column, contents in memory:
                intact &= self.tracking.columns_with.get(contents, {}).get(column, 0)
            for some, address in self._value(base, intact, depth) if intact else ():
                found.append((some, (*address, ("number", offset), ("add", 0), ("load", 0))))
                points &= ~some
        return found

    def _from_join(self, name: int, points: int, depth: int) -> Formulas:
        """A join that lies ahead will get the value that this way brings."""
        return [
            each
            for brought, where in self.tracking.joins_ahead.get(name, {}).items()
            if where & points
            for each in self._value(brought, where & points, depth)
        ]

    def _from_inputs(self, name: int, points: int, depth: int) -> Formulas:
        if address := self.tracking.values.address(name):
            return [(points, (("symbol", address[0]), ("number", address[1]), ("add", 0)))]
        return self._term(self._definition(name), points, depth)

    def _from_result(self, name: int, points: int, depth: int) -> Formulas:
        """Undo instructions that have read it. Two that each kept some of its bits will do."""
        found: Formulas = []
        partial: list[Bits] = []
        for some, mask, formula in self._from_users(
            name, points, depth, _UNDONE if depth == 1 else 1
        ):
            halves = [(some, formula)] if mask == self.ones else []
            halves += [
                (some & others, (*formula, *_masked(mask), *rest, *_masked(~mask), ("or", 0)))
                for others, more, rest in partial
                if mask | more == self.ones != mask
            ]
            partial += [(some, mask, formula)] * (mask != self.ones)
            for where, whole in halves:
                if where & points and len(whole) <= _LONGEST:
                    found.append((where & points, whole))
                    points &= ~where
            if not points:
                break
        return found

    def _from_users(self, name: int, points: int, depth: int, steps: int) -> Iterator[Bits]:
        for result in self.tracking.values.users.get(name, ()) if steps else ():
            operator, *inputs = self._definition(result)
            if operator not in _UNDOABLE or inputs.count(("value", name)) != 1:
                continue
            is_first = inputs[0] == ("value", name)
            other = inputs[is_first]
            if not is_first and operator in ("sub", "sll", "srl"):
                continue
            held = self._in_register(result, points)
            rest = points & ~sum(some for some, _ in held)
            held += self._in_frame(result, rest, depth) if rest else []
            rest &= ~sum(some for some, _ in held)
            sources = [(some, self.ones, formula) for some, formula in held]
            sources += self._from_users(result, rest, depth, steps - 1) if rest else ()
            for some, mask, formula in sources:
                yield from self._undone(operator, other, (some, mask, formula), depth)

    def _undone(self, operator: str, other: Term, result: Bits, depth: int) -> Iterator[Bits]:
        points, mask, formula = result
        if operator == "or":
            if mask := mask & self._zeros(other):
                yield points, mask, formula
        elif operator in ("sll", "srl"):
            if (count := self._count(other)) is not None:
                mask = mask >> count if operator == "sll" else mask << count & self.ones
                yield points, mask, (*formula, ("number", count), (_INVERSES[operator], 0))
        elif mask == self.ones:
            for both, operand in self._term(other, points, max(depth, _DEEPEST - 2)):
                yield both, mask, (*formula, *operand, (_INVERSES[operator], 0))

    def _zeros(self, term: Term) -> int:
        """Return the bits that a shift has cleared in a value."""
        operator, *inputs = self._definition(term[1]) if term[0] == "value" else _UNKNOWN
        if operator not in ("sll", "srl") or (count := self._count(inputs[1])) is None:
            return 0
        return self.ones & ~(self.ones << count if operator == "sll" else self.ones >> count)

    def _count(self, term: Term) -> int | None:
        return term[1] if term[0] == "number" and 0 <= term[1] < self.bits else None

    def _term(self, term: Term, points: int, depth: int) -> Formulas:
        if term[0] == "number":
            return [(points, (term,))]
        if term[0] == "value":
            return self._value(term[1], points, depth)
        if not (steps := self._steps(term[0])):
            return []
        return [
            (both, left + right + steps)
            for some, left in self._term(term[1], points, depth)
            for both, right in self._term(term[2], some, depth)
            if len(left + right + steps) <= _LONGEST
        ]

    def _read_definition(self, name: int) -> Term:
        """Return the effect that computes a value, over numbers and `("value", name)`."""
        values = self.tracking.values
        if not (found := values.definition(name)) or not (op := self.catalog.ops[found[0]]):
            return _UNKNOWN
        operands = list(zip(op.format.operands, found[1], strict=False))
        numbers = {each.name: value for each, value in operands if not isinstance(each, Register)}
        units = ChainMap(
            {each.name: value for each, value in operands if isinstance(each, Register)},
            self.catalog.units,
        )

        def filled(term: Term) -> Term:
            if term[0] == "name" and term[1] in numbers:
                return "number", numbers[term[1]]
            if term[0] == "name":
                source = values.input_of(name, units[term[1]]) if term[1] in units else None
                return _UNKNOWN if source is None else ("value", source)
            if len(term) == 3 and all(isinstance(each, tuple) for each in term[1:]):
                return self._plain((term[0], filled(term[1]), filled(term[2])))
            return term if term[0] == "number" else _UNKNOWN

        for place, value, condition in meaning_of(op.effect).assignments:
            if place[0] == "name" and units.get(place[1]) == found[2] and not condition:
                return filled(value)
        return _UNKNOWN

    def _steps(self, operator: str) -> Formula:
        if operator != "mulhu":
            return ((operator, 0),) if operator in OPERATORS else ()
        half = self.bits // 2
        words = {
            "low": (("number", (1 << half) - 1), ("and", 0)),
            "high": (("number", half), ("srl", 0)),
        }
        return tuple(
            step
            for word in _UPPER_PRODUCT.split()
            for step in words.get(word, [("pick", int(word)) if word.isdigit() else (word, 0)])
        )

    def _plain(self, term: Term) -> Term:
        """Say with DWARF's operators what it has none for."""
        if term[0] in ("ltu", "geu"):
            sign = "number", -1 << self.bits - 1
            return term[0][:2], ("xor", term[1], sign), ("xor", term[2], sign)
        if term[0] in ("sext", "zext") and term[2][0] == "number" and term[2][1] <= self.bits:
            spare = "number", self.bits - term[2][1]
            return "sra" if term[0] == "sext" else "srl", ("sll", term[1], spare), spare
        return term


def _masked(mask: int) -> Formula:
    return ("number", mask), ("and", 0)

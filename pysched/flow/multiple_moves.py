"""Instructions that only copy several values at once, among registers and the stack."""

from collections.abc import Sequence
from typing import NamedTuple

from pysched.isa import Immediate, Keyword, Register
from pysched.isa.expression import Term, subterms
from pysched.isa.meaning import PC, meaning_of
from pysched.tables.compile import compile_formula
from pysched.tables.target import Formula, Target

# A "register" and its unit, a "slot" and its offset from the stack pointer beforehand, a "constant"
# and its value, or ("jump", 0).
Place = tuple[str, int]
_Side = tuple[str, Formula]


class Moves(NamedTuple):
    sources: dict[Place, Place]  # by destination
    adjustment: int  # of the stack pointer


class Mover:
    """The effect of one such row, as formulas of its operands."""

    def __init__(self, target: Target, row: int) -> None:
        """Raises ValueError for any other row."""
        op = target.model.isa.ops[row - 1]
        self.target, self.stack = target, ("name", target.model.isa.abi.stack_pointer)
        self.operands = {operand.name: operand for operand in op.format.operands}
        self.steps: list[tuple[Formula, _Side, _Side]] = []
        self.adjustment = self._formula(("number", 0))
        for place, value, condition in meaning_of(op.effect).assignments:
            if place == self.stack and value[:2] == ("add", self.stack):
                self.adjustment = self._formula(value[2])
            else:
                value = value[1] if place == PC and value[0] == "and" else value
                holds = self._formula(condition or ("number", 1))
                self.steps.append((holds, self._side(place), self._side(value)))
        if len(self.steps) < 2:
            raise ValueError

    def moves(self, operands: Sequence[int]) -> Moves:
        values = [*operands[: len(self.operands)], 0]
        sources = {
            (goal[0], goal[1](values)): (source[0], source[1](values))
            for holds, goal, source in self.steps
            if holds(values)
        }
        return Moves(sources, self.adjustment(values))

    def _side(self, term: Term) -> _Side:
        if term == PC:
            return "jump", self._formula(("number", 0))
        if term[0] == "number":
            return "constant", self._formula(term)
        if term[0] == "load" and self.stack in subterms(term):
            return "slot", self._formula(term[1])
        if term[0] == "name" and (
            isinstance(self.operands.get(term[1]), Register)
            or term[1] in self.target.model.isa.registers[0].numbers
        ):
            return "register", compile_formula(self.target, term, self.operands)
        raise ValueError

    def _formula(self, term: Term) -> Formula:
        """It may depend on the stack pointer, which counts as zero, and on nothing else unknown."""
        for each in subterms(term):
            is_number = isinstance(self.operands.get(each[1]), Immediate | Keyword)
            if each[0] in ("load", "opaque") or (
                each[0] == "name" and not is_number and each != self.stack
            ):
                raise ValueError
        return compile_formula(self.target, term, [*self.operands, self.stack[1]])


def mover_for(target: Target, row: int) -> Mover | None:
    try:
        return Mover(target, row)
    except ValueError:
        return None

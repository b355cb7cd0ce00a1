"""Flattening expressions into the array that `terms.pyx` evaluates."""

from collections.abc import Mapping

from pysched.isa.expression import Term, parse_term
from pysched.tables.catalog import NONE, Catalog, Numbering
from pysched.tables.target import SLOTS, SYMBOL_SHIFTS


class TermTable:
    """Holds each distinct term once, as `(operator, left, right, value)`."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._formulas: dict[tuple[object, ...], int] = {}
        self.indices: Numbering[tuple[str, int, int, int]] = Numbering()

    def formula(self, text: str, variables: Mapping[str, int]) -> int:
        """Add an expression that is evaluated while reading, where a register is its unit."""
        if not text:
            return NONE
        key = text, *variables.items()
        if key not in self._formulas:
            self._formulas[key] = self.add(parse_term(text), variables, registers="number")
        return self._formulas[key]

    def add(self, term: Term, variables: Mapping[str, int], registers: str = "fixed") -> int:
        operator = term[0]
        if operator == "name":
            return self._name(term[1], variables, registers)
        if operator == "number":
            return self._leaf("number", (term[1] + (1 << 63)) % (1 << 64) - (1 << 63))
        if operator == "opaque":
            return self._leaf("opaque", 0)
        if operator in SYMBOL_SHIFTS:
            if term[1][0] != "name" or term[1][1] not in variables:
                raise ValueError(f"{operator}() takes the name of an operand")
            bit = variables[term[1][1]] + SYMBOL_SHIFTS[operator]
            return self._bit("eq" if operator == "constant" else "ne", SLOTS["symbolic"], bit)
        left, right, third, *_ = [self.add(t, variables, registers) for t in term[1:]] + [NONE] * 2
        return self.indices[operator, left, right, third]

    def _name(self, name: str, variables: Mapping[str, int], registers: str) -> int:
        if name in variables:
            return self._leaf("variable", variables[name])
        if name in self.catalog.units:
            return self._leaf(registers, self.catalog.units[name])
        if name in self.catalog.modes:
            return self._bit("ne", SLOTS["modes"], self.catalog.modes[name])
        if name in self.catalog.variables:
            return self._leaf("variable", SLOTS["kept"] + self.catalog.variables.index(name))
        if name in ("pc", "link"):
            return self._leaf("opaque", 0)
        raise ValueError(f"{name} is not an operand, a register or a mode")

    def _leaf(self, operator: str, value: int) -> int:
        return self.indices[operator, NONE, NONE, value]

    def _bit(self, comparison: str, slot: int, bit: int) -> int:
        masked = "and", self._leaf("variable", slot), self._leaf("number", 1 << bit), NONE
        return self.indices[comparison, self.indices[masked], self._leaf("number", 0), NONE]

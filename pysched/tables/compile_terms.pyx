"""Flattening expressions into the array that `terms.pyx` evaluates."""

from libc.stdint cimport int64_t, uint64_t

from pysched.tables.registers cimport NONE

from pysched.isa.expression import parse_term
from pysched.tables.target import SLOTS, SYMBOL_SHIFTS


cdef class TermTable:
    """Holds each distinct term once."""

    def __init__(self, catalog):
        self.catalog, self.formulas, self.indices = catalog, {}, {}

    cpdef formula(self, str text, variables):
        """Add an expression that is evaluated while reading, where a register is its unit."""
        if not text:
            return NONE
        key = (text, *variables.items())
        if key not in self.formulas:
            self.formulas[key] = self.add(parse_term(text), variables, "number")
        return self.formulas[key]

    cpdef add(self, tuple term, variables, str registers="fixed"):
        operator = term[0]
        if operator == "name":
            return self.name(term[1], variables, registers)
        if operator == "number":
            return self.leaf("number", <int64_t><uint64_t>(term[1] & <uint64_t>-1))
        if operator == "opaque":
            return self.leaf("opaque", 0)
        if operator in SYMBOL_SHIFTS:
            if term[1][0] != "name" or term[1][1] not in variables:
                raise ValueError(f"{operator}() takes the name of an operand")
            bit = variables[term[1][1]] + SYMBOL_SHIFTS[operator]
            return self.bit("eq" if operator == "constant" else "ne", SLOTS["symbolic"], bit)
        parts = [self.add(each, variables, registers) for each in term[1:]] + [NONE, NONE]
        return self.intern(operator, parts[0], parts[1], parts[2])

    cdef name(self, str name, variables, str registers):
        if name in variables:
            return self.leaf("variable", variables[name])
        if name in self.catalog.units:
            return self.leaf(registers, self.catalog.units[name])
        if name in self.catalog.modes:
            return self.bit("ne", SLOTS["modes"], self.catalog.modes[name])
        if name in self.catalog.variables:
            return self.leaf("variable", SLOTS["kept"] + self.catalog.variables.index(name))
        if name in ("pc", "link"):
            return self.leaf("opaque", 0)
        raise ValueError(f"{name} is not an operand, a register or a mode")

    cdef intern(self, operator, left, right, value):
        return self.indices.setdefault((operator, left, right, value), len(self.indices))

    cdef leaf(self, operator, value):
        return self.intern(operator, NONE, NONE, value)

    cdef bit(self, comparison, slot, bit):
        word, mask = self.leaf("variable", slot), self.leaf("number", 1 << bit)
        masked = self.intern("and", word, mask, NONE)
        return self.intern(comparison, masked, self.leaf("number", 0), NONE)

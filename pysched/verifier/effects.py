"""The rows' effects, compiled to functions that build terms."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from pysched.isa import Op, Register, SchedRead
from pysched.isa.expression import Term as Formula
from pysched.isa.meaning import LINK, PC, meaning_of
from pysched.tables.target import Target
from pysched.verifier.terms import Symbolic, Terms


class State(Protocol):
    def read(self, unit: int) -> Symbolic: ...
    def load(self, address: Symbolic, size: int) -> Symbolic: ...
    def link(self) -> Symbolic: ...


Operands = Sequence[Any]  # a unit for each register, and a Symbolic for anything else
Compute = Callable[[State, Operands], Symbolic]

_OPPOSITES = {"ne": "eq", "ge": "lt", "geu": "ltu"}


class Effect:
    """What one row does. Registers that it names outright count as extra, fixed operands."""

    def __init__(self, op: Op, target: Target, terms: Terms) -> None:
        self.op = op
        self.terms = terms
        meaning = meaning_of(op.effect)
        operands = op.format.operands
        self.count = len(operands)
        self.position = {operand.name: index for index, operand in enumerate(operands)}
        self.spans = {n: each.span for n, each in enumerate(operands) if isinstance(each, Register)}
        fixed = sorted((meaning.inputs | meaning.outputs) - self.position.keys())
        units = target.catalog.units
        self.fixed = tuple(units[name if name in units else f"${name}"] for name in fixed)
        for index, name in enumerate(fixed, self.count):
            self.position[name], self.spans[index] = index, 1
        self.inputs, self.outputs = map(self._registers, (meaning.inputs, meaning.outputs))
        reads = [op.reads] * len(self.inputs) if isinstance(op.reads, SchedRead) else op.reads
        self.read_as = dict(zip([n for n in self.inputs if n < self.count], reads, strict=False))

        self.is_barrier = "barrier" in op.traits
        self.traps = "traps" in op.traits
        self.raises_flags = "raises_flags" in op.traits
        self.loads = meaning.loads
        self.reads_pc = meaning.reads_pc
        self.commutes = meaning.commutes is not None
        self.base = self.position[meaning.access.base] if meaning.access else None
        self.access_size = meaning.access.bytes if meaning.access else 0
        self.link = self.position[meaning.link] if meaning.link else None
        self._merged = meaning.inputs & meaning.outputs if meaning.loads else frozenset()

        self._named: set[int] = set()
        self.writes: list[tuple[int, Compute]] = []
        self.stores: list[tuple[Compute, int, Compute]] = []
        self.destination: Compute | None = None
        self.condition: Compute | None = None
        self.is_negative = False  # it jumps when `condition` does not hold
        for place, value, condition in meaning.assignments:
            if place == PC:
                self.destination = self._compile(value)
                self.condition = self._test(condition) if condition else None
                continue
            if value == place and place[0] == "name" and self.position[place[1]] >= self.count:
                value = "opaque", "disturbed", value  # so that a read of it may not cross this row
            result = self._compile(("select", condition, value, place) if condition else value)
            if place[0] == "load":
                self.stores.append((self._compile(place[1]), place[2][1], result))
            elif place[1] in self.position:
                self.writes.append((self.position[place[1]], result))
        # Operands that the effect does not mention are for someone else, such as the linker.
        self.extras = [n for n in range(self.count) if n not in self._named and n not in self.spans]
        jump = meaning.jump
        self.target = None  # the operand that says where a direct jump goes
        if jump and jump.value[0] == "name" and self.position[jump.value[1]] not in self.spans:
            self.target = self.position[jump.value[1]]

    def units(self, positions: Sequence[int], operands: Operands) -> list[int]:
        return [operands[n] + extra for n in positions for extra in range(self.spans[n])]

    def _registers(self, names: frozenset[str]) -> list[int]:
        return sorted(self.position[name] for name in names if self.position[name] in self.spans)

    def _test(self, formula: Formula) -> Compute:
        self.is_negative = formula[0] in _OPPOSITES
        return self._compile((_OPPOSITES.get(formula[0], formula[0]), *formula[1:]))

    def _compile(self, formula: Formula) -> Compute:
        terms, op = self.terms, formula[0]
        if formula == LINK:
            return lambda state, _: state.link()
        if op == "number" or formula == PC:
            # Code that reads pc is compared word for word, unless a relocation cancels it.
            constant = terms.number(formula[1]) if op == "number" else terms.make("pc")
            return lambda state, _: constant
        if op == "name":
            return self._operand(formula[1])
        if op == "load":
            address, size = self._compile(formula[1]), formula[2][1]
            return lambda state, operands: state.load(address(state, operands), size)
        if op in terms.operators:
            left, right, binary = self._compile(formula[1]), self._compile(formula[2]), terms.binary
            return lambda state, values: binary(op, left(state, values), right(state, values))
        name = formula[1] if op == "opaque" else None
        parts = [self._compile(part) for part in formula[2 if name else 1 :]]
        if name and any(part[0] == "name" and part[1] in self._merged for part in formula[2:]):
            op = "merge"  # a partial load: what it keeps of its register may well be undefined
            name = name, [part[1] in self._merged for part in formula[2:]].index(True)
        return lambda state, values: terms.apply(op, name, tuple([p(state, values) for p in parts]))

    def _operand(self, name: str) -> Compute:
        index = self.position[name]
        span = self.spans.get(index)
        self._named.add(index)
        if span is None:
            return lambda _, operands: operands[index]
        if span == 1:
            return lambda state, operands: state.read(operands[index])
        return lambda state, operands: self.terms.make(
            "joined", None, tuple(map(state.read, self.units([index], operands)))
        )


class Effects(dict[int, Effect]):
    """Each row's Effect, compiled on first use."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.terms = Terms(target.bits)
        first = target.catalog.first_unit
        self.zeros = frozenset(first[file] + file.zero for file in first if file.zero is not None)

    def __missing__(self, row: int) -> Effect:
        op = self.target.catalog.ops[row]
        assert op is not None
        self[row] = Effect(op, self.target, self.terms)
        return self[row]

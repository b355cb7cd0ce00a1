"""Register banks, the rules that assign them to operands, and the table that rules compile to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, Self

from pysched.errors import ModelError, caller
from pysched.isa import RegisterFile
from pysched.kernel.opcodes import Opcode, Shape
from pysched.kernel.types import Type
from pysched.model.entries import whole_number

SIZES = (32, 64)


class RegBank:
    """Registers that values can live in. `registers` lists those to allocate, the best first.

    `sizes` maps each size in bits that a register holds to the feature that it needs, if any; by
    default it holds all up to an address. `copy_cost` is that of a copy to or from another bank.
    """

    def __init__(
        self,
        name: str,
        file: RegisterFile,
        registers: str,
        *,
        sizes: Mapping[int, str] | None = None,
        copy_cost: int = 2,
    ) -> None:
        self.name = name
        self.file = file
        self.registers = registers
        self.sizes = sizes
        self.copy_cost = copy_cost

    def width(self, bits: int, features: frozenset[str]) -> int:
        """Return the largest size that a register holds on a processor, or 0 if it has none."""
        if self.sizes is None:
            return bits
        return max((s for s, need in self.sizes.items() if not need or need in features), default=0)

    def __repr__(self) -> str:
        return self.name


class OperandInfo(NamedTuple):
    """What a predicate sees of an operand."""

    type: Type
    bits: int
    register: str  # a physical register's name, `%N` for a virtual one, or empty for a constant
    constant: int | None  # its bits, as a signed number


class RegBankTypeMapping(NamedTuple):
    """Puts the operands of a type index in `bank`. With `split`, one may take two registers."""

    bank: RegBank
    type: int
    split: bool = False


class RegBankOperandMapping(NamedTuple):
    """Puts one operand, counted from the first result, in `bank`, whatever its type index says."""

    bank: RegBank
    operand: int
    split: bool = False


AnyMapping = RegBankTypeMapping | RegBankOperandMapping


class RegBankMappingRule:
    """One way to place an operation's operands. It may decorate an empty class, which names it.

    It matches if each bank holds its operand's size, each of `feature` (as in `"f -d"`) is so,
    addresses are `bits` wide, and `predicate` accepts the operands. Of those that match, the rules
    of the highest `priority` compete by `cost`. A `Lowering` numbers those that are given no `id`.
    """

    def __init__(
        self,
        mappings: Sequence[AnyMapping],
        cost: int = 1,
        priority: int = 0,
        predicate: Callable[[Sequence[OperandInfo]], bool] | None = None,
        *,
        feature: str = "",
        bits: int | None = None,
        name: str = "",
        id: int | None = None,
    ) -> None:
        self.location = caller()
        self.mappings = tuple(mappings)
        self.cost = whole_number("cost", cost, 0, 1 << 30, self.location)
        self.priority = whole_number("priority", priority, -(1 << 30), 1 << 30, self.location)
        self.predicate = predicate
        self.feature = feature
        self.bits = bits
        self.name = name
        self.has_given_id = id is not None
        self.id = 0 if id is None else whole_number("id", id, 1, 1 << 30, self.location)
        for each in self.mappings:
            if not (isinstance(each, AnyMapping) and isinstance(each.bank, RegBank)):
                raise ModelError(f"{each!r} does not map a RegBank to an index", self.location)
        if len({(type(each), each[1]) for each in self.mappings}) < len(self.mappings):
            raise ModelError("the rule maps one index twice", self.location)

    def __call__(self, named: type) -> Self:
        self.name = named.__name__
        return self

    def placements(self, shape: Shape, count: int = 0) -> list[AnyMapping | None]:
        """Return the mapping of each of `count` operands."""
        indices = shape.indices + shape.indices[-1:] * (count - len(shape.indices))
        by_type = {m.type: m for m in self.mappings if isinstance(m, RegBankTypeMapping)}
        by_operand = {m.operand: m for m in self.mappings if isinstance(m, RegBankOperandMapping)}
        return [by_operand.get(n, by_type.get(index)) for n, index in enumerate(indices)]

    def is_on(self, bits: int, features: frozenset[str]) -> bool:
        wanted = self.feature.replace(",", " ").split()
        holds = all((flag.lstrip("+-") in features) != flag.startswith("-") for flag in wanted)
        return holds and self.bits in (None, bits)


class RegBankInstrMapping:
    """Applies `rules` to `opcodes`, which share a shape. It may decorate an empty class."""

    def __init__(self, opcodes: Sequence[Opcode], rules: Sequence[Any]) -> None:
        self.location = caller()
        self.opcodes = tuple(opcodes)
        # Type checkers take a decorated rule for its class, so `rules` is checked here.
        self.rules: tuple[RegBankMappingRule, ...] = tuple(rules)
        for what, items in (("opcode", self.opcodes), ("rule", self.rules)):
            if not items:
                raise ModelError(f"RegBankInstrMapping needs at least one {what}", self.location)
        self.shape = self._common_shape()
        for rule in self.rules:
            self._check(rule)

    def __call__(self, named: type) -> Self:
        return self

    def _common_shape(self) -> Shape:
        first = self.opcodes[0]
        for opcode in self.opcodes:
            if not isinstance(opcode, Opcode) or opcode.shape is None:
                raise ModelError(f"{opcode!r} is not a generic opcode", self.location)
            if opcode.shape != first.shape:
                shapes = f"{first} is `{first.shape}`, but {opcode} is `{opcode.shape}`"
                raise ModelError(f"the opcodes differ in shape: {shapes}", self.location)
        assert first.shape is not None
        return first.shape

    def _check(self, rule: RegBankMappingRule) -> None:
        if not isinstance(rule, RegBankMappingRule):
            raise ModelError(f"expected a RegBankMappingRule, not {rule!r}", self.location)
        name, notes = rule.name or "a rule", ((rule.location, "the rule is here"),)
        indices = self.shape.indices
        repeats = indices[-1:] * self.shape.variadic
        placements = rule.placements(self.shape, len(indices + repeats))
        for index, placement in zip(indices + repeats, placements, strict=True):
            if placement is None:
                message = f"{name} leaves type index {index} of {self.opcodes[0]} uncovered"
                raise ModelError(message, self.location, notes)
        for each in rule.mappings:
            is_type = isinstance(each, RegBankTypeMapping)
            if each[1] not in (indices if is_type else range(len(indices))):
                what = f"{'type index' if is_type else 'operand'} {each[1]!r}"
                message = f"{name} maps {what}, which {self.opcodes[0]} does not have"
                raise ModelError(message, self.location, notes)


class InstructionMapping(NamedTuple):
    """A bank, and a number of registers, for each operand."""

    rule: RegBankMappingRule | None
    cost: int
    banks: tuple[RegBank, ...]
    parts: tuple[int, ...]

    @property
    def is_valid(self) -> bool:
        return bool(self.banks)


INVALID_MAPPING = InstructionMapping(None, 0, (), ())
Options = tuple[InstructionMapping, ...]


class BankTable:
    """The rules that hold on one processor, by opcode and by the size of each type index."""

    def __init__(
        self, mappings: Iterable[RegBankInstrMapping], bits: int, features: frozenset[str]
    ) -> None:
        self.bits = bits
        self.features = features
        self.rules: dict[Opcode, list[RegBankMappingRule]] = {}
        self._found: dict[tuple[Opcode, tuple[int, ...]], tuple[Options, bool]] = {}
        for mapping in mappings:
            for opcode in mapping.opcodes:
                rules = self.rules.setdefault(opcode, [])
                rules += [r for r in mapping.rules if r.is_on(bits, features) and r not in rules]
                rules.sort(key=lambda rule: (-rule.priority, rule.cost, rule.id))

    def entries(self, opcode: Opcode, sizes: tuple[int, ...]) -> list[InstructionMapping]:
        """Return the mappings that can hold operands of `sizes`, in the order they are tried."""
        assert opcode.shape is not None
        entries = []
        for rule in self.rules.get(opcode, ()):
            places = [place for place in rule.placements(opcode.shape, len(sizes)) if place]
            parts = tuple(map(self._parts, places, sizes))
            if all(parts):
                banks = tuple(place.bank for place in places)
                entries.append(InstructionMapping(rule, rule.cost * max(parts), banks, parts))
        return entries

    def _parts(self, place: AnyMapping, size: int) -> int:
        width = place.bank.width(self.bits, self.features)
        return 1 if size <= width else 2 if place.split and size == 2 * width else 0

    def lookup(
        self,
        opcode: Opcode,
        sizes: tuple[int, ...],
        operands: Callable[[], Sequence[OperandInfo]] = tuple,
    ) -> Options:
        """Return the alternatives, the cheapest first, or only `INVALID_MAPPING`."""
        found = self._found.get((opcode, sizes))
        if found is None:
            entries = tuple(self.entries(opcode, sizes))
            asks = any(entry.rule and entry.rule.predicate for entry in entries)
            found = self._found[opcode, sizes] = (entries if asks else _best(entries, ())), asks
        return _best(found[0], operands()) if found[1] else found[0]

    def __str__(self) -> str:
        by_shape: dict[Shape, dict[tuple[tuple[str, ...], ...], list[str]]] = {}
        for opcode in self.rules:
            assert opcode.shape is not None
            rows = tuple(self._rows(opcode, opcode.shape))
            by_shape.setdefault(opcode.shape, {}).setdefault(rows, []).append(opcode.name)
        lines = [f"    {'operands':<44}{'id':>3}{'priority':>10}{'cost':>6}  rule"]
        for shape, groups in by_shape.items():
            lines += ["", str(shape)]
            for rows, names in groups.items():
                lines.append(f"  {' '.join(names)}")
                lines += ["    {:<44}{:>3}{:>10}{:>6}  {}".format(*row).rstrip() for row in rows]
                lines += ["    invalid"] * (not rows)
        return "\n".join(lines) + "\n"

    def _rows(self, opcode: Opcode, shape: Shape) -> Iterable[tuple[str, ...]]:
        for by_index in product(SIZES, repeat=max(shape.indices) + 1):
            sizes = tuple(by_index[index] for index in shape.indices)
            for rule, cost, banks, parts in self.entries(opcode, sizes):
                assert rule is not None
                places = ", ".join(
                    f"{bank}:{size}" if count == 1 else f"{bank}:{count}x{size // count}"
                    for bank, size, count in zip(banks, sizes, parts, strict=True)
                )
                name = rule.name + " (if its predicate holds)" * bool(rule.predicate)
                yield places, str(rule.id), str(rule.priority), str(cost), name


def _best(entries: Options, operands: Sequence[OperandInfo]) -> Options:
    matches: list[InstructionMapping] = []
    priority = None
    for entry in entries:
        assert entry.rule is not None
        if matches and entry.rule.priority != priority:
            break
        if entry.rule.predicate is None or entry.rule.predicate(operands):
            matches.append(entry)
            priority = entry.rule.priority
    return tuple(sorted(matches, key=lambda entry: entry.cost)) or (INVALID_MAPPING,)

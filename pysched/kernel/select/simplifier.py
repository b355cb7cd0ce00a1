"""Selecting fewer instructions, by remembering what made each integer register.

A register is *stable* if one place writes it. Its value can then be shared instead of copied. What
is known of any other holds only until it is next written, or until a label.
"""

from collections.abc import Iterable, Sequence

from pysched.kernel.banks import RegBank
from pysched.kernel.convention import Linkage
from pysched.kernel.select.emitter import Emitter, Held, Making

COMMUTATIVE = {"add", "mul", "and", "or", "xor", "min", "minu", "max", "maxu"}
_KEPT_BY_ZERO = {"add", "sub", "or", "xor", "shl", "lshr", "ashr"}
_REACH = 64  # operations; to keep a result for longer may cost a spill


class Simplifier(Emitter):
    def __init__(self, protocol: Linkage, prefix: str) -> None:
        super().__init__(protocol, prefix)
        self._clock = self._block_start = 0
        self._written_at: dict[int, int] = {}  # of the virtual registers that are not stable
        self._makings: dict[int, Making] = {}
        self._results: dict[object, tuple[Held, int]] = {}  # in this block, with their last use
        self._sign_extended: set[int] = set()  # from 32 bits

    def overwrite(self, held: Held) -> None:
        """Say that the registers of `held` are not stable, and change now."""
        self._clock += 1
        for part in held.parts or [held]:
            self._written_at[part.register] = self._clock

    def forget(self) -> None:
        """Start a basic block."""
        self._block_start = self._clock = self._clock + 1
        self._results.clear()

    def making(self, held: Held) -> Making | None:
        made = self._makings.get(held.register)
        if made is None or made.size != held.size:
            return None
        since = made.time if made.time > self._block_start else 0
        is_current = all(self._written_at.get(each.register, -1) < since for each in made.inputs)
        return made if is_current else None

    def operate(self, name: str, bank: RegBank, size: int, inputs: Sequence[Held]) -> Held:
        if bank is not self.machine.integers:
            return super().operate(name, bank, size, inputs)
        if name in COMMUTATIVE and inputs[1].constant is None and inputs[0].constant is not None:
            inputs = inputs[::-1]
        if (same := self._unchanged(name, size, inputs)) is not None:
            return self._shared(same, size)
        self._clock += 1
        key = self._key(name, size, inputs)
        result, last_use = self._results.get(key, (None, 0))
        if result is None or self._clock - last_use > _REACH:
            result = self._selected(name, size, inputs)
            if key:
                self._makings.setdefault(result.register, Making(name, size, inputs, self._clock))
            is_high_half = name == "ashr" and inputs[1].constant in range(32, 64)
            if size == self.bits == 64 and (name == "sext" or is_high_half):
                self._sign_extended.add(result.register)
        if key and not result.parts:
            self._results[key] = result, self._clock
        return result

    def _key(self, name: str, size: int, inputs: Sequence[Held]) -> object:
        """Return what equal operations share, or None if this one is not to be remembered."""
        if size > self.bits or not (registers := [e for e in inputs if e.constant is None]):
            return None  # constants are made ahead of loops, where no result is to be had
        units = len(self.machine.names)
        if any(
            each.register < units or each.bank is not self.machine.integers for each in registers
        ):
            return None
        keys: Iterable[object] = [
            (e.size, e.constant, e.register, self._written_at.get(e.register)) for e in inputs
        ]
        return name, size, frozenset(keys) if name in COMMUTATIVE else tuple(keys)

    def _unchanged(self, name: str, size: int, inputs: Sequence[Held]) -> Held | None:
        first = inputs[0]
        if name in _KEPT_BY_ZERO and inputs[1].constant == 0:
            return first
        is_narrow = name == "trunc" and not first.parts and first.register in self._sign_extended
        return first if is_narrow else None

    def _selected(self, name: str, size: int, inputs: Sequence[Held]) -> Held:
        result = self.fresh(self.machine.integers, size)
        if self._fuse(name, result, inputs) or self.match(name, result, inputs):
            return result
        return self._shared(self.expand(name, result, inputs), size)

    def _fuse(self, name: str, result: Held, inputs: Sequence[Held]) -> bool:
        """Emit a pattern that also does the operation behind one input, which may then be dead."""
        if not (inner_names := self.machine.fused.get(name)):
            return False
        for inner, *others in [inputs, inputs[::-1]][: 1 + (name in COMMUTATIVE)]:
            made = self.making(inner)
            if not made or made.name not in inner_names or made.time < self._block_start:
                continue
            fused, operands = f"{name}({made.name})", [*made.inputs, *others]
            if not (found := self.find(fused, result, operands)):
                continue
            # It is no gain if a constant needs a register only for this.
            constants = {n for n, each in enumerate(operands) if each.constant is not None}
            plain = self.find(name, result, inputs)
            if constants <= found[0].constants or not (plain and plain[0].constants):
                return self.match(fused, result, operands)
        return False

    def _shared(self, held: Held, size: int, is_part: bool = False) -> Held:
        """Return `held` as a result, which no later write may change."""
        if held.parts:
            return self.pair(*(self._shared(part, part.size, True) for part in held.parts))
        if held.constant is not None and is_part:
            return held
        is_stable = (
            held.register >= len(self.machine.names) and held.register not in self._written_at
        )
        if is_stable and held.bank is self.machine.integers:
            return Held(held.bank, size, held.register)
        copy = self.fresh(self.machine.integers, size)
        self.move(copy, held)
        return copy

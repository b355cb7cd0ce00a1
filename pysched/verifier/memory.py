"""Memory as histories of effects, and which effects in a history may change places.

A history is a chain of terms, each with the one before it as its first argument:

    ORDER    `access` and `call`, in order; or, where memory is plain, `write` and `call`
    PRIVATE  `put`, for stores to the part of the frame that no pointer reaches
    STORED   the latest `access` that is no load, which is all that a restore must stay behind
    NOTED    `note`, for what must happen on the same paths but in any order
"""

from collections.abc import Callable
from typing import NamedTuple

from pysched.verifier.terms import Symbolic, Terms, subterms
from pysched.verifier.words import Version

ORDER, PRIVATE, STORED, NOTED = HISTORIES = range(4)
MOVABLE = frozenset({"put", "write", "note"})

# A set of base pointers has a bit for each register on entry. A fixed address may be any of them.
ANY_BASE = -1
LEAST_ADDRESS = 1 << 16  # a smaller number is an offset or a mask
Bases = Callable[[Symbolic], int]


class Extent(NamedTuple):
    """The bytes from `start` to `end` past `base`, or past `symbol` if `base` is None."""

    base: Symbolic | None
    symbol: Symbolic | None
    start: int
    end: int


class Memory:
    """Answers questions about addresses under one memory model."""

    def __init__(self, code: Version, model: str) -> None:
        self.terms: Terms = code.terms
        self.literals = code.literals
        self.is_ordered = model == "ordered"
        self.is_noalias = model == "noalias"
        self._extents: dict[tuple[Symbolic, int], Extent] = {}

    def extent(self, address: Symbolic, size: int) -> Extent:
        extent = self._extents.get((address, size))
        if extent is None:
            extent = self._extents[address, size] = self._extent(address, size)
        return extent

    def _extent(self, address: Symbolic, size: int) -> Extent:
        slack = 0
        if address.op == "and" and address.args[1].detail == -size:
            address, slack = address.args[0], size - 1
        base, start = self.terms.split(address)
        for low, rest in (base.args, base.args[::-1]) if base.op == "add" else ():
            if low.op == "low":
                symbol, offset = self.terms.split(low.args[0])
                rest, extra = self.terms.split(rest)
                start += offset + extra
                is_whole = self._is_upper_half(rest, symbol, low.args[0])
                return Extent(None if is_whole else rest, symbol, start - slack, start + size)
        return Extent(base, None, start - slack, start + size)

    def _is_upper_half(self, term: Symbolic, symbol: Symbolic, address: Symbolic) -> bool:
        """Whether `term` is made of numbers and one other part of the symbol's address."""
        if term.flags or term.depth > 6:
            return False
        inside = subterms(term)
        parts = [each for each in inside if each.op in ("part", "low")]
        if len(parts) != 1 or parts[0].args[0] not in (symbol, address):
            return False
        return all(each.args or each.op in ("number", "pc") or each is symbol for each in inside)

    def is_constant(self, extent: Extent) -> bool:
        is_at_label = extent.base is None and extent.start == 0
        return is_at_label and extent.symbol is not None and extent.symbol.detail in self.literals

    def are_apart(self, one: Extent, other: Extent, bases_of: Bases) -> bool:
        if one[:2] == other[:2]:
            distance = other.start - one.start
            return abs(distance) < 1 << 30 and (one.end <= other.start or other.end <= one.start)
        if one.symbol is not None and one.symbol is other.symbol:
            return False
        if self.is_noalias and not _bases(one, bases_of) & _bases(other, bases_of):
            return True
        return any(
            frame.base is self.terms.stack and (named.base is None or self._indexes_literal(named))
            for frame, named in ((one, other), (other, one))
        )

    def _indexes_literal(self, extent: Extent) -> bool:
        base, symbol = extent[:2]
        if not (base and base.op == "add" and symbol and symbol.detail in self.literals):
            return False
        return any(self._is_upper_half(each, symbol, symbol) for each in base.args)

    def commute(self, one: Symbolic, other: Symbolic, bases_of: Bases) -> bool:
        """Whether two MOVABLE effects of one history may change places."""
        if one.op == "put":
            return not _overlap(one.detail, other.detail)
        if one.op == "write":
            first, second = (self.extent(each.args[1], each.detail) for each in (one, other))
            return self.are_apart(first, second, bases_of)
        return True

    def frame_view(self, history: Symbolic, offset: int, size: int) -> Symbolic:
        """Return only the part of a frame's history that decides these bytes."""
        stores = []
        while history.op == "put":
            start, length = history.detail
            if _overlap((start, length), (offset, size)):
                stores.append(history)
                if start <= offset and offset + size <= start + length:
                    return self.stacked(self.terms.nothing, stores)
            history = history.args[0]
        if history.op == "history":
            history = self.terms.make("cell", (history.detail, offset, size))
        return self.stacked(history, stores)

    def plain_read(
        self, history: Symbolic, address: Symbolic, size: int, bases_of: Bases
    ) -> Symbolic:
        """Return the value of a load from plain memory."""
        extent = self.extent(address, size)
        stores = []
        while history.op == "write":
            if not self.are_apart(extent, self.extent(history.args[1], history.detail), bases_of):
                stores.append(history)
            history = history.args[0]
        return self.terms.make("read", size, (self.stacked(history, stores), address))

    def stacked(self, history: Symbolic, effects: list[Symbolic]) -> Symbolic:
        """Put `effects`, which come latest first, on top of `history`."""
        for effect in reversed(effects):
            history = self.terms.make(effect.op, effect.detail, (history, *effect.args[1:]))
        return history


def unstacked(history: Symbolic) -> tuple[Symbolic, list[Symbolic]]:
    """Return what lies under the MOVABLE effects at the top of a history, and those."""
    effects = []
    while history.op in MOVABLE:
        effects.append(history)
        history = history.args[0]
    return history, effects


def _bases(extent: Extent, bases_of: Bases) -> int:
    bases = 0 if extent.base is None else bases_of(extent.base)
    is_fixed = extent.symbol or not bases or abs(extent.start) >= LEAST_ADDRESS
    return ANY_BASE if is_fixed else bases


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] < other[0] + other[1] and other[0] < one[0] + one[1]

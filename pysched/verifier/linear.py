"""Sums of unknowns with whole coefficients, modulo a power of two."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pysched.verifier.arithmetic import signed

Parts = tuple[tuple[int, int], ...]  # each unknown with its coefficient, in order


class Linear(NamedTuple):
    bits: int
    parts: Parts = ()
    constant: int = 0

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        parts, half = self.parts, 1 << self.bits - 1
        mask = 2 * half - 1  # `signed` is spelt out, since most of the time is spent here
        if other.parts:
            merged = dict(parts)
            for unknown, factor in other.parts:
                merged[unknown] = (merged.get(unknown, 0) + times * factor + half & mask) - half
            parts = tuple(sorted([part for part in merged.items() if part[1]]))
        return Linear(
            self.bits, parts, (self.constant + times * other.constant + half & mask) - half
        )

    def minus(self, other: "Linear") -> "Linear":
        return self.plus(other, -1)

    def times(self, factor: int) -> "Linear":
        return Linear(self.bits).plus(self, factor)

    def shifted(self, amount: int) -> "Linear":
        return Linear(self.bits, self.parts, signed(self.constant + amount, self.bits))

    def substituted(self, values: Mapping[int, "Linear"]) -> "Linear":
        replaced = [part for part in self.parts if part[0] in values]
        if not replaced:
            return self
        total = Linear(
            self.bits, tuple([n for n in self.parts if n[0] not in values]), self.constant
        )
        for unknown, factor in replaced:
            total = total.plus(values[unknown], factor)
        return total

    @property
    def unknowns(self) -> set[int]:
        return {unknown for unknown, _ in self.parts}

    @property
    def is_zero(self) -> bool:
        return not (self.parts or self.constant)


def variable(bits: int, unknown: int) -> Linear:
    return Linear(bits, ((unknown, 1),))


def unknowns_in(sums: Iterable[Linear]) -> set[int]:
    return {unknown for each in sums for unknown, _ in each.parts}


class Basis:
    """Gaussian elimination, to restate sums of old unknowns by new ones.

    It divides only where that is exact, so it may miss a way to do so, but finds no wrong one.
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self._rows: list[tuple[int, int, Linear, Linear]] = []  # a pivot; a sum, old and new

    def split(self, old: Linear) -> tuple[Linear, Linear]:
        """Return a sum of new unknowns, and the old ones that must be added to it."""
        new, rest = Linear(self.bits, (), old.constant), Linear(self.bits, old.parts)
        factors = dict(rest.parts)
        for pivot, factor, old_row, new_row in self._rows:
            if pivot in factors and not factors[pivot] % factor:
                times = factors[pivot] // factor
                new, rest = new.plus(new_row, times), rest.plus(old_row, -times)
                factors = dict(rest.parts)
        return new, rest

    def restated(self, old: Linear) -> Linear | None:
        new, rest = self.split(old)
        return None if rest.parts else new

    def absorb(
        self, meanings: Mapping[int, Linear], spare: int | None = None
    ) -> Iterator[tuple[int, Linear, Linear]]:
        """Take on new unknowns, each with the sum of old ones that it stands for.

        Yield the `split` of each that adds nothing to those before it, but perhaps the `spare`.
        """
        pending = [(unknown, False) for unknown in meanings]
        for unknown, has_waited in pending:
            new, rest = self.split(meanings[unknown])
            pivots = [part for part in rest.parts if part[0] != spare]
            if not pivots:
                yield unknown, new, rest
                continue
            pivot, factor = min(pivots, key=lambda part: abs(part[1]))
            if abs(factor) == 1 or has_waited:
                self._rows.append((pivot, factor, rest, variable(self.bits, unknown).minus(new)))
            else:  # another may give that pivot with no factor
                pending.append((unknown, True))

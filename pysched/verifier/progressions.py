"""Evenly spaced sets of machine numbers, which may wrap around."""

from math import gcd
from typing import NamedTuple

MOST_STOPS = 100


class Progression(NamedTuple):
    """The numbers from `first` to `first + length`, `step` apart, modulo `modulus`.

    `stops` are values at which some test changes its outcome. They only guide `widened`.
    """

    modulus: int
    first: int
    length: int = 0  # less than the modulus
    step: int = 0  # zero for a single number
    stops: frozenset[int] = frozenset()

    @property
    def size(self) -> int:
        return self.length // self.step + 1 if self.step else 1

    @property
    def is_ring(self) -> bool:
        """Whether the step leads from the last number back to the first."""
        return self.length + self.step == self.modulus

    def has(self, number: int) -> bool:
        offset = (number - self.first) % self.modulus
        return offset <= self.length and not offset % (self.step or 1)

    def covers(self, other: "Progression") -> bool:
        if not self.has(other.first) or other.step % (self.step or self.modulus):
            return False
        offset = (other.first - self.first) % self.modulus
        return self.is_ring or offset + other.length <= self.length

    def ends(self, least: int = 0) -> tuple[int, int]:
        """Return bounds on its numbers, if each is read as the nearest one from `least` up."""
        low = (self.first - least) % self.modulus + least
        if low + self.length < least + self.modulus:
            return low, low + self.length
        return least, least + self.modulus - 1

    def shifted(self, amount: int) -> "Progression":
        if not amount:
            return self
        modulus = self.modulus
        stops = frozenset([(each + amount) % modulus for each in self.stops])
        return Progression(modulus, (self.first + amount) % modulus, self.length, self.step, stops)

    def negated(self) -> "Progression":
        modulus = self.modulus
        stops = frozenset([-each % modulus for each in self.stops])
        first = -(self.first + self.length) % modulus
        return Progression(modulus, first, self.length, self.step, stops)

    def plus(self, other: "Progression") -> "Progression":
        length, step = self.length + other.length, gcd(self.step, other.step)
        return progression(self.modulus, self.first + other.first, length, step)

    def hull(self, other: "Progression") -> "Progression":
        options = []
        for one, two in ((self, other), (other, self)):
            offset = (two.first - one.first) % self.modulus
            length, step = max(one.length, offset + two.length), gcd(one.step, two.step, offset)
            options.append(progression(self.modulus, one.first, length, step))
        shortest = min(
            options, key=lambda each: (each.length + each.step * each.is_ring, each.size)
        )
        return shortest.stopping(self.stops | other.stops)

    def stopping(self, stops: frozenset[int]) -> "Progression":
        return self._replace(stops=stops if len(stops) <= MOST_STOPS else frozenset())

    def without(self, number: int) -> "Progression":
        """Leave a number out, if it is at an end and not the only one."""
        if not (self.step and self.has(number)):
            return self
        offset = (number - self.first) % self.modulus
        if self.is_ring or not offset:
            return self._part(number + self.step, self.length - self.step)
        return self._part(self.first, offset - self.step) if offset == self.length else self

    def between(self, low: int, high: int, least: int) -> "Progression":
        """Leave out what lies beyond two bounds, as `ends` reads it, unless nothing is left."""
        first, last = self.ends(least)
        if last - first != self.length or (first - self.first) % self.modulus or not self.step:
            return self
        first += max(0, -((first - low) // self.step)) * self.step
        last -= max(0, -((high - last) // self.step)) * self.step
        return self._part(first, last - first) if first <= last else self

    def widened(self, earlier: "Progression") -> "Progression":
        """Go on growing as it has since `earlier`, up to just before the next stop."""
        modulus, step = self.modulus, self.step
        if self.length == earlier.length or not step:
            return self.stopping(frozenset())
        if self.first != earlier.first:
            is_falling = not (self.first + self.length - earlier.first - earlier.length) % modulus
            if is_falling:
                return self.negated().widened(earlier.negated()).negated()
        elif self.stops:
            beyond = self.first + self.length - step + 1
            room = min((stop - beyond) % modulus for stop in self.stops) // step - 1
            return progression(modulus, self.first, self.length + max(room, 0) * step, step)
        return progression(modulus, self.first, modulus, step)

    def _part(self, first: int, length: int) -> "Progression":
        return progression(self.modulus, first, length, self.step).stopping(self.stops)


def progression(modulus: int, first: int, length: int = 0, step: int = 0) -> Progression:
    """Make one. If it is long enough to overtake itself, only its low bits are still known."""
    if length >= modulus:
        step = gcd(step, modulus)
        length = modulus - step
    return Progression(modulus, first % modulus, length, step if length else 0)

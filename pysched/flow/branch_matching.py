"""Finding a function's branches in code that was made from it, and carrying their counts back.

That code may have been scheduled: its blocks reordered, its branches inverted or copied, and some
tests of its loops dropped or added. So both sides are reduced to their conditional branches and
the stretches between them, and are paired outwards from the entry, the most alike first.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from pysched.flow.itinerary import ACCESS, BRANCH, EXIT, IDLE, JUMP

Steps = Sequence[tuple[int, int, object, int | None]]
Outcomes = Sequence[Sequence[float]]

FURTHEST = 3  # tests in a row that one side may lack
NEIGHBOUR, NEARBY = 0.4, 0.15  # added to the likeness of branches that follow a pair
LEAST_LIKENESS = 0.6
MOST_SEARCHED = 1 << 18  # pairs, to find the branches to which only jump tables lead


class Leg(NamedTuple):
    """The code from one way out of a branch to the next branch."""

    end: int | None
    marks: int  # a bit for each kind of instruction in it
    length: int
    accesses: int


class Route:
    """A function's branches. Way 0 is where `test` holds, so inverting one changes nothing."""

    def __init__(self, steps: Steps, bits: dict[object, int]) -> None:
        self.steps, self.bits = steps, bits
        places = [place for place, step in enumerate(steps) if step[0] == BRANCH]
        self.numbers = {place: number for number, place in enumerate(places)}
        self.tests = [steps[place][1] for place in places]
        self.is_inverted = [bool(steps[place][2]) for place in places]
        self.entry = self._leg(0)
        self.legs = [
            [self._leg(steps[place][3]), self._leg(place + 1)][:: -1 if is_inverted else 1]
            for place, is_inverted in zip(places, self.is_inverted, strict=True)
        ]
        self.arriving, self.marks = [0] * len(places), 0
        for leg in (self.entry, *(leg for legs in self.legs for leg in legs)):
            self.marks |= leg.marks
            if leg.end is not None:
                self.arriving[leg.end] |= leg.marks

    def _leg(self, place: int | None) -> Leg:
        marks = length = accesses = 0
        jumps = set()
        while place is not None and place < len(self.steps) and place not in jumps:
            kind, what, constants, goal = self.steps[place]
            if kind == JUMP:
                jumps.add(place)
            elif kind != IDLE:
                marks |= self._bit(kind, what)
                if kind in (BRANCH, EXIT):
                    break
                marks |= self._bit(kind, what, constants) if constants else 0
                length, accesses = length + 1, accesses + (kind == ACCESS)
            place = goal if kind == JUMP else place + 1
        return Leg(None if place is None else self.numbers.get(place), marks, length, accesses)

    def _bit(self, *mark: object) -> int:
        return self.bits.setdefault(mark, 1 << len(self.bits))

    def way_round(self, branch: int) -> int | None:
        """Return the way by which a branch comes straight back to itself."""
        return next((way for way in (0, 1) if self.legs[branch][way].end == branch), None)

    def paths(self, start: int | None) -> dict[int | None, tuple[tuple[int, int], ...]]:
        """Return the nearest branches from `start` on, with the (branch, way)s that lead there."""
        found: dict[int | None, tuple[tuple[int, int], ...]] = {start: ()}
        for _ in range(FURTHEST):
            for branch, path in list(found.items()):
                if branch is not None:
                    for way, leg in enumerate(self.legs[branch]):
                        found.setdefault(leg.end, (*path, (branch, way)))
        return found


def _overlap(one: int, other: int) -> float:
    """Mostly the share of ours that they have, since copies of a loop bring new constants."""
    total = 3 * one.bit_count() + other.bit_count()
    return 4 * (one & other).bit_count() / total if total else 1


class Pairing:
    """`fit` tells, from 0 to 1, how sure it is that `code` was made from `source`."""

    def __init__(self, source: Steps, code: Steps) -> None:
        bits: dict[object, int] = {}
        self.ours, self.theirs = ours, theirs = Route(source, bits), Route(code, bits)
        self.origins: dict[int, int] = {}  # by their branch: ours
        self.waiting: list[tuple[float, int, int]] = []
        shapes = [
            (each.tests, each.is_inverted, [leg.end for legs in each.legs for leg in legs])
            for each in (ours, theirs)
        ]
        is_same = shapes[0] == shapes[1]
        if is_same:
            self.origins = {branch: branch for branch in range(len(ours.tests))}
        else:
            self._search()
        total = sum(self._likeness(one, other) for other, one in self.origins.items())
        total += _overlap(ours.entry.marks, theirs.entry.marks)
        unmatched = len(ours.tests) - len(set(self.origins.values()))
        by_branches = total / (len(theirs.tests) + 1 + unmatched / 2)
        self.fit = (by_branches + (1 if is_same else _overlap(ours.marks, theirs.marks))) / 2

    def _flip(self, one: int, other: int) -> int | None:
        """Return 1 if their ways are ours exchanged, or None if the two are not comparable."""
        if self.ours.tests[one] == self.theirs.tests[other]:
            return 0
        ours, theirs = self.ours.way_round(one), self.theirs.way_round(other)
        return None if ours is None or theirs is None else ours ^ theirs  # a loop's new test

    def _likeness(self, one: int, other: int) -> float:
        if (flip := self._flip(one, other)) is None:
            return 0
        ours, theirs = self.ours.legs[one], self.theirs.legs[other]
        if (way := self.ours.way_round(one)) is not None and theirs[way ^ flip].end == other:
            loops = _overlap(ours[way].marks, theirs[way ^ flip].marks)
            return (2 + 3 * loops + _overlap(ours[1 - way].marks, theirs[1 - way ^ flip].marks)) / 6
        before = self.ours.arriving[one], self.theirs.arriving[other]
        return (
            _overlap(ours[0].marks, theirs[flip].marks)
            + _overlap(ours[1].marks, theirs[1 - flip].marks)
            + _overlap(*before)
            # An instruction that has crossed the branch is still somewhere around it.
            + _overlap(
                before[0] | ours[0].marks | ours[1].marks,
                before[1] | theirs[0].marks | theirs[1].marks,
            )
        ) / 4

    def _search(self) -> None:
        self._propose(self.ours.entry.end, self.theirs.entry.end)
        self._spread()
        left = [each for each in range(len(self.theirs.tests)) if each not in self.origins]
        used = set(self.origins.values())
        seeds = [
            (NEARBY * (one in used) - likeness, other, one)
            for other in left[: MOST_SEARCHED // max(len(self.ours.tests), 1)]
            for one in range(len(self.ours.tests))
            if (likeness := self._likeness(one, other)) >= LEAST_LIKENESS
        ]
        for may_share in (False, True):
            for seed in sorted(seeds):
                if seed[1] not in self.origins and (may_share or seed[2] not in used):
                    self.waiting.append(seed)
                    self._spread()
                    used = set(self.origins.values())

    def _propose(self, ours: int | None, theirs: int | None) -> None:
        pairs = [(each, theirs) for each in self.ours.paths(ours)]
        pairs += [(ours, each) for each in self.theirs.paths(theirs)]
        for one, other in pairs:
            if one is not None and other is not None and other not in self.origins:
                bonus = NEIGHBOUR if (one, other) == (ours, theirs) else NEARBY
                if (merit := self._likeness(one, other) + bonus) >= LEAST_LIKENESS:
                    heappush(self.waiting, (-merit, other, one))

    def _spread(self) -> None:
        while self.waiting:
            _, other, one = heappop(self.waiting)
            if other not in self.origins:
                self.origins[other] = one
                for way, leg in enumerate(self.theirs.legs[other]):
                    ours = self.ours.legs[one][way ^ (self._flip(one, other) or 0)]
                    self._propose(ours.end, leg.end)

    def counts(self, outcomes: Outcomes) -> list[list[float]]:
        """Turn [taken, not taken] for each of their branches into the same for ours."""
        theirs = _by_way(self.theirs, outcomes)
        ours = [[0.0, 0.0] for _ in self.ours.tests]
        for other, one in self.origins.items():
            for way, leg in enumerate(self.theirs.legs[other]):
                own_way = way ^ (self._flip(one, other) or 0)
                own = self.ours.legs[one][own_way]
                ours[one][own_way] += theirs[other][way]
                if leg.end == other and own.end == one:  # each round may be several trips
                    copies = leg.accesses / own.accesses if own.accesses else (
                        leg.length / max(own.length, 1)
                    )  # fmt: skip
                    ours[one][own_way] += max(round(copies) - 1, 0) * sum(theirs[other])
                # The tests that were dropped went the way that leads to the next one that is left.
                for origin, count in self._arrivals(leg.end, theirs[other][way], theirs, FURTHEST):
                    if origin != own.end:
                        for passed, passed_way in self.ours.paths(own.end).get(origin, ()):
                            ours[passed][passed_way] += count
        return _by_way(self.ours, ours)

    def _arrivals(
        self, other: int | None, count: float, counts: Outcomes, depth: int
    ) -> Iterator[tuple[int, float]]:
        """Follow a count through the tests that were added, to branches of ours."""
        if other in self.origins:
            yield self.origins[other], count
        elif other is not None and depth and (total := sum(counts[other])):
            for leg, part in zip(self.theirs.legs[other], counts[other], strict=True):
                yield from self._arrivals(leg.end, count * part / total, counts, depth - 1)


def _by_way(route: Route, pairs: Outcomes) -> list[list[float]]:
    """Exchange the counts of the inverted branches."""
    flips = zip(pairs, route.is_inverted, strict=True)
    return [list(pair[:: -1 if is_inverted else 1]) for pair, is_inverted in flips]

"""From ranges of the original code to ranges of the scheduled code."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from pysched.dwarf.edits import Edits, Field
from pysched.dwarf.lists import ListItem, Written
from pysched.dwarf.locations import Expression, Translator
from pysched.dwarf.original import Original, UnsupportedError
from pysched.dwarf.recomputation import Recomputer
from pysched.dwarf.tracking import AFTER, BEFORE, BEFORE_PADDING, Tracking, keeps_all_registers
from pysched.tables.formats import dwarf_units

Scope = dict[int, int]  # by changed function: points of its Tracking


class AddressMap:
    def __init__(self, original: Original, edits: Edits) -> None:
        self.original, self.edits = original, edits
        self.labels: dict[tuple[int, int], str] = {}  # by instruction and side
        self.units = dwarf_units(original.graph.program.target)
        self.address_size = 0  # of the current unit, which is as wide as its expressions compute
        keeps_all = keeps_all_registers(original)
        self.tracking = lru_cache(maxsize=8)(
            lambda function: Tracking(original, function, self.units.values(), keeps_all)
        )
        self._recomputer = lru_cache(maxsize=1)(Recomputer)

    def place(self, address: Field) -> int:
        """`label - 1` lies inside the call before the label."""
        place = self.original.place_of(address[0])
        if place is None or address[1] not in (0, -1):
            raise UnsupportedError("an address in it is not a label")
        return place + address[1]

    def changed_function(self, place: int) -> int | None:
        function = bisect_right(self.original.function_places, place) - 1
        is_code = 0 <= function < len(self.original.function_places) - 1
        return function if is_code and self.original.is_changed(function) else None

    def points(self, item: ListItem) -> Scope:
        """Return nothing if the item has no part in a function that has changed."""
        start, end, starts = (
            self.place(item.start),
            self.place(item.end),
            self.original.function_places,
        )
        first = bisect_right(starts, start) - 1
        return {
            function: self.tracking(function).between(start, end)
            for function in range(
                first, min(max(bisect_left(starts, end), first + 1), len(starts) - 1)
            )
            if self.original.is_changed(function)
        }

    def scope(self, items: list[ListItem]) -> tuple[Scope, list[ListItem]]:
        """Return the instructions of these ranges, and the ranges that stay as they are."""
        scope: Scope = defaultdict(int)
        kept = []
        for item in items:
            found = self.points(item)
            kept += [] if found else [item]
            for function, points in found.items():
                tracking = self.tracking(function)
                points &= ~(tracking.checks | tracking.calls)
                points |= points << 1 & tracking.checks
                scope[function] |= points | points << 1 & tracking.calls
        return scope, kept

    def ranges(self, scope: Scope, kept: list[ListItem]) -> list[Written]:
        return self.as_written(kept) + [
            (self.start_of(function, start), self.start_of(function, end), ())
            for function, points in scope.items()
            for start, end in _runs(points)
        ]

    def as_written(self, items: list[ListItem]) -> list[Written]:
        return [
            (self.edits.spell(start), self.edits.spell(end), each) for start, end, each in items
        ]

    def locations(
        self, function: int, parts: list[tuple[int, Expression]], base: Expression, size: int | None
    ) -> dict[Expression, int]:
        """Return where each expression is true, given the points that each part was true for."""
        tracking, target = self.tracking(function), self.original.graph.program.target
        recomputer = self._recomputer(tracking) if 8 * self.address_size == target.bits else None
        translator, checks = Translator(tracking, self.units, base, recomputer), tracking.checks
        found: dict[Expression, int] = defaultdict(int)
        for points, expression in parts:
            for some, translated in translator.translate(expression, points, size):
                found[translated] |= some
        for expression, points in found.items():
            points &= ~checks & (~(checks >> 1) | points >> 1)
            found[expression] = points | points << 1 & checks
        return found

    def location_items(self, function: int, locations: dict[Expression, int]) -> list[Written]:
        runs = [(*run, each) for each, points in locations.items() for run in _runs(points)]
        return [
            (self.start_of(function, start), self.start_of(function, end), expression)
            for start, end, expression in sorted(runs)
        ]

    def start_of(self, function: int, point: int) -> str:
        tracking = self.tracking(function)
        if point == 0:
            return self.label(tracking.instructions[0], BEFORE_PADDING)
        return self.label(tracking.instructions[point - 1], AFTER) + "-1" * (
            tracking.calls >> point & 1
        )

    def label(self, instruction: int, side: int = BEFORE) -> str:
        return self.labels.setdefault(
            (instruction, side), f"{self.edits.stem}.{instruction}.{side}"
        )


def _runs(points: int) -> Iterator[tuple[int, int]]:
    end = 0
    while points:
        start = (points & -points).bit_length() - 1
        points >>= start
        length = (~points & points + 1).bit_length() - 1
        points >>= length
        yield end + start, (end := end + start + length)

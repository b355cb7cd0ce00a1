"""The part of a profile that `place` reads.

Code is named by function and offset, so it stays true when the program is linked in another order.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from pysched.disassembler.executable import Executable
from pysched.disassembler.linked_names import DataObject
from pysched.profiling.recorder import Recorder
from pysched.tables.target import Target

USUAL_CACHE = 4096  # bytes, where the model has none


@dataclass
class Touched:
    """A data object and the accesses to it, or a function and those to its stack frames."""

    name: str
    size: int
    twin: int  # how many of this name and size lie before it
    loads: int = 0
    stores: int = 0
    misses: int = 0
    deepest: int = 0  # the most stack that a call of it touched, where that was seen

    @property
    def key(self) -> tuple[str, int, int]:
        return self.name, self.size, self.twin

    def add(self, loads: float, stores: float, misses: float, deepest: int = 0) -> None:
        self.loads += round(loads)
        self.stores += round(stores)
        self.misses += round(misses)
        self.deepest = max(self.deepest, deepest)


class Excerpt(NamedTuple):
    """A piece of the path, as indices of ranges."""

    weight: float  # how many like it the run had
    before: list[int]  # those that had run most recently, the oldest first
    steps: list[int]


@dataclass
class Locality:
    functions: list[Touched]
    objects: list[Touched]
    ranges: list[tuple[int, int, int, int]]  # function, offset, bytes, times
    calls: list[tuple[int, int, int]]  # caller, callee, times
    path: list[Excerpt]

    @classmethod
    def of(cls, image: Executable, objects: Sequence[DataObject], recorder: Recorder) -> Self:
        ranges, calls, path, frames, accesses = recorder.finish()
        found = cls(touched_functions(image), touched_objects(objects), [*ranges], calls, [])
        found.path = [Excerpt(*each) for each in path]
        for each, counts in zip(found.functions + found.objects, frames + accesses, strict=True):
            each.add(*counts)
        return found

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Raises ValueError, TypeError, LookupError or AttributeError if it is damaged."""
        functions, objects = (
            [_touched(**each) for each in fields[key]] for key in ("functions", "objects")
        )
        ranges = [(f, at, size, n) for f, at, size, n in map(_numbers, fields["ranges"])]
        calls = [(f, g, n) for f, g, n in map(_numbers, fields["calls"])]
        path = [
            Excerpt(float(each["weight"]), _numbers(each["before"]), _numbers(each["steps"]))
            for each in fields["path"]
        ]
        if (
            any(at + size > functions[f].size + 8 or not size for f, at, size, _ in ranges)
            or any(max(f, g) >= len(functions) for f, g, _ in calls)
            or any(max(e.before + e.steps) >= len(ranges) for e in path)
            or not all(0 <= each.weight < 1 << 64 for each in path)
        ):
            raise ValueError("a number is out of range")
        return cls(functions, objects, ranges, calls, path)

    def to_json(self) -> dict[str, Any]:
        """What never ran is left out. Numbers go in strings, which indenting leaves on one line."""
        ran = {each[0] for each in self.ranges} | {f for call in self.calls for f in call[:2]}
        number = {old: new for new, old in enumerate(sorted(ran))}
        return {
            "functions": [asdict(self.functions[old]) for old in number],
            "objects": [asdict(each) for each in self.objects if each.loads + each.stores],
            "ranges": [_text((number[f], *rest)) for f, *rest in self.ranges],
            "calls": [_text((number[f], number[g], times)) for f, g, times in self.calls],
            "path": [
                {"weight": weight, "before": _text(before), "steps": _text(steps)}
                for weight, before, steps in self.path
            ],
        }

    def absorb(self, other: "Locality") -> None:
        functions = _absorb(self.functions, other.functions)
        _absorb(self.objects, other.objects)
        times = Counter({each[:3]: each[3] for each in self.ranges})
        keys = [(functions[f], at, size) for f, at, size, _ in other.ranges]
        for key, each in zip(keys, other.ranges, strict=True):
            times[key] += each[3]
        self.ranges = [(*key, count) for key, count in times.items()]
        number = {key: index for index, key in enumerate(times)}
        self.path += [
            Excerpt(weight, [number[keys[at]] for at in before], [number[keys[at]] for at in steps])
            for weight, before, steps in other.path
        ]
        calls = Counter({(f, g): count for f, g, count in self.calls})
        for f, g, count in other.calls:
            calls[functions[f], functions[g]] += count
        self.calls = [(*key, count) for key, count in calls.items()]


def recorder_for(target: Target, image: Executable, objects: Sequence[DataObject]) -> Recorder:
    cache = target.model.instruction_cache
    return Recorder(
        [(each.address, each.end) for each in image.functions],
        [(each.address, each.address + each.size) for each in objects],
        cache.size if cache else USUAL_CACHE,
    )


def touched_functions(image: Executable) -> list[Touched]:
    return _untouched((each.names[0], each.end - each.address) for each in image.functions)


def touched_objects(objects: Sequence[DataObject]) -> list[Touched]:
    return _untouched((each.names[0], each.size) for each in objects)


def _untouched(things: Iterable[tuple[str, int]]) -> list[Touched]:
    seen: Counter[tuple[str, int]] = Counter()
    found = []
    for thing in things:
        found.append(Touched(*thing, seen[thing]))
        seen[thing] += 1
    return found


def _absorb(ours: list[Touched], theirs: list[Touched]) -> list[int]:
    """Return where each of `theirs` now stands in `ours`."""
    places = {each.key: index for index, each in enumerate(ours)}
    for each in theirs:
        if places.setdefault(each.key, len(ours)) == len(ours):
            ours.append(Touched(*each.key))
        ours[places[each.key]].add(each.loads, each.stores, each.misses, each.deepest)
    return [places[each.key] for each in theirs]


def _touched(name: str, **counts: int) -> Touched:
    if not isinstance(name, str) or _numbers(_text(counts.values())) != [*counts.values()]:
        raise TypeError(name)
    return Touched(name, **counts)


def _text(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))


def _numbers(text: str) -> list[int]:
    numbers = list(map(int, text.split()))
    if numbers and not 0 <= min(numbers) <= max(numbers) < 1 << 63:
        raise ValueError("a number is out of range")
    return numbers

"""Fitting a profile's functions and objects to those of the program that is being placed."""

from collections import Counter
from collections.abc import Sequence

from pysched.disassembler.executable import Executable
from pysched.disassembler.linked_names import DataObject
from pysched.errors import Diagnostic, Location, PyschedError
from pysched.profiling.locality import Locality, Touched, touched_functions, touched_objects


class FittedProfile:
    """A `Locality` by the program's own indices. What has changed in size is stretched to fit."""

    def __init__(
        self, theirs: Locality, image: Executable, objects: Sequence[DataObject], name: str
    ) -> None:
        self.functions, self.objects = touched_functions(image), touched_objects(objects)
        _fit(theirs.objects, self.objects)
        places = _fit(theirs.functions, self.functions)
        self.path = theirs.path
        self.calls = [
            (places[f], places[g], times)
            for f, g, times in theirs.calls
            if f in places and g in places
        ]
        self.ranges: list[tuple[int, int, int] | None] = []  # function, offset and size
        self.heat: Counter[int] = Counter()  # bytes fetched
        lost, changed, total = 0, 0, 0
        for old, offset, size, times in theirs.ranges:
            total += size * times
            if old not in places:
                lost += size * times
                self.ranges.append(None)
                continue
            now, then = self.functions[places[old]].size, max(theirs.functions[old].size, 1)
            changed += size * times * (now != then)
            self.ranges.append((places[old], offset * now // then, max(size * now // then, 1)))
            self.heat[places[old]] += size * times
        if 2 * lost >= total:
            missing = [each.name for at, each in enumerate(theirs.functions) if at not in places]
            lacks = f", which has no {', '.join(missing[:3])}" if missing else ""
            raise PyschedError(f"this is not a profile of {image.name}{lacks}", Location(name))
        self.warnings: list[Diagnostic] = []
        if 100 * (lost + changed) > total:
            message = f"{(lost + changed) / total:.0%} of what ran has changed since the profile"
            advice = f"profile {image.name} itself for a better order"
            self.warnings.append(Diagnostic("warning", message, Location(name), help=advice))


def _fit(theirs: list[Touched], ours: list[Touched]) -> dict[int, int]:
    """Copy their counts to ours, and return which is which."""
    exact = {each.key: index for index, each in enumerate(ours)}
    places = {}
    named: dict[str, list[int]] = {}
    for index, each in enumerate(ours):
        named.setdefault(each.name, []).append(index)
    for index, each in enumerate(theirs):
        if each.name in named:
            nearest = min(named[each.name], key=lambda at: abs(ours[at].size - each.size))
            places[index] = exact.get(each.key, nearest)
            ours[places[index]].add(each.loads, each.stores, each.misses, each.deepest)
    return places

"""Reading a profile's JSON back, and adding profiles up."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from pysched.disassembler.executable import Executable
from pysched.errors import Location, PyschedError
from pysched.profiling.locality import Locality
from pysched.profiling.profile_data import (
    CodeAddress,
    CountedCode,
    Counts,
    FunctionProfile,
    HazardMet,
    ProfileData,
    StallSite,
)
from pysched.profiling.tally import LISTED_STALLS, NAMELESS

T = TypeVar("T")
COUNTERS = [each.name for each in fields(Counts) if each.type is int]


def profile_from_json(stored: Mapping[str, Any], name: str) -> ProfileData:
    """Fields that an older version did not write get their defaults."""
    try:
        return _built(
            ProfileData,
            stored,
            functions=[_built(FunctionProfile, each) for each in stored["functions"]],
            stall_sites=[_with_places(StallSite, each) for each in stored["stall_sites"]],
            hazards=[_with_places(HazardMet, each) for each in stored["hazards"]],
            branches={str(key): _pairs(pairs) for key, pairs in stored["branches"].items()},
            code=[_built(CountedCode, each) for each in stored.get("code", ())],
            locality=Locality.from_json(stored["locality"]) if stored.get("locality") else None,
        )
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
        advice = "`pysched run --json` and `pysched profile` write one"
        raise PyschedError(
            "this is not a profile, or it is damaged", Location(name), help=advice
        ) from None


def check_program(profile: ProfileData, image: Executable, name: str) -> None:
    names = {name for function in (*image.functions, NAMELESS) for name in function.names}
    missing = [each for each in profile.functions if each.name not in names]
    if missing and 2 * sum(each.cycles for each in missing) >= profile.cycles:
        cause = f"this is not a profile of {image.name}, which has no {missing[0].name}"
        raise PyschedError(cause, Location(name))


def merge(total: ProfileData, other: ProfileData, image: Executable) -> None:
    """Add `other` to `total`. They may be of the same functions in different orders."""
    _add(total, other)
    uses = Counter(name for function in image.functions for name in function.names)
    functions: dict[tuple[str, int], FunctionProfile] = {}
    for each in total.functions + other.functions:
        key = each.name, each.address if uses[each.name] > 1 else 0
        _add(functions.setdefault(key, FunctionProfile(name=each.name, address=each.address)), each)
    total.functions = sorted(functions.values(), key=lambda each: -each.cycles)
    stalls = _summed(total.stall_sites + other.stall_sites, "cause")
    total.stall_sites = sorted(stalls, key=lambda each: -each.cycles)[:LISTED_STALLS]
    hazards = _summed(total.hazards + other.hazards, "name")
    total.hazards = sorted(hazards, key=lambda each: -each.times)
    total.hazard_count += other.hazard_count
    total.exit_status = None
    total.code = _code_of(total, image) + _code_of(other, image)
    for name, pairs in other.branches.items():
        ours = total.branches.get(name, [[0, 0]] * len(pairs))
        if len(ours) == len(pairs):
            total.branches[name] = [
                [a + c, b + d] for (a, b), (c, d) in zip(ours, pairs, strict=True)
            ]
    if total.locality and other.locality:
        total.locality.absorb(other.locality)
    total.locality = total.locality or other.locality


def _code_of(profile: ProfileData, image: Executable) -> list[CountedCode]:
    """An older profile has counts by name alone, which are taken to be this program's."""
    return profile.code or [
        CountedCode(
            [*names],
            image.files.get(start, ""),
            start,
            image.code(start, end).hex(),
            1,
            profile.branches[names[0]],
        )
        for start, end, names in image.functions
        if names[0] in profile.branches
    ]


def _add(total: Counts, other: Counts) -> None:
    for name in COUNTERS:
        setattr(total, name, getattr(total, name) + getattr(other, name))
    total.causes = dict((Counter(total.causes) + Counter(other.causes)).most_common())


Event = TypeVar("Event", StallSite, HazardMet)


def _summed(events: list[Event], kind: str) -> Iterable[Event]:
    found: dict[tuple[object, ...], Event] = {}
    for each in events:
        key = each.at.label, each.culprit and each.culprit.label, getattr(each, kind)
        if (first := found.setdefault(key, each)) is not each:
            for name in {"times", "cycles"} & vars(each).keys():
                setattr(first, name, getattr(first, name) + getattr(each, name))
    return found.values()


def _built(kind: type[T], stored: Mapping[str, Any], **parts: Any) -> T:
    types = {each.name: each.type for each in fields(kind)}  # type: ignore[arg-type]
    values = {name: stored[name] for name in types.keys() & stored.keys()} | parts
    for name, value in values.items():
        if types[name] in (int, str) and type(value) is not types[name]:
            raise TypeError(name)
    if "causes" in values:
        values["causes"] = {str(cause): int(cycles) for cause, cycles in values["causes"].items()}
    return kind(**values)


def _with_places(kind: type[T], stored: Mapping[str, Any]) -> T:
    culprit = _built(CodeAddress, stored["culprit"]) if stored["culprit"] else None
    return _built(kind, stored, at=_built(CodeAddress, stored["at"]), culprit=culprit)


def _pairs(stored: Iterable[Any]) -> list[list[float]]:
    return [[taken + 0, not_taken + 0] for taken, not_taken in stored]

"""Reading a profile, and finding in it the counts of each function of a file."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from pysched.errors import PyschedError
from pysched.flow.branch_matching import Outcomes, Pairing
from pysched.flow.frequency import estimate_frequencies
from pysched.flow.graph import Graph
from pysched.flow.itinerary import BRANCH, code_itinerary, source_file, source_itinerary
from pysched.flow.tuning import Heat, Tuning

LEAST_FIT = 0.55
SAME_FIT = 0.002  # entries that fit this nearly as well as the best are of the same code


class Recorded(NamedTuple):
    """An entry of `code`, or of `branches` in a profile that lacks that."""

    file: str
    address: int
    code: bytes | None
    runs: float
    outcomes: Outcomes


def apply_profile(graph: Graph, profile: Mapping[str, Any]) -> tuple[Heat, list[str]]:
    """Set the graph's frequencies. Also return the functions whose counts do not fit their code."""
    try:
        records, ran = _read(profile)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        hint = "`pysched run --json FILE` writes one"
        raise PyschedError("this is not a profile", help=hint) from None
    file, measured, stale, idle = source_file(graph), {}, [], set()
    for number in range(graph.function_count):
        name = graph.function_name(number)
        found = [each for each in records.get(name, ()) if not file or each.file in ("", file)]
        found = [each for each in found if each.file == file] or found
        if counts := _counts(graph, number, found) if found else None:
            measured[number] = counts
        elif found:
            stale.append(name)
        elif name and ran is not None and name not in ran:
            idle.add(number)
    calls = estimate_frequencies(graph, measured)
    everything = {id(each): each for found in records.values() for each in found}.values()
    total = sum(each.runs + sum(map(sum, each.outcomes)) for each in everything)
    return Heat(calls, frozenset(idle), Tuning().hot_share * total), stale


def _read(profile: Mapping[str, Any]) -> tuple[dict[str, list[Recorded]], set[str] | None]:
    """Return the entries by name, and what else is known to have run: None if anything may."""
    records = defaultdict(list)
    if "code" not in profile:
        for name, pairs in profile["branches"].items():
            records[name].append(Recorded("", 0, None, 0, _outcomes(pairs, name)))
        listed = profile.get("functions")
        return records, None if listed is None else {each["name"] for each in listed}
    for entry in profile["code"]:
        names = entry["names"]
        record = Recorded(
            str(entry["file"]),
            int(entry["address"]),
            bytes.fromhex(entry["hex"]),
            _count(entry["runs"], names[0]),
            _outcomes(entry["branches"], names[0]),
        )
        for name in names:
            records[name].append(record)
    return records, set()


def _outcomes(pairs: Any, function: str) -> Outcomes:
    return [(_count(taken, function), _count(other, function)) for taken, other in pairs]


def _count(value: Any, function: str) -> float:
    if isinstance(value, bool) or not 0 <= value <= 1 << 64:
        raise PyschedError(f"a count in the profile of {function} is not a number from 0 to 2**64")
    return float(value)


def _counts(graph: Graph, number: int, found: list[Recorded]) -> tuple[float, Outcomes] | None:
    """Add up the entries that fit the function best."""
    source, fitting = source_itinerary(graph, number), []
    for each in found:
        steps = source
        if each.code is not None:
            steps = code_itinerary(graph.program.target, each.code, each.address)
        if sum(step[0] == BRANCH for step in steps) == len(each.outcomes):
            pairing = Pairing(source, steps)
            fitting.append((pairing.fit, each.runs, pairing.counts(each.outcomes)))
    least = max([LEAST_FIT, *(fit - SAME_FIT for fit, _, _ in fitting)])
    best = [(runs, counts) for fit, runs, counts in fitting if fit >= least]
    if not best:
        return None
    runs, counts = zip(*best, strict=True)
    by_branch = zip(*counts, strict=True)
    return sum(runs), [[sum(way) for way in zip(*pairs, strict=True)] for pairs in by_branch]

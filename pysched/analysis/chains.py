"""The chains of dependences that bound some code: its critical path, and a loop's recurrences."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from pysched.analysis.results import Chain

# A sweep follows every edge for one iteration. A recurrence that needs more of them is missed.
MOST_SWEEPS = 32
MOST_WORK = 500_000  # edges followed, beyond one sweep from each start

Edge = tuple[int, int, int | None, int, int]  # see `pysched.timing.path.Path`
_Link = tuple[int, int, "_Link | None"]  # the cycles up to a word, that word, and the link before


class Recurrence(NamedTuple):
    """It takes `latency` cycles to go round `words`, which spans `distance` iterations."""

    unit: int | None  # the register that carries it from its last word, or None for memory
    latency: int
    distance: int
    is_certain: bool
    words: list[int]

    @property
    def cycles(self) -> float:
        return self.latency / self.distance


def critical_path(latencies: list[int], edges: list[Edge]) -> Chain:
    """Return the longest chain, up to its last result. Edges into a word precede those from it."""
    links: dict[int, _Link] = {word: (0, word, None) for word in range(len(latencies))}
    for source, reader, _, latency, distance in edges:
        if not distance:
            _extend(links, links[source], reader, latency)
    last = max(links.values(), key=lambda link: link[0] + latencies[link[1]])
    return Chain(last[0] + latencies[last[1]], _words(last))


def find_recurrences(edges: list[Edge], possible: Sequence[Edge] = ()) -> list[Recurrence]:
    """Return the slowest circuit through each register and each store, the slowest of all first.

    A circuit that is not certain has one of the `possible` edges.
    """
    within = sorted((edge for edge in edges if not edge[4]), key=itemgetter(1))
    carried = [edge for edge in edges if edge[4]]
    longest = sum(distance for _, distance in {(edge[0], edge[4]) for edge in carried})
    found = []
    for is_certain, some in (True, carried), (False, possible):
        starts = defaultdict(list)
        for edge in some:
            starts[edge[0], edge[2]].append(edge)
        sweeps = min(MOST_SWEEPS, 1 + MOST_WORK // (len(starts) * len(edges) + 1))
        found += [
            Recurrence(unit, latency, distance, is_certain, words)
            for (_, unit), first in starts.items()
            for latency, distance, words in _circuits(first, within, carried, longest + 1, sweeps)
        ]
    slowest: dict[object, Recurrence] = {}
    for each in sorted(found, key=lambda each: (-each.cycles, each.distance, each.words)):
        store = each.words[-1] if each.unit is None else None
        slowest.setdefault((each.unit, store, each.is_certain), each)
    return list(slowest.values())


def _circuits(
    first: list[Edge], within: list[Edge], carried: list[Edge], longest: int, sweeps: int
) -> list[tuple[int, int, list[int]]]:
    """Follow `first`, the edges from one word, an iteration at a time until they come back.

    A walk that repeats a word is left out. It is made of shorter circuits, one of them no faster.
    """
    start, found = first[0][0], []
    iterations: defaultdict[int, dict[int, _Link]] = defaultdict(dict)
    for _, reader, _, latency, distance in first:
        _extend(iterations[distance], (0, start, None), reader, latency)
    for _ in range(sweeps):
        if not iterations:
            break
        links = iterations.pop(now := min(iterations))
        for source, reader, _, latency, _ in within:
            if source in links:
                _extend(links, links[source], reader, latency)
        if back := links.pop(start, None):
            words = _words(back)[1:]
            found += [(back[0], now, words)] * (len(set(words)) == len(words))
        for source, reader, _, latency, distance in carried:
            if source in links and now + distance <= longest:
                _extend(iterations[now + distance], links[source], reader, latency)
    return found


def _extend(links: dict[int, _Link], link: _Link, reader: int, latency: int) -> None:
    if reader not in links or links[reader][0] <= link[0] + latency:
        links[reader] = link[0] + latency, reader, link


def _words(link: _Link | None) -> list[int]:
    words = []
    while link:
        _, word, link = link
        words.append(word)
    return words[::-1]

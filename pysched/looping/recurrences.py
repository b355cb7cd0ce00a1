"""The cycles of dependences that run from one trip into the next."""

from collections import defaultdict
from typing import NamedTuple

from pysched.looping.facts import Trip

STORE_TO_LOAD = 1  # cycles
MOST_LINKS = 4  # values carried from trip to trip, on one cycle

Chain = tuple[int, tuple[int, ...]]  # its cycles, and the places on it


class Recurrence(NamedTuple):
    """It takes `latency` cycles to go round `places`, which spans `distance` trips.

    One through memory is not `is_certain` if its addresses may differ.
    """

    kind: str
    register: str | None
    latency: int
    distance: int
    is_certain: bool
    places: tuple[int, ...]


class _Link(NamedTuple):
    source: int
    goal: int
    cycles: int
    distance: int
    register: str | None
    is_certain: bool


def find_recurrences(trip: Trip) -> list[Recurrence]:
    """Return the slowest cycle through each register and each store, the slowest of all first."""
    readers: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    links = [
        _Link(store, load, STORE_TO_LOAD, distance, None, is_certain)
        for store, load, distance, is_certain in trip.memory_dependences
    ]
    for writer, reader, unit, cycles, distance in trip.dependences:
        if distance:
            links.append(_Link(writer, reader, cycles, distance, trip.register_names[unit], True))
        else:
            readers[writer].append((reader, cycles))
    chains = {goal: _chains_from(goal, readers) for goal in {link.goal for link in links}}
    carried = [link for link in links if link.register]
    slowest: dict[tuple[str | int, bool], Recurrence] = {}
    for link in links:
        found = _slowest_cycle(link, carried, chains)
        key = link.register or link.source, link.is_certain
        if found and (key not in slowest or _pace(found) > _pace(slowest[key])):
            slowest[key] = found
    return sorted(slowest.values(), key=lambda each: (-_pace(each), each.places))


def recurrence_bound(recurrences: list[Recurrence]) -> float:
    return max(map(_pace, recurrences), default=0)


def _pace(recurrence: Recurrence) -> float:
    return recurrence.latency / recurrence.distance


def _chains_from(start: int, readers: dict[int, list[tuple[int, int]]]) -> dict[int, Chain]:
    """Return the longest chain within one trip to each place that depends on `start`."""
    chains: dict[int, Chain] = {start: (0, (start,))}
    for place in range(start, max(readers, default=0) + 1):
        for reader, cycles in readers.get(place, ()) if place in chains else ():
            length, places = chains[place]
            if reader not in chains or chains[reader][0] < length + cycles:
                chains[reader] = length + cycles, (*places, reader)
    return chains


def _slowest_cycle(
    first: _Link, carried: list[_Link], chains: dict[int, dict[int, Chain]]
) -> Recurrence | None:
    """Find the cycle through `first` that takes the fewest more trips, by way of registers."""
    arrivals: dict[int, Chain] = {first.goal: (first.cycles, ())}
    for more in range(MOST_LINKS):
        if closed := _onward(arrivals, first.source, 0, chains):
            latency, places = max(closed)
            kind = "register" if first.register else "memory"
            distance = first.distance + more
            return Recurrence(kind, first.register, latency, distance, first.is_certain, places)
        later: dict[int, Chain] = {}
        for link in carried:
            for chain in _onward(arrivals, link.source, link.cycles, chains):
                later[link.goal] = max(later.get(link.goal, chain), chain)
        arrivals = later
    return None


def _onward(
    arrivals: dict[int, Chain], goal: int, cycles: int, chains: dict[int, dict[int, Chain]]
) -> list[Chain]:
    return [
        (length + chains[start][goal][0] + cycles, places + chains[start][goal][1])
        for start, (length, places) in arrivals.items()
        if goal in chains[start]
    ]

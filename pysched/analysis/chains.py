"""The chains of dependences that bound a region: its critical path, or its slowest recurrence."""

from math import inf

from pysched.analysis.results import Chain, Dependence, Step


def critical_path(steps: list[Step], order: list[int]) -> Chain:
    """Return the longest chain, up to its last result. In `order`, producers come first."""
    start: dict[int, tuple[int, int | None]] = {}
    for index in order:
        ways = [
            (start[each.on][0] + each.latency, each.on)
            for each in steps[index].dependences
            if not each.carried
        ]
        start[index] = max(ways) if ways else (0, None)
    last = max(order, key=lambda index: start[index][0] + steps[index].latency)
    path = [last]
    while (earlier := start[path[-1]][1]) is not None:
        path.append(earlier)
    return Chain(start[last][0] + steps[last].latency, path[::-1])


def recurrence(steps: list[Step]) -> Chain | None:
    """Return the circuit with the most cycles for each iteration that it spans.

    This is Karp's maximum cycle mean, where one edge is one iteration and the nodes are the steps
    whose results the next iteration reads.
    """
    sources = sorted({each.on for step in steps for each in step.dependences if each.carried})
    rounds = len(sources)
    lengths = [[0.0] * len(steps)]
    reached_by: list[dict[int, Dependence]] = [{}]
    for _ in range(rounds):
        now, ways = [-inf] * len(steps), {}
        for index, step in enumerate(steps):
            for each in step.dependences:
                length = (lengths[-1] if each.carried else now)[each.on] + each.latency
                if length > now[index]:
                    now[index], ways[index] = length, each
        lengths.append(now)
        reached_by.append(ways)
    means = {
        node: min((lengths[rounds][node] - lengths[k][node]) / (rounds - k) for k in range(rounds))
        for node in sources
        if lengths[rounds][node] > -inf
    }
    if not means:
        return None
    node = max(means, key=means.__getitem__)
    return Chain(means[node], _first_circuit(node, reached_by))


def _first_circuit(node: int, reached_by: list[dict[int, Dependence]]) -> list[int]:
    """Walk back from `node`. Any circuit on that walk has the maximum mean."""
    iteration = len(reached_by) - 1
    walk: dict[int, int] = {}
    while node not in walk:
        walk[node] = len(walk)
        way = reached_by[iteration][node]
        node, iteration = way.on, iteration - way.carried
    return sorted(each for each, position in walk.items() if position >= walk[node])

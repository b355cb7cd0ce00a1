"""The likeliest flow through a graph, given how many samples fell on each of its arcs.

An arc with flow x and a cost of c cycles expects c * x samples, and a Poisson count of s makes the
best flow minimise the sum of c * x - s * log(x), with as much leaving each node as enters it. A
primal-dual interior-point method solves that, and each of its steps is one sparse linear system.
"""

from heapq import heapify, heappop, heappush
from typing import NamedTuple

MOST_STEPS = 40
CLOSE_ENOUGH = 0.02
TO_THE_BOUNDARY = 0.95


class FlowArc(NamedTuple):
    tail: int
    head: int
    cycles: float
    samples: float  # above 0


def fit_flow(node_count: int, arcs: list[FlowArc]) -> list[float]:
    """Return each arc's flow. Each must lie on a cycle, and be connected to node 0."""
    samples, cycles = sum(arc.samples for arc in arcs), sum(arc.cycles for arc in arcs)
    flows, slacks = [samples / cycles] * len(arcs), [cycles / len(arcs)] * len(arcs)
    prices, floor = [0.0] * node_count, samples / len(arcs)
    for _ in range(MOST_STEPS):
        floor /= 3  # small counts are approached from above, to stay clear of zero flows
        links: list[dict[int, float]] = [{} for _ in prices]
        excess, misfits = [0.0] * node_count, []
        for (tail, head, cost, count), flow, slack in zip(arcs, flows, slacks, strict=True):
            misfit = cost + prices[tail] - prices[head] - slack
            wanted = (max(count, floor) - flow * misfit) / slack
            misfits.append((misfit, wanted))
            excess[tail] += wanted
            excess[head] -= wanted
            links[tail][head] = links[head][tail] = links[tail].get(head, 0) + flow / slack
        changes = _solve(links, excess)
        flow_steps, slack_steps = [], []
        for arc, flow, slack, (misfit, wanted) in zip(arcs, flows, slacks, misfits, strict=True):
            drop = changes[arc.tail] - changes[arc.head]
            flow_steps.append(wanted - flow - flow / slack * drop)
            slack_steps.append(misfit + drop)
        largest = max(abs(step) / flow for step, flow in zip(flow_steps, flows, strict=True))
        flows = _moved(flows, flow_steps, _stride(flows, flow_steps))
        stride = _stride(slacks, slack_steps)
        slacks, prices = _moved(slacks, slack_steps, stride), _moved(prices, changes, stride)
        if largest < CLOSE_ENOUGH:
            break
    return flows


def _stride(values: list[float], steps: list[float]) -> float:
    fall = max(-step / value for value, step in zip(values, steps, strict=True))
    return TO_THE_BOUNDARY / max(fall, TO_THE_BOUNDARY)


def _moved(values: list[float], steps: list[float], stride: float) -> list[float]:
    return [value + stride * step for value, step in zip(values, steps, strict=True)]


def _solve(links: list[dict[int, float]], excess: list[float]) -> list[float]:
    """Solve a Laplacian system with node 0 at zero, eliminating the least connected nodes first."""
    queue = [(len(each), node) for node, each in enumerate(links) if node]
    heapify(queue)
    order: dict[int, float] = {}
    while queue:
        degree, node = heappop(queue)
        near = links[node]
        if node in order or degree != len(near):
            continue
        total = order[node] = sum(near.values())
        for one, weight in near.items():
            theirs, share = links[one], weight / total
            del theirs[node]
            excess[one] += share * excess[node]
            for other, rest in near.items():
                if other != one:
                    theirs[other] = theirs.get(other, 0) + share * rest
            if one:
                heappush(queue, (len(theirs), one))
    solution = [0.0] * len(links)
    for node, total in reversed(order.items()):
        pull = sum(weight * solution[other] for other, weight in links[node].items())
        solution[node] = (excess[node] + pull) / total
    return solution

"""Random loops of abstract operations, a checker of their schedules, and their optimum."""

from collections import Counter
from random import Random
from typing import NamedTuple

import pysched


class Kind(NamedTuple):
    latency: int
    unit: int | None
    held: int


class DrawnLoop(NamedTuple):
    width: int
    units: list[int]  # how many there are of each
    kinds: list[Kind]
    nodes: list[int]  # their kinds
    edges: list[tuple[int, int, int, int]]  # source, goal, latency, distance

    def uses(self, node):
        """Return (resource, cycles held). The issue slots are resource -1."""
        kind = self.kinds[self.nodes[node]]
        return [(-1, 1)] + [(kind.unit, kind.held)] * (kind.unit is not None)

    def capacity(self, resource):
        return self.width if resource < 0 else self.units[resource]


def drawn_loop(seed, least=5, most=30):
    random = Random(seed)
    units = [random.choice([1, 1, 2]) for _ in range(random.randint(1, 4))]
    kinds = [
        Kind(
            random.randint(1, 8),
            random.choice([None, *range(len(units))]),
            random.choice([1, 1, 1, 2, 3, 5]),
        )
        for _ in range(random.randint(2, 6))
    ]
    nodes = [random.randrange(len(kinds)) for _ in range(random.randint(least, most))]
    pairs = [
        (random.randrange(goal), goal, 0)
        for goal in range(1, len(nodes))
        for _ in range(random.randint(0, 2))
    ]
    for _ in range(random.randint(0, 4)):
        goal, source = sorted(random.choices(range(len(nodes)), k=2))
        pairs.append((source, goal, random.choice([1, 1, 2, 3])))
    edges = [(a, b, kinds[nodes[a]].latency, distance) for a, b, distance in pairs]
    return DrawnLoop(random.choice([1, 2, 2, 4]), units, kinds, nodes, edges)


def dag_of(loop):
    writes = [pysched.SchedWrite(f"Kind{n}") for n in range(len(loop.kinds))]
    body = {
        f"Unit{n}": pysched.ProcResource(count)(type(f"Unit{n}", (), {}))
        for n, count in enumerate(loop.units)
    }
    for write, kind in zip(writes, loop.kinds, strict=True):
        holds = {} if kind.unit is None else {f"Unit{kind.unit}": kind.held}
        body[write.name] = pysched.WriteRes(write, latency=kind.latency, holds=holds)
    dag = pysched.Dag(type("Drawn", (pysched.Processor,), body, issue_width=loop.width))
    nodes = [dag.add(writes[kind]) for kind in loop.nodes]
    for source, goal, latency, distance in loop.edges:
        dag.connect(nodes[source], nodes[goal], latency=latency, distance=distance)
    return dag


def is_legal(loop, cycles, interval=None):
    """Without an interval, there is only one iteration."""
    for source, goal, latency, distance in loop.edges:
        slack = cycles[goal] + distance * (interval or 0) - cycles[source] - latency
        if slack < 0 and (interval or not distance):
            return False
    taken = Counter(
        (resource, (cycle + step) % interval if interval else cycle + step)
        for node, cycle in enumerate(cycles)
        for resource, held in loop.uses(node)
        for step in range(held)
    )
    return all(count <= loop.capacity(resource) for (resource, _), count in taken.items())


def has_schedule(loop, interval, seconds=60):
    """Ask CP-SAT. Return None if it does not know in time."""
    from ortools.sat.python import cp_model

    model, spans = cp_model.CpModel(), {}
    horizon = sum(edge[2] for edge in loop.edges) + len(loop.nodes) * interval
    cycles = [model.new_int_var(0, horizon, "") for _ in loop.nodes]
    for source, goal, latency, distance in loop.edges:
        model.add(cycles[goal] + distance * interval >= cycles[source] + latency)
    for node, cycle in enumerate(cycles):
        slot = model.new_int_var(0, interval - 1, "")
        model.add(cycle == slot + interval * model.new_int_var(0, horizon // interval, ""))
        for resource, held in loop.uses(node):
            for lap in range(2 + held // interval):
                span = model.new_fixed_size_interval_var(slot + lap * interval, held, "")
                spans.setdefault(resource, []).append(span)
    for resource, each in spans.items():
        model.add_cumulative(each, [1] * len(each), loop.capacity(resource))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, seconds
    status = solver.solve(model)
    return None if status == cp_model.UNKNOWN else status != cp_model.INFEASIBLE

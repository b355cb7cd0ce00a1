"""A graph of operations, in the terms of the exact search for a block's best order."""

from collections.abc import Sequence
from typing import Any

from pysched.passes.exact.search import LONGEST_SEARCHED, ExactSearch
from pysched.scripting.operations_graph import OperationGraph


class _Orders:
    is_loop, jump, penalty, delay_slots = False, None, 0, 0

    def __init__(self, graph: OperationGraph) -> None:
        self.graph, self.count, self.words = graph, graph.count, graph.words
        self.issue_width = graph.target.model.settings["issue_width"]
        self.edges = [edge for edge in graph.edges() if not edge[4]]

    def precedences(self) -> list[tuple[int, int]]:
        return [edge[:2] for edge in self.edges]

    def latencies(self) -> list[tuple[int, int, int, int]]:
        return [(source, goal, latency, 0) for source, goal, _, latency, *_ in self.edges]

    def cycles_of(self, order: Sequence[int]) -> int:
        return self.graph.time(order)[1]

    def shadows(self) -> list[Any]:
        return []

    tails = gaps = shadows


def best_operation_order(graph: OperationGraph, seconds: float) -> tuple[list[int], bool]:
    """Return the shortest order that was found, and whether none is shorter."""
    search = ExactSearch(seconds)
    order, _, length, _ = graph.order(None)
    if not 1 < graph.count <= LONGEST_SEARCHED:
        return order, graph.count <= 1
    from pysched.passes.exact.solver import Best, best_order

    orders: Any = _Orders(graph)
    best = best_order(orders, Best(order, length, 0), search.seconds)
    return best.order, best.cycles == best.bound

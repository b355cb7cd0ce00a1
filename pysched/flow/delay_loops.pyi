from collections.abc import Mapping

from pysched.flow.graph import Graph

def pin_delay_loops(graph: Graph, factors: Mapping[int, int]) -> None: ...

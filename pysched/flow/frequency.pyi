from collections.abc import Mapping, Sequence

from pysched.flow.graph import Graph

def estimate_frequencies(
    graph: Graph, measured: Mapping[int, tuple[float, Sequence[Sequence[float]]]] | None = None
) -> dict[int, float]: ...

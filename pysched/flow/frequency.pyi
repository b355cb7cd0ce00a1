from collections.abc import Mapping, Sequence

from pysched.flow.graph import Graph

def estimate_frequencies(
    graph: Graph, branches: Mapping[str, Sequence[Sequence[float]]] | None = None
) -> list[str]: ...

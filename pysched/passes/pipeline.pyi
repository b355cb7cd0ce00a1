from collections.abc import Callable, Iterable

from pysched.flow.graph import Graph
from pysched.passes.local import BlockScheduler

Figures = tuple[float, int, int]

def run_passes(
    graph: Graph, level: int, further: Iterable[Callable[[BlockScheduler], object]] = ()
) -> tuple[Figures, Figures]: ...

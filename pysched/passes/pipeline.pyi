from collections.abc import Callable, Iterable

from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import BlockScheduler

Step = Callable[[BlockScheduler], object]
Figures = tuple[float, int, int]

def run_passes(
    graph: Graph, level: int, further: Iterable[Step] = (), first: Iterable[Step] = ()
) -> tuple[Figures, Figures]: ...

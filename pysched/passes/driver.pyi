from collections.abc import Iterable, Mapping
from typing import Any

from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import Context

ANY: int
BLOCKS: int
FREE: int

def prepare(graph: Graph, level: int, pragmas: Mapping[int, int]) -> Context: ...
def run_over_functions(
    ctx: Context, passes: Iterable[Any], only: set[int] | None = None, spare: int = 0
) -> None: ...
def close_all_hazards(ctx: Context) -> None: ...

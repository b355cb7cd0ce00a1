from typing import Any

from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import BlockScheduler

def describe_loops(
    local: BlockScheduler, threshold: int, factor: int
) -> dict[int, dict[str, Any]]: ...
def header_statement(graph: Graph, statement: int) -> int: ...

from typing import Any

from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import Context

def describe_loops(ctx: Context, threshold: int, factor: int) -> dict[int, dict[str, Any]]: ...
def header_statement(graph: Graph, statement: int) -> int: ...

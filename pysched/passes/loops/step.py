"""The step that `-O3` adds to the passes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from pysched.errors import Diagnostic
from pysched.flow.graph import Graph
from pysched.passes.loops.options import Unrolling, requested_factors

if TYPE_CHECKING:
    from pysched.passes.context.block_scheduler import BlockScheduler

LEAST_BUDGET = 1024  # bytes, however small the file


def loop_steps(
    graph: Graph,
    level: int,
    pragmas: Mapping[int, str],
    options: Unrolling,
    warnings: list[Diagnostic],
) -> list[Callable[["BlockScheduler"], None]]:
    """Return the steps to run before the passes. Each adds to `warnings` what it cannot obey."""
    factors = requested_factors(graph, pragmas)
    threshold, factor, growth = options.checked()

    def step(local: "BlockScheduler") -> None:
        from pysched.passes.loops.choose import transform_loops

        least = LEAST_BUDGET if growth else 0
        for statement, reason in transform_loops(local, factors, threshold, factor, growth, least):
            place = graph.program.statement_location(statement)
            warnings.append(Diagnostic("warning", f"this pragma is not obeyed: {reason}", place))

    return [step] if level >= 3 else []

"""At `-O2`, hot loops get back a little of the space that filler nops give up."""

from collections.abc import Mapping

from pysched.flow.graph import Graph
from pysched.passes.context.block_scheduler import BlockScheduler
from pysched.passes.context.cost import nops_and_bytes
from pysched.passes.loops.options import requested_factors

LASTING_NOPS = 0.05  # of all instructions: about this many stay nops, however they are scheduled
REINVESTED = 0.2  # of the others


def reinvest(graph: Graph, pragmas: Mapping[int, str], local: BlockScheduler) -> None:
    """Rotate and pipeline loops, and replace their jumps by copies, but unroll none."""
    nops, size, nop_size = nops_and_bytes(local)
    budget = int(REINVESTED * (nops * nop_size - LASTING_NOPS * size))
    if budget >= nop_size:
        from pysched.passes.loops.choose import transform_loops

        spared = {at: 1 for at, factor in requested_factors(graph, pragmas).items() if factor == 1}
        transform_loops(local, spared, 0, 1, 0, budget)

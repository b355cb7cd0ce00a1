from collections.abc import Mapping

from pysched.flow.tuning import Heat
from pysched.passes.context.block_scheduler import Context

class LoopPasses:
    changed: set[int]
    hot: set[int]
    refusals: list[tuple[int, str]]
    def __init__(
        self,
        ctx: Context,
        pragmas: Mapping[int, int],
        threshold: int,
        factor: int,
        budget: int,
        heat: Heat,
    ) -> None: ...

from pysched.passes.context.block_scheduler import BlockScheduler

def transform_loops(
    local: BlockScheduler,
    wishes: dict[int, int],
    threshold: int,
    factor: int,
    growth: float,
    least_budget: int,
) -> list[tuple[int, str]]: ...

from pysched.passes.context.block_scheduler import BlockScheduler

Obstacle = tuple[str, int, int]
Waste = tuple[str, int, int, int, int, object, list[Obstacle]]

def remaining_waste(local: BlockScheduler) -> list[Waste]: ...

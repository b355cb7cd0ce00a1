from pysched.passes.context.block_scheduler import Context

Obstacle = tuple[str, int, int]
Waste = tuple[str, int, int, int, int, object, list[Obstacle]]

def remaining_waste(ctx: Context) -> list[Waste]: ...

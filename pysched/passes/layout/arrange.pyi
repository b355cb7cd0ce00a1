from pysched.flow.tuning import Heat
from pysched.passes.context.block_scheduler import Context

def lay_out_blocks(ctx: Context, heat: Heat) -> None: ...

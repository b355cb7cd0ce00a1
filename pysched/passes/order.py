"""Every pass, in its order. Each keeps a change only if the model finds it faster or smaller."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from pysched.flow.tuning import Heat, Tuning
from pysched.passes.context.block_scheduler import Context
from pysched.passes.driver import ANY, BLOCKS, FREE, close_all_hazards, run_over_functions
from pysched.passes.loops.options import Unrolling

if TYPE_CHECKING:
    from pysched.passes.loops.choose import LoopPasses


class Pass(NamedTuple):
    name: str
    level: int  # the lowest that runs it
    needs: int  # the freedom that a function must allow
    why: str  # it stands here
    repeats: bool = False  # these run once more, if any of them changed something


UNMEASURED = Heat()

# fmt: off
LOOP_PASSES = (
    Pass("obey_pragmas",      2, FREE,   "they overrule the model and the budget"),
    Pass("rotate",            2, FREE,   "a loop that tests at its bottom is cheaper to copy"),
    Pass("unroll",            2, FREE,   "or pipeline, if better; -O2 only pipelines"),
    Pass("pipeline",          2, FREE,   "unrolled loops, and kernels for a third stage"),
    Pass("duplicate_tails",   2, FREE,   "the jumps that are left, once loops have their shape"),
)
LAYOUT_PASS = (
    Pass("lay_out_blocks",    2, FREE,   "with a profile: all jumps are made, and no slot filled")
)
FUNCTION_PASSES = (
    Pass("drop_fillers",      0, ANY,    "a nop would hide the stall that it covers"),
    Pass("shorten_jumps",     2, FREE,   "while delay slots are still empty"),
    Pass("coalesce_copies",   2, FREE,   "before renaming spreads values over more registers"),
    Pass("fold_offsets",      2, FREE,   "while each address is still beside its use"),
    Pass("commute",           2, FREE,   "before anything is placed by its latency"),
    Pass("schedule_renaming", 2, FREE,   "shows which stalls a block cannot fill itself"),
    Pass("sink",              2, FREE,   "frees registers and slots for hoisting", True),
    Pass("hoist_invariants",  2, FREE,   "the largest gain gets the free registers", True),
    Pass("hoist",             2, FREE,   "fills stalls without copies", True),
    Pass("hoist_from_join",   2, FREE,   "makes copies, so it takes what is left", True),
    Pass("schedule_blocks",   1, BLOCKS, "only where the FREE passes did not run, or were undone"),
)
SLOT_PASSES = (
    Pass("fill_from_target",  2, FREE,   "last: no other pass expects a jump into a block"),
)
# fmt: on


def run_passes(
    context: Context,
    unrolling: Unrolling,
    pragmas: Mapping[int, int],
    exact: Callable[[Context], object] | None = None,
    heat: Heat = UNMEASURED,
) -> list[tuple[int, str]]:
    """Return each pragma that could not be obeyed, with the reason."""
    tuning, refusals = Tuning(), []
    size = context.figures()[2]
    if context.level == 3:  # first, so that the copies are scheduled like any other code
        budget = max(int(unrolling.growth * size), tuning.least_budget * bool(unrolling.growth))
        run_over_functions(
            context, [each for each in FUNCTION_PASSES if each.name == "fold_offsets"]
        )
        refusals = _run_loop_passes(context, unrolling, pragmas, budget, heat).refusals
    if context.level >= LAYOUT_PASS.level and heat.calls:
        from pysched.passes.layout.arrange import lay_out_blocks

        lay_out_blocks(context, heat)
    run_over_functions(context, FUNCTION_PASSES)
    if context.level == 2:  # afterwards, so that they spend only bytes that really were saved
        saved = size - context.figures(is_open=True)[2]
        budget = min(saved, max(int(tuning.reinvested * saved), tuning.least_reinvested))
        if budget > 0:
            changed = _run_loop_passes(context, Unrolling(0, 1), pragmas, budget, heat).changed
            run_over_functions(context, FUNCTION_PASSES, changed)
    if exact:  # on the blocks as they will be, while their instructions may still move
        exact(context)
    run_over_functions(context, SLOT_PASSES)
    close_all_hazards(context)  # it trusts no earlier pass's nops
    return refusals


def _run_loop_passes(
    context: Context, unrolling: Unrolling, pragmas: Mapping[int, int], budget: int, heat: Heat
) -> "LoopPasses":
    from pysched.passes.loops.choose import LoopPasses

    passes = LoopPasses(context, pragmas, unrolling.threshold, unrolling.factor, budget, heat)
    for each in LOOP_PASSES:
        getattr(passes, each.name)()
    return passes

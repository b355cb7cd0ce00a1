"""Every pass, in its order. Each keeps a change only if the model finds it faster or smaller."""

from collections.abc import Callable, Iterable, Mapping

from pysched.flow.tuning import Heat, Tuning
from pysched.hints import TYPE_CHECKING, NamedTuple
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
PROFILE_PASSES = (
    Pass("lay_out_blocks",    2, FREE,   "once loops have their shape, and no slot is filled yet"),
    Pass("duplicate_tails",   3, FREE,   "the jumps that the layout has added"),
    Pass("lay_out_blocks",    3, FREE,   "the copies have branches of their own"),
)
FUNCTION_PASSES = (
    Pass("drop_fillers",      0, ANY,    "a nop would hide the stall that it covers"),
    Pass("drop_reloads",      2, FREE,   "a load is the best use of a free register"),
    Pass("drop_saves",        2, FREE,   "before any save moves, since this may shift their slots"),
    Pass("shrink_wrap",       2, FREE,   "while paths still have the blocks that they came with"),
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
LATE_PASSES = (  # with a profile
    Pass("sink_to_exits",     3, FREE,   "once it is known what fills a stall for nothing"),
    Pass("copy_traces",       3, FREE,   "the paths are as short as they will be"),
    Pass("lay_out_blocks",    3, FREE,   "both have added blocks"),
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

    def run_flow_passes(rows: Iterable[Pass], unrolling: Unrolling, budget: int) -> "LoopPasses":
        from pysched.passes.loops.choose import LoopPasses

        passes = LoopPasses(context, pragmas, unrolling.threshold, unrolling.factor, budget, heat)
        for each in rows:
            if each.level <= context.level:
                getattr(passes, each.name)()
        return passes

    tuning, refusals, hot = Tuning(), [], set[int]()
    size = context.figures()[2]
    guided = PROFILE_PASSES if heat.calls else ()
    if context.level == 3:  # first, so that the copies are scheduled like any other code
        share = tuning.early_budget if guided else 1
        least = tuning.least_budget / share * bool(unrolling.growth)
        budget = int(max(unrolling.growth * size, least))
        run_over_functions(
            context, [each for each in FUNCTION_PASSES if each.name == "fold_offsets"]
        )
        passes = run_flow_passes(LOOP_PASSES + guided, unrolling, int(budget * share))
        refusals, hot = passes.refusals, passes.hot if guided else hot
    elif guided:
        run_flow_passes(guided, unrolling, 0)
    if hot:
        run_over_functions(context, FUNCTION_PASSES, {*range(context.graph.function_count)} - hot)
        spare = int(budget * tuning.function_budget)
        run_over_functions(context, FUNCTION_PASSES, hot, spare)
        budget -= spare + max(context.figures(is_open=True)[2] - size, 0)
        changed = run_flow_passes(LATE_PASSES, unrolling, max(budget, 0)).changed
        run_over_functions(context, FUNCTION_PASSES, changed, spare)
    else:
        run_over_functions(context, FUNCTION_PASSES)
    if context.level == 2:  # afterwards, so that they spend only bytes that really were saved
        saved = size - context.figures(is_open=True)[2]
        budget = min(saved, max(int(tuning.reinvested * saved), tuning.least_reinvested))
        if context.has_short_jumps():  # a copy can push them out of reach of their short forms
            budget //= 3
        if budget > 0:
            changed = run_flow_passes(LOOP_PASSES, Unrolling(0, 1), budget).changed
            run_over_functions(context, FUNCTION_PASSES, changed)
    if exact:  # on the blocks as they will be, while their instructions may still move
        exact(context)
    run_over_functions(context, SLOT_PASSES)
    close_all_hazards(context)  # it trusts no earlier pass's nops
    return refusals

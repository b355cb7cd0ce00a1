"""Gathering the facts that passes need, and running the rows of order.py without the GIL."""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.computed_jumps cimport protect_computed_jumps
from pysched.flow.frames cimport find_frames
from pysched.flow.graph cimport Block, Function, Graph
from pysched.flow.liveness cimport find_liveness
from pysched.flow.origins cimport find_origins
from pysched.flow.pinning cimport pin_instructions
from pysched.flow.values cimport resolve_timings
from pysched.passes.block.commute cimport order_operands
from pysched.passes.block.copies cimport remove_copies
from pysched.passes.block.offsets cimport fold_offsets
from pysched.passes.block.reallocate cimport reallocate
from pysched.passes.block.spread cimport spread_registers
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.branches cimport Snapshot
from pysched.passes.context.editor cimport Totals
from pysched.passes.frame.reloads cimport drop_reloads
from pysched.passes.frame.shrink_wrap cimport drop_saves, wrap_saves
from pysched.passes.function.delay_slots cimport (
    close_hazards, drop_fillers, fill_from_target, find_fillers,
)
from pysched.passes.function.hoist cimport hoist_from_join, hoist_into
from pysched.passes.function.invariants cimport hoist_invariants
from pysched.passes.function.jumps cimport shorten_jumps
from pysched.passes.function.sink cimport sink_from

from pysched.flow.delay_loops import pin_delay_loops


cdef enum:
    MOST_STEPS = 32

ctypedef int (*BlockPass)(Context ctx, int32_t block) except -1 nogil

cdef struct PassRow:
    BlockPass run
    g.Freedom needs
    bint repeats

ANY, BLOCKS, FREE = g.VERBATIM, g.BLOCKS_ONLY, g.FREE
cdef dict PASSES = {
    "drop_fillers": <size_t>drop_fillers, "shorten_jumps": <size_t>shorten_jumps,
    "coalesce_copies": <size_t>remove_copies, "commute": <size_t>order_operands,
    "schedule_renaming": <size_t>schedule_and_rename, "sink": <size_t>sink_from,
    "hoist_invariants": <size_t>hoist_invariants, "hoist": <size_t>hoist_into,
    "hoist_from_join": <size_t>hoist_from_join, "schedule_blocks": <size_t>schedule_block,
    "fill_from_target": <size_t>fill_from_target, "fold_offsets": <size_t>fold_offsets,
    "drop_reloads": <size_t>drop_reloads,
    "drop_saves": <size_t>drop_saves, "shrink_wrap": <size_t>wrap_saves,
}


def prepare(Graph graph, int level, pragmas):
    """Analyse and time `graph`, which has its frequencies. `pragmas` has factors by statement."""
    cdef Context ctx = Context(graph, level)
    cdef int32_t index
    pin_delay_loops(graph, pragmas)
    find_frames(graph)
    protect_computed_jumps(graph)
    pin_instructions(graph)
    find_fillers(graph)
    if level >= 2:
        find_liveness(graph)
    with nogil:
        find_origins(graph)
        resolve_timings(graph)
        for index in range(graph.function_count):
            ctx.cost.time_function(&graph.functions[index])
    return ctx


def run_over_functions(Context ctx, passes, only=None, long long spare=0):
    """Run those of the context's level, all on one function before the next, or on `only` some.

    Together, the functions may grow by `spare` bytes.
    """
    cdef Snapshot snapshot = Snapshot(ctx.graph)
    cdef PassRow rows[MOST_STEPS]
    cdef int32_t index, count = 0, total = ctx.graph.function_count
    for each in [each for each in passes if each.level <= ctx.level]:
        rows[count] = PassRow(<BlockPass><size_t>PASSES[each.name], each.needs, each.repeats)
        count += 1
    cdef bytes wanted = bytes([only is None or each in only for each in range(total)])
    cdef const char *is_wanted = wanted
    spare = snapshot.credit = min(spare, 1 << 18)  # less than a branch out of reach counts for
    with nogil:
        for index in range(total if count else 0):
            if is_wanted[index]:
                ctx.editor.most_bytes = spare
                improve_function(ctx, snapshot, &ctx.graph.functions[index], rows, count)
                spare -= min(max(ctx.editor.totals.bytes, 0), spare)
    ctx.editor.most_bytes = 0


def close_all_hazards(Context ctx):
    close_hazards(ctx.graph)


cdef int improve_function(
    Context ctx, Snapshot snapshot, const Function *function, const PassRow *rows, int count
) except -1 nogil:
    cdef int index, changes = 0
    cdef bint is_free = function.freedom == g.FREE and ctx.level >= 2
    cdef bint may_fall_back = rows[count - 1].needs == g.BLOCKS_ONLY
    ctx.editor.totals = Totals(0, 0, 0)  # so it may also grow by what it has shrunk
    for index in range(count):
        if rows[index].needs == g.VERBATIM:
            each_block(ctx, function, &rows[index])
    if is_free and may_fall_back:
        snapshot.take(function)
    for index in range(count if is_free else 0):
        if rows[index].needs == g.FREE:
            changes += each_block(ctx, function, &rows[index]) * rows[index].repeats
    for index in range(count if changes else 0):
        if rows[index].repeats:
            each_block(ctx, function, &rows[index])
    if may_fall_back and function.freedom >= g.BLOCKS_ONLY:
        if not is_free or snapshot.restore_if_grown(function):
            each_block(ctx, function, &rows[count - 1])
    return 0


cdef int each_block(Context ctx, const Function *function, const PassRow *row) except -1 nogil:
    """Apply a pass in reverse postorder, and return how many changes it made."""
    cdef int32_t index, changes = 0
    for index in range(function.first_block, function.end_block):
        if ctx.graph.blocks[ctx.graph.ordered[index]].flags & g.REACHED or row.needs == g.VERBATIM:
            ctx.editor.commit()
            changes += row.run(ctx, ctx.graph.ordered[index])
    return changes


cdef inline int effort(const Block *block) noexcept nogil:
    return 6 if block.depth or block.count > 64 else 1


cdef int schedule_block(Context ctx, int32_t index) except -1 nogil:
    return ctx.reschedule(index, effort(&ctx.graph.blocks[index]))


cdef int schedule_and_rename(Context ctx, int32_t index) except -1 nogil:
    schedule_block(ctx, index)
    spread_registers(ctx, index, effort(&ctx.graph.blocks[index]))
    return reallocate(ctx, index, effort(&ctx.graph.blocks[index]))

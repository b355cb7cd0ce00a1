"""Moving instructions down: into later stalls, or onto the only path that needs them."""

from libc.stdint cimport uint32_t

from pysched._core cimport INDEPENDENT, dependence
from pysched.base.registers cimport RegisterSet, count_trailing_zeros, is_empty, overlap, unite
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.liveness cimport live_at
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.motion cimport (
    Crossing, Region, crossing_to, find_region, may_cross, may_leave_block,
)
from pysched.program.program cimport Instruction


cdef enum:
    SEARCHED = 16  # instructions at the end of a block
    MOST_TRIALS = 6


cdef int sink_from(Context ctx, int32_t head) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[head]
    cdef Region region
    cdef Crossing crossing
    cdef int member, index, outcome, moved = 0, trials = MOST_TRIALS
    cdef uint32_t leaves = loose_ends(ctx.graph, block), rest
    if not leaves:
        return 0
    find_region(ctx.graph, head, &region)
    for member in range(region.count):
        if (
            region.members[member].between
            and ctx.cost.room(&ctx.graph.blocks[region.members[member].block]) <= 0
        ):
            continue
        crossing = crossing_to(ctx.graph, &region, member)
        rest = leaves
        while rest and trials:
            index = block.count - 1 - count_trailing_zeros(rest)
            rest &= rest - 1
            outcome = try_sink(ctx, &region, member, &crossing, index)
            trials -= outcome == 0
            if outcome > 0:
                moved += 1
                rest = leaves = loose_ends(ctx.graph, block)
    return moved


cdef uint32_t loose_ends(Graph graph, const Block *block) noexcept nogil:
    """Return the instructions that could be last, one bit each, counting from the end."""
    cdef const Instruction *instruction
    cdef uint32_t leaves = 0
    cdef int index, later
    for index in range(max(block.count - SEARCHED, 0), block.count):
        instruction = instruction_in(graph, block, index)
        if not may_leave_block(instruction):
            continue
        for later in range(index + 1, block.count):
            if dependence(
                graph.target, graph.functions[block.function].memory, instruction,
                instruction_in(graph, block, later),
            ) != INDEPENDENT:
                break
        else:
            leaves |= 1 << (block.count - 1 - index)
    return leaves


cdef int try_sink(
    Context ctx, const Region *region, int member, const Crossing *crossing, int index
) except -3 nogil:
    """Return 1 if the move was made, 0 if it did not pay, and -1 if it is illegal or pointless."""
    cdef int32_t goal = region.members[member].block
    cdef Block *block = &ctx.graph.blocks[region.head]
    cdef int32_t number = block.entries[index].instruction
    cdef const Instruction *instruction = &ctx.graph.program.instructions[number]
    cdef RegisterSet needed = unite(crossing.live_aside, unite(crossing.uses, crossing.defs))
    if (
        overlap(instruction.defs, needed)
        or not may_cross(ctx.graph, region, member, crossing, instruction)
    ):
        return -1
    if (
        not is_empty(instruction.defs)
        and not overlap(instruction.defs, ctx.graph.blocks[goal].live_in)
    ):
        return -1
    if region.members[member].share > 0.99 and ctx.cost.waste(&ctx.graph.blocks[goal]) <= 0:
        return -1
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    cdef int32_t before = block.cycles + ctx.graph.blocks[goal].cycles
    cdef uint32_t rest = region.members[member].between | 1 << member
    while rest:
        ctx.editor.keep_alive(region.members[count_trailing_zeros(rest)].block, instruction.uses)
        rest &= rest - 1
    ctx.graph.remove(ctx.cost.take_out(region.head), index)
    ctx.cost.refresh(region.head)
    block = ctx.cost.take_out(goal)
    ctx.graph.insert(block, 0, number)
    block.live_in = live_at(ctx.graph, block, 0)
    ctx.cost.refresh(goal)
    ctx.reschedule(region.head, 0)
    ctx.reschedule(goal, 0)
    if (
        gained(ctx.editor, mark)
        and ctx.graph.blocks[region.head].cycles + block.cycles <= before
    ):
        return 1
    ctx.editor.undo(mark)
    return 0

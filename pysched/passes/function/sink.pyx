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


cdef int sink_from(BlockScheduler local, int32_t head) except -1 nogil:
    cdef const Block *block = &local.graph.blocks[head]
    cdef Region region
    cdef Crossing crossing
    cdef int member, index, outcome, moved = 0, trials = MOST_TRIALS
    cdef uint32_t leaves = loose_ends(local.graph, block), rest
    if not leaves:
        return 0
    find_region(local.graph, head, &region)
    for member in range(region.count):
        if (
            region.members[member].between
            and local.cost.room(&local.graph.blocks[region.members[member].block]) <= 0
        ):
            continue
        crossing = crossing_to(local.graph, &region, member)
        rest = leaves
        while rest and trials:
            index = block.count - 1 - count_trailing_zeros(rest)
            rest &= rest - 1
            outcome = try_sink(local, &region, member, &crossing, index)
            trials -= outcome == 0
            if outcome > 0:
                moved += 1
                rest = leaves = loose_ends(local.graph, block)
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
    BlockScheduler local, const Region *region, int member, const Crossing *crossing, int index
) except -3 nogil:
    """Return 1 if the move was made, 0 if it did not pay, and -1 if it is illegal or pointless."""
    cdef int32_t goal = region.members[member].block
    cdef Block *block = &local.graph.blocks[region.head]
    cdef int32_t number = block.entries[index].instruction
    cdef const Instruction *instruction = &local.graph.program.instructions[number]
    cdef RegisterSet needed = unite(crossing.live_aside, unite(crossing.uses, crossing.defs))
    if (
        overlap(instruction.defs, needed)
        or not may_cross(local.graph, region, member, crossing, instruction)
    ):
        return -1
    if (
        not is_empty(instruction.defs)
        and not overlap(instruction.defs, local.graph.blocks[goal].live_in)
    ):
        return -1
    if region.members[member].share > 0.99 and local.cost.waste(&local.graph.blocks[goal]) <= 0:
        return -1
    local.editor.make_room(0)
    cdef Mark mark = mark_of(local.editor)
    cdef int32_t before = block.cycles + local.graph.blocks[goal].cycles
    cdef uint32_t rest = region.members[member].between | 1 << member
    while rest:
        local.editor.keep_alive(region.members[count_trailing_zeros(rest)].block, instruction.uses)
        rest &= rest - 1
    local.graph.remove(local.cost.take_out(region.head), index)
    local.cost.refresh(region.head)
    block = local.cost.take_out(goal)
    local.graph.insert(block, 0, number)
    block.live_in = live_at(local.graph, block, 0)
    local.cost.refresh(goal)
    local.improve(region.head, 0)
    local.improve(goal, 0)
    if (
        gained(local.editor, mark)
        and local.graph.blocks[region.head].cycles + block.cycles <= before
    ):
        return 1
    local.editor.undo(mark)
    return 0

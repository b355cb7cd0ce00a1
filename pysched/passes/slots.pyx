"""Filling a delay slot with a copy of its target's first instruction, and jumping past that.

This is the last change to a function: a jump into the middle of a block is nothing that other
passes expect.
"""

from pysched._core cimport INDEPENDENT, dependence
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Graph, has_empty_slot, instruction_in
from pysched.flow.liveness cimport live_aside
from pysched.passes.editor cimport Mark, mark_of
from pysched.passes.labels cimport aim, is_plain_jump, new_label
from pysched.passes.region cimport is_harmless
from pysched.program cimport program as p
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, overlap


cdef enum:
    SEARCHED = 8


cdef bint can_fill_from_target(BlockScheduler local, const Block *block) noexcept nogil:
    if not has_empty_slot(local.graph, block) or not is_plain_jump(local.graph, block):
        return False
    cdef const Block *goal = &local.graph.blocks[block.successor[TAKEN]]
    return (
        goal.count > 0 and not goal.flags & g.FENCED
        and may_run_early(local, block, instruction_in(local.graph, goal, 0))
    )


cdef int fill_from_target(BlockScheduler local, int32_t index) except -1 nogil:
    cdef Block *block = &local.graph.blocks[index]
    if not has_empty_slot(local.graph, block) or not is_plain_jump(local.graph, block):
        return False
    cdef Block *goal = &local.graph.blocks[block.successor[TAKEN]]
    local.editor.make_room(1)
    if not can_fill_from_target(local, block) and not bring_forward(local, block):
        return False
    cdef Mark mark = mark_of(local.editor)
    cdef int32_t cycles = block.cycles, size = block.bytes + block.edge_nops[NEXT]
    cdef float stall = block.stall[NEXT]
    local.cost.take_out(index)
    local.graph.insert(block, block.count, local.editor.copy(goal.entries[0].instruction))
    block.skips_first = True
    local.cost.refresh(index)
    if block.cycles > cycles or block.stall[NEXT] > stall or block.is_illegal or (
        block.bytes + block.edge_nops[NEXT] + block.edge_nops[TAKEN] > size
    ):
        local.editor.undo(mark)
        return False
    if goal.skip_label == NONE:
        goal.skip_label = new_label(local.editor)
        goal.flags |= g.SKIPPED_INTO
    aim(local.editor, block.jump, goal.skip_label)
    return True


cdef int bring_forward(BlockScheduler local, const Block *block) except -1 nogil:
    """Put first in the target an instruction that may run early, if that costs nothing."""
    cdef int32_t index, number, target = block.successor[TAKEN]
    cdef Block *goal = &local.graph.blocks[target]
    cdef Mark mark = mark_of(local.editor)
    if goal.flags & (g.FENCED | g.SKIPPED_INTO):
        return False
    for index in range(1, min(goal.count - goal.skips_first, <int>SEARCHED)):
        if (
            may_run_early(local, block, instruction_in(local.graph, goal, index))
            and is_independent(local.graph, goal, index)
        ):
            number = goal.entries[index].instruction
            local.graph.remove(local.cost.take_out(target), index)
            local.graph.insert(goal, 0, number)
            local.cost.refresh(target)
            if (
                local.editor.totals.cost <= mark.totals.cost + 1e-7
                and can_fill_from_target(local, block)
            ):
                return True
            local.editor.undo(mark)
    return False


cdef bint is_independent(Graph graph, const Block *block, int index) noexcept nogil:
    cdef int earlier
    for earlier in range(index):
        if dependence(
            graph.target, graph.functions[block.function].memory,
            instruction_in(graph, block, earlier), instruction_in(graph, block, index),
        ) != INDEPENDENT:
            return False
    return True


cdef bint may_run_early(
    BlockScheduler local, const Block *block, const Instruction *first
) noexcept nogil:
    # A second copy of one half of an address would break the pairs that loaders need.
    if first.flags & (t.NO_SLOT | t.PINNED | p.STAYS_IN_BLOCK) or first.reference != NONE:
        return False
    if block.successor[NEXT] == NONE and not block.flags & g.FALLS_OFF:
        return True
    if first.flags & p.SAVES or overlap(first.defs, live_aside(local.graph, block, TAKEN)):
        return False
    return is_harmless(local.graph, block, first)

"""Filling a delay slot with a copy of its target's first instruction, and jumping past that.

This is the last change to a function: a jump into the middle of a block is nothing that other
passes expect.
"""

from pysched._pipeline cimport hazard_gap
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, has_empty_slot, instruction_in
from pysched.flow.liveness cimport live_aside
from pysched.passes.editor cimport Mark, mark_of
from pysched.passes.labels cimport aim, is_plain_jump, new_label
from pysched.passes.region cimport is_harmless
from pysched.program cimport program as p
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, overlap, unite


cdef int fill_from_target(BlockScheduler local, int32_t index) except -1 nogil:
    cdef Block *block = &local.graph.blocks[index]
    if not has_empty_slot(local.graph, block) or not is_plain_jump(local.graph, block):
        return False
    cdef Block *goal = &local.graph.blocks[block.successor[TAKEN]]
    local.editor.make_room(1)
    if goal.count == 0 or goal.flags & g.FENCED or not may_run_early(local, block, instruction_in(local.graph, goal, 0)):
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


cdef bint may_run_early(BlockScheduler local, const Block *block, const Instruction *first) noexcept nogil:
    # A second copy of one half of an address would break the pairs that loaders need.
    if first.flags & (t.NO_SLOT | t.PINNED | p.STAYS_IN_BLOCK) or first.reference != NONE:
        return False
    if block.successor[NEXT] == NONE and not block.flags & g.FALLS_OFF:
        return True
    if first.flags & p.SAVES or overlap(first.defs, live_aside(local.graph, block, TAKEN)):
        return False
    return is_harmless(local.graph, block, first)

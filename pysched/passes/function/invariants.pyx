"""Moving in front of a loop what it computes anew on every turn, if a register is free."""

from pysched.base.registers cimport (
    NONE, RegisterSet, is_empty, no_registers, overlap, pop_unit, unite, without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Graph, following_edge, instruction_in
from pysched.flow.liveness cimport live_at, live_out, stable_across
from pysched.flow.loops cimport is_inside
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.motion cimport is_harmless, may_leave_block
from pysched.passes.context.rename cimport Web, rename_web, web_of
from pysched.passes.function.hoist cimport deposit
from pysched.program.program cimport READ_ONLY_MEMORY, Instruction
from pysched.tables cimport target as t


cdef enum:
    MOST_BLOCKS = 96
    MOST_INSTRUCTIONS = 600
    MOST_LEVELS = 2  # of loops inside it, so that a deep nest takes linear time


cdef struct Nest:
    int32_t count, before  # `before` is the one block from which it is entered
    int32_t blocks[MOST_BLOCKS]
    RegisterSet written, free


cdef int hoist_invariants(BlockScheduler local, int32_t header) except -1 nogil:
    cdef Nest loop
    cdef const Block *block
    cdef int32_t member, index, moved = 0
    if (
        not local.graph.blocks[header].flags & g.LOOP_HEADER
        or not survey(local.graph, header, &loop)
    ):
        return 0
    for member in range(loop.count):
        block, index = &local.graph.blocks[loop.blocks[member]], 0
        if block.frequency < local.graph.tuning.invariant_gain * local.graph.blocks[loop.before].frequency:
            continue
        while index < block.count and not is_empty(loop.free):
            if try_hoisting(local, &loop, loop.blocks[member], index):
                moved += 1
                index = 0
            else:
                index += 1
    return moved


cdef bint survey(Graph graph, int32_t header, Nest *loop) noexcept nogil:
    """List the loop's blocks and what it leaves alone. Fail unless it has one way in."""
    cdef const g.Function *function = &graph.functions[graph.blocks[header].function]
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t edge, index, done = 0, size = 0
    cdef int32_t deepest = graph.blocks[header].depth + MOST_LEVELS
    loop.count, loop.before, loop.blocks[0] = 1, NONE, header
    loop.written, loop.free = no_registers(), function.spare
    while done < loop.count:
        block = &graph.blocks[loop.blocks[done]]
        size += block.count
        if g.is_sealed(block) or size > MOST_INSTRUCTIONS or block.depth > deepest:
            return False
        edge = block.first_edge
        while edge != NONE:
            if done == 0 and loop.before == NONE and not is_inside(graph, edge >> 1, header):
                loop.before = edge >> 1
            elif not is_inside(graph, edge >> 1, header) or not enlist(loop, edge >> 1):
                return False
            edge = following_edge(graph, edge)
        loop.free = without(loop.free, unite(block.live_in, live_out(graph, block)))
        for index in range(block.count):
            instruction = instruction_in(graph, block, index)
            if instruction.flags & t.PINNED:
                return False
            loop.written = unite(loop.written, instruction.defs)
        if block.flags & g.CALL_EXIT:
            loop.written = unite(
                loop.written, without(graph.target.abi.everything, stable_across(graph, block))
            )
        done += 1
    if loop.before == NONE:
        return False
    block = &graph.blocks[loop.before]
    loop.free = without(loop.free, unite(loop.written, live_out(graph, block)))
    return g.has_place(block) and not block.flags & g.CALL_EXIT


cdef bint enlist(Nest *loop, int32_t block) noexcept nogil:
    cdef int index
    for index in range(loop.count):
        if loop.blocks[index] == block:
            return True
    if loop.count == MOST_BLOCKS:
        return False
    loop.blocks[loop.count] = block
    loop.count += 1
    return True


cdef int try_hoisting(
    BlockScheduler local, Nest *loop, int32_t source, int32_t index
) except -1 nogil:
    cdef Block *block = &local.graph.blocks[source]
    cdef int32_t member, number = block.entries[index].instruction
    cdef const Instruction *instruction = &local.graph.program.instructions[number]
    cdef Web web
    if overlap(instruction.uses, loop.written) or not may_leave_block(instruction):
        return False
    if instruction.flags & t.LOADS and instruction.region != READ_ONLY_MEMORY:
        return False
    if not is_harmless(local.graph, &local.graph.blocks[loop.before], instruction):
        return False
    if (
        not web_of(
            local.graph, &web, source, index, live_at(local.graph, block, index + 1), loop.free
        )
        or web.writers > 1
    ):
        return False
    local.editor.make_room(0)
    cdef Mark mark = mark_of(local.editor)
    if not rename_web(local.editor, &web, pop_unit(&web.choices)):
        return False
    local.graph.remove(local.cost.take_out(source), index)
    local.cost.refresh(source)
    for member in range(loop.count):
        local.editor.keep_alive(loop.blocks[member], instruction.defs)
    if deposit(local, loop.before, number):
        local.improve(source, 0)
        if gained(local.editor, mark):
            loop.free = without(loop.free, instruction.defs)
            return True
    local.editor.undo(mark)
    return False

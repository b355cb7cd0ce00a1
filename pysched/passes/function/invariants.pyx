"""Moving in front of a loop what it computes anew on every turn, if a register is free."""

from pysched.base.registers cimport NONE, RegisterSet, is_empty, overlap, pop_unit, unite, without
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, following_edge, instruction_in
from pysched.flow.liveness cimport live_at, live_out, stable_across
from pysched.flow.loops cimport Loop
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.motion cimport is_harmless, may_leave_block
from pysched.passes.context.rename cimport Web, rename_web, web_of
from pysched.passes.function.hoist cimport deposit
from pysched.program.program cimport READ_ONLY_MEMORY, Instruction
from pysched.tables cimport target as t


cdef enum:
    LARGEST_LOOP = 600  # instructions
    MOST_LEVELS = 2     # of loops inside it, so that a deep nest takes linear time

cdef struct Hoisting:
    int32_t before  # the one block from which the loop is entered
    RegisterSet written, free


cdef int hoist_invariants(Context ctx, int32_t header) except -1 nogil:
    cdef Hoisting nest
    cdef const Block *block
    cdef int32_t member, index, moved = 0
    if not ctx.graph.blocks[header].flags & g.LOOP_HEADER:
        return 0
    if not ctx.loop.collect(header, MOST_LEVELS) or not find_room(ctx.loop, &nest):
        return 0
    cdef float least = ctx.graph.tuning.invariant_gain * ctx.graph.blocks[nest.before].frequency
    for member in range(ctx.loop.count):
        block, index = &ctx.graph.blocks[ctx.loop.members[member]], 0
        while block.frequency >= least and index < block.count and not is_empty(nest.free):
            if try_hoisting(ctx, &nest, ctx.loop.members[member], index):
                moved += 1
                index = 0
            else:
                index += 1
    return moved


cdef bint find_room(Loop loop, Hoisting *nest) noexcept nogil:
    """Find the registers that the loop leaves alone. Fail unless it has one way in."""
    cdef const Block *block = &loop.graph.blocks[loop.header]
    cdef int32_t member, index, edge = block.first_edge
    nest.before, nest.written = NONE, loop.defs
    nest.free = loop.graph.functions[block.function].spare
    while edge != NONE:
        if not loop.holds(edge >> 1):
            if nest.before != NONE:
                return False
            nest.before = edge >> 1
        edge = following_edge(loop.graph, edge)
    if nest.before == NONE or not loop.is_regular or loop.size > LARGEST_LOOP:
        return False
    for member in range(loop.count):
        block = &loop.graph.blocks[loop.members[member]]
        nest.free = without(nest.free, unite(block.live_in, live_out(loop.graph, block)))
        for index in range(block.count):
            if instruction_in(loop.graph, block, index).flags & t.PINNED:
                return False
        if g.is_sealed(block):
            return False
        if block.flags & g.CALL_EXIT:
            nest.written = unite(
                nest.written,
                without(loop.graph.target.abi.everything, stable_across(loop.graph, block)),
            )
    block = &loop.graph.blocks[nest.before]
    nest.free = without(nest.free, unite(nest.written, live_out(loop.graph, block)))
    return g.has_place(block) and not block.flags & g.CALL_EXIT


cdef int try_hoisting(
    Context ctx, Hoisting *nest, int32_t source, int32_t index
) except -1 nogil:
    cdef Block *block = &ctx.graph.blocks[source]
    cdef int32_t member, number = block.entries[index].instruction
    cdef const Instruction *instruction = &ctx.graph.program.instructions[number]
    cdef Web web
    if overlap(instruction.uses, nest.written) or not may_leave_block(instruction):
        return False
    if instruction.flags & t.LOADS and instruction.region != READ_ONLY_MEMORY:
        return False
    if not is_harmless(ctx.graph, &ctx.graph.blocks[nest.before], instruction):
        return False
    if (
        not web_of(
            ctx.graph, &web, source, index, live_at(ctx.graph, block, index + 1), nest.free
        )
        or web.writers > 1
    ):
        return False
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    if not rename_web(ctx.editor, &web, pop_unit(&web.choices)):
        return False
    ctx.graph.remove(ctx.cost.take_out(source), index)
    ctx.cost.refresh(source)
    for member in range(ctx.loop.count):
        ctx.editor.keep_alive(ctx.loop.members[member], instruction.defs)
    if deposit(ctx, nest.before, number):
        ctx.reschedule(source, 0)
        if gained(ctx.editor, mark):
            nest.free = without(nest.free, instruction.defs)
            return True
    ctx.editor.undo(mark)
    return False

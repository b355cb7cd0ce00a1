"""Taking out jumps that only lead to other jumps, each of which costs a cycle and often a nop."""

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, instruction_in, jump_index
from pysched.flow.movable cimport is_reordered
from pysched.passes.context.branches cimport can_reach, invert, is_plain_jump, retarget
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.program cimport program as p
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    LONGEST_CHAIN = 4


cdef int shorten_jumps(Context ctx, int32_t index) except -1 nogil:
    cdef Block *block = &ctx.graph.blocks[index]
    for _ in range(LONGEST_CHAIN):
        if not is_plain_jump(ctx.graph, block):
            break
        ctx.editor.commit()
        ctx.editor.make_room(2)
        if not (thread(ctx, index) or turn_round(ctx, index) or absorb(ctx, index)):
            break
    return 0


cdef inline bint is_bare_jump(Graph graph, const Block *block) noexcept nogil:
    return block.count == 1 and is_plain_jump(graph, block) and not branches_at(graph, block)


cdef inline bint follows(Graph graph, int32_t block, int32_t next_block) noexcept nogil:
    """Whether control would fall straight from the one into the other."""
    return next_block == block + 1 and not graph.blocks[next_block].flags & g.PADDED and (
        graph.blocks[next_block].function == graph.blocks[block].function
    )


cdef int thread(Context ctx, int32_t index) except -1 nogil:
    """`jump A` ... `A: jump B` becomes `jump B`."""
    cdef Block *block = &ctx.graph.blocks[index]
    cdef int32_t middle = block.successor[TAKEN]
    if (
        not is_bare_jump(ctx.graph, &ctx.graph.blocks[middle])
        or ctx.graph.blocks[middle].flags & g.FENCED
    ):
        return False
    cdef int32_t goal = ctx.graph.blocks[middle].successor[TAKEN]
    if (
        goal == middle
        or not can_reach(
            ctx.graph, block, &ctx.graph.program.instructions[block.jump],
            &ctx.graph.blocks[goal]
        )
    ):
        return False
    cdef Mark mark = mark_of(ctx.editor)
    ctx.cost.take_out(index)
    retarget(ctx.editor, index, goal)
    ctx.cost.refresh(index)
    return settle(ctx, mark, middle)


cdef int turn_round(Context ctx, int32_t index) except -1 nogil:
    """`if c: jump A; jump B; A:` becomes `if not c: jump B`."""
    cdef Block *block = &ctx.graph.blocks[index]
    cdef int32_t middle = block.successor[NEXT], over = block.successor[TAKEN]
    if middle == NONE or not follows(ctx.graph, middle, over):
        return False
    if (
        not g.has_one_way_in(&ctx.graph.blocks[middle])
        or not is_bare_jump(ctx.graph, &ctx.graph.blocks[middle])
        or ctx.graph.blocks[middle].flags & g.NAMED  # its jump would stay, and be fallen into
    ):
        return False
    cdef int32_t goal = ctx.graph.blocks[middle].successor[TAKEN]
    cdef Mark mark = mark_of(ctx.editor)
    ctx.cost.take_out(index)
    if goal == middle or not turn_to(ctx, block, &ctx.graph.blocks[goal]):
        ctx.editor.undo(mark)
        return False
    retarget(ctx.editor, index, goal)
    ctx.editor.link(index, NEXT, over)
    block.taken_share = 1 - block.taken_share
    ctx.cost.refresh(index)
    return settle(ctx, mark, middle)


cdef int turn_to(Context ctx, const Block *block, const Block *goal) except -1 nogil:
    cdef Instruction *jump = ctx.editor.instruction(block.jump)
    return invert(ctx.graph.target, jump) and can_reach(ctx.graph, block, jump, goal)


cdef int absorb(Context ctx, int32_t index) except -1 nogil:
    """A jump to a block that does nothing but return, or test and come back, does that itself."""
    cdef Block *block = &ctx.graph.blocks[index]
    cdef int32_t middle = block.successor[TAKEN], place = jump_index(block)
    cdef const Block *other = &ctx.graph.blocks[middle]
    if (
        branches_at(ctx.graph, block) or other.jump == NONE or other.flags & g.FENCED
        or middle == index
    ):
        return False
    cdef bint returns = other.flags & g.RETURN_EXIT != 0
    if jump_index(other) or not (returns or (
        is_plain_jump(ctx.graph, other) and other.successor[NEXT] != NONE
        and follows(ctx.graph, index, other.successor[TAKEN])
    )):
        return False
    cdef const Instruction *instruction
    cdef int position
    for position in range(other.count):
        instruction = instruction_in(ctx.graph, other, position)
        if instruction.flags & (t.PINNED | p.FIXED_OPERANDS | p.ANCHORED) or (position and (
            instruction.reference != NONE or (instruction.flags & p.SAVES and not returns)
        )):
            return False
    if place + 1 < block.count and instruction_in(ctx.graph, block, place + 1).flags & t.PINNED:
        return False
    cdef Mark mark = mark_of(ctx.editor)
    ctx.cost.take_out(index)
    ctx.editor.delete(block, place)
    for position in range(other.count):
        ctx.graph.insert(
            block, block.count, ctx.editor.copy(other.entries[position].instruction)
        )
    block.jump = block.entries[block.count - other.count].instruction
    # No unwind rule follows a copy, which does no harm as long as it is last.
    cdef Instruction *last = instruction_in(ctx.graph, block, block.count - 1)
    last.flags |= t.PINNED if last.flags & p.SAVES else 0
    block.exit_reads, block.stack_offset = other.exit_reads, other.stack_offset
    if returns:
        block.flags |= g.RETURN_EXIT
        ctx.editor.link(index, TAKEN, NONE)
    elif turn_to(ctx, block, &ctx.graph.blocks[other.successor[NEXT]]):
        block.taken_share = 1 - other.taken_share
        ctx.editor.link(index, NEXT, other.successor[TAKEN])
        retarget(ctx.editor, index, other.successor[NEXT])
    else:
        ctx.editor.undo(mark)
        return False
    ctx.cost.refresh(index)
    ctx.reschedule(index, 0)
    return settle(ctx, mark, middle)


cdef int settle(Context ctx, Mark mark, int32_t bypassed) except -1 nogil:
    """Empty a block that nothing reaches any more, and keep the change if it fits."""
    cdef Block *block = &ctx.graph.blocks[bypassed]
    cdef int32_t function = block.function
    if block.predecessor_count == 0 and not g.is_sealed(block) and not block.flags & g.NAMED and (
        block.count == 1 or not instruction_in(ctx.graph, block, 1).flags & p.SAVES
    ):
        ctx.cost.take_out(bypassed)
        while block.count:
            ctx.editor.delete(block, 0)
        block.jump = NONE
        block.flags &= ~g.UNKNOWN_EXIT
        ctx.editor.link(bypassed, TAKEN, NONE)
        ctx.editor.link(bypassed, NEXT, NONE)
        ctx.cost.refresh(bypassed)
    if (
        ctx.editor.totals.faults <= mark.totals.faults
        and ctx.editor.totals.bytes <= mark.totals.bytes
        # A layout may have added the jump, to make a branch cheaper.
        and (ctx.editor.totals.cost < mark.totals.cost or not is_reordered(ctx.graph, function))
    ):
        return True
    ctx.editor.undo(mark)
    return False

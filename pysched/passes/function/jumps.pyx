"""Taking out jumps that only lead to other jumps, each of which costs a cycle and often a nop."""

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, instruction_in, jump_index
from pysched.passes.context.branches cimport can_reach, is_plain_jump, retarget
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.program cimport program as p
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    LONGEST_CHAIN = 4


cdef int shorten_jumps(BlockScheduler local, int32_t index) except -1 nogil:
    cdef Block *block = &local.graph.blocks[index]
    for _ in range(LONGEST_CHAIN):
        if not is_plain_jump(local.graph, block):
            break
        local.editor.make_room(2)
        if not (thread(local, index) or turn_round(local, index) or absorb(local, index)):
            break
    return 0


cdef inline bint is_bare_jump(Graph graph, const Block *block) noexcept nogil:
    return block.count == 1 and is_plain_jump(graph, block) and is_unconditional(graph, block)


cdef inline bint is_unconditional(Graph graph, const Block *block) noexcept nogil:
    return not graph.program.instructions[block.jump].flags & t.CONDITIONAL


cdef inline bint follows(Graph graph, int32_t block, int32_t next_block) noexcept nogil:
    """Whether control would fall straight from the one into the other."""
    return next_block == block + 1 and not graph.blocks[next_block].flags & g.PADDED and (
        graph.blocks[next_block].function == graph.blocks[block].function
    )


cdef int thread(BlockScheduler local, int32_t index) except -1 nogil:
    """`jump A` ... `A: jump B` becomes `jump B`."""
    cdef Block *block = &local.graph.blocks[index]
    cdef int32_t middle = block.successor[TAKEN]
    if (
        not is_bare_jump(local.graph, &local.graph.blocks[middle])
        or local.graph.blocks[middle].flags & g.FENCED
    ):
        return False
    cdef int32_t goal = local.graph.blocks[middle].successor[TAKEN]
    if (
        goal == middle
        or not can_reach(
            local.graph, block, &local.graph.program.instructions[block.jump],
            &local.graph.blocks[goal]
        )
    ):
        return False
    cdef Mark mark = mark_of(local.editor)
    local.cost.take_out(index)
    retarget(local.editor, index, goal)
    local.cost.refresh(index)
    return settle(local, mark, middle)


cdef int turn_round(BlockScheduler local, int32_t index) except -1 nogil:
    """`if c: jump A; jump B; A:` becomes `if not c: jump B`."""
    cdef Block *block = &local.graph.blocks[index]
    cdef int32_t middle = block.successor[NEXT], over = block.successor[TAKEN]
    if middle == NONE or not follows(local.graph, middle, over):
        return False
    if (
        not g.has_one_way_in(&local.graph.blocks[middle])
        or not is_bare_jump(local.graph, &local.graph.blocks[middle])
    ):
        return False
    cdef int32_t goal = local.graph.blocks[middle].successor[TAKEN]
    cdef Mark mark = mark_of(local.editor)
    local.cost.take_out(index)
    if goal == middle or not invert(local, block, &local.graph.blocks[goal]):
        local.editor.undo(mark)
        return False
    retarget(local.editor, index, goal)
    local.editor.link(index, NEXT, over)
    block.taken_share = 1 - block.taken_share
    local.cost.refresh(index)
    return settle(local, mark, middle)


cdef int invert(BlockScheduler local, const Block *block, const Block *goal) except -1 nogil:
    cdef Instruction *jump = local.editor.instruction(block.jump)
    cdef int32_t row = local.graph.target.rows[jump.row].opposite
    if row == NONE:
        return False
    jump.row, jump.form = row, local.graph.target.rows[row].form
    jump.timing = local.graph.target.rows[row].timing
    jump.opens, jump.closes = (
        local.graph.target.rows[row].opens, local.graph.target.rows[row].closes
    )
    return can_reach(local.graph, block, jump, goal)


cdef int absorb(BlockScheduler local, int32_t index) except -1 nogil:
    """A jump to a block that does nothing but return, or test and come back, does that itself."""
    cdef Block *block = &local.graph.blocks[index]
    cdef int32_t middle = block.successor[TAKEN], place = jump_index(block)
    cdef const Block *other = &local.graph.blocks[middle]
    if (
        not is_unconditional(local.graph, block) or other.jump == NONE or other.flags & g.FENCED
        or middle == index
    ):
        return False
    cdef bint returns = other.flags & g.RETURN_EXIT != 0
    if jump_index(other) or not (returns or (
        is_plain_jump(local.graph, other) and other.successor[NEXT] != NONE
        and follows(local.graph, index, other.successor[TAKEN])
    )):
        return False
    cdef const Instruction *instruction
    cdef int position
    for position in range(other.count):
        instruction = instruction_in(local.graph, other, position)
        if instruction.flags & (t.PINNED | p.FIXED_OPERANDS | p.ANCHORED) or (position and (
            instruction.reference != NONE or (instruction.flags & p.SAVES and not returns)
        )):
            return False
    if place + 1 < block.count and instruction_in(local.graph, block, place + 1).flags & t.PINNED:
        return False
    cdef Mark mark = mark_of(local.editor)
    local.cost.take_out(index)
    local.editor.delete(block, place)
    for position in range(other.count):
        local.graph.insert(
            block, block.count, local.editor.copy(other.entries[position].instruction)
        )
    block.jump = block.entries[block.count - other.count].instruction
    # No unwind rule follows a copy, which does no harm as long as it is last.
    cdef Instruction *last = instruction_in(local.graph, block, block.count - 1)
    last.flags |= t.PINNED if last.flags & p.SAVES else 0
    block.exit_reads, block.stack_offset = other.exit_reads, other.stack_offset
    if returns:
        block.flags |= g.RETURN_EXIT
        local.editor.link(index, TAKEN, NONE)
    elif invert(local, block, &local.graph.blocks[other.successor[NEXT]]):
        block.taken_share = 1 - other.taken_share
        local.editor.link(index, NEXT, other.successor[TAKEN])
        retarget(local.editor, index, other.successor[NEXT])
    else:
        local.editor.undo(mark)
        return False
    local.cost.refresh(index)
    local.improve(index, 0)
    return settle(local, mark, middle)


cdef int settle(BlockScheduler local, Mark mark, int32_t bypassed) except -1 nogil:
    """Empty a block that nothing reaches any more, and keep the change if it fits."""
    cdef Block *block = &local.graph.blocks[bypassed]
    if block.predecessor_count == 0 and not g.is_sealed(block) and not block.flags & g.NAMED and (
        block.count == 1 or not instruction_in(local.graph, block, 1).flags & p.SAVES
    ):
        local.cost.take_out(bypassed)
        while block.count:
            local.editor.delete(block, 0)
        block.jump = NONE
        block.flags &= ~g.UNKNOWN_EXIT
        local.editor.link(bypassed, TAKEN, NONE)
        local.editor.link(bypassed, NEXT, NONE)
        local.cost.refresh(bypassed)
    elif (
        block.predecessor_count == 0 and not g.is_sealed(block)
        and local.graph.blocks[bypassed - 1].successor[NEXT] == bypassed + 1
    ):
        local.editor.undo(mark)
        return False
    if (
        local.editor.totals.faults <= mark.totals.faults
        and local.editor.totals.bytes <= mark.totals.bytes
    ):
        return True
    local.editor.undo(mark)
    return False

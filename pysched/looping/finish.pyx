"""Making a Draft whole again: its jumps, liveness, costs and labels."""

from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, share_of
from pysched.flow.liveness cimport live_at
from pysched.looping.draft cimport FALLEN_INTO, OPEN, block_in, jump_of
from pysched.looping.synthesis cimport invert
from pysched.passes.cost cimport expected_cycles
from pysched.passes.labels cimport retarget
from pysched.passes.spread cimport spread_registers
from pysched.program.instructions cimport rule_of
from pysched.tables.registers cimport NONE, RegisterSet, no_registers, within
from pysched.tables.target cimport OperandRule


cdef enum:
    VARIANTS = 2


cdef inline bint is_dead(const Block *block) noexcept nogil:
    return block.predecessor_count == 0 and not block.flags & g.ENTRY_POINT


cdef inline bint is_gone(const Block *block) noexcept nogil:
    return is_dead(block) and block.count == 0 and not block.flags & g.FENCED


cdef int32_t falls_into(Draft draft, int32_t number) noexcept nogil:
    """Return the block that would run after this one if it did not jump, or NONE."""
    cdef const Block *block
    while draft.following[number] != NONE:
        number = draft.following[number]
        block = block_in(draft, number)
        if block.flags & (g.PADDED | g.FENCED) and not block.flags & FALLEN_INTO:
            break
        if not is_gone(block):
            return number
    return NONE


cdef int join_blocks(Draft draft) except -1 nogil:
    """Empty the new blocks that nothing reaches, and join those that always run in a row."""
    cdef Block *block
    cdef Block *later
    cdef int32_t index, number, other, position
    for number in range(draft.first_new, draft.graph.block_count):
        if is_dead(block_in(draft, number)):
            draft.empty(number)
    for index in range(draft.open_count):
        number = draft.opened[index]
        block = block_in(draft, number)
        while block.jump == NONE and block.successor[NEXT] >= draft.first_new:
            other = block.successor[NEXT]
            later = block_in(draft, other)
            if later.predecessor_count != 1 or other != falls_into(draft, number):
                break
            for position in range(later.count):
                draft.append(number, later.entries[position].instruction)
            draft.branch(number, later.successor[TAKEN], later.successor[NEXT], later.taken_share)
            later.count, later.jump = 0, NONE
            draft.empty(other)
    return 0


cdef void update_liveness(Draft draft) noexcept nogil:
    """What was live in the old blocks still covers what is."""
    cdef Block *block
    cdef RegisterSet live
    cdef int32_t number
    cdef bint changed = True
    for number in range(draft.first_new, draft.graph.block_count):
        block_in(draft, number).live_in = no_registers()
    while changed:
        changed = False
        for number in range(draft.graph.block_count - 1, draft.first_new - 1, -1):
            block = block_in(draft, number)
            live = live_at(draft.graph, block, 0)
            changed |= not within(live, block.live_in)
            block.live_in = live


cdef int add_jumps(Draft draft, int32_t number) except -1 nogil:
    cdef Block *block = block_in(draft, number)
    cdef int32_t goal, extra, after = falls_into(draft, number)
    if block.successor[NEXT] == NONE or block.successor[NEXT] == after:
        return 0
    if block.jump == NONE:
        draft.append_made(
            number, model_for(draft), draft.kit.jump, draft.kit.zero, draft.kit.zero, draft.kit.zero
        )
        return draft.branch(number, block.successor[NEXT], NONE, 1)
    if block.successor[TAKEN] == after or block.taken_share < 0.5:
        if invert(draft.graph.target, draft.editor.instruction(block.jump)):
            draft.branch(
                number, block.successor[NEXT], block.successor[TAKEN], 1 - block.taken_share
            )
    goal = block.successor[NEXT]
    if goal != after:
        extra = draft.add_after(number, number, block.frequency * share_of(block, NEXT))
        draft.branch(extra, NONE, goal, 0)
        draft.editor.link(number, NEXT, extra)
    return 0


cdef int32_t model_for(Draft draft) noexcept nogil:
    """Return an instruction of the changed code, whose modes and source line a new jump takes."""
    cdef const Block *block
    cdef int32_t index
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        if block.count:
            return block.entries[block.count - 1].instruction
    return draft.graph.instruction_at[block_in(draft, draft.opened[0]).last_statement]


cdef int tidy(BlockScheduler local, int32_t block) except -1 nogil:
    local.improve(block, VARIANTS)
    return spread_registers(local, block, VARIANTS)


cdef Outcome finish(Draft draft) except * nogil:
    """Close and schedule the blocks. The caller then keeps or abandons the draft."""
    cdef const Block *block
    cdef int32_t index = 0, number
    while index < draft.open_count and not draft.has_failed:
        add_jumps(draft, draft.opened[index])
        index += 1
    if draft.has_failed:
        return Outcome(0, 0, False)
    update_liveness(draft)
    for index in range(draft.open_count):
        block_in(draft, draft.opened[index]).flags &= ~OPEN
        draft.local.cost.time_block(block_in(draft, draft.opened[index]))
    for index in range(draft.open_count):
        draft.local.cost.time_edges(block_in(draft, draft.opened[index]), 3)
        draft.local.cost.count(block_in(draft, draft.opened[index]), 1)
    for index in range(draft.open_count):
        number = draft.opened[index]
        if number < draft.first_new:  # what leads to it may stall differently now
            draft.local.cost.take_out(number)
            draft.local.cost.refresh(number)
    for index in range(draft.open_count):
        tidy(draft.local, draft.opened[index])
    cdef double saved = draft.former_cycles
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        saved -= block.frequency * expected_cycles(block)
        # A lone jump's slot will be filled from its goal.
        if block.count == 1 and block.successor[NEXT] == NONE and block.flags & g.ADDED:
            saved += block.frequency * (block.cycles - 1)
    return Outcome(
        saved, draft.editor.totals.bytes - draft.mark.totals.bytes,
        draft.editor.totals.faults <= draft.mark.totals.faults,
    )


cdef int keep(Draft draft) except -1 nogil:
    """Point the jumps at their blocks. If one cannot reach, abandon the draft and return False."""
    cdef const Block *block
    cdef const Block *goal
    cdef int32_t index, far_before = far_jumps(draft, True)
    cdef bint fits = far_jumps(draft, False) <= far_before
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        if block.jump != NONE:
            goal = block_in(draft, block.successor[TAKEN])
            fits &= reaches(draft.graph, block) and (
                goal.label != NONE or (g.has_place(goal) and not goal.flags & g.FENCED)
            )
    if not fits:
        draft.abandon()
        set_addresses(draft)
        return False
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        if block.jump != NONE:
            goal = block_in(draft, block.successor[TAKEN])
            if (
                goal.label == NONE
                or draft.graph.program.symbol_of(jump_of(draft.graph, block)) != goal.label
            ):
                retarget(draft.editor, draft.opened[index], block.successor[TAKEN])
    draft.is_changed = True
    draft.budget -= draft.editor.totals.bytes - draft.mark.totals.bytes
    return True


cdef void set_addresses(Draft draft) noexcept nogil:
    cdef int32_t address = 0, number = draft.graph.functions[draft.function].first_block
    while number != NONE:
        block_in(draft, number).address = address
        address += block_in(draft, number).bytes
        number = draft.following[number]


cdef int32_t far_jumps(Draft draft, bint as_before) noexcept nogil:
    """Count the jumps of untouched blocks that are, or were, out of reach."""
    cdef int32_t index, count = 0, number = draft.graph.functions[draft.function].first_block
    if not as_before:
        set_addresses(draft)
    for index in range(draft.open_count):
        block_in(draft, draft.opened[index]).flags |= OPEN
    while number != NONE:
        count += (
            not block_in(draft, number).flags & OPEN
            and not reaches(draft.graph, block_in(draft, number))
        )
        number = draft.following[number]
    for index in range(draft.open_count):
        block_in(draft, draft.opened[index]).flags &= ~OPEN
    return count


cdef inline bint reaches(Graph graph, const Block *block) noexcept nogil:
    """Some room is left for the nops and moves of later passes."""
    if block.successor[TAKEN] == NONE:
        return True
    cdef int row = jump_of(graph, block).row
    cdef const OperandRule *rule = rule_of(graph.target, row, graph.target.rows[row].destination)
    cdef int32_t end = block.address + block.bytes
    cdef int32_t distance = graph.blocks[block.successor[TAKEN]].address - end
    return not rule.relative or max(distance, -distance) < rule.high - rule.high // 16

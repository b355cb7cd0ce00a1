"""Building a change to control flow; see draft.pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, has, no_registers, unite, within, without
from pysched.base.storage cimport reserve
from pysched.base.storage cimport append as append_item
from pysched.flow cimport graph as g
from pysched.flow.graph cimport (
    NEXT, TAKEN, Function, following_edge, instruction_in, jump_index, share_of,
)
from pysched.flow.liveness cimport live_at
from pysched.flow.loops cimport find_loops
from pysched.passes.block.spread cimport spread_registers
from pysched.passes.context.branches cimport invert, is_plain_jump, retarget
from pysched.passes.context.cost cimport expected_cycles
from pysched.passes.context.editor cimport mark_of
from pysched.passes.function.delay_slots cimport drop_fillers
from pysched.passes.loops.synthesis cimport find_toolkit, synthesise
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.spelling cimport is_inserted
from pysched.tables cimport target as t
from pysched.tables.target cimport OperandRule


cdef enum:
    UNIQUE = t.PINNED | t.BARRIER | p.ANCHORED | p.STAYS_IN_BLOCK | p.SAVES
    SPARE_BLOCKS = 8


cdef bint has_plain_exits(Graph graph, const Block *block) noexcept nogil:
    """Whether its ways out can be pointed elsewhere."""
    if block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF | g.FENCED) or not g.has_place(block):
        return False
    if (
        block.successor[NEXT] != NONE
        and graph.blocks[block.successor[NEXT]].function != block.function
    ):
        return False
    if block.jump == NONE:
        return block.successor[NEXT] != NONE
    return is_plain_jump(graph, block) and not jump_of(graph, block).part_count and not (
        instruction_in(graph, block, block.count - 1).flags & (t.PINNED | t.NO_SLOT)
        and jump_index(block) != block.count - 1
    )


cdef bint may_copy(Graph graph, const Block *block) noexcept nogil:
    cdef const Instruction *instruction
    cdef int32_t index
    for index in range(block.count):
        instruction = instruction_in(graph, block, index)
        if block.entries[index].instruction == block.jump:  # a copy is given a label of its own
            continue
        if instruction.flags & UNIQUE or has(&instruction.defs, graph.target.abi.stack_pointer):
            return False
        if instruction.reference != NONE and not means_one_value(graph, instruction):
            return False
    return has_plain_exits(graph, block)


cdef bint means_one_value(Graph graph, const Instruction *instruction) noexcept nogil:
    """Whether its symbolic operand would mean the same anywhere in the file."""
    cdef const p.Reference *reference = &graph.program.references[instruction.reference]
    if is_inserted(graph.program, instruction):
        return not instruction.flags & p.UNRESOLVED
    return (
        reference.value.symbol >= 0 and reference.value.node == NONE
        and not graph.program.symbols[reference.value.symbol].flags & (p.NUMBERED | p.REASSIGNED)
        and not graph.target.modifiers[reference.modifier].names_anchor
        and not instruction.flags & p.NEEDS_LAYOUT
    )


cdef uint64_t unpaired_halves(Draft draft, const Block *block) noexcept nogil:
    """Return a hash that adds up over blocks, and in which the two halves of an address cancel."""
    cdef const p.Reference *reference
    cdef uint64_t hashed, total = 0
    cdef int32_t index
    for index in range(block.count if draft.lows else 0):
        if instruction_in(draft.graph, block, index).reference != NONE:
            reference = &draft.graph.program.references[
                instruction_in(draft.graph, block, index).reference
            ]
            hashed = (reference.value.symbol + 1) * 0x9E3779B97F4A7C15ULL + reference.value.constant
            hashed = (hashed ^ hashed >> 29) * 0xBF58476D1CE4E5B9ULL
            total += hashed * (draft.highs >> reference.modifier & 1)
            total -= hashed * (draft.lows >> reference.modifier & 1)
    return total


cdef RegisterSet unused_registers(Loop loop) noexcept nogil:
    """Return those that may hold a new value from before the loop to its end."""
    cdef const Block *header = &loop.graph.blocks[loop.header]
    return without(
        loop.graph.functions[header.function].spare,
        unite(header.live_in, unite(loop.uses, loop.defs))
    )


cdef int drop_fillers_for_drafts(Context ctx, const Function *function) except -1 nogil:
    """That also pins the other nops. Only a function with a loop or a profile gets a draft."""
    cdef int32_t index
    cdef bint is_wanted = False
    for index in range(function.first_block, function.end_block):
        if ctx.graph.blocks[index].depth or ctx.graph.blocks[index].flags & g.MEASURED:
            is_wanted = function.freedom == g.FREE
    for index in range(function.first_block, function.end_block if is_wanted else 0):
        ctx.editor.commit()
        drop_fillers(ctx, index)
    return 0


@cython.final
cdef class Draft:
    def __init__(self, Context ctx):
        cdef int32_t index
        self.ctx, self.editor, self.graph = ctx, ctx.editor, ctx.graph
        self.kit = find_toolkit(self.graph.target)
        for index, modifier in enumerate(self.graph.target.model.isa.modifiers, 1):
            if modifier.one_to_one:
                self.lows |= <uint64_t>1 << index
                self.highs |= <uint64_t>1 << self.graph.target.modifiers[index].completes
        for index in range(self.graph.block_count):
            if self.graph.blocks[index].successor[NEXT] != NONE:
                self.graph.blocks[self.graph.blocks[index].successor[NEXT]].flags |= FALLEN_INTO
        self.reset_layout()
        for index in range(self.graph.function_count if ctx.level > 2 else 0):
            drop_fillers_for_drafts(ctx, &self.graph.functions[index])

    def __dealloc__(self):
        free(self.following)
        free(self.opened)

    cdef int reset_layout(self) except -1 nogil:
        """Take the layout from the order of the array."""
        cdef int32_t index
        reserve(&self.following, &self.following_room, self.graph.block_count, sizeof(int32_t))
        for index in range(self.graph.block_count):
            self.following[index] = index + 1
        for index in range(self.graph.function_count):
            self.following[self.graph.functions[index].end_block - 1] = NONE
        self.is_changed = False
        return 0

    cdef int begin(self, int32_t function, int32_t blocks, int32_t instructions) except -1 nogil:
        """Make room for so many more, so that nothing moves until the draft is over."""
        cdef int32_t needed = self.graph.block_count + 2 * blocks + SPARE_BLOCKS
        reserve(&self.graph.blocks, &self.graph.block_room, needed, sizeof(Block))
        reserve(&self.following, &self.following_room, needed, sizeof(int32_t))
        self.editor.commit()
        self.editor.make_room(instructions + 2 * blocks + 2 * SPARE_BLOCKS)
        self.mark = mark_of(self.editor)
        self.first_new, self.open_count, self.has_failed = self.graph.block_count, 0, False
        self.function, self.former_cycles, self.unpaired = function, 0, 0
        return 0

    cdef Block *open(self, int32_t number) except NULL nogil:
        """Return a block that may be changed, without any unconditional jump."""
        cdef Block *block = &self.graph.blocks[number]
        if block.flags & OPEN:
            return block
        self.ctx.cost.take_out(number)
        self.former_cycles += block.frequency * expected_cycles(block)
        self.unpaired -= unpaired_halves(self, block)
        block.flags |= OPEN
        append_item(&self.opened, &self.open_count, &self.open_room, &number, sizeof(int32_t))
        self.has_failed |= not has_plain_exits(self.graph, block)
        if block.jump != NONE and not jump_of(self.graph, block).flags & t.CONDITIONAL:
            self.go_only(number, block.successor[TAKEN])
        return block

    cdef int32_t add_after(self, int32_t anchor, int32_t model, float frequency) except -1 nogil:
        """Add an empty block that has the frame of `model`. `anchor` must be open."""
        cdef int32_t number = self.graph.add_block(self.function)
        cdef Block *block = &self.graph.blocks[number]
        cdef const Block *like = &self.graph.blocks[model]
        block.flags = g.ADDED | g.REACHED | OPEN
        block.exit_reads, block.saved = like.exit_reads, like.saved
        block.stack_offset = like.stack_offset
        block.depth, block.frequency = like.depth, frequency
        self.editor.save(&self.following, anchor, sizeof(int32_t))
        self.following[number], self.following[anchor] = self.following[anchor], number
        append_item(&self.opened, &self.open_count, &self.open_room, &number, sizeof(int32_t))
        return number

    cdef int append(self, int32_t number, int32_t instruction) except -1 nogil:
        cdef Block *block = &self.graph.blocks[number]
        if self.graph.program.instructions[instruction].flags & t.JUMPS:
            block.jump = instruction
        return self.graph.insert(block, block.count, instruction)

    cdef int append_copies(self, int32_t number, int32_t source) except -1 nogil:
        """Make a block with no jump go on to do what `source` does, and go where it goes."""
        cdef const Block *original = &self.graph.blocks[source]
        cdef int32_t index
        for index in range(original.count):
            self.append(number, self.editor.copy(original.entries[index].instruction))
        if original.jump != NONE and not jump_of(self.graph, original).flags & t.CONDITIONAL:
            return self.go_only(number, original.successor[TAKEN])
        return self.branch(
            number, original.successor[TAKEN], original.successor[NEXT], original.taken_share
        )

    cdef int append_made(
        self, int32_t number, int32_t model, int row, int output, int64_t left, int64_t right
    ) except -1 nogil:
        cdef Instruction made
        if synthesise(
            self.graph.target, &made, &self.graph.program.instructions[model], row, output, left,
            right
        ):
            return self.append(number, self.graph.program.add_instruction(made))
        self.has_failed = True
        return 0

    cdef int delete(self, int32_t number, int32_t index) except -1 nogil:
        cdef Block *block = &self.graph.blocks[number]
        if block.entries[index].instruction == block.jump:
            block.jump = NONE
        return self.editor.delete(block, index)

    cdef int go_only(self, int32_t number, int32_t goal) except -1 nogil:
        if self.graph.blocks[number].jump != NONE:
            self.delete(number, jump_index(&self.graph.blocks[number]))
        return self.branch(number, NONE, goal, 0)

    cdef int branch(
        self, int32_t number, int32_t taken, int32_t otherwise, float share
    ) except -1 nogil:
        self.graph.blocks[number].taken_share = share
        if self.graph.blocks[number].successor[TAKEN] != taken:
            self.editor.link(number, TAKEN, taken)
        if self.graph.blocks[number].successor[NEXT] != otherwise:
            self.editor.link(number, NEXT, otherwise)
        return 0

    cdef int empty(self, int32_t number) except -1 nogil:
        cdef Block *block = self.open(number)
        self.go_only(number, NONE)
        while block.count:
            self.delete(number, block.count - 1)
        block.frequency = 0
        return 0

    cdef int32_t make_preheader(self, Loop loop) except -2 nogil:
        """Return an open block with no jump, through which alone the loop is entered, or NONE.

        If the header's own block becomes that one, its successor is the header from now on.
        """
        cdef const Block *header = &self.graph.blocks[loop.header]
        cdef int32_t edge = header.first_edge, entry = NONE, entries = 0
        cdef bint is_fallen_into = False
        while edge != NONE:
            if loop.holds(edge >> 1):
                is_fallen_into |= edge & 1 == NEXT
            else:
                entry, entries = edge >> 1, entries + 1
            edge = following_edge(self.graph, edge)
        if not is_fallen_into:
            return split_header(self, loop)
        if (
            entries != 1 or header.flags & g.ENTRY_POINT
            or self.graph.blocks[entry].successor[NEXT] != NONE
        ):
            return NONE
        self.open(entry)
        return entry

    cdef void abandon(self) noexcept nogil:
        self.editor.undo(self.mark)
        self.graph.block_count = self.first_new


cdef int32_t split_header(Draft draft, Loop loop) except -2 nogil:
    cdef Block *header = draft.open(loop.header)
    cdef int32_t index, way, member, body = draft.add_after(
        loop.header, loop.header, header.frequency
    )
    for index in range(header.count):
        draft.append(body, header.entries[index].instruction)
    draft.branch(body, header.successor[TAKEN], header.successor[NEXT], header.taken_share)
    block_in(draft, body).live_in = header.live_in
    block_in(draft, body).flags |= header.flags & g.MEASURED
    header.count, header.jump = 0, NONE
    draft.branch(loop.header, NONE, body, 0)
    for index in range(loop.count):
        member = loop.members[index] if index else body
        if loop.header in (
            block_in(draft, member).successor[TAKEN], block_in(draft, member).successor[NEXT]
        ):
            draft.open(member)
        for way in range(2):
            if block_in(draft, member).successor[way] == loop.header:
                draft.editor.link(member, way, body)
    header.frequency = loop.entries
    return loop.header


# Making a Draft whole again: its jumps, liveness, costs and labels.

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


cdef int cut_off_passed(Draft draft, int32_t number) except -1 nogil:
    """An empty block that is fallen through must lead nowhere, or a pass might put code in it."""
    cdef int32_t goal = block_in(draft, number).successor[NEXT]
    cdef const Block *passed
    while goal != NONE and draft.following[number] not in (goal, NONE):
        number = draft.following[number]
        passed = block_in(draft, number)
        if is_gone(passed) and g.has_place(passed) and passed.successor[NEXT] != NONE:
            draft.empty(number)
    return 0


cdef int32_t model_for(Draft draft) noexcept nogil:
    """Return an instruction of the changed code, whose modes and source line a new jump takes."""
    cdef const Block *block
    cdef int32_t index
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        if block.count:
            return block.entries[block.count - 1].instruction
    index = draft.opened[0]
    if block_in(draft, index).last_statement == NONE:  # it was added
        index = draft.graph.functions[draft.function].first_block
    while block_in(draft, index).last_statement == NONE:
        index = draft.following[index]
    return draft.graph.instruction_at[block_in(draft, index).last_statement]


cdef int tidy(Context ctx, int32_t block) except -1 nogil:
    ctx.reschedule(block, VARIANTS)
    return spread_registers(ctx, block, VARIANTS)


cdef const Outcome *finish(Draft draft) except NULL nogil:
    """Close and schedule the blocks. The caller then keeps or abandons the draft."""
    cdef const Block *block
    cdef int32_t index = 0, number
    while index < draft.open_count and not draft.has_failed:
        add_jumps(draft, draft.opened[index])
        cut_off_passed(draft, draft.opened[index])
        draft.unpaired += unpaired_halves(draft, block_in(draft, draft.opened[index]))
        index += 1
    if draft.has_failed or draft.unpaired:
        draft.outcome = Outcome(0, 0, False)
        return &draft.outcome
    update_liveness(draft)
    for index in range(draft.open_count):
        block_in(draft, draft.opened[index]).flags &= ~OPEN
        draft.ctx.cost.time_block(block_in(draft, draft.opened[index]))
    if draft.graph.target.costs.control.is_charged:  # a branch's cost depends on its direction
        set_addresses(draft)
    for index in range(draft.open_count):
        draft.ctx.cost.time_edges(block_in(draft, draft.opened[index]), 3)
        draft.ctx.cost.count(block_in(draft, draft.opened[index]), 1)
    for index in range(draft.open_count):
        number = draft.opened[index]
        if number < draft.first_new:  # what leads to it may stall differently now
            draft.ctx.cost.take_out(number)
            draft.ctx.cost.refresh(number)
    for index in range(draft.open_count):
        tidy(draft.ctx, draft.opened[index])
    cdef double saved = draft.former_cycles
    for index in range(draft.open_count):
        block = block_in(draft, draft.opened[index])
        saved -= block.frequency * expected_cycles(block)
        # A lone jump's slot will be filled from its goal.
        if block.count == 1 and block.successor[NEXT] == NONE and block.flags & g.ADDED:
            saved += block.frequency * (block.cycles - 1)
    draft.outcome = Outcome(
        saved, draft.editor.totals.bytes - draft.mark.totals.bytes,
        draft.editor.totals.faults <= draft.mark.totals.faults,
    )
    return &draft.outcome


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
    draft.is_changed = draft.graph.functions[draft.function].is_changed = True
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


# Renumbering the blocks in the order of their layout, so that each function's are consecutive.

cdef int put_in_order(Draft draft) except -1 nogil:
    """Leave out the added blocks that have become empty, and find the loops afresh."""
    if not draft.is_changed:
        return 0
    cdef int32_t *numbers = <int32_t *>draft.graph.arena.take(
        draft.graph.block_count * sizeof(int32_t)
    )
    cdef Block *old = draft.graph.blocks
    cdef Block *new = NULL
    cdef Function *function
    cdef int32_t index, number, room = 0, count = 0
    reserve(&new, &room, draft.graph.block_room, sizeof(Block))
    for index in range(draft.graph.function_count):
        function = &draft.graph.functions[index]
        number, function.first_block = function.first_block, count
        while number != NONE:
            if (
                not old[number].flags & g.ADDED or old[number].count
                or old[number].predecessor_count or old[number].successor[NEXT] != NONE
            ):
                new[count], numbers[number] = old[number], count
                count += 1
            number = draft.following[number]
        function.end_block = count
    for index in range(count):
        renumber(&new[index], numbers)
    for index in range(draft.graph.function_count):
        function = &draft.graph.functions[index]
        function.first_call = new_block(numbers, function.first_call)
    for index in range(draft.graph.program.statement_count):
        draft.graph.block_at[index] = new_block(numbers, draft.graph.block_at[index])
    draft.graph.blocks, draft.graph.block_count, draft.graph.block_room = new, count, room
    free(old)
    draft.editor.commit()
    draft.reset_layout()
    return find_loops(draft.graph)


cdef inline int32_t new_block(const int32_t *numbers, int32_t block) noexcept nogil:
    return NONE if block == NONE else numbers[block]


cdef inline int32_t new_edge(const int32_t *numbers, int32_t edge) noexcept nogil:
    return NONE if edge == NONE else 2 * numbers[edge >> 1] + (edge & 1)


cdef inline void renumber(Block *block, const int32_t *numbers) noexcept nogil:
    cdef int way
    for way in range(2):
        if block.successor[way] != NONE:
            block.successor[way] = numbers[block.successor[way]]
            block.next_edge[way] = new_edge(numbers, block.next_edge[way])
    block.first_edge = new_edge(numbers, block.first_edge)
    block.next_call = new_block(numbers, block.next_call)

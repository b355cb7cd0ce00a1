"""Building a change to control flow; see draft.pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, following_edge, instruction_in, jump_index
from pysched.looping.synthesis cimport find_toolkit, synthesise
from pysched.passes.cost cimport expected_cycles
from pysched.passes.editor cimport mark_of
from pysched.passes.labels cimport is_plain_jump
from pysched.program cimport program as p
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, has, unite, without
from pysched.tables.storage cimport append as append_item, reserve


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
        # A second copy of one half of an address would break the pairs that loaders need.
        if instruction.reference != NONE:
            return False
    return has_plain_exits(graph, block)


cdef RegisterSet unused_registers(Loop loop) noexcept nogil:
    """Return those that may hold a new value from before the loop to its end."""
    cdef const Block *header = &loop.graph.blocks[loop.header]
    return without(
        loop.graph.functions[header.function].spare,
        unite(header.live_in, unite(loop.uses, loop.defs))
    )


@cython.final
cdef class Draft:
    def __init__(self, BlockScheduler local):
        cdef int32_t index
        self.local, self.editor, self.graph = local, local.editor, local.graph
        self.kit = find_toolkit(self.graph.target)
        for index in range(self.graph.block_count):
            if self.graph.blocks[index].successor[NEXT] != NONE:
                self.graph.blocks[self.graph.blocks[index].successor[NEXT]].flags |= FALLEN_INTO
        self.reset_layout()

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
        self.editor.make_room(instructions + 2 * blocks + 2 * SPARE_BLOCKS)
        self.mark = mark_of(self.editor)
        self.first_new, self.open_count, self.has_failed = self.graph.block_count, 0, False
        self.function, self.former_cycles = function, 0
        return 0

    cdef Block *open(self, int32_t number) except NULL nogil:
        """Return a block that may be changed, without any unconditional jump."""
        cdef Block *block = &self.graph.blocks[number]
        if block.flags & OPEN:
            return block
        self.local.cost.take_out(number)
        self.former_cycles += block.frequency * expected_cycles(block)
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
        self.editor.save(&self.following[anchor], sizeof(int32_t))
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

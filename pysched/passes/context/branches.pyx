"""Pointing a jump at another place, and keeping branches within their reach."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdio cimport snprintf

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text, text_between
from pysched.flow cimport graph as g
from pysched.flow.graph cimport TAKEN
from pysched.passes.context.editor cimport mark_of
from pysched.program cimport program as p
from pysched.program.instructions cimport match_pattern, rule_of
from pysched.program.program cimport Reference, constant_value
from pysched.tables cimport target as t
from pysched.tables.target cimport COMPRESS_MODE, VARIABLE_SLOTS, OperandRule

# Pointing a jump at another place.

cdef enum:
    LONGEST_NAME = 48


cdef bint is_plain_jump(Graph graph, const Block *block) noexcept nogil:
    """Whether the block ends in one instruction that goes to a label of its own function."""
    if block.jump == NONE or block.successor[g.TAKEN] == NONE:
        return False
    return graph.blocks[block.successor[g.TAKEN]].function == block.function and not (
        graph.program.instructions[block.jump].flags & (t.PINNED | p.FIXED_OPERANDS | p.ANCHORED)
    )


cdef bint can_reach(
    Graph graph, const Block *source, const Instruction *jump, const Block *goal
) noexcept nogil:
    """Whether `jump`, at the end of `source`, reaches `goal` with room for later changes."""
    cdef const t.OperandRule *rule = rule_of(
        graph.target, jump.row, graph.target.rows[jump.row].destination
    )
    cdef int32_t distance = max(
        goal.address, source.address + source.bytes
    ) - min(goal.address, source.address)
    if jump.modes & t.COMPRESS_MODE:  # a short form, which the assembler picks, reaches less far
        rule = shortest_reach(graph, jump, rule)
    if rule.relative and graph.functions[source.function].has_unknown_size:
        return False
    return g.has_place(goal) and (not rule.relative or distance < rule.high - rule.high // 4)


cdef const t.OperandRule *shortest_reach(
    Graph graph, const Instruction *jump, const t.OperandRule *rule
) noexcept nogil:
    cdef int32_t index = graph.target.rows[jump.row].first_short
    if index == NONE:
        return rule
    cdef const t.RowAlias *pattern = &graph.target.patterns[index]
    cdef int position = pattern.source[graph.target.rows[jump.row].destination]
    return &graph.target.rules[graph.target.forms[pattern.form].rule[position]]


cdef bint invert(Target target, Instruction *jump) noexcept nogil:
    cdef int32_t opposite = target.rows[jump.row].opposite
    if opposite == NONE:
        return False
    cdef const t.Row *row = &target.rows[opposite]
    jump.row, jump.form, jump.timing = opposite, row.form, row.timing
    jump.opens, jump.closes = row.opens, row.closes
    jump.flags |= p.REWRITTEN
    return True


cdef int32_t new_label(Editor editor) except -1 nogil:
    cdef char *name = <char *>editor.program.arena.take(LONGEST_NAME)
    cdef Text text
    while True:
        editor.label_count += 1
        text = text_between(name, name + snprintf(
            name, LONGEST_NAME, "%.16ssched%d", editor.label_prefix.start, editor.label_count
        ))
        if editor.program.symbol_names.find(text) == NONE:
            return editor.program.add_symbol(text, p.TEMPORARY)


cdef int aim(Editor editor, int32_t jump, int32_t symbol) except -1 nogil:
    cdef Instruction *instruction = editor.instruction(jump)
    cdef Reference reference = Reference(
        constant_value(0), editor.program.symbols[symbol].name, 0,
        editor.target.rows[instruction.row].destination,
    )
    reference.value.symbol = symbol
    instruction.reference = editor.program.add_reference(reference)
    instruction.flags |= p.REWRITTEN
    return 0


cdef int retarget(Editor editor, int32_t block, int32_t goal) except -1 nogil:
    """Make the block's jump go to `goal`."""
    cdef Block *labelled = &editor.graph.blocks[goal]
    if labelled.label == NONE:
        editor.fields(goal)
        labelled.label = new_label(editor)
        labelled.flags |= g.NEEDS_LABEL
    aim(editor, editor.graph.blocks[block].jump, labelled.label)
    return editor.link(block, g.TAKEN, goal)


# Keeping branches within their reach.

cdef enum:
    MOST_ROUNDS = 8
    HOPELESS = 1 << 20  # bytes, for a branch that no assembler would lengthen


@cython.final
cdef class Snapshot:
    def __init__(self, Graph graph):
        self.graph = graph
        self.saved = Editor(graph)

    cdef int take(self, const Function *function) except -1 nogil:
        cdef int32_t index, position
        cdef const Block *block
        self.size = relaxed_size(self.graph, function, &self.is_taken)
        self.saved.commit()
        self.mark = mark_of(self.saved)
        for index in range(function.first_block, function.end_block if self.is_taken else 0):
            block = self.saved.block(index)
            for position in range(block.count):
                self.saved.instruction(block.entries[position].instruction)
        return 0

    cdef int restore_if_grown(self, const Function *function) except -1 nogil:
        cdef bint unused
        if not self.is_taken:
            return False
        cdef int32_t growth = relaxed_size(self.graph, function, &unused) - self.size
        if growth > self.credit:
            self.saved.undo(self.mark)
            return True
        self.credit -= growth
        return False


cdef int32_t relaxed_size(Graph graph, const Function *function, bint *is_at_risk) noexcept nogil:
    """Return its bytes once each branch has the encoding that it needs. Sets each `address`."""
    cdef int32_t index, address = 0, total = -1
    cdef Block *block
    is_at_risk[0] = False
    for index in range(function.first_block, function.end_block):
        graph.blocks[index].address = address
        address += own_bytes(graph, &graph.blocks[index])
    for _ in range(MOST_ROUNDS):
        if total == address:
            break
        total, address = address, 0
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[index]
            block.growth = growth_of(graph, block, total, is_at_risk)
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[index]
            block.address = address
            address += own_bytes(graph, block) + block.growth
    return address


cdef inline int32_t own_bytes(Graph graph, const Block *block) noexcept nogil:
    return block.bytes + graph.target.forms[0].size * (block.edge_nops[0] + block.edge_nops[1])


cdef int32_t growth_of(
    Graph graph, const Block *block, int32_t total, bint *is_at_risk
) noexcept nogil:
    """Return how much longer, or shorter, the block's jump is than its `size` says."""
    if (
        block.successor[TAKEN] == NONE
        or graph.blocks[block.successor[TAKEN]].function != block.function
    ):
        return 0
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef int position = graph.target.rows[jump.row].destination
    if (
        jump.part_count or position == NONE
        or not rule_of(graph.target, jump.row, position).relative
    ):
        return 0
    cdef const OperandRule *rule = rule_of(graph.target, jump.row, position)
    cdef int32_t own = block.address + block.bytes - jump.size
    cdef int64_t distance = graph.blocks[block.successor[TAKEN]].address - own
    cdef int32_t shorter = short_size(graph.target, jump, position, distance)
    if jump.modes & COMPRESS_MODE or total > rule.high:
        is_at_risk[0] = True
    if not rule.low <= distance <= rule.high:
        return HOPELESS if graph.target.delay_slots else <int>jump.size
    return shorter - jump.size if shorter else 0


cdef int32_t short_size(
    Target target, const Instruction *jump, int position, int64_t distance
) noexcept nogil:
    cdef int64_t values[VARIABLE_SLOTS]
    cdef int32_t pattern = target.rows[jump.row].first_short if jump.modes & COMPRESS_MODE else NONE
    cdef Instruction resolved = jump[0]
    resolved.operand[position] = distance & -2
    while pattern != NONE:
        if match_pattern(target, pattern, &resolved, NONE, values):
            return target.forms[target.patterns[pattern].form].size
        pattern = target.patterns[pattern].next
    return 0

"""Pointing a jump at another place."""

from libc.stdio cimport snprintf

from pysched.flow cimport graph as g
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Reference, constant_value
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport Text, text_between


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
        editor.save(labelled, sizeof(Block))
        labelled.label = new_label(editor)
        labelled.flags |= g.NEEDS_LABEL
    aim(editor, editor.graph.blocks[block].jump, labelled.label)
    return editor.link(block, g.TAKEN, goal)

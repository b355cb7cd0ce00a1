"""Giving one value another register; see rename.pxd."""

from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.passes.editor cimport Mark, mark_of
from pysched.program cimport program as p
from pysched.program.instructions cimport commit_operands, replace_register, rule_of
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    NONE, add_unit, common, count_trailing_zeros, drop_unit, has, is_empty, without,
)


cdef enum:
    LONGEST_LIFE = 160  # instructions and blocks that are searched for a value's readers
    UNCHANGEABLE = p.FIXED_OPERANDS | t.PINNED | p.SAVES


cdef int output_of(Graph graph, const Instruction *instruction) noexcept nogil:
    """Return the one register that `instruction` writes, if it could write another."""
    cdef const t.Row *row = &graph.target.rows[instruction.row]
    if instruction.flags & (UNCHANGEABLE | t.JUMPS) or not is_empty(row.fixed_defs):
        return NONE
    if row.outputs == 0 or row.outputs & (row.outputs - 1 | row.inputs):
        return NONE
    cdef int position = count_trailing_zeros(row.outputs)
    cdef int unit = instruction.operand[position]
    if rule_of(graph.target, instruction.row, position).span != 1:
        return NONE
    return unit if has(&instruction.defs, unit) and not has(&graph.target.abi.reserved, unit) else NONE


cdef bint free_registers(
    Graph graph, int32_t block, int32_t index, RegisterSet live_after, RegisterSet *choices
) noexcept nogil:
    """Narrow `choices` to the registers that the value could take, and return whether any is left."""
    cdef const Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef const g.Function *function = &graph.functions[graph.blocks[block].function]
    cdef int old = output_of(graph, instruction), budget = LONGEST_LIFE
    if old == NONE or has(&function.reserved, old):
        return False
    cdef int position = count_trailing_zeros(graph.target.rows[instruction.row].outputs)
    choices[0] = common(choices[0], rule_of(graph.target, instruction.row, position).allowed)
    choices[0] = without(choices[0], live_after)
    drop_unit(choices, old)
    # A value that nothing seems to read may be meant for code that cannot be seen.
    if is_empty(choices[0]) or not has(&live_after, old):
        return False
    return follow(graph, &graph.blocks[block], index + 1, old, choices, &budget) and not is_empty(choices[0])


cdef bint follow(
    Graph graph, const Block *block, int32_t start, int old, RegisterSet *choices, int *budget
) noexcept nogil:
    """Take from `choices` what is written before a reader of `old`. Fail if one cannot change."""
    cdef RegisterSet survivors = choices[0]
    cdef const Instruction *instruction
    cdef const t.Row *row
    cdef const Block *successor
    cdef int32_t index, way
    for index in range(start, block.count):
        instruction = instruction_in(graph, block, index)
        budget[0] -= 1
        if budget[0] < 0 or instruction.flags & t.BARRIER:
            return False
        if has(&instruction.uses, old):
            row = &graph.target.rows[instruction.row]
            if instruction.flags & UNCHANGEABLE or has(&row.fixed_uses, old) or row.inputs & row.outputs:
                return False
            # Callees and return predictors care which register a jump goes through.
            if instruction.flags & t.INDIRECT and block.flags & (g.CALL_EXIT | g.RETURN_EXIT):
                return False
            choices[0] = survivors
        if has(&instruction.defs, old):
            return True
        survivors = without(survivors, instruction.defs)
    if has(&block.exit_reads, old):
        return False
    for way in range(2):
        if block.successor[way] == NONE or has(&block.exit_kills, old):
            continue
        successor = &graph.blocks[block.successor[way]]
        if not has(&successor.live_in, old):
            continue
        budget[0] -= 4
        if block.flags & g.CALL_EXIT or not g.has_one_way_in(successor) or budget[0] < 0:
            return False
        choices[0] = common(choices[0], survivors)
        if not follow(graph, successor, 0, old, choices, budget):
            return False
    return True


cdef int rename_value(Editor editor, int32_t block, int32_t index, int new) except -1 nogil:
    """Rename into one of its `free_registers`. Change nothing if some reader cannot take it."""
    cdef Mark mark = mark_of(editor)
    cdef Instruction *writer = editor.instruction(editor.graph.blocks[block].entries[index].instruction)
    cdef int old = output_of(editor.graph, writer)
    if (
        replace_register(editor.target, writer, editor.target.rows[writer.row].outputs, old, new)
        and commit_operands(editor.target, writer)
        and rename_readers(editor, &editor.graph.blocks[block], index + 1, old, new)
    ):
        return True
    editor.undo(mark)
    return False


cdef int rename_readers(Editor editor, Block *block, int32_t start, int old, int new) except -1 nogil:
    cdef Instruction *reader
    cdef Block *successor
    cdef int32_t index, way
    for index in range(start, block.count):
        reader = instruction_in(editor.graph, block, index)
        if has(&reader.uses, old):
            editor.instruction(block.entries[index].instruction)
            if not replace_register(editor.target, reader, editor.target.rows[reader.row].inputs, old, new):
                return False
            if not commit_operands(editor.target, reader):
                return False
        if has(&reader.defs, old):
            return True
    for way in range(2):
        if block.successor[way] == NONE or has(&block.exit_kills, old):
            continue
        successor = &editor.graph.blocks[block.successor[way]]
        if has(&successor.live_in, old):
            editor.save(&successor.live_in, sizeof(RegisterSet))
            drop_unit(&successor.live_in, old)
            add_unit(&successor.live_in, new)
            if not rename_readers(editor, successor, 0, old, new):
                return False
    return True

"""Giving one value another register; see rename.pxd."""

from libc.stdint cimport int64_t

from pysched.base.registers cimport (
    NONE, add_unit, common, count_trailing_zeros, drop_unit, has, is_empty, no_registers, without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport following_edge, instruction_in
from pysched.flow.liveness cimport live_at, stable_across
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    commit_operands, copied_register, replace_register, rule_of,
)
from pysched.tables cimport target as t


cdef enum:
    LONGEST_LIFE = 300  # instructions that are searched for one web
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
    return (
        unit if has(&instruction.defs, unit) and not has(&graph.target.abi.reserved, unit) else NONE
    )


cdef int moved_register(Graph graph, const Instruction *instruction) noexcept nogil:
    """If `instruction` is a plain move, return the register that it copies."""
    cdef int64_t constant
    if instruction.flags & (UNCHANGEABLE | t.TRAPS | p.ANCHORED) or is_empty(instruction.defs):
        return NONE
    cdef int source = copied_register(graph.target, instruction, &constant)
    return source if source != NONE and constant == 0 and has(&instruction.uses, source) else NONE


cdef bint has_fixed_reads(
    Graph graph, const Block *block, const Instruction *instruction
) noexcept nogil:
    """Whether it cannot read its inputs from other registers."""
    cdef const t.Row *row = &graph.target.rows[instruction.row]
    if instruction.flags & UNCHANGEABLE or not is_empty(row.fixed_uses) or row.inputs & row.outputs:
        return True
    cdef int position
    for position in range(graph.target.forms[row.form].operand_count):
        if row.inputs >> position & 1 and rule_of(graph.target, instruction.row, position).span > 1:
            return True  # the halves of a pair may have different writers
    # Callees and return predictors care which register a jump goes through.
    return instruction.flags & t.INDIRECT and block.flags & (g.CALL_EXIT | g.RETURN_EXIT) != 0


cdef void start_web(Web *web, int unit, RegisterSet choices, int twin) noexcept nogil:
    web.unit, web.twin, web.choices = unit, twin, choices
    web.count, web.writers, web.budget = 0, 0, LONGEST_LIFE
    drop_unit(&web.choices, unit)


cdef bint web_of(
    Graph graph, Web *web, int32_t block, int32_t index, RegisterSet live_after, RegisterSet choices
) noexcept nogil:
    """Find the web of an instruction's result, and return whether it can take any of `choices`."""
    start_web(
        web, output_of(graph, instruction_in(graph, &graph.blocks[block], index)), choices, NONE
    )
    # A value that nothing seems to read may be meant for code that cannot be seen.
    if not has(&live_after, web.unit):
        return False
    return add_writer(graph, web, block, index, live_after) and complete_web(graph, web)


cdef inline bint has_span(const Web *web, int32_t block, int32_t start) noexcept nogil:
    cdef int index
    for index in range(web.count):
        if web.spans[index].block == block and web.spans[index].start == start:
            return True
    return False


cdef inline bint add_span(Web *web, int32_t block, int32_t start) noexcept nogil:
    if web.count == MOST_SPANS or is_empty(web.choices):
        return False
    web.spans[web.count] = Span(block, start)
    web.count += 1
    return True


cdef bint add_writer(
    Graph graph, Web *web, int32_t block, int32_t index, RegisterSet live_after
) noexcept nogil:
    cdef const Instruction *writer = instruction_in(graph, &graph.blocks[block], index)
    if output_of(graph, writer) != web.unit:
        return False
    if has(&graph.functions[graph.blocks[block].function].reserved, web.unit):
        return False
    if web.twin != NONE and moved_register(graph, writer) == web.twin:
        drop_unit(&live_after, web.twin)
    else:
        web.writers += 1
    cdef int position = count_trailing_zeros(graph.target.rows[writer.row].outputs)
    web.choices = common(web.choices, rule_of(graph.target, writer.row, position).allowed)
    web.choices = without(web.choices, live_after)
    return add_span(web, block, index)


cdef bint add_reaching(Graph graph, Web *web, int32_t number, int32_t index) noexcept nogil:
    """Add whatever gives the register its value just before `index`."""
    cdef const Block *block = &graph.blocks[number]
    for index in range(index - 1, -1, -1):
        web.budget -= 1
        if web.budget < 0 or instruction_in(graph, block, index).flags & t.BARRIER:
            return False
        if has(&instruction_in(graph, block, index).defs, web.unit):
            return has_span(web, number, index) or add_writer(
                graph, web, number, index, live_at(graph, block, index + 1)
            )
    if has_span(web, number, NONE):
        return True
    return has(&block.live_in, web.unit) and not g.is_sealed(block) and add_span(web, number, NONE)


cdef bint complete_web(Graph graph, Web *web) noexcept nogil:
    cdef int32_t edge, done = 0
    cdef Span span
    while done < web.count:
        span = web.spans[done]
        done += 1
        edge = graph.blocks[span.block].first_edge if span.start == NONE else NONE
        while edge != NONE:
            if has(&graph.blocks[edge >> 1].exit_kills, web.unit):
                return False
            if not add_reaching(graph, web, edge >> 1, graph.blocks[edge >> 1].count):
                return False
            edge = following_edge(graph, edge)
        if not follow(graph, web, span):
            return False
    return not is_empty(web.choices)


cdef bint follow(Graph graph, Web *web, Span span) noexcept nogil:
    """Take from the choices what is written before a reader. Fail if a reader cannot change."""
    cdef const Block *block = &graph.blocks[span.block]
    cdef RegisterSet survivors = web.choices
    cdef const Instruction *instruction
    cdef int32_t index, way
    for index in range(span.start + 1, block.count):
        instruction = instruction_in(graph, block, index)
        web.budget -= 1
        if web.budget < 0 or instruction.flags & t.BARRIER:
            return False
        if has(&instruction.uses, web.unit):
            if has_fixed_reads(graph, block, instruction):
                return False
            web.choices = survivors
        if has(&instruction.defs, web.unit):
            return True
        if not (
            has(&instruction.defs, web.twin) and moved_register(graph, instruction) == web.unit
        ):
            survivors = without(survivors, instruction.defs)
    if has(&block.exit_reads, web.unit):
        return False
    cdef RegisterSet stable
    if block.flags & g.CALL_EXIT:  # in any other register, the value may be the callee's
        stable = stable_across(graph, block)
        survivors = common(survivors, stable) if has(&stable, web.unit) else no_registers()
    for way in range(2):
        if block.successor[way] == NONE or has(&block.exit_kills, web.unit):
            continue
        if has(&graph.blocks[block.successor[way]].live_in, web.unit):
            web.choices = common(web.choices, survivors)
            if not add_reaching(graph, web, block.successor[way], 0):
                return False
    return True


cdef int rename_web(Editor editor, const Web *web, int new) except -1 nogil:
    """Rename into one of its choices. Change nothing if some instruction cannot take it."""
    cdef Mark mark = mark_of(editor)
    cdef int index
    # Readers go first, while the writes that end each span still show.
    for index in range(web.count):
        if not rename_readers(editor, web.spans[index], web.unit, new):
            editor.undo(mark)
            return False
    for index in range(web.count):
        if not rename_start(editor, web.spans[index], web.unit, new):
            editor.undo(mark)
            return False
    return True


cdef int rename_readers(Editor editor, Span span, int old, int new) except -1 nogil:
    cdef const Block *block = &editor.graph.blocks[span.block]
    cdef Instruction *reader
    cdef int32_t index
    for index in range(span.start + 1, block.count):
        reader = instruction_in(editor.graph, block, index)
        if has(&reader.uses, old):
            editor.instruction(block.entries[index].instruction)
            if not replace_register(
                editor.target, reader, editor.target.rows[reader.row].inputs, old, new
            ):
                return False
            if not commit_operands(editor.target, reader):
                return False
        if has(&reader.defs, old):
            break
    return True


cdef int rename_start(Editor editor, Span span, int old, int new) except -1 nogil:
    cdef Block *block = &editor.graph.blocks[span.block]
    if span.start == NONE:
        editor.fields(span.block)
        drop_unit(&block.live_in, old)
        add_unit(&block.live_in, new)
        return True
    cdef Instruction *writer = editor.instruction(block.entries[span.start].instruction)
    return replace_register(
        editor.target, writer, editor.target.rows[writer.row].outputs, old, new
    ) and commit_operands(editor.target, writer)

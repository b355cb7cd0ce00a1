"""Finding code that depends on more than its text says: offsets, raw words, redefined mnemonics."""

from libc.stdint cimport int32_t, int64_t

from pysched.asm.scanner cimport after, first_word
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, instruction_in, jump_index
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Instruction, Value
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, is_empty, overlap
from pysched.tables.storage cimport Text


cdef enum:
    FURTHEST_OFFSET = 1 << 16  # bytes; beyond that, a constant is no offset into neighbouring code


cdef int protect_layout(Graph graph) except -1:
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t index, position
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        for position in range(block.count):
            instruction = instruction_in(graph, block, position)
            if instruction.row == t.UNKNOWN_ROW:
                continue
            if instruction.reference != NONE:
                follow_offset(graph, index, &graph.program.references[instruction.reference].value)
            elif instruction.flags & p.NEEDS_LAYOUT:
                follow_distance(graph, index, instruction)
        if block.jump != NONE and computes_destination(graph, block):
            freeze_destinations(graph, &graph.functions[block.function])
    for index in range(graph.program.statement_count):
        if graph.program.statements[index].kind == p.DEFINITION:
            inspect_macro(graph, graph.program.statements[index].text)
    return 0


cdef bint computes_destination(Graph graph, const Block *block) noexcept:
    """Whether hand-written code jumps to an address plus an offset."""
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef const Instruction *writer
    cdef const t.Form *form = &graph.target.forms[graph.target.rows[jump.row].form]
    cdef int position
    cdef int64_t constant
    if graph.functions[block.function].follows_abi or not jump.flags & t.INDIRECT:
        return False
    for position in range(form.operand_count):
        if (
            graph.target.rules[form.rule[position]].kind == t.IMMEDIATE_OPERAND
            and jump.operand[position]
        ):
            return True
    for position in range(jump_index(block) - 1, -1, -1):
        writer = instruction_in(graph, block, position)
        if overlap(writer.defs, jump.uses):
            return (
                not writer.flags & t.LOADS and writer.reference == NONE
                and not is_empty(writer.uses)
                and (copied_register(graph.target, writer, &constant) == NONE or constant != 0)
            )
    return False


cdef void freeze_destinations(Graph graph, const Function *function) noexcept:
    """The address may be that of any function that it names, or the one that it returns to."""
    cdef const char *reason = "a jump adds an offset to an address in it"
    cdef int32_t index, position, label, call = function.first_call
    while call != NONE:
        graph.confine(graph.blocks[call].function, g.VERBATIM, reason)
        call = graph.blocks[call].next_call
    for index in range(function.first_block, function.end_block):
        for position in range(graph.blocks[index].count):
            if instruction_in(graph, &graph.blocks[index], position).flags & t.JUMPS:
                continue
            label = graph.program.label_behind(
                graph.program.symbol_of(instruction_in(graph, &graph.blocks[index], position))
            )
            call = NONE if label == NONE else graph.block_at[graph.program.symbols[label].statement]
            if call != NONE:
                graph.confine(graph.blocks[call].function, g.VERBATIM, reason)


cdef void follow_offset(Graph graph, int32_t index, const Value *value) noexcept:
    if (
        value.symbol < 0 or value.constant == 0
        or graph.program.symbols[value.symbol].statement == NONE
    ):
        return
    cdef int32_t start = graph.block_at[graph.program.symbols[value.symbol].statement]
    if start != NONE and graph.blocks[start].count:
        if start == index or instruction_in(graph, &graph.blocks[start], 0).row != t.UNKNOWN_ROW:
            freeze_span(graph, start, value.constant)


cdef void follow_distance(Graph graph, int32_t index, const Instruction *jump) noexcept:
    cdef int position = graph.target.rows[jump.row].destination
    if jump.flags & (t.JUMPS | t.INDIRECT) == t.JUMPS and position != NONE:
        freeze_span(graph, index, jump.operand[position])


cdef void freeze_span(Graph graph, int32_t index, int64_t distance) noexcept:
    """Keep the layout of every function within `distance` bytes of a block."""
    cdef int step = 1 if distance > 0 else -1, position
    cdef int64_t left = min(distance * step, <int64_t>FURTHEST_OFFSET)
    graph.confine(graph.blocks[index].function, g.VERBATIM, "an offset leads into it")
    while left > 0 and 0 <= index + step < graph.block_count:
        index += step
        graph.confine(graph.blocks[index].function, g.VERBATIM, "an offset leads into it")
        graph.functions[graph.blocks[index].function].is_entangled = True
        for position in range(graph.blocks[index].count):
            left -= instruction_in(graph, &graph.blocks[index], position).size


cdef void inspect_macro(Graph graph, Text text) noexcept:
    """What is written here would call a macro that has an instruction's name."""
    cdef int32_t mnemonic = graph.target.mnemonics.find_any_case(
        first_word(after(text, first_word(text)))
    )
    if mnemonic == NONE:
        return
    cdef const t.Form *form = &graph.target.forms[graph.target.first_form[mnemonic]]
    cdef bint is_nop = (
        graph.target.catalog.mnemonics.get(graph.target.model.isa.syntax.nop) == mnemonic
    )
    cdef int32_t function
    if (
        is_nop
        or (
            form.row != NONE
            and graph.target.rows[form.row].inputs | graph.target.rows[form.row].outputs
        )
    ):
        for function in range(graph.function_count):
            graph.confine(
                function, g.VERBATIM if is_nop else g.LEFT_ALONE,
                "a macro has an instruction's name"
            )

"""Finding code that depends on more than its text says: offsets, raw words, redefined mnemonics."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from pysched.asm.scanner cimport after, first_word
from pysched.binary.decoder cimport Decoder, decoder_for
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Statement, Value, is_constant
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE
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
                inspect_data(graph, index, &graph.program.statements[instruction.statement])
            elif instruction.reference != NONE:
                follow_offset(graph, index, &graph.program.references[instruction.reference].value)
            elif instruction.flags & p.NEEDS_LAYOUT:
                follow_distance(graph, index, instruction)
    for index in range(graph.program.statement_count):
        if graph.program.statements[index].kind == p.DEFINITION:
            inspect_macro(graph, graph.program.statements[index].text)
    return 0


cdef void follow_offset(Graph graph, int32_t index, const Value *value) noexcept:
    if value.symbol < 0 or value.constant == 0 or graph.program.symbols[value.symbol].statement == NONE:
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


cdef inspect_data(Graph graph, int32_t index, const Statement *statement):
    """Data that control can reach is code, and may jump or read its own address."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Value *value
    cdef Instruction decoded
    cdef uint8_t word[8]
    cdef int32_t number, byte
    if block.predecessor_count == 0 and not block.flags & g.ENTRY_POINT or statement.kind != p.VALUES:
        return
    cdef Decoder decoder = decoder_for(graph.target, False)
    for number in range(statement.subject, statement.subject + statement.count):
        value = &graph.program.values[number]
        for byte in range(8):
            word[byte] = value.constant >> 8 * byte & 255
        if is_constant(value) and decoder.decode(word, 8, &decoded):
            if decoded.flags & (t.JUMPS | t.READS_PC):
                graph.confine(block.function, g.VERBATIM, "a raw word in it jumps, or reads its address")
                graph.functions[block.function].is_entangled = True


cdef void inspect_macro(Graph graph, Text text) noexcept:
    """What is written here would call a macro that has an instruction's name."""
    cdef int32_t mnemonic = graph.target.mnemonics.find_any_case(first_word(after(text, first_word(text))))
    if mnemonic == NONE:
        return
    cdef const t.Form *form = &graph.target.forms[graph.target.first_form[mnemonic]]
    cdef bint is_nop = graph.target.catalog.mnemonics.get(graph.target.model.isa.syntax.nop) == mnemonic
    cdef int32_t function
    if is_nop or (form.row != NONE and graph.target.rows[form.row].inputs | graph.target.rows[form.row].outputs):
        for function in range(graph.function_count):
            graph.confine(function, g.VERBATIM if is_nop else g.LEFT_ALONE, "a macro has an instruction's name")

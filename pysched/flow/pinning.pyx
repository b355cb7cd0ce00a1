"""Pinning instructions that mean more than their effect: hints, and those that data names."""

from libc.stdint cimport int32_t, uint32_t

from pysched.base.registers cimport NONE, is_empty, overlap, unite
from pysched.base.storage cimport Text
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, instruction_in
from pysched.flow.movable cimport is_numbered
from pysched.flow.position_dependent cimport code_at, describes_code
from pysched.program cimport program as p
from pysched.program.instructions cimport has_nonzero_immediate
from pysched.program.program cimport Expr, Instruction, Statement
from pysched.reader.scanner cimport starts_with
from pysched.tables cimport target as t


cdef enum:
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA


cdef int pin_instructions(Graph graph) except -1 nogil:
    cdef const Statement *statement
    cdef int32_t index, number
    cdef bint is_own
    cdef char *is_used = <char *>graph.arena.take(graph.program.section_count)
    for index in range(graph.program.symbol_count):
        number = graph.program.symbols[index].statement
        if number != NONE and graph.program.symbols[index].flags & TAKEN:
            is_used[graph.program.statements[number].section] = True
    for index in range(graph.function_count):
        pin_hints(graph, &graph.functions[index])
        hold_reserved(graph, &graph.functions[index])
        pin_entries(graph, &graph.functions[index])
    for index in range(graph.block_count):
        pin_numbers(graph, &graph.blocks[index])
    for index in range(graph.program.statement_count):
        statement = &graph.program.statements[index]
        if statement.kind == p.RELOCATION and statement.subject >= 0:
            pin_relocated(graph, graph.program.symbols[statement.subject].statement)
        if statement.kind != p.VALUES:
            continue
        is_own = is_own_section(graph.program, statement.section)
        # Data that nothing in the file names is no jump table, wherever it lies.
        if is_own or not (
            is_used[statement.section] or describes_code(graph.program, statement.section)
        ):
            for number in range(statement.subject, statement.subject + statement.count):
                pin_named(graph, &graph.program.values[number], is_own)
    return 0


cdef inline void pin(Instruction *instruction, uint32_t flags) noexcept nogil:
    instruction.flags = instruction.flags & ~p.DROPPED | t.PINNED | flags


cdef void pin_relocated(Graph graph, int32_t label) noexcept nogil:
    """The linker may put any number into the instruction at `label`, or send its jump elsewhere."""
    cdef const Statement *statements = graph.program.statements
    cdef Instruction *instruction
    cdef int32_t index
    for index in range(label, 0 if label == NONE else graph.program.statement_count):
        if statements[index].section != statements[label].section:
            continue
        if graph.instruction_at[index] != NONE:
            instruction = &graph.program.instructions[graph.instruction_at[index]]
            if not instruction.flags & t.JUMPS:
                pin(instruction, t.BARRIER)
            elif not instruction.flags & t.INDIRECT:
                graph.confine(
                    graph.blocks[graph.block_at[index]].function, g.VERBATIM,
                    "a `.reloc` names a jump in it",
                )
            return
        if statements[index].kind == p.VALUES or statements[index].kind == p.BYTES:
            if statements[index].count:
                return


cdef void pin_numbers(Graph graph, const Block *block) noexcept nogil:
    """A jump may carry a label such as `1:`. No `1b` or `1f` may cross it, to or from its slot."""
    cdef uint32_t labelled = p.ANCHORED | p.FIXED_OPERANDS
    cdef Instruction *instruction
    cdef int position
    if block.jump == NONE or graph.program.instructions[block.jump].flags & labelled != labelled:
        return
    for position in range(block.count):
        instruction = instruction_in(graph, block, position)
        if block.entries[position].instruction != block.jump and (
            instruction.flags & p.ANCHORED or instruction.reference != NONE
            and is_numbered(graph.program, &graph.program.references[instruction.reference].value)
        ):
            pin(instruction, 0)


cdef void pin_hints(Graph graph, const Function *function) noexcept nogil:
    """A hint is about the instruction after it, which may start another function."""
    cdef Instruction *instruction
    cdef int32_t index, position
    cdef bint follows_hint = False
    for index in range(function.first_block, function.end_block):
        if function.freedom != g.VERBATIM:
            undo_swap(graph, &graph.blocks[index])
        for position in range(graph.blocks[index].count):
            instruction = instruction_in(graph, &graph.blocks[index], position)
            if follows_hint or is_hinted(graph, graph.blocks[index].entries[position].instruction):
                pin(instruction, 0)
            follows_hint = is_hint(graph, instruction)
            if follows_hint:
                pin(instruction, 0)


cdef void undo_swap(Graph graph, Block *block) noexcept nogil:
    """GNU as would fill the delay slot with a hint, or with what one is about."""
    cdef int last = block.count - 1
    if last < 1 or block.entries[last - 1].instruction != block.jump:
        return
    cdef int32_t moved = block.entries[last].instruction
    if moved < block.jump and (is_hinted(graph, moved) or is_hinted(graph, block.jump)):
        block.entries[last - 1].instruction, block.entries[last].instruction = moved, block.jump


cdef bint is_hinted(Graph graph, int32_t number) noexcept nogil:
    """Whether it was written straight after a hint."""
    return number > 0 and is_hint(graph, &graph.program.instructions[number - 1])


cdef void hold_reserved(Graph graph, const Function *function) noexcept nogil:
    """A handler may read or change a reserved register, so each use of one stays as it is."""
    cdef Instruction *instruction
    cdef int32_t index, position
    for index in range(function.first_block, function.end_block):
        for position in range(0 if is_empty(function.reserved) else graph.blocks[index].count):
            instruction = instruction_in(graph, &graph.blocks[index], position)
            if overlap(unite(instruction.uses, instruction.defs), function.reserved):
                instruction.flags |= p.STAYS_IN_BLOCK | p.FIXED_OPERANDS


cdef bint is_hint(Graph graph, const Instruction *idle) noexcept nogil:
    """Whether it writes no register, has no other effect, and is no plain nop."""
    if not is_empty(idle.defs):
        return False
    if idle.flags & (t.LOADS | t.STORES | t.JUMPS | t.BARRIER | t.TRAPS | t.RAISES_FLAGS):
        return False
    return not idle.flags & p.IS_NOP or has_nonzero_immediate(graph.target, idle)


cdef void pin_entries(Graph graph, const Function *function) noexcept nogil:
    """In a function without an indirect jump, a label is taken for some other reason."""
    cdef int32_t index
    for index in range(function.first_block, function.end_block if function.has_tables else 0):
        if graph.blocks[index].flags & g.INDIRECT_EXIT:
            return
    for index in range(function.first_block, function.end_block if function.has_tables else 0):
        if graph.blocks[index].flags & g.TABLE_TARGET:
            pin_first(graph, &graph.blocks[index])


cdef bint is_own_section(p.Program program, int32_t section) noexcept nogil:
    """Jump tables and pointers to functions lie among the ordinary data, or ELF's constructors."""
    cdef Text name = program.sections[section].name
    return not (
        starts_with(name, ".init_array") or starts_with(name, ".fini_array")
        or starts_with(name, ".ctors") or starts_with(name, ".dtors")
        or program.sections[section].flags & (p.CODE_SECTION | p.READ_ONLY_SECTION)
        or starts_with(name, ".data") or starts_with(name, ".sdata") or starts_with(name, ".rdata")
        or describes_code(program, section) and not starts_with(name, ".eh_frame")
    )


cdef void pin_named(Graph graph, const Expr *value, bint pins_functions) noexcept nogil:
    if value.node != NONE:
        pin_named(graph, &graph.program.nodes[value.node].left, pins_functions)
        pin_named(graph, &graph.program.nodes[value.node].right, pins_functions)
    cdef int32_t block = code_at(graph, value.symbol)
    if block != NONE and (pins_functions or graph.blocks[block].flags & g.TABLE_TARGET):
        pin_first(graph, &graph.blocks[block])


cdef void pin_first(Graph graph, const Block *block) noexcept nogil:
    """If it faults or is patched, other code runs with all the registers."""
    while block.count == 0 and block.successor[g.NEXT] != NONE:
        block = &graph.blocks[block.successor[g.NEXT]]
    if block.count:
        pin(instruction_in(graph, block, 0), t.BARRIER)
        pin(&graph.program.instructions[graph.instruction_at[block.first_statement]], t.BARRIER)

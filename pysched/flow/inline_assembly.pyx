"""Which stretches of inline assembly may be scheduled, and which of their nops are padding."""

from libc.stdint cimport int32_t, uint64_t

from pysched.base.registers cimport NONE, has
from pysched.program.program cimport Instruction, Program, Statement
from pysched.reader.scanner cimport contains, starts_with
from pysched.tables cimport target as t


cdef enum:
    SLOT_MODES = t.REORDER_MODE | t.MACROS_MODE  # the printer puts these right by itself
    SEEN_OUTSIDE = p.GLOBAL | p.FUNCTION | p.CALLED | p.TAKEN_BY_CODE | p.TAKEN_BY_DATA


def open_stretches(Program program, pragmas):
    """Before the graph is built: in the functions of the statements `pragmas`, or with None all."""
    cdef int32_t first, end = 0
    functions = None if pragmas is None else functions_by_statement(program)
    wanted = functions and {functions[statement] for statement in pragmas}
    while end < program.statement_count:
        first, end = end, end_of_stretch(program, end)
        if (
            first + 1 < end <= program.statement_count
            and (functions is None or functions[first] in wanted)
            and is_known(program, first, end)
        ):
            open_stretch(program, first, end)


cdef int32_t end_of_stretch(Program program, int32_t index) noexcept:
    """GCC may join `asm` statements, more so without `-g`, but its line markers part them."""
    cdef const Statement *statement
    cdef bint is_over = False
    while index < program.statement_count and program.statements[index].is_inline:
        statement = &program.statements[index]
        if statement.kind == p.COMMENT and is_over and contains(statement.raw, '" 1'):
            return index
        is_over |= statement.kind == p.COMMENT and contains(statement.raw, '# 0 "" 2')
        index += 1
    return index + 1  # with the closing marker


cdef list functions_by_statement(Program program):
    """Tell the function of the first instruction from each statement on, by any number."""
    cdef const Statement *statement
    cdef int32_t index
    latest, functions = {}, []
    for index in range(program.statement_count):
        statement = &program.statements[index]
        if statement.kind == p.LABEL and names_function(program.symbols[statement.subject].flags):
            latest[statement.section] = index
        elif statement.kind == p.INSTRUCTION:
            function = latest.setdefault(statement.section, index)
            functions += [function] * (index + 1 - len(functions))
    return functions + [None] * (program.statement_count - len(functions))


cdef bint is_known(Program program, int32_t first, int32_t end) noexcept:
    """Whether it has code or a pragma, and means the same without its directives."""
    cdef const Statement *statement
    cdef uint32_t flags, outside = program.statements[first].modes
    cdef int32_t index, depth = 0, count = 0
    for index in range(first, end):
        statement = &program.statements[index]
        if statement.kind == p.INSTRUCTION:
            count += 1
            if not is_ordinary(program, &program.instructions[statement.subject], outside):
                return False
        elif statement.kind == p.MODE_CHANGE:
            if statement.subject == NONE:
                depth += -1 if contains(statement.text, "pop") else 1
            if depth < 0 or statement.subject >> 16 > 0:  # it changes more than the modes show
                return False
        elif statement.kind == p.LABEL:
            flags = program.symbols[statement.subject].flags
            if flags & (SEEN_OUTSIDE | p.TEMPORARY) != p.TEMPORARY:
                return False
        elif statement.kind == p.COMMENT:
            count += contains(statement.raw, "pysched:")
        elif not describes_code(statement):
            return False
    return count and depth == 0 and program.statements[end - 1].modes == outside


cdef inline bint describes_code(const Statement *statement) noexcept:
    return statement.kind in (p.SOURCE_LINE, p.CALL_FRAME) or starts_with(statement.text, ".file")


cdef bint is_ordinary(Program program, const Instruction *instruction, uint32_t outside) noexcept:
    cdef uint32_t others = (instruction.modes ^ outside) & ~SLOT_MODES
    cdef int32_t label
    if instruction.flags & (t.BARRIER | t.CALLS | t.INDIRECT | p.HIDES_CALL | p.UNRESOLVED):
        return False
    if instruction.flags & t.JUMPS:  # other code may expect values in any register
        label = program.label_behind(program.symbol_of(instruction))
        if label == NONE or not program.symbols[label].flags & p.TEMPORARY:
            return False
    # clang lends the assembler's temporary to every stretch, though few need it.
    if others == t.TEMPORARY_MODE and instruction.modes & others:
        return not has(&instruction.defs, program.target.abi.temporary)
    return others == 0


cdef void open_stretch(Program program, int32_t first, int32_t end) noexcept:
    cdef Instruction *instruction
    cdef int32_t index
    for index in range(first, end):
        program.statements[index].is_inline = OPENED
        if program.statements[index].kind == p.INSTRUCTION:
            instruction = &program.instructions[program.statements[index].subject]
            instruction.modes &= program.statements[first].modes | SLOT_MODES


cdef void drop_padding(Graph graph) noexcept:
    """A macro cannot see its neighbours, so it pads for the worst: such nops are fillers."""
    cdef Program program = graph.program
    cdef const Statement *statement
    cdef const Instruction *instruction
    cdef int32_t index, start = 0, nops = 0, allowed = 0
    cdef uint64_t aimed = graph.target.catalog.aimed_hazards
    for index in range(program.statement_count):
        statement = &program.statements[index]
        instruction = NULL
        if statement.kind == p.INSTRUCTION and statement.is_inline == OPENED:
            instruction = &program.instructions[statement.subject]
        elif statement.kind in (p.COMMENT, p.MODE_CHANGE) or describes_code(statement):
            continue
        elif statement.kind == p.LABEL and not (
            program.symbols[statement.subject].flags & (SEEN_OUTSIDE | p.JUMPED_TO)
        ):
            continue
        if instruction != NULL and instruction.flags & p.IS_NOP:
            nops += 1
            continue
        if instruction != NULL:
            allowed += longest_gap(graph, instruction.closes & aimed)
        if 0 < nops <= allowed:
            drop_nops(program, start, index)
        start, nops = index + 1, 0
        allowed = 0 if instruction == NULL else longest_gap(graph, instruction.opens)


cdef int longest_gap(Graph graph, uint64_t hazards) noexcept:
    """Leave out those that unknown code may leave open, since their nops may be all that helps."""
    cdef int index, gap = 0
    for index in range(graph.target.costs.hazard_count):
        if hazards >> index & 1 and graph.target.costs.hazards[index].at_exits:
            gap = max(gap, graph.target.costs.hazards[index].gap)
    return gap


cdef void drop_nops(Program program, int32_t first, int32_t end) noexcept:
    cdef Instruction *nop
    cdef int32_t index
    for index in range(first, end):
        if program.statements[index].kind == p.INSTRUCTION:
            nop = &program.instructions[program.statements[index].subject]
            nop.flags |= 0 if nop.flags & (t.PINNED | p.ANCHORED) else p.DROPPED

"""Whether a function's blocks can be printed in another order; see movable.pxd."""

from pysched.base.registers cimport NONE, has
from pysched.base.storage cimport as_bytes, decoded
from pysched.flow cimport graph as g
from pysched.program cimport program as p
from pysched.reader.scanner cimport after, contains, end_of, equals, first_word, starts_with
from pysched.reader.unwind cimport named_unit
from pysched.tables cimport target as t

cdef bytes NUMBER_REFERENCE = rb"\b\d+[bf$]"


cdef CodeSpan span_of(Graph graph, const Function *function) noexcept nogil:
    """Return its first and last instruction as written."""
    cdef CodeSpan span = CodeSpan(NONE, NONE)
    cdef int32_t index
    for index in range(function.first_block, function.end_block):
        if span.first == NONE:  # the first block stays first
            span.first = graph.blocks[index].first_statement
        span.last = max(span.last, graph.blocks[index].last_statement)
    return span


cdef bint goes_with_block(const Statement *statement, int32_t section) noexcept nogil:
    return statement.section == section and statement.kind in (
        p.COMMENT, p.LABEL, p.INSTRUCTION, p.SOURCE_LINE, p.RELOCATION, p.CALL_FRAME
    )


cdef object unwind_rules_of(Graph graph, CodeSpan span):
    """Return its rules for `follow_rules`: none if no order can affect them, None if it cannot be.

    That is so unless the function is one procedure, and has that to itself.
    """
    cdef p.Program program = graph.program
    cdef const Statement *statement
    cdef int32_t index, first = span.first, end = span.last + 1
    cdef int32_t section = program.statements[first].section
    cdef int unit
    while first and graph.instruction_at[first - 1] == NONE:
        first -= 1
        if starts_with(program.statements[first].text, ".cfi_startproc"):
            break
    while end < program.statement_count and graph.instruction_at[end] == NONE:
        if starts_with(program.statements[end].text, ".cfi_endproc"):
            break
        end += 1
    rules = []
    for index in range(first + 1, end):
        statement = &program.statements[index]
        if statement.kind == p.CALL_FRAME and statement.section == section:
            text, unit = decoded(statement.text), named_unit(program, statement)
            register = decoded(first_word(after(statement.text, first_word(statement.text))))
            is_general = 0 <= unit < 64 and has(&graph.general, unit)
            if index > span.first or not text.startswith(WHOLE_PROCEDURE):
                rules.append((index, text, str(unit) if is_general else register))
    if not rules or rules[-1][0] < span.first:
        return []
    is_procedure = equals(program.statements[first].text, ".cfi_startproc") and (
        end < program.statement_count and graph.instruction_at[end] == NONE
    )
    return rules if is_procedure else None


cdef tuple WHOLE_PROCEDURE = (
    ".cfi_personality", ".cfi_sections", ".cfi_signal_frame", ".cfi_return_column"
)


cdef bint may_reorder(Graph graph, const Function *function) except -1:
    from pysched.flow.unwind_state import follow_rules

    cdef CodeSpan span = span_of(graph, function)
    cdef int32_t index
    if function.freedom != g.FREE or function.is_entangled or function.has_unknown_size:
        return False
    if span.first == NONE or span.first != graph.blocks[function.first_block].first_statement:
        return False
    for index in range(span.first, span.last + 1):
        if not is_portable(graph, index, graph.program.statements[span.first].section):
            return False
    if not keeps_numbers(graph, span):
        return False
    rules = unwind_rules_of(graph, span)
    return rules is not None and follow_rules(rules, graph.target.abi.stack_pointer) is not None


cdef bint is_portable(Graph graph, int32_t index, int32_t section) noexcept nogil:
    """Whether the statement means the same if it goes with its block, or follows all of them."""
    cdef const Statement *statement = &graph.program.statements[index]
    cdef const g.Block *block
    cdef unsigned flags
    if index and 0 != statement.is_inline != statement[-1].is_inline != 0:
        return False  # two kinds of inline assembly share their markers
    if statement.kind == p.LABEL:
        flags = graph.program.symbols[statement.subject].flags
        if statement.section != section:
            return not flags & p.NUMBERED and not statement.is_inline
        if flags & (p.GLOBAL | p.REASSIGNED):
            return False
        if not flags & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA):
            return True
        if flags & p.ANCHOR:
            return not flags & p.NUMBERED
        # Addresses may be compared, unless they are those of a jump table's cases.
        block = &graph.blocks[graph.block_at[index]]
        return not flags & (p.NUMBERED | p.TAKEN_BY_CODE) and block.count > 0 and not (
            g.instruction_in(graph, block, 0).flags & t.PINNED
        )
    if statement.kind == p.COMMENT:  # a pragma may hold up to another
        return not (contains(statement.raw, "pysched:") and contains(statement.raw, "pin"))
    if goes_with_block(statement, section):
        return True
    if statement.is_inline or graph.instruction_at[index] != NONE:
        return False
    if statement.kind == p.MODE_CHANGE:  # the printer writes these where it needs them
        return statement.section == section and statement.subject > 0 and not (
            statement.subject & ~(t.REORDER_MODE | t.MACROS_MODE)
        )
    if statement.kind == p.SECTION_CHANGE or starts_with(statement.text, ".file"):
        return True
    return statement.section != section and statement.kind in (
        p.VALUES, p.BYTES, p.ALIGNMENT, p.NOTE
    ) and not names_number(graph.program, index, whole_file(graph.program))


cdef bint keeps_numbers(Graph graph, CodeSpan span) except -1:
    """Whether each `1b` and `1f` finds its label in any order, but for the code's own."""
    import re

    cdef p.Program program = graph.program
    cdef const Statement *statement
    cdef const p.Symbol *symbol
    cdef int32_t index
    cdef bint has_number = False
    for index in range(span.first, span.last):
        statement = &program.statements[index]
        if statement.kind == p.RELOCATION:
            found = re.findall(NUMBER_REFERENCE, as_bytes(statement.text))
            if len(found) > names_next(program, index):
                return False
        elif statement.kind == p.LABEL and program.symbols[statement.subject].flags & p.NUMBERED:
            symbol, has_number = &program.symbols[statement.subject], True
            if end_of(symbol.name)[-1] == c"$":  # its scope ends at other labels
                return False
    for index in range(program.statement_count if has_number else 0):
        if not span.first <= index <= span.last and names_number(program, index, span):
            return False
    return True


cdef bint names_next(p.Program program, int32_t index) noexcept nogil:
    """Whether a `.reloc` stands right before its numbered label, and so in one block with it."""
    cdef int32_t label = program.statements[index].subject
    return label >= 0 and program.symbols[label].flags & p.NUMBERED and (
        program.symbols[label].statement == index + 1
    )


cdef inline CodeSpan whole_file(p.Program program) noexcept nogil:
    return CodeSpan(NONE, program.statement_count)


cdef bint names_number(p.Program program, int32_t index, CodeSpan span) noexcept nogil:
    """Whether a statement names a label in `span` that is found by its place, as `1b` is."""
    cdef const Statement *statement = &program.statements[index]
    cdef p.Expr value = p.constant_value(0)
    if statement.kind == p.INSTRUCTION:
        index = program.instructions[statement.subject].reference
        value = value if index == NONE else program.references[index].value
    elif statement.kind == p.ASSIGNMENT:
        value = program.symbols[statement.subject].value
    elif statement.kind == p.RELOCATION:
        value.symbol = statement.subject
    for index in range(statement.count if statement.kind == p.VALUES else 0):
        if has_number_in(program, &program.values[statement.subject + index], span):
            return True
    return has_number_in(program, &value, span)


cdef bint is_numbered(p.Program program, const p.Expr *value) noexcept nogil:
    return has_number_in(program, value, whole_file(program))


cdef bint has_number_in(p.Program program, const p.Expr *value, CodeSpan span) noexcept nogil:
    if value.symbol >= 0 and program.symbols[value.symbol].flags & p.NUMBERED:
        if span.first <= program.symbols[value.symbol].statement <= span.last:
            return True
    return value.node != NONE and (
        has_number_in(program, &program.nodes[value.node].left, span)
        or has_number_in(program, &program.nodes[value.node].right, span)
    )

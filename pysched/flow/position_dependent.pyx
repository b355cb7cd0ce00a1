"""Finding code that depends on where it lies: offsets, stored sizes, redefined mnemonics."""

from libc.stdint cimport int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text, decoded, text_of
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport rule_of
from pysched.program.program cimport Expr, Instruction, Statement
from pysched.reader.expressions cimport MEASURED
from pysched.reader.scanner cimport after, contains, first_word, starts_with
from pysched.tables cimport target as t


cdef enum:
    FURTHEST_OFFSET = 1 << 16  # bytes; beyond that, a constant is no offset into neighbouring code
    DEEPEST_ALIAS = 16
    ANY_SIZE = 1 << 30


cdef int protect_layout(Graph graph) except -1:
    cdef const Block *block
    cdef const Instruction *instruction
    cdef const Statement *statement
    cdef int32_t index, position
    cdef set spans = set()  # the statements that define the labels of each expression
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        for position in range(block.count):
            instruction = instruction_in(graph, block, position)
            if instruction.row == t.UNKNOWN_ROW:
                continue
            if instruction.reference != NONE:
                inspect(graph, index, &graph.program.references[instruction.reference].value, spans)
            elif instruction.flags & p.NEEDS_LAYOUT:
                follow_distance(graph, index, instruction)
    for index in range(graph.program.statement_count):
        statement = &graph.program.statements[index]
        if statement.kind == p.DEFINITION:
            inspect_macro(graph, statement.text)
        elif statement.kind == p.ASSIGNMENT:
            inspect(graph, NONE, &graph.program.symbols[statement.subject].value, spans)
        elif statement.kind == p.VALUES and not describes_code(graph.program, statement.section):
            for position in range(statement.subject, statement.subject + statement.count):
                inspect(graph, NONE, &graph.program.values[position], spans)
        elif statement.kind == p.BYTES and statement.subject != NONE:  # a count of repetitions
            inspect(graph, NONE, &graph.program.values[statement.subject], spans)
        elif statement.kind == p.BYTES or statement.kind == p.ALIGNMENT or is_common(statement):
            if contains(statement.text, "-") and not contains(statement.text, '"'):
                spans.add(labels_in_text(graph, index))
    for index in range(graph.program.symbol_count):
        if graph.program.symbols[index].flags & MEASURED:
            inspect(graph, NONE, &graph.program.symbols[index].value, spans)
    keep_in_reach(graph)
    return freeze_spans(graph, spans)


cdef int keep_in_reach(Graph graph) except -1:
    """Passes measure one function's code. Let nothing grow under a long jump over anything else."""
    cdef p.Program program = graph.program
    cdef const int64_t *addresses = NULL
    cdef const Instruction *jump
    cdef int32_t index, label, one, other
    cdef int64_t reach
    for index in range(graph.block_count):
        if graph.blocks[index].jump == NONE:
            continue
        jump = &program.instructions[graph.blocks[index].jump]
        reach = fixed_reach(graph, jump)
        label = program.label_behind(program.symbol_of(jump)) if reach else NONE
        label = NONE if label == NONE else program.symbols[label].statement
        if label == NONE or graph.block_at[label] == NONE or (
            program.sections[program.statements[label].section].whole
            != program.sections[program.statements[jump.statement].section].whole
        ):
            continue
        one, other = graph.blocks[index].function, graph.blocks[graph.block_at[label]].function
        if one == other and not graph.functions[one].has_unknown_size:
            continue
        addresses = highest_addresses(program) if addresses == NULL else addresses
        if abs(addresses[label] - addresses[jump.statement]) > reach // 2:
            for one in range(min(one, other), max(one, other) + 1):
                graph.confine(one, g.BLOCKS_ONLY, "a jump over it could go out of range")
    return 0


cdef int64_t fixed_reach(Graph graph, const Instruction *jump) noexcept:
    """Return how far a jump reaches, or 0 if that is no limit or an assembler would lengthen it."""
    cdef int position = graph.target.rows[jump.row].destination
    if position == NONE or jump.flags & t.INDIRECT or (
        jump.flags & t.CONDITIONAL and not graph.target.delay_slots
    ):
        return 0
    cdef const t.OperandRule *rule = rule_of(graph.target, jump.row, position)
    return rule.high if rule.relative else 0


cdef int64_t *highest_addresses(p.Program program) except NULL:
    """Return where each statement lies, if all data and padding are as large as they can be."""
    cdef const int32_t *order = program.assembly_order()
    cdef int64_t *addresses = <int64_t *>program.arena.take(
        program.statement_count * sizeof(int64_t)
    )
    cdef const Statement *statement
    cdef int64_t address = 0
    cdef int32_t position
    for position in range(program.statement_count):
        statement = &program.statements[order[position]]
        addresses[order[position]] = address
        if statement.kind == p.INSTRUCTION:
            address += program.instructions[statement.subject].size
        elif statement.kind == p.VALUES:
            address += 8 * statement.count
        elif statement.kind == p.BYTES:
            address += ANY_SIZE if statement.count == NONE else statement.count
        elif statement.kind == p.ALIGNMENT:
            address += ANY_SIZE if statement.subject == NONE else statement.subject
    return addresses


cdef inline bint is_common(const Statement *statement) noexcept:
    return statement.kind == p.NOTE and contains(first_word(statement.text), "comm")


cdef bint describes_code(p.Program program, int32_t section) noexcept nogil:
    """Whether a section holds debug or unwind data, which follows the code's labels."""
    cdef Text name = program.sections[section].name
    return program.sections[section].flags & p.DEBUG_SECTION or (
        starts_with(name, ".gcc_except_table") or starts_with(name, ".eh_frame")
    )


cdef int32_t code_at(Graph graph, int32_t symbol) noexcept nogil:
    """Return the block of instructions that a symbol is at most a constant away from, or NONE."""
    for _ in range(DEEPEST_ALIAS):
        if symbol >= 0 and graph.program.symbols[symbol].flags & p.ASSIGNED:
            symbol = graph.program.symbols[symbol].value.symbol
    if symbol < 0 or graph.program.symbols[symbol].statement == NONE:
        return NONE
    cdef int32_t index = graph.block_at[graph.program.symbols[symbol].statement]
    if index == NONE or not graph.blocks[index].count:
        return index
    cdef int32_t first = instruction_in(graph, &graph.blocks[index], 0).statement
    cdef bint is_data = graph.program.statements[first].kind != p.INSTRUCTION
    is_data &= instruction_in(graph, &graph.blocks[index], 0).row == t.UNKNOWN_ROW
    return NONE if is_data else index


cdef int inspect(Graph graph, int32_t user, const Expr *value, set spans) except -1:
    cdef const p.Node *node
    if value.node == NONE:
        follow_offset(graph, user, value.symbol, value.constant)
        return 0
    node, labels = &graph.program.nodes[value.node], labels_in(graph, value, 0)
    # `label - base`, as in a table of offsets, only names the label.
    if node.operator == t.SUB and value.symbol == node.left.node == node.right.node == NONE:
        if len(labels) < 2 or graph.program.statements[<int>labels[0]].section != (
            graph.program.statements[<int>labels[1]].section
        ) and code_at(graph, node.right.symbol) == NONE:
            offset = value.constant + node.left.constant - node.right.constant
            follow_offset(graph, user, node.left.symbol, offset)
            return 0
    spans.add(labels)
    return 0


cdef list labels_of(Graph graph, int32_t index):
    """Return the statements that define the labels in a data statement."""
    cdef const Statement *data = &graph.program.statements[index]
    cdef int32_t number
    if data.kind != p.VALUES:
        return list(labels_in_text(graph, index))
    found = []
    for number in range(data.subject, data.subject + data.count):
        found += labels_in(graph, &graph.program.values[number], 0)
    return found


cdef tuple labels_in(Graph graph, const Expr *value, int depth):
    cdef const p.Symbol *symbol
    cdef tuple found = ()
    if value.node != NONE:
        found += labels_in(graph, &graph.program.nodes[value.node].left, depth)
        found += labels_in(graph, &graph.program.nodes[value.node].right, depth)
    if value.symbol >= 0:
        symbol = &graph.program.symbols[value.symbol]
        if not symbol.flags & p.ASSIGNED:
            found += (symbol.statement,) * (symbol.statement != NONE)
        elif depth < DEEPEST_ALIAS and symbol.value.node == NONE:  # else it has a span of its own
            found += labels_in(graph, &symbol.value, depth + 1)
    return found


cdef tuple labels_in_text(Graph graph, int32_t index):
    """Operands that the reader has not parsed may be sizes of code too."""
    cdef Text text = graph.program.statements[index].text
    cdef Expr value = p.constant_value(0)
    cdef tuple found = ()
    operands = decoded(after(text, first_word(text))).encode()
    for name in operands.translate(bytes.maketrans(b"-+*/(),<>&|~", b" " * 12)).split():
        value.symbol = graph.program.symbol_names.find(text_of(name))
        found += (index,) if name == b"." else labels_in(graph, &value, 0)
    return found


cdef int freeze_spans(Graph graph, set spans) except -1:
    """Keep the code between each expression's labels, or else all of their sections."""
    cdef const char *reason = "its size, or an offset into it, is used"
    cdef const Statement *statements = graph.program.statements
    cdef int32_t index, last, done = 0
    cdef set sections = set()
    for labels in sorted([sorted(each) for each in spans if each]):
        places = {statements[<int>each].section for each in labels}
        if len(labels) == 1 or len(places) > 1:
            sections |= places
            continue
        last = labels[-1]
        for index in range(max(<int>labels[0], done), last):
            if statements[index].kind == p.ALIGNMENT:  # its size depends on all that comes before
                sections.add(statements[index].section)
            elif graph.instruction_at[index] != NONE and (
                statements[index].kind == p.INSTRUCTION
                or graph.program.instructions[graph.instruction_at[index]].row != t.UNKNOWN_ROW
            ):
                graph.confine(graph.blocks[graph.block_at[index]].function, g.VERBATIM, reason)
        done = max(done, last)
    return freeze_sections(graph, sections, reason)


cdef int freeze_sections(Graph graph, set sections, const char *reason) except -1:
    """Keep the layout of all the code in some sections, with their subsections."""
    cdef int32_t index, statement, section
    names = {decoded(graph.program.sections[<int>each].name) for each in sections}
    for index in range(graph.block_count if names else 0):
        statement = graph.blocks[index].first_statement
        if statement != NONE:
            section = graph.program.statements[statement].section
            if decoded(graph.program.sections[section].name) in names:
                graph.confine(graph.blocks[index].function, g.VERBATIM, reason)
    return 0


cdef void follow_offset(Graph graph, int32_t user, int32_t symbol, int64_t offset) noexcept:
    if symbol < 0 or offset == 0 or graph.program.symbols[symbol].statement == NONE:
        return
    if code_at(graph, symbol) != NONE:
        freeze_span(graph, code_at(graph, symbol), offset)
    elif user != NONE and user == graph.block_at[graph.program.symbols[symbol].statement]:
        freeze_span(graph, user, offset)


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

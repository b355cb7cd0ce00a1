"""Joining blocks by their jumps and calls, and noticing what makes a function unsafe to change."""

from pysched.base.registers cimport NONE, has
from pysched.base.storage cimport decoded
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, instruction_in
from pysched.flow.position_dependent cimport labels_of
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Instruction
from pysched.reader.scanner cimport contains, first_word, starts_with
from pysched.tables cimport target as t

# These return twice, or into another context.
cdef tuple RETURNS_TWICE = ("setjmp", "sigsetjmp", "savectx", "vfork", "getcontext", "swapcontext")


cdef int connect(Graph graph) except -1:
    cdef int32_t index
    flag_irregular_functions(graph)
    with nogil:
        for index in range(graph.block_count):
            follow_jump(graph, index)
            fall_through(graph, index)
        for index in range(graph.block_count):
            inspect(graph, index)
        for index in range(graph.function_count):
            if graph.functions[index].symbol != NONE:
                if graph.program.symbols[graph.functions[index].symbol].flags & p.IRREGULAR:
                    graph.confine(index, g.LEFT_ALONE, "it does not follow the ABI")
    find_landing_pads(graph)
    freeze_hidden_jumps(graph)
    return 0


cdef find_landing_pads(Graph graph):
    cdef const p.Statement *statement
    cdef int32_t index, goal
    for index in range(graph.program.statement_count):
        statement = &graph.program.statements[index]
        if (statement.kind == p.VALUES or statement.kind == p.BYTES) and starts_with(
            graph.program.sections[statement.section].name, ".gcc_except_table"
        ):
            for label in labels_of(graph, index):
                goal = graph.block_at[<int32_t>label]
                if goal != NONE:
                    graph.confine(graph.blocks[goal].function, g.LEFT_ALONE, "it has landing pads")


cdef freeze_hidden_jumps(Graph graph):
    """What was taken for data may yet run, if control can get to it."""
    cdef const Block *block
    cdef int32_t index
    reached = []
    for index in range(graph.program.statement_count):
        if graph.program.statements[index].kind == p.VALUES and graph.block_at[index] != NONE:
            block = &graph.blocks[graph.block_at[index]]
            if block.predecessor_count or block.flags & g.ENTRY_POINT:
                reached.append(index)
    if reached:
        from pysched.reader.raw_words import hidden_jumps
        for index in hidden_jumps(graph.program, reached):
            block = &graph.blocks[graph.block_at[index]]
            graph.confine(block.function, g.VERBATIM, "data in it may be a jump")
            graph.functions[block.function].is_entangled = True


cdef flag_irregular_functions(Graph graph):
    cdef tuple prefixes = tuple(graph.target.model.isa.abi.irregular_calls)
    cdef p.Symbol *symbol
    cdef int32_t index
    for index in range(graph.program.symbol_count):
        symbol = &graph.program.symbols[index]
        if (
            symbol.flags & (p.CALLED | p.JUMPED_TO | p.TAKEN_BY_CODE)
            and not symbol.flags & p.TEMPORARY
        ):
            name = decoded(symbol.name)
            if name.startswith(prefixes) or name.lstrip("_").startswith(RETURNS_TWICE):
                symbol.flags |= p.IRREGULAR


cdef bint is_frame_call(Graph graph, const Instruction *jump) noexcept nogil:
    """Whether it goes to a routine that builds or undoes the frame, and so moves the stack."""
    cdef int32_t symbol = graph.program.symbol_of(jump)
    if symbol == NONE or not graph.program.symbols[symbol].flags & p.IRREGULAR:
        return False
    if jump.flags & (t.JUMPS | t.INDIRECT | t.CONDITIONAL) != t.JUMPS:
        return False
    with gil:
        prefixes = tuple(graph.target.model.isa.abi.frame_calls)
        return decoded(graph.program.symbols[symbol].name).startswith(prefixes)


cdef int32_t block_named(Graph graph, int32_t symbol) noexcept nogil:
    cdef int32_t label = graph.program.label_behind(symbol)
    return NONE if label == NONE else graph.block_at[graph.program.symbols[label].statement]


cdef void follow_jump(Graph graph, int32_t index) noexcept nogil:
    cdef Block *block = &graph.blocks[index]
    if block.jump == NONE:
        return
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef bint calls = jump.flags & t.CALLS
    block.taken_share = 0 if calls else 0.5 if jump.flags & t.CONDITIONAL else 1
    if (
        calls and not has(&jump.defs, graph.target.abi.return_address)
        and not is_frame_call(graph, jump)
    ):
        graph.confine(block.function, g.LEFT_ALONE, "it makes a call outside the ABI")
    if jump.flags & t.INDIRECT:
        block.flags |= (
            g.CALL_EXIT if calls else g.RETURN_EXIT if jump.flags & p.RETURNS else g.INDIRECT_EXIT
        )
        return
    cdef int32_t symbol = graph.program.symbol_of(jump)
    cdef int32_t goal = block_named(graph, symbol)
    cdef int32_t owner = NONE if goal == NONE else graph.blocks[goal].function
    if goal != NONE and (
        graph.program.references[jump.reference].value.constant or graph.program.is_weak(symbol)
    ):
        goal = owner = NONE
    cdef bint is_entry = goal != NONE and graph.functions[owner].first_block == goal
    if calls and goal != NONE and not is_entry:
        graph.confine(block.function, g.VERBATIM, "it calls a label inside a function")
        graph.confine(owner, g.VERBATIM, "a label inside it is called")
        graph.blocks[goal].flags |= g.ENTRY_POINT
        graph.functions[owner].is_entangled = True
    # A jump to its own name may reach another definition, unlike one to a label at its start.
    if goal == NONE or calls or (
        is_entry and (owner != block.function or graph.program.symbols[symbol].flags & p.GLOBAL)
    ):
        block.flags |= g.CALL_EXIT if calls else g.TAIL_EXIT
        if is_entry:
            block.callee, block.next_call = owner, graph.functions[owner].first_call
            graph.functions[owner].first_call = index
            if calls and not has(&jump.defs, graph.target.abi.return_address):
                graph.confine(owner, g.LEFT_ALONE, "it is called outside the ABI")
    else:
        join(graph, index, TAKEN, goal)


cdef void fall_through(Graph graph, int32_t index) noexcept nogil:
    cdef Block *block = &graph.blocks[index]
    cdef int32_t goal = index + 1
    if block.jump != NONE:
        if not graph.program.instructions[block.jump].flags & (t.CONDITIONAL | t.CALLS):
            block.flags &= ~g.FALLS_OFF
            return
    if block.flags & g.FALLS_OFF:
        pin_ending(graph, block)
        return
    cdef int32_t last = block.entries[block.count - 1].instruction if block.count else NONE
    cdef int32_t slot = index
    if last != NONE:
        slot = graph.block_at[graph.program.instructions[last].statement]
    if slot != index:  # a shared delay slot has run already
        if not graph.blocks[slot].flags & g.FALLS_OFF:
            join(graph, index, NEXT, slot + 1)
        else:
            block.flags |= g.FALLS_OFF
    elif graph.blocks[goal].function == block.function:
        graph.link(index, NEXT, goal)
    else:
        block.flags |= g.FALLS_OFF


cdef int32_t fallen_into(Graph graph, int32_t index) noexcept nogil:
    """Return the first block of the function that a FALLS_OFF block runs into, or NONE."""
    cdef const Block *block = &graph.blocks[index]
    cdef int32_t goal = graph.functions[block.function].end_block
    if not block.flags & g.FALLS_OFF or goal == graph.block_count:
        return NONE
    return goal if section_of(graph, goal) == section_of(graph, index) else NONE


cdef inline int32_t section_of(Graph graph, int32_t index) noexcept nogil:
    cdef const Block *block = &graph.blocks[index]
    cdef int32_t statement = block.first_statement
    if statement == NONE:
        statement = block.body - 1
    return graph.program.sections[graph.program.statements[statement].section].whole


cdef void pin_ending(Graph graph, const Block *block) noexcept nogil:
    """Other code may be joined to a section that just ends, so no new hazard may reach it."""
    cdef Instruction *instruction
    cdef int index, gap = 0
    for index in range(graph.target.costs.hazard_count if block.jump == NONE else 0):
        if graph.target.costs.hazards[index].at_exits:
            gap = max(gap, graph.target.costs.hazards[index].gap)
    for index in range(max(block.count - gap, 0), block.count):
        instruction = instruction_in(graph, block, index)
        instruction.flags |= t.PINNED


cdef void join(Graph graph, int32_t index, int way, int32_t goal) noexcept nogil:
    cdef int32_t source = graph.blocks[index].function, owner = graph.blocks[goal].function
    graph.link(index, way, goal)
    if source != owner:
        graph.blocks[goal].flags |= g.ENTRY_POINT
        graph.functions[source].is_entangled = graph.functions[owner].is_entangled = True


cdef bint is_unread_data(Graph graph, const Instruction *data) noexcept nogil:
    """Whether it is text or numbers of a kind that the reader does not try to decode."""
    cdef const p.Statement *statement = &graph.program.statements[data.statement]
    if statement.kind == p.VALUES:
        return contains(first_word(statement.text), "leb")
    return statement.kind == p.BYTES and statement.subject == NONE and statement.count != 0


cdef void inspect(Graph graph, int32_t index) noexcept nogil:
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *instruction
    cdef int position
    for position in range(block.count):
        instruction = instruction_in(graph, block, position)
        if position and is_unread_data(graph, instruction_in(graph, block, position - 1)):
            if graph.program.statements[instruction.statement].kind == p.INSTRUCTION:
                graph.confine(block.function, g.VERBATIM, "bytes in it may be a branch")
        if instruction.row == t.UNKNOWN_ROW and may_jump(graph, instruction):
            graph.confine(
                block.function, g.LEFT_ALONE, "it has an instruction that is given by its bits"
            )
        if instruction.reference != NONE:
            inspect_value(
                graph, block, instruction, &graph.program.references[instruction.reference].value
            )
    cdef int32_t following = fallen_into(graph, index)
    if block.predecessor_count or block.flags & g.ENTRY_POINT:
        if following != NONE:
            graph.functions[graph.blocks[following].function].is_exposed = True
    elif block.jump != NONE:  # the processor may reach it by an offset, as in a table of vectors
        graph.confine(block.function, g.VERBATIM, "nothing leads to some of its code")


cdef void inspect_value(
    Graph graph, const Block *block, const Instruction *instruction, const Expr *value
) noexcept nogil:
    if value.node != NONE:
        inspect_value(graph, block, instruction, &graph.program.nodes[value.node].left)
        inspect_value(graph, block, instruction, &graph.program.nodes[value.node].right)
    if value.symbol < 0:
        return
    cdef const p.Symbol *symbol = &graph.program.symbols[value.symbol]
    if symbol.flags & p.IRREGULAR and not is_frame_call(graph, instruction):
        graph.confine(
            block.function, g.LEFT_ALONE, "it calls setjmp, or a function outside the ABI"
        )
    if (
        symbol.statement == instruction.statement
        and symbol.name.start[0] == c"." == symbol.name.start[symbol.name.length - 1]
    ):
        graph.confine(block.function, g.VERBATIM, "it depends on its own address")
    cdef int32_t named = block_named(graph, value.symbol)
    if named == NONE or symbol.flags & p.ANCHOR:
        return
    cdef const Block *goal = &graph.blocks[named]
    if goal.count == 0 or instruction_in(graph, goal, 0).row == t.UNKNOWN_ROW:
        return
    if instruction.row == t.UNKNOWN_ROW and goal.function == block.function:
        graph.confine(block.function, g.LEFT_ALONE, "an unknown instruction in it may be a jump")


cdef bint may_jump(Graph graph, const Instruction *raw) noexcept nogil:
    """Whether an instruction that is given by its fields has a distance, or is one bare number."""
    if graph.program.statements[raw.statement].kind != p.INSTRUCTION or raw.form == NONE:
        return False
    cdef const t.Form *form = &graph.target.forms[raw.form]
    cdef int position, registers = 0
    for position in range(form.operand_count):
        if graph.target.rules[form.rule[position]].relative:
            return True
        registers += graph.target.rules[form.rule[position]].kind == t.REGISTER_OPERAND
    return registers == 0

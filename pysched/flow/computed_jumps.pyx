"""Finding out whether the file may jump to a code address that it did arithmetic on.

The destination of each indirect jump and return is followed backwards: through copies, frame slots
and named variables, into callers and callees. If one is loaded from other memory, so is every value
that a function stores, where that function names the address of code or of a table of them.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, RegisterSet, drop_unit, has, is_empty, pop_unit
from pysched.base.storage cimport NameTable, Text, append, text_between
from pysched.flow cimport graph as g
from pysched.flow.graph cimport (
    Block, Function, following_edge, instruction_in, jump_index, writer_before,
)
from pysched.flow.position_dependent cimport code_at, freeze_sections
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, has_nonzero_immediate, operand_units
from pysched.program.program cimport Instruction, Statement
from pysched.reader.scanner cimport after, first_word
from pysched.tables cimport target as t


cdef enum Question:  # about a value
    IS_COMPUTED     # did arithmetic make it?
    IS_NO_TABLE     # as the base of a table's offset: can it be anything but data's address?
    HIDES_OFFSET    # did arithmetic on a code address make it?
    IS_FROM_CODE    # does it come from a code address?
    IS_IN_TABLE     # does it point into data that holds code addresses?

cdef struct Query:
    int32_t block, index  # the value is that before this instruction
    int32_t holder        # a register, or if negative an offset in the frame
    Question question


cdef int protect_computed_jumps(Graph graph) except -1:
    """Needs `find_frames`. An offset may lead anywhere in the section of the address."""
    cdef Tracer tracer = Tracer(graph)
    cdef const Block *block
    cdef int32_t index
    with nogil:
        tracer.run()
    if not tracer.is_computed:
        return 0
    cdef set sections = set()
    for index in range(graph.program.symbol_count):
        if graph.program.symbols[index].flags & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA):
            if code_at(graph, index) != NONE:
                sections.add(section_of(graph, &graph.blocks[code_at(graph, index)]))
    for index in range(graph.block_count):  # a call takes the address after it
        block = &graph.blocks[index]
        if block.flags & g.CALL_EXIT and tracer.uses_return_address:
            sections.add(section_of(graph, block))
    return freeze_sections(graph, sections - {NONE}, "a jump adds an offset to an address in it")


cdef int32_t section_of(Graph graph, const Block *block) noexcept:
    while block.first_statement == NONE and block > graph.blocks:
        block -= 1
    cdef int32_t statement = block.first_statement
    return NONE if statement == NONE else graph.program.statements[statement].section


@cython.final
cdef class Tracer:
    cdef Graph graph
    cdef NameTable asked
    cdef Query *pending
    cdef int32_t count, room
    cdef uint8_t *variables  # by symbol: whether a destination is loaded from it
    cdef bint is_computed, uses_return_address, loads_destination, has_new_variables

    def __init__(self, Graph graph):
        self.graph = graph
        self.asked = NameTable()
        self.variables = <uint8_t *>graph.arena.take(graph.program.symbol_count)

    def __dealloc__(self):
        free(self.pending)

    cdef int run(self) except -1 nogil:
        cdef const Block *block
        cdef const Instruction *jump
        cdef int32_t index
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            jump = NULL if block.jump == NONE else &self.graph.program.instructions[block.jump]
            if jump != NULL and jump.flags & t.INDIRECT:
                if jump.reference == NONE and has_nonzero_immediate(self.graph.target, jump):
                    self.found(index, jump_index(block))
                self.ask_each(index, jump_index(block), jump.uses, IS_COMPUTED)
        self.settle()
        self.has_new_variables = self.loads_destination
        while self.has_new_variables:
            self.has_new_variables = False
            for index in range(self.graph.function_count):
                self.ask_stores(&self.graph.functions[index])
            self.settle()
        return 0

    cdef int ask(
        self, int32_t block, int32_t index, int32_t holder, Question question
    ) except -1 nogil:
        cdef Query query = Query(block, index, holder, question)
        cdef Text key = text_between(<char *>&query, <char *>(&query + 1))
        if self.asked.find(key) == NONE:
            self.graph.arena.copy(key, &key)
            self.asked.put(key, 0)
            append(&self.pending, &self.count, &self.room, &query, sizeof(Query))
        return 0

    cdef int ask_each(
        self, int32_t block, int32_t index, RegisterSet units, Question question
    ) except -1 nogil:
        while not is_empty(units):
            self.ask(block, index, pop_unit(&units), question)
        return 0

    cdef int ask_at_end(self, int32_t block, const Query *query) except -1 nogil:
        return self.ask(block, self.graph.blocks[block].count, query.holder, query.question)

    cdef int found(self, int32_t block, int32_t index) except -1 nogil:
        """Go on to see what the offset is added to."""
        self.is_computed = True
        cdef const Instruction *adder = instruction_in(self.graph, &self.graph.blocks[block], index)
        return self.ask_each(block, index, adder.uses, IS_FROM_CODE)

    cdef int ask_stores(self, const Function *function) except -1 nogil:
        cdef const Instruction *instruction
        cdef int32_t block, index, symbol
        cdef bint has_code_address = False
        for block in range(function.first_block, function.end_block):
            for index in range(self.graph.blocks[block].count):
                instruction = instruction_in(self.graph, &self.graph.blocks[block], index)
                if instruction.reference != NONE and not has_code_address:
                    has_code_address = (
                        is_code_address(self.graph, instruction)
                        or names_table(self.graph, instruction)
                    )
        for block in range(function.first_block, function.end_block):
            for index in range(self.graph.blocks[block].count):
                instruction = instruction_in(self.graph, &self.graph.blocks[block], index)
                if not instruction.flags & t.STORES or instruction.region == p.PRIVATE_FRAME:
                    continue
                symbol = self.variable_of(instruction)
                if symbol != NONE and self.variables[symbol]:
                    self.ask_each(block, index, stored_by(self.graph, instruction), IS_COMPUTED)
                elif has_code_address:
                    self.ask_each(block, index, stored_by(self.graph, instruction), HIDES_OFFSET)
        return 0

    cdef int32_t variable_of(self, const Instruction *access) noexcept nogil:
        """Return the symbol whose own address is accessed, or NONE."""
        cdef int32_t symbol = self.graph.program.symbol_of(access)
        if symbol == NONE or self.graph.program.references[access.reference].value.constant:
            return NONE
        return symbol

    cdef int settle(self) except -1 nogil:
        while self.count:
            self.count -= 1
            self.trace(self.pending[self.count])
        return 0

    cdef int trace(self, Query query) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[query.block]
        cdef const Instruction *instruction
        for query.index in range(query.index - 1, -1, -1):
            instruction = instruction_in(self.graph, block, query.index)
            if query.holder < 0:
                if instruction.flags & t.STORES and instruction.region >= p.SHARED_FRAME:
                    if instruction.frame_offset == query.holder:
                        return self.ask_each(
                            query.block, query.index, stored_by(self.graph, instruction),
                            query.question,
                        )
            elif has(&instruction.defs, query.holder):
                return self.examine(&query, instruction)
            elif instruction.row == t.UNKNOWN_ROW and query.question == IS_COMPUTED:
                self.is_computed |= first_register(self.graph, instruction) == query.holder
        return self.leave(&query)

    cdef int leave(self, const Query *query) except -1 nogil:
        """Ask the same of every place from which control comes to the block."""
        cdef const Block *block = &self.graph.blocks[query.block]
        cdef int32_t edge = block.first_edge
        # A call may never return, and a table may be another jump's. On such a path, a register can
        # hold anything, so its arithmetic counts only if it starts from a code address.
        cdef Query doubtful = query[0]
        doubtful.question = HIDES_OFFSET if query.question == IS_COMPUTED else query.question
        cdef bint is_join = block.predecessor_count > 1 or block.flags & g.TABLE_TARGET
        while edge != NONE:
            if not self.graph.blocks[edge >> 1].flags & g.CALL_EXIT:
                self.ask_at_end(edge >> 1, query)
            elif not is_join or query.question != IS_NO_TABLE:
                self.cross_call(edge >> 1, &doubtful if is_join else query)
            edge = following_edge(self.graph, edge)
        if block.flags & g.TABLE_TARGET and doubtful.question == HIDES_OFFSET:
            self.ask_at_tables(&self.graph.functions[block.function], &doubtful)
        if query.block == self.graph.functions[block.function].first_block and query.holder >= 0:
            self.ask_callers(&self.graph.functions[block.function], query)
        return 0

    cdef int cross_call(self, int32_t call, const Query *query) except -1 nogil:
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        cdef int32_t callee = self.graph.blocks[call].callee
        cdef int unit = max(query.holder, <int32_t>NONE)
        if callee != NONE and has(&abi.clobbered, unit) and unit != abi.return_address:
            if query.question == IS_COMPUTED or self.is_computed:
                self.ask_at_returns(&self.graph.functions[callee], query)
        return 0 if has(&abi.results, unit) else self.ask_at_end(call, query)

    cdef int ask_callers(self, const Function *function, const Query *query) except -1 nogil:
        cdef int32_t call = function.first_call
        if query.question == IS_NO_TABLE:
            self.is_computed |= query.holder != self.graph.target.abi.global_pointer
        elif query.question == IS_FROM_CODE:
            self.uses_return_address |= query.holder == self.graph.target.abi.return_address
        while call != NONE and (query.question == IS_COMPUTED or self.is_computed):
            self.ask_at_end(call, query)
            call = self.graph.blocks[call].next_call
        return 0

    cdef int ask_at_tables(self, const Function *function, const Query *query) except -1 nogil:
        cdef int32_t index
        if not self.is_new(-2 - function.first_block, query):
            return 0
        for index in range(function.first_block, function.end_block):
            if self.graph.blocks[index].flags & g.INDIRECT_EXIT:
                self.ask_at_end(index, query)
        return 0

    cdef int ask_at_returns(self, const Function *function, const Query *query) except -1 nogil:
        cdef const Block *block
        cdef int32_t index
        if not self.is_new(function.first_block, query):
            return 0
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            if block.flags & g.RETURN_EXIT:
                self.ask_at_end(index, query)
            elif block.flags & g.TAIL_EXIT and block.callee != NONE:
                self.ask_at_returns(&self.graph.functions[block.callee], query)
        return 0

    cdef int is_new(self, int32_t subject, const Query *query) except -1 nogil:
        """Note a question about a whole function, and return whether it is asked for once."""
        cdef int32_t count = self.count
        self.ask(subject, NONE, query.holder, query.question)
        count, self.count = self.count, count
        return count > self.count

    cdef int examine(self, const Query *query, const Instruction *writer) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[query.block]
        cdef int64_t constant
        cdef int source = copied_register(self.graph.target, writer, &constant)
        cdef RegisterSet inputs = writer.uses
        drop_unit(&inputs, self.graph.target.abi.global_pointer)
        if source != NONE and constant == 0:
            return self.ask_each(query.block, query.index, writer.uses, query.question)
        if writer.flags & t.LOADS and writer.region >= p.SHARED_FRAME:
            self.loads_destination |= writer.region == p.SHARED_FRAME and not writer.flags & p.SAVES
            return self.ask(query.block, query.index, writer.frame_offset, query.question)
        if query.question == IS_IN_TABLE:
            self.is_computed |= names_table(self.graph, writer)
            if not writer.flags & t.LOADS:
                self.ask_each(query.block, query.index, inputs, IS_IN_TABLE)
        elif query.question == IS_FROM_CODE:
            self.uses_return_address |= writer.flags & (t.CALLS | p.SAVES) != 0
            self.is_computed |= is_code_address(self.graph, writer)
            if writer.flags & t.LOADS:
                self.is_computed |= names_table(self.graph, writer)
                self.ask_each(query.block, query.index, inputs, IS_IN_TABLE)
            elif not is_comparison(self.graph, writer):
                self.ask_each(query.block, query.index, inputs, IS_FROM_CODE)
        elif query.question == IS_NO_TABLE:
            if writer.reference == NONE:
                self.is_computed |= not finds_global_pointer(self.graph, block, query.index)
            else:
                self.is_computed |= is_code_address(self.graph, writer)
                self.ask_each(query.block, query.index, inputs, IS_NO_TABLE)
        elif writer.flags & t.LOADS:
            if query.question == IS_COMPUTED:
                self.note_load(writer)
        elif writer.reference != NONE and self.graph.program.references[writer.reference].modifier:
            self.ask_each(query.block, query.index, inputs, query.question)  # its other half
        elif writer.flags & t.JUMPS or is_constant(self.graph, block, query.index, inputs):
            pass
        elif query.question == HIDES_OFFSET:
            if is_code_address(self.graph, writer):
                self.is_computed = True
            elif not is_comparison(self.graph, writer):
                self.ask_each(query.block, query.index, inputs, IS_FROM_CODE)
        elif table_base(self.graph, block, query.index) != NONE:
            source = table_base(self.graph, block, query.index)
            if source != self.graph.target.abi.global_pointer:
                self.ask(query.block, query.index, source, IS_NO_TABLE)
        else:
            self.found(query.block, query.index)
        return 0

    cdef void note_load(self, const Instruction *load) noexcept nogil:
        cdef int32_t symbol = self.variable_of(load)
        self.loads_destination = True
        if symbol != NONE and not self.variables[symbol]:
            self.variables[symbol] = self.has_new_variables = True


cdef RegisterSet stored_by(Graph graph, const Instruction *store) noexcept nogil:
    cdef const t.Row *row = &graph.target.rows[store.row]
    cdef int base = 0 if row.base == NONE else 1 << row.base
    return operand_units(graph.target, store, row.inputs & ~base)


cdef bint is_constant(
    Graph graph, const Block *block, int index, RegisterSet inputs
) noexcept nogil:
    """Whether the inputs are numbers, as in the two halves of a fixed address."""
    cdef const Instruction *writer
    while not is_empty(inputs):
        writer = writer_before(graph, block, index, pop_unit(&inputs))
        if writer == NULL or writer.reference != NONE or not is_empty(writer.uses):
            return False
        if writer.flags & (t.LOADS | t.READS_PC):
            return False
    return True


cdef bint is_comparison(Graph graph, const Instruction *instruction) noexcept nogil:
    cdef int32_t result = graph.target.rows[instruction.row].result
    return result != NONE and t.EQ <= graph.target.terms[result].operator <= t.EITHER


cdef int table_base(Graph graph, const Block *block, int index) noexcept nogil:
    """If the instruction adds a value that was just loaded to another register, return that."""
    cdef const Instruction *loader
    cdef const Instruction *adder = instruction_in(graph, block, index)
    cdef int32_t result = graph.target.rows[adder.row].result
    cdef RegisterSet inputs = adder.uses
    cdef int one = pop_unit(&inputs), other = pop_unit(&inputs)
    if other == NONE or result == NONE or graph.target.terms[result].operator != t.ADD:
        return NONE
    for _ in range(2):
        loader = writer_before(graph, block, index, one)
        if loader != NULL and loader.flags & t.LOADS and loader.region < p.SHARED_FRAME:
            if loader.reference == NONE or graph.target.modifiers[
                graph.program.references[loader.reference].modifier
            ].completes != NONE:
                return other
        one, other = other, one
    return NONE


cdef bint finds_global_pointer(Graph graph, const Block *block, int index) noexcept nogil:
    """Position-independent code adds a pinned symbol to its own address."""
    cdef RegisterSet inputs = instruction_in(graph, block, index).uses
    cdef const Instruction *writer
    while not is_empty(inputs):
        writer = writer_before(graph, block, index, pop_unit(&inputs))
        if writer != NULL and graph.program.symbol_of(writer) != NONE:
            if graph.program.symbols[graph.program.symbol_of(writer)].flags & p.PINS:
                return True
    return False


cdef bint is_code_address(Graph graph, const Instruction *instruction) noexcept nogil:
    cdef int32_t symbol = graph.program.symbol_of(instruction)
    if symbol == NONE or graph.program.symbols[symbol].flags & p.ANCHOR:
        return False
    return code_at(graph, symbol) != NONE and not instruction.flags & t.JUMPS


cdef bint names_table(Graph graph, const Instruction *instruction) noexcept nogil:
    """Whether it names data that starts with a code address."""
    cdef int32_t index, label = graph.program.label_behind(graph.program.symbol_of(instruction))
    cdef const Statement *statement
    if label == NONE or code_at(graph, label) != NONE:
        return False
    for index in range(graph.program.symbols[label].statement, graph.program.statement_count):
        statement = &graph.program.statements[index]
        if statement.kind == p.VALUES and statement.count:
            return code_at(graph, graph.program.values[statement.subject].symbol) != NONE
        if statement.kind == p.BYTES or statement.kind == p.SECTION_CHANGE:
            break
    return False


cdef int first_register(Graph graph, const Instruction *unknown) noexcept nogil:
    """Return the register that an unknown instruction's text starts with, and so may write."""
    cdef Text text = graph.program.statements[unknown.statement].text
    cdef int32_t word = graph.target.words.find_any_case(first_word(after(text, first_word(text))))
    return NONE if word == NONE else graph.target.word_units[word]

"""Finding out whether the file may jump to a code address that it did arithmetic on.

It may if a destination, followed backwards, is the result of arithmetic on anything; or if it does
arithmetic on what is surely one of its own code addresses, wherever the result goes.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE, RegisterSet, drop_unit, has, is_empty, pop_unit
from pysched.flow cimport graph as g
from pysched.flow.code_addresses cimport arithmetic_on_code
from pysched.flow.edges cimport fallen_into
from pysched.flow.graph cimport (
    Block, Function, following_edge, instruction_in, jump_index, writer_before,
)
from pysched.flow.position_dependent cimport code_at, freeze_sections
from pysched.flow.tracing cimport (
    Lead, Tracer, is_doubtful_return, lead_at, passed_on, registers_named, stored_by,
)
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, has_nonzero_immediate
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:  # a lead's fact: what the value must be, if the jump is not to count as computed
    DESTINATION  # no result of arithmetic
    TABLE_BASE   # the address of data
    OPERAND      # of such arithmetic: if it is a return address, the callers keep their layout too


cdef int protect_computed_jumps(Graph graph) except -1:
    """Needs `find_frames`. An offset may lead anywhere in the section of the address."""
    cdef JumpTracer tracer = JumpTracer(graph)
    cdef int32_t index
    tracer.run()
    if not tracer.is_computed:
        return 0
    cdef set sections = set()
    for index in range(graph.program.symbol_count):
        if graph.program.symbols[index].flags & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA):
            if code_at(graph, index) != NONE:
                sections.add(section_of(graph, &graph.blocks[code_at(graph, index)]))
    for index in range(graph.block_count if tracer.is_from_call else 0):
        if graph.blocks[index].flags & g.CALL_EXIT:  # it takes the address after it
            sections.add(section_of(graph, &graph.blocks[index]))
    return freeze_sections(graph, sections - {NONE}, "a jump adds an offset to an address in it")


cdef int32_t section_of(Graph graph, const Block *block) noexcept:
    while block.first_statement == NONE and block > graph.blocks:
        block -= 1
    cdef int32_t statement = block.first_statement
    return NONE if statement == NONE else graph.program.statements[statement].section


@cython.final
cdef class JumpTracer(Tracer):
    """It takes no path that may never run, since a register can hold anything there."""

    cdef set variables   # the symbols that a destination is loaded from
    cdef dict table_sums  # by statement, where each instruction is that adds an entry to a base
    cdef set returned    # each function, with what is asked of it at its returns
    cdef bint is_computed, is_from_call

    cdef int run(self) except -1:
        cdef const Block *block
        cdef const Instruction *jump
        cdef int32_t index
        self.variables, self.table_sums, self.returned = set(), {}, set()
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            jump = NULL if block.jump == NONE else &self.graph.program.instructions[block.jump]
            if jump != NULL and (moves := self.moves_of(jump)) is not None:
                slot = moves.sources["jump", 0]
                self.move_to(lead_at(index, jump_index(block), DESTINATION), slot, 0)
            elif jump != NULL and jump.flags & t.INDIRECT:
                if jump.reference == NONE and has_nonzero_immediate(self.graph.target, jump):
                    self.note_sum(index, jump_index(block))
                self.add_each(lead_at(index, jump_index(block), DESTINATION), jump.uses)
        self.settle()
        known = 0
        while known < len(self.variables):
            known = len(self.variables)
            self.add_stores()
            self.settle()
        for index, position in arithmetic_on_code(self):
            block = &self.graph.blocks[index]
            if instruction_in(self.graph, block, position).statement not in self.table_sums:
                if not finds_global_pointer(self.graph, block, position):
                    self.note_sum(index, position)
        if self.is_computed:  # what looked like a table's base may be a return address
            for index, position in self.table_sums.values():
                self.note_sum(index, position)
        return self.settle()

    cdef int note_sum(self, int32_t block, int position) except -1:
        cdef const Instruction *adder = instruction_in(
            self.graph, &self.graph.blocks[block], position
        )
        cdef Lead lead = lead_at(block, position, OPERAND)
        self.is_computed = True
        if adder.row != t.UNKNOWN_ROW:
            return self.add_each(lead, adder.uses)
        for lead.unit in registers_named(self.graph, adder):
            self.add(lead)
        return 0

    cdef int add_stores(self) except -1:
        cdef const Instruction *store
        cdef int32_t block, index
        for block in range(self.graph.block_count):
            for index in range(self.graph.blocks[block].count):
                store = instruction_in(self.graph, &self.graph.blocks[block], index)
                if store.flags & t.STORES and store.reference != NONE:
                    if self.variable_of(store) in self.variables:
                        self.add_each(
                            lead_at(block, index, DESTINATION), stored_by(self.graph, store)
                        )
        return 0

    cdef tuple variable_of(self, const Instruction *access):
        access = self.namer(access)
        cdef int32_t symbol = self.graph.program.symbol_of(access)
        if symbol == NONE:
            return None
        return symbol, self.graph.program.references[access.reference].value.constant

    cdef int follow(self, Lead lead) except -1:
        cdef const Block *block = &self.graph.blocks[lead.block]
        cdef const Instruction *instruction
        cdef int64_t constant
        cdef int source
        while lead.index:
            lead.index -= 1
            instruction = instruction_in(self.graph, block, lead.index)
            moves = self.moves_of(instruction)
            if moves is not None and (place := self.holder_of(&lead, moves.adjustment)):
                return self.move_to(lead, moves.sources.get(place, place), 0)
            if lead.is_slot:
                if instruction.flags & t.STORES and self.touches(instruction, &lead):
                    return self.add_each(lead, stored_by(self.graph, instruction))
                if has(&instruction.defs, lead.unit):
                    source = copied_register(self.graph.target, instruction, &constant)
                    self.is_computed |= source == NONE and lead.fact == TABLE_BASE
                    return 0 if source == NONE else self.move_slot(lead, source, constant)
            elif has(&instruction.defs, lead.unit):
                return self.examine(lead, instruction)
            elif instruction.row == t.UNKNOWN_ROW and lead.fact == DESTINATION:
                if registers_named(self.graph, instruction)[:1] == [lead.unit]:
                    self.note_sum(lead.block, lead.index)
        return self.leave(lead)

    cdef int go(self, Lead lead, int32_t block) except -1:
        lead.block, lead.index = block, self.graph.blocks[block].count
        return self.add(lead)

    cdef int leave(self, Lead lead) except -1:
        cdef const Function *function = &self.graph.functions[
            self.graph.blocks[lead.block].function
        ]
        cdef int32_t edge = self.graph.blocks[lead.block].first_edge, call = function.first_call
        while edge != NONE:
            if not self.graph.blocks[edge >> 1].flags & g.CALL_EXIT:
                self.go(lead, edge >> 1)
            elif lead.fact == OPERAND or not is_doubtful_return(self.graph, edge >> 1):
                self.cross_call(lead, edge >> 1)
            edge = following_edge(self.graph, edge)
        if lead.fact == OPERAND and self.graph.blocks[lead.block].flags & g.TABLE_TARGET:
            for index in range(function.first_block, function.end_block):
                if self.graph.blocks[index].flags & g.INDIRECT_EXIT:
                    self.go(lead, index)
        if lead.block != function.first_block or lead.offset < 0:
            return 0
        if lead.fact == TABLE_BASE:
            self.is_computed |= lead.unit != self.graph.target.abi.global_pointer
            return 0
        if lead.fact == OPERAND and not lead.is_slot:
            self.is_from_call |= lead.unit == self.graph.target.abi.return_address
        lead.frame_offset = 0
        while call != NONE:
            self.go(lead, call)
            call = self.graph.blocks[call].next_call
        if lead.block and fallen_into(self.graph, lead.block - 1) == lead.block:
            if not self.graph.blocks[lead.block - 1].flags & g.CALL_EXIT:
                self.go(lead, lead.block - 1)
        return 0

    cdef int cross_call(self, Lead lead, int32_t call) except -1:
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        if lead.is_slot:
            return self.go(lead, call)
        if has(&abi.clobbered, lead.unit) and lead.unit != abi.return_address:
            self.go_to_returns(lead, self.graph.blocks[call].callee)
        if has(&abi.results, lead.unit):
            self.is_computed |= lead.fact == TABLE_BASE and self.graph.blocks[call].callee == NONE
            return 0
        return self.go(lead, call)

    cdef int go_to_returns(self, Lead lead, int32_t callee) except -1:
        cdef int32_t index
        callees = [callee]
        for callee in callees:
            if callee == NONE or (callee, lead.unit, lead.fact) in self.returned:
                continue
            self.returned.add((callee, lead.unit, lead.fact))
            for index in range(
                self.graph.functions[callee].first_block, self.graph.functions[callee].end_block
            ):
                if self.graph.blocks[index].flags & g.RETURN_EXIT:
                    self.go(lead, index)
                elif self.graph.blocks[index].flags & g.TAIL_EXIT:
                    callees.append(self.graph.blocks[index].callee)
        return 0

    cdef int examine(self, Lead lead, const Instruction *writer) except -1:
        cdef const Block *block = &self.graph.blocks[lead.block]
        cdef RegisterSet inputs = passed_on(self.graph, lead.block, lead.index)
        if not is_empty(inputs):
            return self.add_each(lead, inputs)
        if writer.flags & t.LOADS and self.find_slot(writer, &lead):
            return self.add(lead)
        if lead.fact == OPERAND:
            self.is_from_call |= writer.flags & t.CALLS != 0
            return 0 if writer.flags & (t.LOADS | t.JUMPS) else self.add_each(lead, writer.uses)
        inputs = writer.uses
        drop_unit(&inputs, self.graph.target.abi.global_pointer)
        if lead.fact == TABLE_BASE:
            if writer.reference == NONE:
                self.is_computed |= not finds_global_pointer(self.graph, block, lead.index)
            elif self.reads_symbol(writer) or code_at(
                self.graph, self.graph.program.symbol_of(self.namer(writer))
            ) != NONE:
                self.is_computed = True
            else:
                self.add_each(lead, inputs)
        elif writer.flags & t.LOADS:
            if self.variable_of(writer):
                self.variables.add(self.variable_of(writer))
        elif writer.reference != NONE and self.graph.program.references[writer.reference].modifier:
            self.add_each(lead, inputs)  # its other half
        elif not (writer.flags & t.JUMPS or is_constant(self.graph, block, lead.index, inputs)):
            lead.unit, lead.fact = self.table_base(lead), TABLE_BASE
            if lead.unit == NONE:
                return self.note_sum(lead.block, lead.index)
            self.table_sums[writer.statement] = lead.block, lead.index
            if lead.unit != self.graph.target.abi.global_pointer:
                self.add(lead)
        return 0

    cdef int table_base(self, Lead at) noexcept:
        """If the instruction adds a value that was just loaded to another register, return that."""
        cdef const Instruction *adder = instruction_in(
            self.graph, &self.graph.blocks[at.block], at.index
        )
        cdef int32_t result = self.graph.target.rows[adder.row].result
        cdef RegisterSet inputs = adder.uses
        cdef int one = pop_unit(&inputs), other = pop_unit(&inputs)
        if other == NONE or result == NONE or self.graph.target.terms[result].operator != t.ADD:
            return NONE
        return other if self.is_entry(at, one) else one if self.is_entry(at, other) else NONE

    cdef bint is_entry(self, Lead at, int unit) noexcept:
        """Whether a register was just loaded from data, and at most copied or extended."""
        cdef const Block *block = &self.graph.blocks[at.block]
        cdef const Instruction *writer = writer_before(self.graph, block, at.index, unit)
        if writer == NULL:
            return False
        if writer.flags & t.LOADS:
            return not self.find_slot(writer, &at) and self.reads_symbol(writer)
        while instruction_in(self.graph, block, at.index) != writer:
            at.index -= 1
        cdef RegisterSet inputs = writer.uses
        cdef int32_t result = self.graph.target.rows[writer.row].result
        if result == NONE or self.graph.target.terms[result].operator != t.SEXT:
            inputs = passed_on(self.graph, at.block, at.index)
        unit = pop_unit(&inputs)
        return unit != NONE and is_empty(inputs) and self.is_entry(at, unit)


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

"""Finding out whether the file may jump to a code address that it did arithmetic on.

It may if a destination, followed backwards, is the result of arithmetic on anything; or if it does
arithmetic on what is surely one of its own code addresses, wherever the result goes.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, drop_unit, has, is_empty, no_registers, pop_unit, unite, without,
)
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
from pysched.flow.transfers cimport destination, next_of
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

    cdef set variables   # those that a destination is loaded from
    cdef set upper_names  # the symbols of which some instruction takes an upper half
    cdef dict inner_calls  # by block: the calls to it, if it starts no function
    cdef dict unrestored  # by function: the registers that it writes and does not reload
    cdef dict table_sums  # by statement, where each instruction is that adds an entry to a base
    cdef set returned    # each function, with what is asked of it at its returns
    cdef bint is_computed, is_from_call

    cdef int run(self) except -1:
        cdef const Block *block
        cdef const Instruction *jump
        cdef int32_t index
        self.variables, self.table_sums, self.returned = set(), {}, set()
        self.inner_calls, self.unrestored = {}, {}
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            jump = NULL if block.jump == NONE else &self.graph.program.instructions[block.jump]
            if block.flags & g.CALL_EXIT and block.callee == NONE:
                self.inner_calls.setdefault(self.goal_of(index), []).append(index)
            if jump != NULL and (moves := self.moves_of(jump)) is not None:
                slot = moves.sources["jump", 0]
                self.move_to(lead_at(index, jump_index(block), DESTINATION), slot, 0)
            elif jump != NULL and jump.flags & t.INDIRECT:
                if (
                    has_nonzero_immediate(self.graph.target, jump) if jump.reference == NONE
                    else not (jump.part_count or self.is_half(jump))
                ):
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
                if store.flags & t.STORES and self.variable_of(block, index) in self.variables:
                    self.add_each(lead_at(block, index, DESTINATION), stored_by(self.graph, store))
        return 0

    cdef variable_of(self, int32_t block, int index):
        """Return what an access names, or the instruction that has just made its pointer does."""
        cdef const Instruction *access = instruction_in(
            self.graph, &self.graph.blocks[block], index
        )
        cdef const t.Row *row = &self.graph.target.rows[access.row]
        cdef int64_t offset = 0
        if access.reference == NONE and row.base != NONE:
            offset = 0 if row.offset == NONE else access.operand[row.offset]
            access = writer_before(
                self.graph, &self.graph.blocks[block], index, access.operand[row.base]
            )
            if access == NULL or self.reads_symbol(access):
                return None
        access = self.namer(access)
        if self.graph.program.symbol_of(access) == NONE:
            return None
        cdef const p.Expr *name = &self.graph.program.references[access.reference].value
        if self.place_of(name):
            return self.place_of(name) + offset
        return name.symbol, name.constant + offset

    cdef bint is_half(self, const Instruction *instruction) except -1:
        """Whether its symbol helps to make an address. A low half alone is an offset."""
        cdef p.Program program = self.graph.program
        cdef int32_t index, modifier = program.references[instruction.reference].modifier
        cdef const t.ModifierRule *rules = self.graph.target.modifiers
        if not modifier or rules[modifier].completes <= 0 or rules[modifier].names_anchor:
            return modifier != 0
        if self.upper_names is None:
            self.upper_names = {
                program.references[index].value.symbol for index in range(program.reference_count)
                if program.references[index].modifier
                and rules[program.references[index].modifier].completes <= 0
            }
        return program.references[instruction.reference].value.symbol in self.upper_names

    cdef int32_t goal_of(self, int32_t block) noexcept:
        """Return the block that its direct jump leads to, unless that has a weak name."""
        cdef int32_t goal = destination(self.graph, block).block
        if goal == NONE or not self.graph.blocks[block].flags & g.UNKNOWN_EXIT:
            return goal
        cdef int32_t symbol = self.graph.program.symbol_of(
            &self.graph.program.instructions[self.graph.blocks[block].jump]
        )
        return NONE if symbol != NONE and self.graph.program.is_weak(symbol) else goal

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
        for caller in () if lead.is_slot else self.inner_calls.get(lead.block, ()):
            self.go(lead, caller)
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
        if lead.unit != abi.return_address and not has(&abi.reserved, lead.unit):
            self.go_to_returns(lead, self.goal_of(call))
        if has(&abi.results, lead.unit):
            self.is_computed |= lead.fact == TABLE_BASE and self.graph.blocks[call].callee == NONE
            return 0
        return self.go(lead, call)

    cdef int go_to_returns(self, Lead lead, int32_t goal) except -1:
        """A preserved register is followed only into code that leaves it changed."""
        cdef const Block *block
        cdef int32_t index, callee
        cdef bint is_preserved = has(&self.graph.target.abi.preserved, lead.unit)
        goals = [goal]
        for goal in goals:
            callee = NONE if goal == NONE else self.graph.blocks[goal].function
            if callee == NONE or (callee, lead.unit, lead.fact) in self.returned:
                continue
            self.returned.add((callee, lead.unit, lead.fact))
            if is_preserved and not self.leaves_changed(callee, lead.unit):
                continue
            for index in range(
                self.graph.functions[callee].first_block, self.graph.functions[callee].end_block
            ):
                block = &self.graph.blocks[index]
                if block.flags & g.RETURN_EXIT:
                    self.go(lead, index)
                elif not block.flags & g.CALL_EXIT and (
                    block.flags & (g.TAIL_EXIT | g.FALLS_OFF)
                    or self.graph.functions[callee].is_entangled
                ):
                    goals += self.goal_of(index), next_of(self.graph, index)
        return 0

    cdef bint leaves_changed(self, int32_t number, int unit) except -1:
        cdef const Function *function = &self.graph.functions[number]
        cdef const Instruction *instruction
        cdef RegisterSet written = no_registers(), reloaded = no_registers()
        cdef int32_t index, position, link = self.graph.target.abi.return_address
        if number not in self.unrestored:
            for index in range(function.first_block, function.end_block):
                for position in range(self.graph.blocks[index].count):
                    instruction = instruction_in(self.graph, &self.graph.blocks[index], position)
                    written = unite(written, instruction.defs)
                    if instruction.flags & t.LOADS:
                        reloaded = unite(reloaded, instruction.defs)
                    elif instruction.flags & t.CALLS and not has(&instruction.defs, link):
                        reloaded = self.graph.target.abi.everything  # by a routine of the frame
            self.unrestored[number] = without(written, reloaded)
        written = self.unrestored[number]
        return has(&written, unit)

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
            elif self.reads_symbol(writer) or not self.names_data(self.namer(writer)):
                self.is_computed = True
            else:
                self.add_each(lead, inputs)
        elif writer.flags & t.LOADS:
            if variable := self.variable_of(lead.block, lead.index):
                self.variables.add(variable)
        elif writer.reference != NONE and self.is_half(writer):
            self.add_each(lead, inputs)  # its other half
        elif not (writer.flags & t.JUMPS or is_constant(self.graph, block, lead.index, inputs)):
            lead.unit, lead.fact = self.table_base(lead), TABLE_BASE
            if lead.unit == NONE:
                return self.note_sum(lead.block, lead.index)
            self.table_sums[writer.statement] = lead.block, lead.index
            if lead.unit != self.graph.target.abi.global_pointer:
                self.add(lead)
        return 0

    cdef bint names_data(self, const Instruction *namer) noexcept:
        if namer.reference == NONE:
            return False
        cdef const p.Expr *name = &self.graph.program.references[namer.reference].value
        return self.place_of(name) and code_at(self.graph, name.symbol) == NONE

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

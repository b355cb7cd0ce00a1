"""Following the file's code addresses forwards, to see where one goes after arithmetic.

One comes from an instruction that names code, from a call, or from a word of the file's data that
starts with one or is given one, by name or through a pointer that was made from a name.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE, RegisterSet, drop_unit, has, is_empty, unite
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, Block, Function, instruction_in
from pysched.flow.padding cimport data_size
from pysched.flow.position_dependent cimport code_at, describes_code
from pysched.flow.tracing cimport (
    MOST_MOVES, Lead, Tracer, is_comparison, is_doubtful_return, lead_at, only_tested, passed_on,
    registers_named, stored_by,
)
from pysched.flow.transfers cimport Transfers, destination, next_of
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, has_nonzero_immediate
from pysched.program.program cimport Expr, Instruction, Statement
from pysched.tables cimport target as t


cdef enum:
    # A lead's fact is a set of these, or else the place in the data that the value points to.
    LABEL = 1
    LINK = 2
    OFFSET = 4   # arithmetic was done on it
    UNREAD = 8   # in its register, so it is no leftover
    LOADED = 16
    AREA = 32    # a place is this many bits of offset, under the number of a section or symbol
    DEEPEST_ALIAS = 16
    IN_CALLEE = MOST_MOVES - 2  # a slot's moves: enough are left to set up a frame


cdef int follow_code_addresses(Graph graph, set table_sums) except -1:
    """`table_sums` are the statements that add a table's entry to its base."""
    cdef AddressTracer tracer = AddressTracer(graph)
    tracer.table_sums = table_sums
    tracer.survey()
    known = NONE
    while known < len(tracer.cells) + len(tracer.storers):
        known = len(tracer.cells) + len(tracer.storers)
        tracer.start()
        tracer.settle()
        for store, place in tracer.pointed_at:
            if store in tracer.address_stores:
                tracer.add_cell(place)
    return tracer.outcome


cdef inline bint is_place(int64_t fact) noexcept:
    return fact >> AREA != 0


@cython.final
cdef class AddressTracer(Tracer):
    cdef Transfers transfers
    cdef int64_t *places       # by statement
    cdef RegisterSet *written  # by function: what it may give a new value
    cdef set cells, areas      # the places that may hold a code address, and their areas
    cdef set address_stores    # the statements that store a code address through a pointer
    cdef set storers           # their functions, in which pointers to any area are followed
    cdef set pointed_at        # each store through a pointer, with a place that it may write
    cdef set table_sums
    cdef set spread            # what has gone to a whole function's labels
    cdef int outcome

    cdef int survey(self) except -1:
        cdef Graph graph = self.graph
        cdef p.Program program = graph.program
        cdef const Statement *statement
        cdef const Block *block
        cdef RegisterSet *written
        cdef int32_t index, number, size
        cdef int64_t *ends = <int64_t *>graph.arena.take(program.section_count * sizeof(int64_t))
        self.places = <int64_t *>graph.arena.take(program.statement_count * sizeof(int64_t))
        self.written = <RegisterSet *>graph.arena.take(graph.function_count * sizeof(RegisterSet))
        self.cells, self.areas, self.spread = set(), set(), set()
        self.address_stores, self.storers, self.pointed_at = set(), set(), set()
        for index in range(program.statement_count):
            statement = &program.statements[index]
            self.places[index] = area_start(statement.section) + ends[statement.section]
            if statement.kind == p.ALIGNMENT and statement.subject > 0:
                ends[statement.section] += -ends[statement.section] & (statement.subject - 1)
            elif statement.kind == p.BYTES or statement.kind == p.VALUES:
                size = max(data_size(program, statement), 0)
                ends[statement.section] += size
                if statement.kind == p.VALUES and not describes_code(program, statement.section):
                    for number in range(statement.count):
                        if self.is_code(&program.values[statement.subject + number]):
                            self.add_cell(self.places[index] + number * (size // statement.count))
        for index in range(graph.block_count):
            block = &graph.blocks[index]
            written = &self.written[block.function]
            for number in range(block.count):
                written[0] = unite(written[0], instruction_in(graph, block, number).defs)
            if block.flags & (g.CALL_EXIT | g.TAIL_EXIT | g.INDIRECT_EXIT):
                written[0] = unite(written[0], graph.target.abi.results)
        return 0

    cdef int add_cell(self, int64_t place) except -1:
        self.cells.add(place)
        self.areas.add(place >> AREA)
        return 0

    cdef bint is_code(self, const Expr *value) noexcept:
        return value.node == NONE and code_at(self.graph, value.symbol) != NONE

    cdef const Expr *value_of(self, const Instruction *instruction) noexcept:
        return &self.graph.program.references[self.namer(instruction).reference].value

    cdef int64_t place_of(self, const Expr *value) noexcept:
        cdef const p.Symbol *symbol
        cdef int64_t offset = 0
        for _ in range(DEEPEST_ALIAS):
            if value.symbol < 0:
                break
            symbol, offset = &self.graph.program.symbols[value.symbol], offset + value.constant
            if symbol.statement == NONE:
                return area_start(self.graph.program.section_count + value.symbol) + offset
            if not symbol.flags & p.ASSIGNED:
                return self.places[symbol.statement] + offset
            value = &symbol.value
        return 0

    cdef int start(self) except -1:
        cdef const Block *block
        cdef const Instruction *instruction
        cdef Lead lead
        cdef int32_t index, position
        for index in range(self.graph.function_count):
            lead = lead_at(self.graph.functions[index].first_block, 0, LINK)
            lead.unit = self.graph.target.abi.return_address
            self.add(lead)
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            for position in range(block.count):
                instruction = instruction_in(self.graph, block, position)
                lead = lead_at(index, position + 1, LINK)
                if not instruction.flags & t.CALLS:
                    lead.fact = self.fact_named(instruction, block.function in self.storers)
                if lead.fact:
                    self.give(lead, instruction)
        return 0

    cdef int64_t fact_named(self, const Instruction *instruction, bint in_any_area) except -1:
        if instruction.reference == NONE or instruction.flags & (t.JUMPS | t.STORES):
            return 0
        if self.namer(instruction).reference == NONE:
            return 0
        cdef RegisterSet indices = instruction.uses
        drop_unit(&indices, self.graph.target.abi.global_pointer)
        if self.is_code(self.value_of(instruction)):
            if is_empty(indices) or self.graph.program.references[instruction.reference].modifier:
                return LABEL
            return LABEL | OFFSET
        cdef int64_t place = self.place_of(self.value_of(instruction))
        if not (in_any_area or place >> AREA in self.areas):
            return 0
        if self.reads_symbol(instruction):
            return LABEL | LOADED if place in self.cells else 0
        return place

    cdef int follow(self, Lead lead) except -1:
        cdef const Block *block = &self.graph.blocks[lead.block]
        cdef const Instruction *instruction
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        cdef int64_t constant
        while lead.index < block.count:
            instruction = instruction_in(self.graph, block, lead.index)
            lead.index += 1
            moves = self.moves_of(instruction)
            if moves is not None and (place := self.holder_of(&lead, 0)):
                return self.pass_moves(lead, place, moves)
            if lead.is_slot:
                if self.touches(instruction, &lead):
                    if instruction.flags & t.STORES:
                        return 0
                    self.give(lead, instruction)
                elif has(&instruction.uses, lead.unit) and (
                    copied_register(self.graph.target, instruction, &constant) == lead.unit
                ):
                    if has(&instruction.defs, abi.stack_pointer) and lead.offset >= constant:
                        self.move_slot(lead, abi.stack_pointer, -constant)
                    elif has(&instruction.defs, abi.frame_pointer):
                        if lead.unit == abi.stack_pointer:
                            self.move_slot(lead, abi.frame_pointer, -constant)
            elif instruction.row == t.UNKNOWN_ROW:
                self.pass_unknown(lead, registers_named(self.graph, instruction))
            elif has(&instruction.uses, lead.unit):
                if is_place(lead.fact):
                    self.use_pointer(lead, instruction)
                else:
                    lead.fact &= ~UNREAD
                    self.use_address(lead, instruction)
            if has(&instruction.defs, lead.unit):
                return 0
        return self.leave(lead)

    cdef int pass_moves(self, Lead lead, tuple place, moves) except -1:
        if place not in moves.sources and not (lead.is_slot and lead.offset < moves.adjustment):
            self.move_to(lead, place, moves.adjustment)
        for goal in [goal for goal, source in moves.sources.items() if source == place]:
            if goal[0] != "register" and not is_place(lead.fact):
                self.reach(lead.fact, REACHES_JUMP if goal[0] == "jump" else REACHES_OTHERS)
            if goal[0] == "register" or not is_place(lead.fact):
                lead.fact |= 0 if is_place(lead.fact) or goal[0] != "register" else UNREAD
                self.move_to(lead, goal, moves.adjustment)
        return 0

    cdef int pass_unknown(self, Lead lead, list units) except -1:
        if lead.unit in units and not is_place(lead.fact):
            self.reach(lead.fact, REACHES_OTHERS)
            lead.unit, lead.fact = units[0], lead.fact | OFFSET
            self.add(lead)
        return 0

    cdef int use_pointer(self, Lead lead, const Instruction *user) except -1:
        """An index is taken to choose a record, so the first record tells what a field holds."""
        cdef const t.Row *row = &self.graph.target.rows[user.row]
        cdef int64_t constant = 0
        if user.reference != NONE or user.flags & t.JUMPS:
            return 0
        if user.flags & (t.LOADS | t.STORES):
            constant = 0 if row.offset == NONE else user.operand[row.offset]
            if row.base != NONE and user.operand[row.base] != lead.unit:
                return 0
            if user.flags & t.STORES:
                self.pointed_at.add((user.statement, lead.fact + constant))
            if user.flags & t.LOADS and lead.fact + constant in self.cells:
                self.give(lead_at(lead.block, lead.index, LABEL | LOADED), user)
        elif copied_register(self.graph.target, user, &constant) != NONE:
            lead.fact, lead.moves = lead.fact + constant, lead.moves + (constant != 0)
            if lead.moves <= 1:
                self.add_each(lead, user.defs)
        elif row.result != NONE and self.graph.target.terms[row.result].operator == t.ADD:
            self.add_each(lead, user.defs)
        return 0

    cdef int use_address(self, Lead lead, const Instruction *user) except -1:
        cdef RegisterSet inputs
        if self.graph.target.rows[user.row].flags & t.BARRIER:
            self.reach(lead.fact, REACHES_JUMP)
        if user.flags & t.JUMPS:
            if user.flags & t.INDIRECT:
                if user.reference == NONE and has_nonzero_immediate(self.graph.target, user):
                    lead.fact |= OFFSET
                self.reach(lead.fact, REACHES_JUMP)
        elif user.flags & t.STORES:
            inputs = stored_by(self.graph, user)
            if not has(&inputs, lead.unit):
                return 0
            self.reach(lead.fact, REACHES_OTHERS)
            if self.find_slot(user, &lead):
                self.add(lead)
            elif lead.fact & LABEL and user.reference == NONE:
                self.address_stores.add(user.statement)
                self.storers.add(self.graph.blocks[lead.block].function)
            elif lead.fact & LABEL and self.namer(user).reference != NONE:
                self.add_cell(self.place_of(self.value_of(user)))
        elif not (user.flags & t.LOADS or is_comparison(self.graph, user)):
            inputs = only_tested(self.graph, user)
            if has(&inputs, lead.unit):
                return 0
            inputs = passed_on(self.graph, lead.block, lead.index - 1)
            if not (
                has(&inputs, lead.unit) or user.statement in self.table_sums
                or self.fact_named(user, False) == LABEL  # its other half
            ):
                lead.fact |= OFFSET
            if not has(&user.defs, self.graph.target.abi.global_pointer):
                self.give(lead, user)
        return 0

    cdef int give(self, Lead lead, const Instruction *writer) except -1:
        lead.fact |= 0 if is_place(lead.fact) else UNREAD
        return self.add_each(lead, writer.defs)

    cdef void reach(self, int64_t fact, int outcome) noexcept:
        if fact & OFFSET:
            self.outcome |= outcome | (FROM_CALL if fact & LINK else 0)

    cdef int go(self, Lead lead, int32_t block) except -1:
        lead.block, lead.index = block, 0
        return self.add(lead)

    cdef int leave(self, Lead lead) except -1:
        cdef const Block *block = &self.graph.blocks[lead.block]
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        cdef int32_t goal = destination(self.graph, lead.block).block
        if not block.flags & g.UNKNOWN_EXIT:
            self.go(lead, goal)
        elif is_place(lead.fact):
            pass
        elif block.flags & g.RETURN_EXIT:
            self.give_back(lead)
        else:
            if goal != NONE:
                self.enter(lead, goal)
            elif lead.fact & UNREAD and has(&abi.arguments, lead.unit):
                self.reach(lead.fact, REACHES_OTHERS)
            if block.flags & g.INDIRECT_EXIT and lead.fact & (LOADED | OFFSET) != LOADED:
                self.go_to_labels(lead, &self.graph.functions[block.function])
        if block.flags & g.CALL_EXIT and not self.outlives_call(&lead):
            return 0
        return self.go(lead, next_of(self.graph, lead.block))

    cdef bint is_handed_on(self, const Lead *lead, const RegisterSet *usual) noexcept:
        """Whether a register is more than a leftover to another function."""
        return has(usual, lead.unit) or lead.fact & OFFSET or (
            lead.fact & UNREAD and not has(&self.graph.target.abi.preserved, lead.unit)
        )

    cdef int enter(self, Lead lead, int32_t goal) except -1:
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        if not lead.is_slot:
            return self.go(lead, goal) if self.is_handed_on(&lead, &abi.arguments) else 0
        if lead.fact & LINK or lead.unit != abi.stack_pointer or lead.moves >= IN_CALLEE:
            return 0
        lead.frame_offset, lead.moves = 0, IN_CALLEE  # it may be an argument
        return self.go(lead, goal)

    cdef bint outlives_call(self, const Lead *lead) noexcept:
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        cdef int32_t callee = self.graph.blocks[lead.block].callee
        cdef bint is_doubtful = is_doubtful_return(self.graph, lead.block)
        if lead.is_slot or has(&abi.preserved, lead.unit) and lead.unit != abi.return_address:
            return not (is_doubtful and is_place(lead.fact))
        if is_doubtful or lead.unit == abi.return_address:
            return False
        if callee != NONE:
            return not has(&self.written[callee], lead.unit)
        return (
            not is_place(lead.fact) and lead.fact & OFFSET and not has(&abi.results, lead.unit)
        )

    cdef int give_back(self, Lead lead) except -1:
        """What a function only inherits goes past the call, and so to the right caller alone."""
        cdef const t.AbiRegisters *abi = &self.graph.target.abi
        cdef const Block *call
        if (
            lead.is_slot or lead.unit == abi.return_address
            or not self.is_handed_on(&lead, &abi.results)
            or not has(&self.written[self.graph.blocks[lead.block].function], lead.unit)
        ):
            return 0
        self.transfers = self.transfers or Transfers(self.graph)
        calls, is_open = self.transfers.callers_of(lead.block)
        if is_open and lead.fact & UNREAD and has(&abi.results, lead.unit):
            self.reach(lead.fact, REACHES_OTHERS)
        for index in calls:
            call = &self.graph.blocks[<int32_t>index]
            if lead.fact & OFFSET or call.callee != NONE:
                self.go(lead, call.successor[NEXT])
        return 0

    cdef int go_to_labels(self, Lead lead, const Function *function) except -1:
        cdef int32_t index
        key = function.first_block, lead.unit, lead.is_slot, lead.offset, lead.fact
        if key not in self.spread:
            self.spread.add(key)
            if lead.fact == LINK and not lead.is_slot and self.saves(function, lead.unit):
                self.outcome |= FROM_CALL  # so that a return with an offset still counts in full
                return 0
            for index in range(function.first_block, function.end_block):
                if self.graph.blocks[index].flags & g.TABLE_TARGET:
                    self.go(lead, index)
        return 0

    cdef bint saves(self, const Function *function, int unit) noexcept:
        """A saved link register may be a temporary, in code that only another table leads to."""
        cdef const Instruction *store
        cdef int32_t block, index
        for block in range(function.first_block, function.end_block):
            for index in range(self.graph.blocks[block].count):
                store = instruction_in(self.graph, &self.graph.blocks[block], index)
                if store.flags & p.SAVES and store.flags & t.STORES and has(&store.uses, unit):
                    return unit == self.graph.target.abi.return_address
        return False


cdef inline int64_t area_start(int32_t number) noexcept:
    return (2 * <int64_t>number + 3) << (AREA - 1)  # in the middle, since an offset has a sign

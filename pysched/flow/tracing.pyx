"""Following single values through registers and stack slots; see tracing.pxd."""

from libc.stdlib cimport free
from libc.string cimport memcmp

from pysched.base.registers cimport NONE, drop_unit, no_registers, overlap, pop_unit, unite, without
from pysched.base.storage cimport append, reserve, text_of
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, instruction_in, writer_before
from pysched.flow.padding cimport data_size
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register, operand_units
from pysched.tables cimport target as t

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL
cdef int DEEPEST_ALIAS = 16


cdef class Tracer:
    def __init__(self, Graph graph):
        self.graph, self.movers = graph, {}
        self.mask = (<object>1 << (<object>graph.program.instruction_count).bit_length()) - 1
        self.buckets = <int32_t *>graph.arena.take((self.mask + 1) * sizeof(int32_t))
        for each in graph.target.model.isa.modifiers:
            self.entry_modifiers |= each.names_entry << graph.target.catalog.modifiers[each.name]
        self.places = lay_out_data(graph)

    def __dealloc__(self):
        free(self.leads)
        free(self.chain)

    cdef int add(self, Lead lead) except -1:
        if lead.block == NONE:
            return 0
        # A value is mostly followed from block to neighbouring block, so those get near buckets.
        cdef int32_t inner = 0 if lead.index == self.graph.blocks[lead.block].count else lead.index
        cdef uint64_t mixed = ((lead.fact * 31 + lead.offset) * 257 + lead.unit) * 8191 + inner
        cdef int32_t *bucket = &self.buckets[(lead.block + (mixed * GOLDEN >> 32)) & self.mask]
        cdef int32_t other = bucket[0]
        while other:
            if memcmp(&self.leads[other - 1], &lead, sizeof(Lead)) == 0:
                return 0
            other = self.chain[other - 1]
        reserve(&self.chain, &self.chain_room, self.count + 1, sizeof(int32_t))
        self.chain[self.count] = bucket[0]
        bucket[0] = append(&self.leads, &self.count, &self.room, &lead, sizeof(Lead)) + 1
        return 0

    cdef int add_each(self, Lead lead, RegisterSet units) except -1:
        if lead.is_slot:
            lead = lead_at(lead.block, lead.index, lead.fact)
        lead.unit = pop_unit(&units)
        while lead.unit != NONE:
            self.add(lead)
            lead.unit = pop_unit(&units)
        return 0

    cdef int settle(self) except -1:
        while self.done < self.count:
            self.done += 1
            self.follow(self.leads[self.done - 1])
        return 0

    cdef int follow(self, Lead lead) except -1:
        raise NotImplementedError

    cdef bint find_slot(self, const Instruction *access, Lead *lead) noexcept:
        """If `access` is to a stack slot, put `lead` there."""
        cdef const t.Row *row = &self.graph.target.rows[access.row]
        if row.base == NONE or access.part_count or access.reference != NONE:
            return False
        cdef int base = access.operand[row.base]
        if base != self.graph.target.abi.stack_pointer and not (
            base == self.graph.target.abi.frame_pointer
            and self.graph.functions[self.graph.blocks[lead.block].function].uses_frame_pointer
        ):
            return False
        lead.unit, lead.is_slot, lead.moves = base, True, 0
        lead.offset = 0 if row.offset == NONE else access.operand[row.offset]
        lead.frame_offset = access.frame_offset if access.region >= p.SHARED_FRAME else 0
        return True

    cdef bint touches(self, const Instruction *access, const Lead *slot) noexcept:
        cdef Lead other = slot[0]
        if not access.flags & (t.LOADS | t.STORES) or not self.find_slot(access, &other):
            return False
        if other.frame_offset and slot.frame_offset:
            return other.frame_offset == slot.frame_offset
        return other.unit == slot.unit and other.offset == slot.offset

    cdef int move_slot(self, Lead slot, int unit, int64_t distance) except -1:
        """Go on with the same slot, as another pointer reaches it."""
        slot.unit, slot.offset, slot.moves = unit, slot.offset + distance, slot.moves + 1
        return self.add(slot) if slot.moves <= MOST_MOVES else 0

    cdef moves_of(self, const Instruction *instruction):
        """Return its `pysched.flow.multiple_moves.Moves`, or None."""
        cdef const t.Row *row = &self.graph.target.rows[instruction.row]
        cdef RegisterSet fixed = unite(row.fixed_uses, row.fixed_defs)
        if row.result != NONE or row.flags & t.CALLS or not overlap(fixed, self.graph.general):
            return None
        if self.graph.target.abi.stack_pointer == NONE or instruction.part_count:
            return None
        if instruction.row not in self.movers:
            from pysched.flow.multiple_moves import mover_for
            self.movers[instruction.row] = mover_for(self.graph.target, instruction.row)
        mover = self.movers[instruction.row]
        return None if mover is None else mover.moves(instruction.operand)

    cdef tuple holder_of(self, const Lead *lead, int64_t adjustment):
        """Return its place, where the stack pointer has moved by `adjustment`."""
        if not lead.is_slot:
            return "register", lead.unit
        if lead.unit == self.graph.target.abi.stack_pointer:
            return "slot", lead.offset + adjustment
        return None

    cdef int move_to(self, Lead lead, tuple place, int64_t adjustment) except -1:
        """The reverse of `holder_of`."""
        cdef Lead moved = lead_at(lead.block, lead.index, lead.fact)
        if place[0] == "register":
            moved.unit = place[1]
            return self.add(moved)
        if place[0] != "slot":
            return 0
        moved.is_slot, moved.offset, moved.moves = True, place[1], lead.moves
        return self.move_slot(moved, self.graph.target.abi.stack_pointer, -adjustment)

    cdef int64_t place_of(self, const Expr *value) noexcept:
        """Return one number for all the names of an address, or 0 if it has no label."""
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

    cdef const Instruction *namer(self, const Instruction *instruction) noexcept:
        """Return `instruction`, or its other half if it only names that."""
        cdef p.Program program = self.graph.program
        cdef int32_t index, symbol = program.symbol_of(instruction)
        if symbol != NONE and program.symbols[symbol].statement != NONE and (
            self.graph.target.modifiers[program.references[instruction.reference].modifier]
        ).names_anchor:
            for index in range(program.symbols[symbol].statement, program.statement_count):
                if program.statements[index].kind == p.INSTRUCTION:
                    return &program.instructions[program.statements[index].subject]
        return instruction

    cdef bint reads_symbol(self, const Instruction *instruction) noexcept:
        """Whether it loads what lies at its symbol, and not just the symbol's address."""
        cdef const Instruction *parts = p.parts_of(self.graph.program, instruction)
        cdef int32_t index, reference, loads = 0
        cdef uint64_t modifiers = 0
        for index in range(p.word_count(instruction)):
            loads += parts[index].flags & t.LOADS != 0
            reference = (
                parts[index].reference if instruction.part_count
                else self.namer(instruction).reference
            )
            if reference != NONE:
                modifiers |= <uint64_t>1 << self.graph.program.references[reference].modifier
        return loads > (modifiers & self.entry_modifiers != 0)


cdef int64_t *lay_out_data(Graph graph) except NULL:
    cdef p.Program program = graph.program
    cdef const p.Statement *statement
    cdef int32_t index
    cdef int64_t *places = <int64_t *>graph.arena.take(
        (program.statement_count + program.section_count + 1) * sizeof(int64_t)
    )
    cdef int64_t *ends = places + program.statement_count
    for index in range(program.statement_count):
        statement = &program.statements[index]
        places[index] = area_start(statement.section) + ends[statement.section]
        if statement.kind == p.ALIGNMENT and statement.subject > 0:
            ends[statement.section] += -ends[statement.section] & (statement.subject - 1)
        elif statement.kind == p.BYTES or statement.kind == p.VALUES:
            ends[statement.section] += max(data_size(program, statement), 0)
    return places


cdef inline int64_t area_start(int32_t number) noexcept:
    return (2 * <int64_t>number + 3) << (AREA - 1)  # in the middle, since an offset has a sign


cdef RegisterSet stored_by(Graph graph, const Instruction *store) noexcept:
    cdef const t.Row *row = &graph.target.rows[store.row]
    cdef int base = 0 if row.base == NONE else 1 << row.base
    return operand_units(graph.target, store, row.inputs & ~base)


cdef RegisterSet passed_on(Graph graph, int32_t index, int position) noexcept:
    """Return the inputs that an instruction copies, or chooses among."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *instruction = instruction_in(graph, block, position)
    cdef int64_t constant
    cdef RegisterSet inputs = instruction.uses, rest = inputs
    cdef int unit
    if copied_register(graph.target, instruction, &constant) != NONE:
        return no_registers() if constant else inputs
    if operator_of(graph, instruction) == t.VARIABLE:  # a move between register files
        return inputs
    if operator_of(graph, instruction) == t.SELECT:
        return without(inputs, only_tested(graph, instruction))
    cdef bint sets_bits = operator_of(graph, instruction) == t.OR
    for _ in range(2 if sets_bits or operator_of(graph, instruction) == t.AND else 0):
        unit = pop_unit(&rest)
        if is_mask(graph, block, position, unit, sets_bits):
            drop_unit(&inputs, unit)
            return inputs
    return no_registers()


cdef RegisterSet only_tested(Graph graph, const Instruction *instruction) noexcept:
    """Return the inputs that only decide which of two operands or numbers it gives."""
    if operator_of(graph, instruction) != t.SELECT:
        return no_registers()
    cdef const t.Row *row = &graph.target.rows[instruction.row]
    cdef const t.Term *choice = &graph.target.terms[row.result]
    cdef const t.Term *arm
    cdef int side, chosen = 0
    for side in range(2):
        arm = &graph.target.terms[choice.value if side else choice.right]
        if arm.operator != t.VARIABLE and arm.operator != t.NUMBER:
            return no_registers()
        chosen |= 1 << arm.value if arm.operator == t.VARIABLE else 0
    return without(instruction.uses, operand_units(graph.target, instruction, chosen & row.inputs))


cdef bint is_mask(Graph graph, const Block *block, int position, int unit, bint is_strict) noexcept:
    """Whether a register was made in one step from a comparison, as all ones or none are.

    Bits that are set could be an offset, so then the step must be a decrement or a negation.
    """
    cdef int64_t constant
    cdef const Instruction *writer = writer_before(graph, block, position, unit)
    if writer == NULL or writer.flags & t.LOADS:
        return False
    if is_strict and operator_of(graph, writer) != t.SUB:
        if copied_register(graph.target, writer, &constant) == NONE or constant != -1:
            return False
    while instruction_in(graph, block, position) != writer:
        position -= 1
    cdef RegisterSet inputs = writer.uses
    writer = writer_before(graph, block, position, pop_unit(&inputs))
    return writer != NULL and pop_unit(&inputs) == NONE and is_comparison(graph, writer)


cdef t.Operator operator_of(Graph graph, const Instruction *instruction) noexcept:
    cdef int32_t result = graph.target.rows[instruction.row].result
    return t.OPAQUE if result == NONE else graph.target.terms[result].operator


cdef bint is_comparison(Graph graph, const Instruction *instruction) noexcept:
    return t.EQ <= operator_of(graph, instruction) <= t.EITHER


cdef bint is_doubtful_return(Graph graph, int32_t call) noexcept:
    """Whether the code after a call has another way in, so that the call may never return."""
    cdef int32_t after = graph.blocks[call].successor[g.NEXT]
    return after == NONE or (
        graph.blocks[after].predecessor_count > 1 or graph.blocks[after].flags & g.TABLE_TARGET != 0
    )


cdef list registers_named(Graph graph, const Instruction *unknown):
    """Return the registers in an unknown instruction's text. It may write the first."""
    cdef const p.Statement *statement = &graph.program.statements[unknown.statement]
    if statement.kind != p.INSTRUCTION:
        return []
    import re
    names = re.findall(rb"[\w$.]+", statement.text.start[:statement.text.length])[1:]
    words = [graph.target.words.find_any_case(text_of(name)) for name in names]
    units = [graph.target.word_units[<int>word] for word in words if word != NONE]
    return [unit for unit in units if unit != NONE]

"""Cutting a Program into functions and blocks."""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pysched.base.registers cimport NONE, RegisterSet, common, drop_unit, overlap
from pysched.base.storage cimport Text, append
from pysched.flow cimport graph as g
from pysched.flow.edges cimport connect
from pysched.flow.graph cimport Block, Function, Graph, Placement
from pysched.flow.inline_assembly cimport OPENED, SEALED, names_function
from pysched.flow.padding cimport data_size, find_padding, has_filling
from pysched.flow.position_dependent cimport protect_layout
from pysched.program cimport program as p
from pysched.program.instructions cimport start_instruction
from pysched.program.program cimport Instruction, Program, Statement
from pysched.reader.scanner cimport equals, first_word
from pysched.reader.unwind cimport POSITIONAL_RULE, UNMODELLED_RULE, rule_kind
from pysched.tables cimport target as t


cdef enum:
    # An unknown instruction may open a hazard, or have a delay slot, so this many stay behind it.
    UNKNOWN_SHADOW = 2
    ADDRESSED = p.GLOBAL | p.JUMPED_TO | p.CALLED | p.TAKEN_BY_CODE | p.TAKEN_BY_DATA
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA
    SLOT_MODES = t.REORDER_MODE | t.MACROS_MODE  # the printer puts these right by itself

cdef const char *REDEFINES = "a directive inside it may change what text means"
cdef const char *PLACED = "it is placed by `.org`, or lies before one"


def build_graph(Program program):
    """Return the blocks of `program`, as its assembler would lay them out. Call it once."""
    cdef Graph graph = Graph(program)
    cdef Builder builder = Builder(graph)
    with nogil:
        builder.cut_sections()
    connect(graph)
    protect_layout(graph)
    return graph


@cython.final
cdef class Builder:
    cdef Graph graph
    cdef Program program
    cdef const int32_t *order     # of the statements
    cdef const int32_t *padding   # by statement: the nops that follow it
    cdef int32_t nops             # such nops since the last instruction
    cdef Placement *free_entries  # blocks take theirs from here, in order
    cdef int32_t function, block  # those being filled, in the current section
    cdef uint32_t block_flags     # for the next block
    cdef int32_t statement, body
    cdef bint is_closed           # the block takes no more instructions
    cdef int32_t first_function   # of the current section
    cdef int32_t frozen           # `freeze_section` has seen this many functions
    cdef int32_t slot_owner       # the block whose delay slot lies after a label, or NONE
    cdef bint awaits_slot, is_inline, has_code
    cdef bint is_named_function   # the current one has a function's label
    cdef bint is_aligned          # the next instruction is
    cdef uint32_t next_flags      # for the next instruction
    cdef RegisterSet pointers     # reserved registers of the first file, but the stack pointer
    cdef int shadow, long_shadow, longest_gap
    cdef uint64_t long_hazards    # those that outlast UNKNOWN_SHADOW
    cdef const char *interruption  # why nothing may cross the current place, if code follows
    cdef g.Freedom interrupted_freedom

    def __init__(self, Graph graph):
        self.graph = graph
        self.program = graph.program
        self.order = self.program.assembly_order()
        self.padding = find_padding(self.program, self.order)
        self.function = self.block = self.slot_owner = NONE
        self.pointers = common(graph.target.abi.reserved, graph.general)
        drop_unit(&self.pointers, graph.target.abi.stack_pointer)
        for index, hazard in enumerate(graph.target.model.hazards):
            if hazard.gap > UNKNOWN_SHADOW:
                self.long_hazards |= <uint64_t>1 << <int>index
                self.longest_gap = max(self.longest_gap, <int>hazard.gap)

    cdef int cut_sections(self) except -1 nogil:
        """Walk each section's statements in turn, so that a function's blocks are consecutive."""
        cdef int32_t count = self.program.statement_count, position, index, previous = NONE
        cdef int32_t section, whole = NONE
        cdef char *has_code = <char *>self.graph.arena.take(self.program.section_count)
        for index in range(self.program.instruction_count):
            section = self.program.statements[self.program.instructions[index].statement].section
            has_code[self.program.sections[section].whole] = True
        # How many statements before each may change what text means. They act in every section.
        cdef int32_t *redefinitions = <int32_t *>self.graph.arena.take(
            (count + 1) * sizeof(int32_t)
        )
        for index in range(count):
            redefinitions[index + 1] = (
                redefinitions[index] + self.redefines(&self.program.statements[index])
            )
        self.free_entries = <Placement *>self.graph.arena.take(2 * (count + 1) * sizeof(Placement))
        for position in range(count):
            index = self.order[position]
            section = self.program.statements[index].section
            if not has_code[self.program.sections[section].whole]:
                continue
            if self.program.sections[section].whole != whole:
                whole = self.program.sections[section].whole
                self.end_section()
            elif section != self.program.statements[previous].section:
                self.end_subsection()
            elif redefinitions[index] > redefinitions[previous + 1]:
                self.fence(index - 1, g.BLOCKS_ONLY, REDEFINES)
            self.take(index)
            self.pad(self.padding[index])
            previous = index
        self.end_section()
        for index in range(self.graph.block_count):
            self.keep_as_written(&self.graph.blocks[index])
        return 0

    cdef int end_subsection(self) except -1 nogil:
        """The printer needs a function's statements in order, so the next one starts another."""
        if self.awaits_slot:
            self.part_from_slot("its last jump has no delay slot")
        self.end_function()
        self.function, self.is_closed = NONE, True
        return 0

    cdef int end_section(self) except -1 nogil:
        cdef Block *last
        self.end_subsection()
        if self.slot_owner != NONE:
            self.note_slot(self.graph.blocks[self.slot_owner].jump, NONE, "missing")
        if self.block != NONE:
            last = &self.graph.blocks[self.block]
            last.flags |= g.FALLS_OFF
        self.block = self.slot_owner = NONE
        self.first_function, self.nops, self.is_inline = self.graph.function_count, 0, False
        return 0

    cdef int part_from_slot(self, const char *reason) except -1 nogil:
        self.awaits_slot, self.is_closed, self.slot_owner = False, True, self.block
        return self.confine(g.VERBATIM, reason)

    cdef int note_slot(self, int32_t jump, int32_t slot, const char *kind) except -1 with gil:
        self.graph.misplaced.append((jump, slot, kind.decode()))
        return 0

    cdef void pad(self, int32_t nops) noexcept nogil:
        if nops and (self.awaits_slot or self.slot_owner != NONE):  # the first is the delay slot
            self.is_closed |= self.awaits_slot
            self.awaits_slot, self.slot_owner, nops = False, NONE, nops - 1
        self.nops += nops

    cdef inline bint redefines(self, const Statement *statement) noexcept nogil:
        if statement.kind == p.ASSIGNMENT:
            return (
                self.program.symbols[statement.subject].flags & p.REASSIGNED != 0
                or p.is_constant(&self.program.symbols[statement.subject].value)
            )
        return statement.kind == p.DEFINITION or statement.kind == p.MODE_CHANGE

    cdef int keep_as_written(self, Block *block) except -1 nogil:
        block.written, block.written_count = block.entries, block.count
        block.room = block.count + 1
        block.entries = <Placement *>self.graph.arena.take(block.room * sizeof(Placement))
        memcpy(block.entries, block.written, block.count * sizeof(Placement))
        return 0

    cdef int take(self, int32_t index) except -1 nogil:
        cdef const Statement *statement = &self.program.statements[index]
        cdef int kind = statement.kind
        self.statement = index
        if (statement.is_inline == SEALED) != self.is_inline:
            self.is_inline = not self.is_inline
            self.fence(index, g.FREE, NULL)
        if kind == p.INSTRUCTION:
            self.add(index, statement.subject)
        elif kind == p.LABEL:
            self.take_label(index, statement.subject)
        elif kind == p.VALUES or kind == p.BYTES:
            if statement.count:
                self.add(index, self.instruction_for_data(index))
        elif kind == p.ALIGNMENT or kind == p.SECTION_CHANGE:
            self.close(index)
            self.block_flags |= g.PADDED
            self.is_aligned |= kind == p.ALIGNMENT
            if kind == p.ALIGNMENT and (self.awaits_slot or self.slot_owner != NONE):
                # Whether padding fills the slot depends on the size of all that comes before.
                if not 0 < statement.subject <= self.program.target.forms[0].size:
                    self.freeze_section("a delay slot depends on alignment")
            if kind == p.ALIGNMENT and self.runs_on() and has_filling(self.program, statement):
                self.freeze_section("control runs through an alignment's fill value")
        elif kind == p.ORIGIN:
            self.confine(g.VERBATIM, PLACED)
            self.freeze_section(PLACED)
            self.fence(index, g.FREE, NULL)
        elif kind == p.MODE_CHANGE and statement.subject & ~SLOT_MODES:
            if statement.is_inline != OPENED:
                self.fence(index, g.FREE if self.is_inline else g.BLOCKS_ONLY, "its modes change")
        elif kind == p.ASSIGNMENT or kind == p.DEFINITION or kind == p.OTHER_DIRECTIVE:
            self.fence(index, g.BLOCKS_ONLY, REDEFINES)
            if (
                kind == p.ASSIGNMENT
                and self.names_here(&self.program.symbols[statement.subject].value)
            ):
                self.block_flags |= g.ENTRY_POINT
                self.interruption = "a symbol is assigned an address inside it"
                self.interrupted_freedom = g.VERBATIM
        elif kind == p.RELOCATION:
            self.next_flags |= p.ANCHORED | p.STAYS_IN_BLOCK
            if statement.subject < 0 or self.program.symbols[statement.subject].statement == index:
                self.next_flags |= t.PINNED
            if (
                statement.subject < 0
                or self.program.symbols[statement.subject].flags & p.TAKEN_WITH_OFFSET
            ):
                self.confine(g.VERBATIM, "a `.reloc` names an offset in it")
        elif kind == p.CALL_FRAME:
            if equals(first_word(statement.text), ".cfi_lsda"):
                self.confine(g.LEFT_ALONE, "it has landing pads")
            elif rule_kind(self.program, statement) == UNMODELLED_RULE:
                self.confine(g.LEFT_ALONE, "its unwind rules are not modelled")
            elif rule_kind(self.program, statement) == POSITIONAL_RULE and self.is_inside_block():
                self.fence(index, g.FREE, NULL)
        return 0

    cdef void freeze_section(self, const char *reason) noexcept nogil:
        """Keep the layout of the section so far."""
        cdef int32_t function
        for function in range(max(self.first_function, self.frozen), self.graph.function_count):
            self.graph.confine(function, g.VERBATIM, reason)
        self.frozen = self.graph.function_count

    cdef bint runs_on(self) noexcept nogil:
        """Whether control may get past the latest instruction or label."""
        if self.block == NONE:
            return False
        cdef const Block *block = &self.graph.blocks[self.block]
        if block.jump != NONE:
            return self.program.instructions[block.jump].flags & (t.CONDITIONAL | t.CALLS) != 0
        return not block.count or (
            g.instruction_in(self.graph, block, block.count - 1).row != t.UNKNOWN_ROW
        )

    cdef bint is_inside_block(self) noexcept nogil:
        return not (self.is_closed or self.awaits_slot) and self.graph.blocks[self.block].count > 0

    cdef bint names_here(self, const p.Expr *value) noexcept nogil:
        return value.symbol >= 0 and self.program.symbols[value.symbol].flags & p.NUMBERED

    cdef int confine(self, g.Freedom freedom, const char *reason) except -1 nogil:
        if self.function == NONE:
            self.start_function(NONE)
        self.graph.confine(self.function, freedom, reason)
        return 0

    cdef int close(self, int32_t index) except -1 nogil:
        if self.awaits_slot:
            self.confine(g.VERBATIM, "a directive parts a jump from its delay slot")
        elif self.block != NONE and self.graph.blocks[self.block].count:
            self.is_closed = True
        self.body = index + 1
        return 0

    cdef int fence(self, int32_t index, g.Freedom freedom, const char *reason) except -1 nogil:
        self.close(index)
        self.block_flags |= g.FENCED
        if self.has_code and reason != NULL:
            if self.interruption == NULL or freedom < self.interrupted_freedom:
                self.interruption, self.interrupted_freedom = reason, freedom
        return 0

    cdef int take_label(self, int32_t index, int32_t symbol) except -1 nogil:
        cdef uint32_t flags = self.program.symbols[symbol].flags
        cdef Text name = self.program.symbols[symbol].name
        cdef bint starts_block = flags & (ADDRESSED | p.FUNCTION) or not flags & p.TEMPORARY
        # Even one that nothing names would catch the `1b` or `1f` that crossed it.
        starts_block |= flags & (p.NUMBERED | p.ANCHOR) == p.NUMBERED
        if flags & p.ANCHOR:
            self.next_flags |= p.ANCHORED | p.STAYS_IN_BLOCK
            self.next_flags |= t.PINNED if starts_block else 0
            self.next_flags |= p.NEEDS_LAYOUT if flags & p.TAKEN_WITH_OFFSET else 0
            if flags & p.NUMBERED:
                self.next_flags |= p.FIXED_OPERANDS
        if not starts_block:
            return 0
        if self.awaits_slot:
            self.part_from_slot("a label lies in a delay slot")
        cdef bint starts_function = names_function(flags)
        if self.function == NONE or (starts_function and self.has_code):
            self.start_function(symbol)
        elif starts_function and self.graph.functions[self.function].symbol == NONE:
            self.graph.functions[self.function].symbol = symbol
        self.is_named_function |= starts_function
        if self.is_closed or self.graph.blocks[self.block].count:
            self.start_block()
        cdef Block *block = &self.graph.blocks[self.block]
        cdef Function *function = &self.graph.functions[self.function]
        self.graph.block_at[index] = self.block
        self.body = index + 1
        if flags & p.TEMPORARY and not flags & (p.NUMBERED | p.GLOBAL):
            if first_word(name).length == name.length:  # else it needs quotes
                block.label = symbol
        block.flags |= 0 if flags & p.TEMPORARY else g.NAMED
        if flags & p.TAKEN_WITH_OFFSET:
            self.next_flags |= p.NEEDS_LAYOUT
        if not self.has_code:
            function.is_exposed |= flags & (p.GLOBAL | TAKEN) != 0
            function.is_replaceable |= flags & p.WEAK != 0
        if flags & (p.GLOBAL | TAKEN) and (self.has_code or flags & p.TEMPORARY):
            block.flags |= g.ENTRY_POINT | g.TABLE_TARGET
            block.flags |= g.LANDING if flags & (p.GLOBAL | p.TAKEN_BY_CODE) else 0
            function.has_tables = True
        return 0

    cdef int start_function(self, int32_t symbol) except -1 nogil:
        cdef Function function
        self.end_function()
        memset(&function, 0, sizeof(Function))
        function.first_block = self.graph.block_count
        function.symbol, function.first_call, function.freedom = symbol, NONE, g.FREE
        function.is_exposed = symbol == NONE and self.block == NONE
        self.function = append(
            &self.graph.functions, &self.graph.function_count, &self.graph.function_room,
            &function, sizeof(Function),
        )
        self.block_flags |= g.ENTRY_POINT
        return self.start_block()

    cdef void end_function(self) noexcept nogil:
        if self.function != NONE:
            self.graph.functions[self.function].end_block = self.graph.block_count
        self.has_code = self.is_named_function = False
        self.shadow = self.long_shadow = 0
        self.interruption = NULL

    cdef int start_block(self) except -1 nogil:
        self.block = self.graph.add_block(self.function)
        self.graph.blocks[self.block].entries = self.free_entries
        self.graph.blocks[self.block].flags = self.block_flags
        self.graph.blocks[self.block].body = self.statement + 1
        self.is_closed = False
        return 0

    cdef int32_t instruction_for_data(self, int32_t index) except -1 nogil:
        cdef Instruction data
        start_instruction(self.program.target, &data, t.UNKNOWN_ROW)
        data.statement, data.modes = index, self.program.statements[index].modes
        data.flags |= p.FIXED_OPERANDS
        data.size = max(min(data_size(self.program, &self.program.statements[index]), 252), 0)
        return self.program.add_instruction(data)

    cdef int add(self, int32_t index, int32_t number) except -1 nogil:
        if self.function == NONE:
            self.start_function(NONE)
        if self.is_closed:
            self.start_block()
        cdef Instruction *instruction = &self.program.instructions[number]
        cdef Block *block = &self.graph.blocks[self.block]
        if self.interruption != NULL:
            self.confine(self.interrupted_freedom, self.interruption)
        if self.program.statements[index].kind != p.INSTRUCTION or (
            self.is_aligned and self.has_code
        ):
            self.graph.functions[self.function].has_unknown_size = True
        self.is_aligned = False
        self.flag(instruction)
        block.entries[block.count] = Placement(number, 0, instruction.padding + self.nops)
        if block.count == 0:
            block.lead_nops = block.entries[0].padding
            block.entries[0].padding = instruction.padding
            block.flags |= self.block_flags
            block.first_statement, block.body = index, self.body
        block.last_statement = index
        block.count, self.nops = block.count + 1, 0
        self.free_entries += 1
        self.graph.instruction_at[index], self.graph.block_at[index] = number, self.block
        self.body, self.block_flags, self.has_code, self.interruption = index + 1, 0, True, NULL
        if self.slot_owner != NONE:
            self.share_slot(number)
        elif self.awaits_slot:
            self.awaits_slot, self.is_closed = False, True
            self.check_slot(block.jump, number)
        elif instruction.flags & t.JUMPS:
            block.jump = number
            self.awaits_slot = (
                self.program.target.delay_slots and not instruction.modes & t.REORDER_MODE
            )
            self.is_closed = not self.awaits_slot
            self.swap_as_assembler(block)
        return 0

    cdef int flag(self, Instruction *instruction) except -1 nogil:
        cdef uint32_t flags = self.next_flags
        if instruction.row == t.UNKNOWN_ROW:  # an offset into data is no offset into code
            flags &= ~p.NEEDS_LAYOUT
        if self.is_inline:
            flags |= t.BARRIER | t.PINNED
        # `1b` would find another label if two such instructions changed places.
        if flags & p.FIXED_OPERANDS and not instruction.flags & t.JUMPS:
            flags |= t.PINNED
        # The linker may make any access by symbol one through the global or thread pointer.
        if overlap(instruction.defs, self.pointers):
            flags |= t.PINNED
        if self.shadow:
            flags |= t.PINNED
            self.shadow -= 1
        if self.long_shadow:  # keep the distance to whatever could close a long hazard
            self.long_shadow -= 1
            if instruction.closes & self.long_hazards or instruction.flags & p.IS_NOP:
                flags |= t.PINNED
        if instruction.row == t.UNKNOWN_ROW:  # without hazards, it may still be a hint
            self.shadow = UNKNOWN_SHADOW if self.program.target.costs.hazard_count else 1
            self.long_shadow = self.longest_gap
        instruction.flags |= flags
        self.next_flags = 0
        if instruction.flags & p.NEEDS_LAYOUT:
            self.confine(g.VERBATIM, "it depends on the distance between its instructions")
        elif instruction.flags & p.HIDES_CALL:
            self.confine(g.LEFT_ALONE, "a macro in it hides a call")
        elif instruction.flags & t.RESUMES:
            self.confine(g.LEFT_ALONE, "it is an interrupt handler")
        elif instruction.flags & (t.RESERVES | t.RELEASES):
            self.confine(g.LEFT_ALONE, "it has a load-reserved sequence")
        return 0

    cdef int check_slot(self, int32_t jump, int32_t number) except -1 nogil:
        cdef Instruction *instruction = &self.program.instructions[number]
        if instruction.flags & p.IS_NOP and not instruction.flags & p.ANCHORED:
            instruction.flags |= 0 if instruction.flags & t.PINNED else p.DROPPED
        elif instruction.flags & p.UNRESOLVED and not instruction.part_count:
            instruction.flags |= t.PINNED
        elif instruction.flags & t.NO_SLOT:
            self.note_slot(
                jump, number,
                "jump" if instruction.flags & t.JUMPS
                else "macro" if instruction.part_count else "other",
            )
        return 0

    cdef int share_slot(self, int32_t number) except -1 nogil:
        """A labelled slot ends the jump's block, and is also a block of its own."""
        cdef Block *owner = &self.graph.blocks[self.slot_owner]
        cdef Block *block = &self.graph.blocks[self.block]
        self.slot_owner, self.is_closed = NONE, True
        cdef Instruction *slot = &self.program.instructions[number]
        slot.flags |= t.PINNED
        self.check_slot(owner.jump, number)
        if block.function != owner.function:
            self.confine(g.VERBATIM, "it starts with the delay slot of the code before it")
            if self.is_named_function:
                self.note_slot(owner.jump, number, "shared")
        self.free_entries[0] = block.entries[0]
        block.entries = self.free_entries
        self.free_entries += 1
        owner.count += 1
        return 0

    cdef int swap_as_assembler(self, Block *block) except -1 nogil:
        cdef int32_t earlier = block.jump - 1
        if block.count < 2:  # a directive that ends a block need not stop the assembler
            if earlier >= 0 and self.program.instructions[earlier].flags & p.SWAPPED:
                if self.program.instructions[earlier].flags & t.NO_SLOT:
                    self.note_slot(block.jump, earlier, "other")
            return 0
        cdef Placement *pair = &block.entries[block.count - 2]
        cdef const Instruction *moved = &self.program.instructions[pair[0].instruction]
        if moved.flags & p.SWAPPED and not moved.part_count:
            pair[0].instruction, pair[1].instruction = pair[1].instruction, pair[0].instruction
            if moved.flags & t.NO_SLOT:
                self.note_slot(block.jump, pair[1].instruction, "other")
        return 0

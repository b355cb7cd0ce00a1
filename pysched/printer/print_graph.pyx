"""Writing a scheduled Graph as assembly.

Statements stay where they are, and each place that held an instruction takes the next one of its
block's new order. Comments, `.loc` lines and anchors travel with their instruction. A function in
which nothing changed comes out as it went in. One whose blocks have been reordered is written
block by block, where its first instruction was: see `pysched.flow.movable`.

A changed function is written in modes of its own. Other code may lie among its statements, in
another section, so every other statement that modes bear on first gets back those that it had.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from pysched.base.registers cimport NONE, is_empty
from pysched.base.storage cimport Text, text_of
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, Graph, has_empty_slot, instruction_in
from pysched.flow.inline_assembly cimport OPENED, SEALED
from pysched.flow.movable cimport (
    REORDERED, CodeSpan, goes_with_block, is_reordered, span_of, unwind_rules_of,
)
from pysched.printer.source_lines cimport LineTable, brings_own_lines
from pysched.printer.unwind_rules cimport FrameRules
from pysched.printer.writer cimport Lines
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Program, Statement
from pysched.reader.scanner cimport contains, starts_with
from pysched.tables cimport target as t


cdef enum:
    SLOT_MODES = t.REORDER_MODE | t.MACROS_MODE

cdef bytes INLINE_START = b"#APP", INLINE_END = b"#NO_APP"

cdef enum Role:  # of a statement in a changed function
    STAYS, TRAVELS, MOVES_WITH_BLOCK, IS_PLACE, IS_FRAME_RULE, IS_OBSOLETE, ENDS_PIN,
    STARTS_INLINE, ENDS_INLINE  # sealed inline assembly shared its markers with some that is opened

cdef enum LabelSide:  # of an instruction, as in `pysched.dwarf.tracking`
    BEFORE_PADDING, BEFORE, AFTER, SIDES


def has_debug_info(Graph graph):
    """Whether the source describes its variables and scopes."""
    return any([
        starts_with(graph.program.sections[index].name, ".debug_info")
        for index in range(graph.program.section_count)
    ])


def print_graph(Graph graph, bint lists_source=False, revision=None):
    """Return the assembly text of `graph`, after `close_hazards`.

    With `lists_source`, its line table points at the source. `revision` is a
    `pysched.dwarf.update.Revision` of its debug data.
    """
    lists_source = lists_source and not brings_own_lines(graph.program)
    # Where text means something else in another place, as `\@` does, the assembler sees none of it.
    cdef Printer printer = Printer(graph, not (lists_source or graph.program.must_expand))
    if not printer.plan() and not lists_source:
        return graph.program.source
    if revision:
        printer.plan_callers()
        revision.update()
    return printer.run(lists_source, revision)


@cython.final
cdef class Printer:
    cdef Graph graph
    cdef Program program
    cdef Lines lines
    cdef FrameRules frames
    cdef LineTable table
    cdef Text *new_texts        # by statement, and
    cdef Text *new_labels       # by instruction and side; NULL without a revision
    cdef uint8_t *roles
    cdef int32_t *written       # by block: how many of its entries are out
    cdef int32_t *spare_nop     # by block: where to look for a dropped nop's text to reuse
    cdef uint8_t *has_jumps     # by function: then it spells out its delay slots

    def __init__(self, Graph graph, bint keeps_passages):
        self.graph = graph
        self.program = graph.program
        self.lines = Lines(graph.program, keeps_passages)
        self.frames = FrameRules(graph, self.lines)
        self.table = LineTable(graph.program, self.lines)
        self.roles = <uint8_t *>graph.arena.take(graph.program.statement_count + 1)
        self.written = <int32_t *>graph.arena.take(2 * graph.block_count * sizeof(int32_t))
        self.spare_nop = self.written + graph.block_count
        self.has_jumps = <uint8_t *>graph.arena.take(graph.function_count + 1)

    cdef int plan(self) except -1:
        """Give each statement its role, and return whether anything changed."""
        cdef int32_t number
        cdef Function *function
        cdef bint any_changed = False
        with nogil:
            for number in range(self.graph.function_count):
                function = &self.graph.functions[number]
                function.is_changed = must_rewrite(self.graph, number)
                if function.is_changed:
                    any_changed = True
                    self.plan_function(function)
                    self.frames.saves.plan(number)
        return any_changed

    cdef int plan_callers(self) except -1:
        """A callee may now use a register in which its caller kept a variable that is not needed.

        So the caller counts as changed: its locations are worked out again, and need labels.
        """
        cdef Function *function
        cdef int32_t number, call
        waiting = [
            number for number in range(self.graph.function_count)
            if self.graph.functions[number].is_changed and (
                self.graph.functions[number].follows_abi
                or not is_empty(self.graph.functions[number].scratch)
            )
        ]
        seen = set(waiting)
        while waiting:
            call = self.graph.functions[<int32_t>waiting.pop()].first_call
            while call != NONE:
                number, call = self.graph.blocks[call].function, self.graph.blocks[call].next_call
                function = &self.graph.functions[number]
                if not function.is_changed and function.freedom != g.VERBATIM:
                    function.is_changed = True
                    self.plan_function(function)
                if number not in seen:
                    seen.add(number)
                    waiting.append(number)
        return 0

    cdef void plan_function(self, const Function *function) noexcept nogil:
        cdef const Block *block
        cdef const Statement *statement
        cdef CodeSpan span = span_of(self.graph, function)
        cdef int32_t number, index, first = span.first, last = span.last
        for number in range(function.first_block, function.end_block):
            block = &self.graph.blocks[number]
            self.has_jumps[block.function] |= block.jump != NONE
            if block.first_statement != NONE:
                self.plan_block(block)
        cdef int32_t section = self.program.statements[first].section
        while first and self.program.statements[first - 1].is_inline == OPENED:
            first -= 1
        while (
            last < self.program.statement_count
            and self.program.statements[last].is_inline == OPENED
        ):
            last += 1
        for index in range(first, last):
            statement = &self.program.statements[index]
            if statement.is_inline == OPENED and statement.section == section:
                if statement.kind == p.MODE_CHANGE or (
                    statement.kind == p.COMMENT and not contains(statement.raw, "pysched:")
                ):
                    self.roles[index] = IS_OBSOLETE
            elif (
                statement.kind == p.MODE_CHANGE and statement.section == section
                and statement.subject and not statement.subject & ~SLOT_MODES
                and not statement.is_inline
            ):
                self.roles[index] = IS_OBSOLETE
        for index in range(max(first, 1), min(last + 1, self.program.statement_count)):
            statement = &self.program.statements[index]
            if statement.is_inline == OPENED and statement[-1].is_inline == SEALED:
                self.roles[index] = ENDS_INLINE
            elif statement.is_inline == SEALED and statement[-1].is_inline == OPENED:
                self.roles[index] = STAYS if contains(statement.raw, "#APP") else STARTS_INLINE
        if self.graph.blocks[function.first_block].flags & REORDERED:
            for index in range(span.first, span.last):
                if self.roles[index] == STAYS:
                    if goes_with_block(&self.program.statements[index], section):
                        self.roles[index] = MOVES_WITH_BLOCK

    cdef void plan_block(self, const Block *block) noexcept nogil:
        cdef const Statement *statement
        cdef int32_t index
        for index in range(block.body, block.last_statement + 1):
            statement = &self.program.statements[index]
            if self.graph.instruction_at[index] != NONE:
                self.roles[index] = IS_PLACE
                self.plan_pin(block, index)
            elif statement.kind == p.SOURCE_LINE or statement.kind == p.RELOCATION:
                self.roles[index] = TRAVELS
            elif statement.kind == p.LABEL:
                if self.program.symbols[statement.subject].flags & p.ANCHOR:
                    self.roles[index] = TRAVELS
            elif statement.kind == p.COMMENT and index > block.first_statement:
                if statement.raw.length > 1 and not contains(statement.raw, "pysched:"):
                    self.roles[index] = TRAVELS
        for index in range(block.first_statement, self.frames.end_of_rules(block)):
            if self.program.statements[index].kind == p.CALL_FRAME:
                self.roles[index] = IS_FRAME_RULE

    cdef void plan_pin(self, const Block *block, int32_t place) noexcept nogil:
        """The `pin` and `unpin` beside a barrier stay there, so that they cover the same code."""
        cdef const Statement *statements = self.program.statements
        if not self.program.instructions[self.graph.instruction_at[place]].flags & t.BARRIER:
            return
        if place > block.body and is_pragma(&statements[place - 1], " pin"):
            self.roles[place - 1] = TRAVELS
        if place + 1 < self.program.statement_count and is_pragma(&statements[place + 1], "unpin"):
            self.roles[place + 1] = ENDS_PIN

    cdef int adopt(self, revision) except -1:
        """Borrow the revision's text."""
        self.new_texts = <Text *>self.graph.arena.take(self.program.statement_count * sizeof(Text))
        self.new_labels = <Text *>self.graph.arena.take(
            self.program.instruction_count * SIDES * sizeof(Text)
        )
        for index, text in revision.statements.items():
            self.new_texts[<int32_t>index] = text_of(text)
        for (index, side), text in revision.labels.items():
            self.new_labels[<int32_t>index * SIDES + <int>side] = text_of(text)
        return 0

    cdef bytes run(self, bint lists_source, revision):
        cdef int32_t index
        cdef Text opening = text_of(INLINE_START), closing = text_of(INLINE_END)
        if lists_source:
            self.table.list_source()
        if revision:
            self.adopt(revision)
        with nogil:
            for index in range(self.program.statement_count):
                if self.new_texts != NULL and self.new_texts[index].start != NULL:
                    self.write_text(self.new_texts[index])
                elif self.roles[index] == IS_PLACE:
                    self.reach_place(index)
                elif self.roles[index] == ENDS_INLINE:
                    self.write_text(closing)
                elif self.roles[index] == STARTS_INLINE:
                    self.write_text(opening)
                    self.table.write(index)
                elif self.roles[index] == STAYS and not self.frames.saves.replace(index):
                    self.restore_modes(index)
                    self.table.write(index)
        return self.lines.finish()

    cdef inline int restore_modes(self, int32_t index) except -1 nogil:
        cdef const Statement *statement = &self.program.statements[index]
        if index and (
            statement.kind in (p.INSTRUCTION, p.OTHER_DIRECTIVE)
            or statement.kind == p.MODE_CHANGE and statement.subject
        ):
            self.lines.set_modes(statement[-1].modes, SLOT_MODES)
        return 0

    cdef int reach_place(self, int32_t place) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[self.graph.block_at[place]]
        if not is_reordered(self.graph, block.function):
            return self.fill_place(place)
        if block.flags & REORDERED and place == block.first_statement:
            with gil:
                self.write_reordered(&self.graph.functions[block.function])
        return 0

    cdef int write_reordered(self, const Function *function) except -1:
        cdef CodeSpan span = span_of(self.graph, function)
        cdef const Block *block
        cdef int32_t number, index, start
        bridges = self.plan_bridges(function, span)
        for number in range(function.first_block, function.end_block):
            block = &self.graph.blocks[number]
            start = block.first_statement
            while start > span.first and self.graph.instruction_at[start - 1] == NONE:
                start -= 1
            for index in range(start, block.first_statement):
                self.write_moved(index)
            for rule in bridges.get(number, ()):
                line = f"\t{rule}".encode()
                self.write_text(text_of(line))
            if block.flags & g.ADDED:
                self.write_added(number)
            for index in range(max(block.first_statement, 0), block.last_statement + 1):
                if self.roles[index] == IS_PLACE:
                    self.fill_place(index)
                self.write_moved(index)
        return self.lines.set_modes(self.program.statements[span.last].modes, SLOT_MODES)

    cdef int write_moved(self, int32_t index) except -1:
        if self.roles[index] == MOVES_WITH_BLOCK:
            self.table.write(index)
        return 0

    cdef dict plan_bridges(self, const Function *function, CodeSpan span):
        """Return the unwind rules to write before each block, in place of those that were there."""
        from pysched.printer.rule_bridges import bridges

        cdef const Block *block
        cdef int32_t index
        rules, spans, successors = unwind_rules_of(self.graph, span), {}, {}
        for index, _, _ in rules:
            if index > span.first and self.roles[index] != IS_FRAME_RULE:
                self.roles[index] = IS_OBSOLETE
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            successors[index] = block.successor
            spans[index] = None if block.first_statement == NONE else (
                block.first_statement, self.frames.end_of_rules(block)
            )
        if not rules:
            return {}
        rules = self.frames.saves.revised(rules)
        return bridges(rules, self.graph.target.abi.stack_pointer, spans, successors)

    cdef int fill_place(self, int32_t place) except -1 nogil:
        cdef int32_t number = self.graph.block_at[place]
        cdef const Block *block = &self.graph.blocks[number]
        cdef int32_t former = self.graph.instruction_at[place]
        cdef int32_t until = self.written[number] + 1
        if place == block.first_statement:
            self.open_block(number)
        if self.program.instructions[former].flags & p.DROPPED:
            self.write_companions(place)
            until -= 1
        # Nothing may come between a jump and its slot, or after them inside the block.
        until = block.count if place == block.last_statement else min(until, g.jump_index(block))
        while self.written[number] < until:
            self.write_entry(number)
        if place == block.last_statement:
            self.close_block(number)
        return 0

    cdef int open_block(self, int32_t number) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[number]
        self.spare_nop[number] = block.first_statement
        self.frames.place_rules(block)
        if block.flags & g.NEEDS_LABEL:
            self.lines.label(block.label)
        return self.frames.write_rules(0)

    cdef int write_entry(self, int32_t number) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[number]
        cdef int32_t index = self.written[number]
        cdef const Instruction *instruction = instruction_in(self.graph, block, index)
        cdef unsigned modes = instruction.modes & t.MACROS_MODE
        # What the target lacks may be a jump, whose slot the assembler must treat as it did.
        cdef bint is_explicit = self.has_jumps[block.function] and not (
            instruction.row == t.UNKNOWN_ROW and instruction.flags & t.LACKED
        )
        self.lines.set_modes(0 if is_explicit else instruction.modes, t.REORDER_MODE)
        if instruction.flags & p.FIXED_OPERANDS and modes:
            self.lines.set_modes(modes, t.MACROS_MODE)
        self.write_label(block.entries[index].instruction, BEFORE_PADDING)
        self.write_nops(number, block.entries[index].padding)
        self.write_label(block.entries[index].instruction, BEFORE)
        if not instruction.flags & p.IS_COPY:
            self.write_companions(instruction.statement)
        self.table.locate(instruction)
        self.lines.instruction(instruction)
        self.written[number] += 1
        if index + 1 == block.count and has_empty_slot(self.graph, block):
            self.write_nops(number, 1)
        self.write_label(block.entries[index].instruction, AFTER)
        if instruction.flags & (t.BARRIER | p.IS_COPY) == t.BARRIER:
            if self.roles[instruction.statement + 1] == ENDS_PIN:
                self.table.write(instruction.statement + 1)
        self.frames.write_rules(index + 1)
        if index == 0 and block.flags & g.SKIPPED_INTO:
            self.lines.label(block.skip_label)
        return 0

    cdef int write_label(self, int32_t instruction, LabelSide side) except -1 nogil:
        if self.new_labels != NULL:
            self.write_text(self.new_labels[instruction * SIDES + side])
        return 0

    cdef int write_text(self, Text text) except -1 nogil:
        if text.length:
            self.lines.begin_line()
            self.lines.out.add(text)
            self.lines.end_line()
        return 0

    cdef int close_block(self, int32_t number) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[number]
        cdef const Function *function = &self.graph.functions[block.function]
        self.write_nops(number, block.tail_padding)
        if is_reordered(self.graph, block.function):
            return 0
        number += 1
        while number < function.end_block and self.graph.blocks[number].flags & g.ADDED:
            self.write_added(number)
            number += 1
        while number < function.end_block and self.graph.blocks[number].first_statement == NONE:
            number += 1
        if number == function.end_block:
            self.lines.set_modes(self.program.statements[block.last_statement].modes, SLOT_MODES)
        return 0

    cdef int write_added(self, int32_t number) except -1 nogil:
        cdef const Block *block = &self.graph.blocks[number]
        self.frames.clear(block)
        if block.flags & g.NEEDS_LABEL:
            self.lines.label(block.label)
        self.frames.write_rules(0)
        while self.written[number] < block.count:
            self.write_entry(number)
        return self.write_nops(number, block.tail_padding)

    cdef int write_companions(self, int32_t place) except -1 nogil:
        cdef int32_t index, first = place, body = self.graph.blocks[self.graph.block_at[place]].body
        while first > body and self.roles[first - 1] != IS_PLACE:
            first -= 1
        for index in range(first, place):
            if self.roles[index] == TRAVELS:
                self.table.write(index)
        return 0

    cdef int write_nops(self, int32_t number, int count) except -1 nogil:
        """Use the block's own nops first, so that their lines do not change."""
        cdef int32_t *place = &self.spare_nop[number]
        cdef int32_t former
        while count and place[0] <= self.graph.blocks[number].last_statement:
            former = self.graph.instruction_at[place[0]]
            if former != NONE and self.program.instructions[former].flags & p.IS_NOP:
                if self.program.instructions[former].flags & p.DROPPED:
                    self.lines.statement(place[0])
                    count -= 1
            place[0] += 1
        for _ in range(count):
            self.lines.nop()
        return 0


cdef inline bint is_pragma(const Statement *statement, const char *word) noexcept nogil:
    return statement.kind == p.COMMENT and (
        contains(statement.raw, "pysched:") and contains(statement.raw, word)
    )


cdef bint must_rewrite(Graph graph, int32_t number) noexcept nogil:
    cdef const Function *function = &graph.functions[number]
    cdef int32_t index
    if function.freedom == g.VERBATIM:
        return False
    for index in range(function.first_block, function.end_block):
        if is_reordered(graph, number) or is_changed(graph, &graph.blocks[index]):
            return True
    return depends_on_swaps(graph, function)


cdef bint depends_on_swaps(Graph graph, const Function *function) noexcept nogil:
    """Whether a slot that the assembler may fill can decide a hazard that it does not know of."""
    cdef const t.HazardRule *rule
    cdef const Instruction *instruction
    cdef int32_t index, position
    cdef uint64_t unknown = 0, opened = 0, closed = 0
    cdef bint has_swap = False
    for index in range(graph.target.costs.hazard_count):
        rule = &graph.target.costs.hazards[index]
        unknown |= <uint64_t>(rule.assembler_gap < rule.gap) << index
    for index in range(function.first_block, function.end_block if unknown else 0):
        for position in range(graph.blocks[index].count):
            instruction = instruction_in(graph, &graph.blocks[index], position)
            opened, closed = opened | instruction.opens, closed | instruction.closes
            if instruction.flags & p.SWAPPED:
                if instruction.flags & t.NO_SLOT or instruction.opens & unknown:
                    return True
                has_swap = True
    return has_swap and opened & closed & unknown != 0


cdef bint is_changed(Graph graph, const Block *block) noexcept nogil:
    """Whether the block differs from its source. Nops that the assembler would add count."""
    cdef int32_t index, position = 0, nops = 0
    cdef const Instruction *instruction
    if block.flags & (g.NEEDS_LABEL | g.SKIPPED_INTO) or (block.flags & g.ADDED and block.count):
        return True
    if block.count > 1 and has_empty_slot(graph, block):
        # GNU as would move it into the slot, where it must not be.
        instruction = instruction_in(graph, block, block.count - 2)
        if (
            instruction.flags & t.NO_SLOT and instruction.modes & t.REORDER_MODE
            and not instruction.part_count
        ):
            return True
        # Only the code before it keeps it out of the slot, and that may have changed.
        if (
            block.count == 2 and instruction.modes & t.REORDER_MODE
            and block.entries[0].instruction and not instruction[-1].modes & t.REORDER_MODE
        ):
            return True
    for index in range(block.written_count):
        instruction = &graph.program.instructions[block.written[index].instruction]
        if block.written[index].padding:
            return True
        if instruction.flags & p.DROPPED:
            if not instruction.flags & p.IS_NOP:
                return True
            nops += index == 0 or block.written[index - 1].instruction != block.jump
            continue
        if position == block.count or instruction.flags & p.REWRITTEN:
            return True
        if block.entries[position].instruction != block.written[index].instruction:
            return True
        if block.entries[position].padding != nops:
            return True
        position, nops = position + 1, 0
    return position != block.count or nops != block.tail_padding

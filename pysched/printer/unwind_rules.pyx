"""Placing a block's `.cfi_*` directives in its new order; see unwind_rules.pxd."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, RegisterSet, has, no_registers, pop_unit, unite, without
from pysched.base.storage cimport append
from pysched.flow cimport graph as g
from pysched.flow.graph cimport instruction_in, jump_index
from pysched.flow.movable cimport is_reordered
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Instruction, Statement
from pysched.reader.scanner cimport contains, end_of, first_word, starts_with
from pysched.reader.unwind cimport (
    FRAME_RULE, POSITIONAL_RULE, RESTORE_RULE, SAVE_RULE, SNAPSHOT_RULE, named_number, named_unit,
    rule_kind,
)
from pysched.tables cimport target as t


@cython.final
cdef class FrameRules:
    def __init__(self, Graph graph, Lines lines):
        self.graph = graph
        self.lines = lines
        self.saves = MovedSaves(graph, lines)

    def __dealloc__(self):
        free(self.rules)

    cdef int32_t end_of_rules(self, const Block *block) except -1 nogil:
        """Return the statement after the last that may describe the block's instructions."""
        cdef int32_t index = block.last_statement + 1
        cdef const Statement *statement
        cdef PlacedRule rule
        while index < self.graph.program.statement_count and self.graph.block_at[index] == NONE:
            statement = &self.graph.program.statements[index]
            if statement.kind == p.SECTION_CHANGE:
                break
            if statement.kind == p.CALL_FRAME:
                read_rule(self, index, &rule)
                if not looks_back(self, block, &rule):
                    break
            index += 1
        return index

    cdef void clear(self, const Block *block) noexcept nogil:
        self.count, self.epilogue, self.block = 0, NONE, block

    cdef int place_rules(self, const Block *block) except -1 nogil:
        cdef int32_t index, other, end = self.end_of_rules(block)
        cdef PlacedRule rule
        self.clear(block)
        for index in range(block.first_statement, end):
            if self.graph.program.statements[index].kind != p.CALL_FRAME:
                continue
            read_rule(self, index, &rule)
            if rule.kind == SNAPSHOT_RULE and is_reordered(self.graph, block.function):
                continue  # nothing goes back to it any more
            rule.after = position_of(self, &rule, end)
            for other in range(self.count):
                if keep_order(self, &self.rules[other], &rule):
                    rule.after = max(rule.after, self.rules[other].after)
            append(&self.rules, &self.count, &self.room, &rule, sizeof(PlacedRule))
        self.epilogue = bare_epilogue(self)
        return 0

    cdef int write_rules(self, int32_t after) except -1 nogil:
        cdef int32_t index
        for index in range(self.count):
            if self.rules[index].after == after:
                if not self.saves.replace(self.rules[index].statement):
                    self.lines.statement(self.rules[index].statement)
        if self.saves.has_moved(self.block) and is_described(self, self.block):
            self.saves.write_rules(self.block, after)
        if self.epilogue == NONE or after <= self.epilogue:
            return 0
        self.saves.is_unsure = True
        if after == self.epilogue + 1:
            write_rule(self, ".cfi_remember_state", NONE, NONE)
        if after == self.block.count:
            write_rule(self, ".cfi_restore_state", NONE, NONE)
        elif undoes_frame(self, instruction_in(self.graph, self.block, after - 1)):
            describe_epilogue(self, after)
        return 0


cdef dict dwarf_units(FrameRules self):
    if self.units is None:
        from pysched.tables import formats
        self.units = formats.dwarf_units(self.graph.target)
    return self.units


cdef int dwarf_number(FrameRules self, int unit) except -2 with gil:
    if has(&self.graph.general, unit):
        return unit
    return {each: number for number, each in dwarf_units(self).items()}.get(unit, NONE)


cdef int read_rule(FrameRules self, int32_t index, PlacedRule *rule) except -1 nogil:
    cdef const Statement *statement = &self.graph.program.statements[index]
    cdef int number = named_number(statement)
    rule[0] = PlacedRule(index, rule_kind(self.graph.program, statement), NONE, 0)
    if rule.kind == FRAME_RULE and contains(first_word(statement.text), "offset"):
        return 0
    rule.unit = named_unit(self.graph.program, statement)
    if number != NONE and not (number < 64 and has(&self.graph.general, number)):
        with gil:
            rule.unit = dwarf_units(self).get(number, NONE)
    return 0


cdef const Instruction *written_at(FrameRules self, int32_t statement) noexcept nogil:
    cdef int32_t number = self.graph.instruction_at[statement]
    return NULL if number == NONE else &self.graph.program.instructions[number]


cdef const Instruction *written_jump(FrameRules self, const Block *block) noexcept nogil:
    cdef int32_t index
    for index in range(max(block.written_count - 2, 0), block.written_count):
        if self.graph.program.instructions[block.written[index].instruction].flags & t.JUMPS:
            return &self.graph.program.instructions[block.written[index].instruction]
    return NULL


cdef bint makes_true(
    FrameRules self, const PlacedRule *rule, const Instruction *instruction
) noexcept nogil:
    """Whether `instruction` may do what the rule reports."""
    cdef int frame = self.graph.target.abi.frame_pointer
    if instruction == NULL or instruction.flags & (p.IS_COPY | t.JUMPS):
        return False
    if rule.kind == FRAME_RULE:
        return has(&instruction.defs, self.graph.target.abi.stack_pointer) or (
            has(&instruction.defs, frame) and (instruction.flags & p.SAVES or rule.unit == frame)
        )
    if rule.kind == SAVE_RULE:
        return instruction.flags & t.STORES and has(&instruction.uses, rule.unit)
    return rule.kind == RESTORE_RULE and has(&instruction.defs, rule.unit)


cdef bint has_frame_rule(FrameRules self, int32_t start, int32_t end) noexcept nogil:
    cdef int32_t index
    for index in range(start, end):
        if self.graph.program.statements[index].kind == p.CALL_FRAME:
            if rule_kind(self.graph.program, &self.graph.program.statements[index]) == FRAME_RULE:
                return True
    return False


cdef bint looks_back(FrameRules self, const Block *block, const PlacedRule *rule) noexcept nogil:
    """Whether a rule after the block is about it, and not about a callee or the code after it."""
    cdef const Statement *statement = &self.graph.program.statements[rule.statement]
    cdef const Instruction *jump = written_jump(self, block)
    if rule.kind == POSITIONAL_RULE:
        return False
    if jump == NULL or jump.flags & (t.CONDITIONAL | t.CALLS) == t.CONDITIONAL:
        return True
    if jump.flags & t.LOADS:  # it undoes the frame itself
        return False
    if rule.kind == SNAPSHOT_RULE or (rule.kind == RESTORE_RULE and jump.flags & p.RETURNS):
        return True
    cdef const Instruction *slot = written_at(self, block.last_statement)
    if not (slot.flags & p.SAVES and makes_true(self, rule, slot)):
        return False
    if rule.kind != FRAME_RULE:
        return True
    # The slot of a return leaves no frame: the offset falls, or becomes 0.
    cdef const char *end = end_of(statement.text)
    return not has_frame_rule(self, block.last_statement, rule.statement) and (
        not jump.flags & p.RETURNS or contains(statement.text, "-")
        or end[-1] == c"0" and end[-2] in b" \t,"
    )


cdef bint looks_ahead(FrameRules self, const PlacedRule *rule, int32_t end) noexcept nogil:
    """Whether the rule is about the delay slot of the call after it, as GCC writes them."""
    cdef const Instruction *jump = written_jump(self, self.block)
    cdef const Instruction *instruction = written_at(self, self.block.last_statement)
    cdef int32_t index
    if jump == NULL or jump.flags & (t.CONDITIONAL | p.RETURNS) or jump.statement < rule.statement:
        return False
    if not (instruction.flags & p.SAVES and makes_true(self, rule, instruction)):
        return False
    for index in range(rule.statement, jump.statement):
        if written_at(self, index) != NULL:
            return False
    if rule.kind == FRAME_RULE and has_frame_rule(self, rule.statement + 1, end):
        return False
    for index in range(rule.statement - 1, self.block.first_statement - 1, -1):
        if rule.kind == FRAME_RULE and has_frame_rule(self, index, index + 1):
            break
        instruction = written_at(self, index)
        if makes_true(self, rule, instruction) and instruction.flags & p.SAVES and (
            rule.kind != FRAME_RULE or not instruction.flags & t.LOADS or rule.unit != NONE
        ):
            return False
    return True


cdef int32_t position_of(FrameRules self, const PlacedRule *rule, int32_t end) noexcept nogil:
    """Return how many of the block's entries must come before the rule."""
    cdef const Block *block = self.block
    cdef const Instruction *instruction
    cdef int32_t index, position = 0
    if not looks_ahead(self, rule, end):
        end = rule.statement
    for index in range(block.count):
        instruction = instruction_in(self.graph, block, index)
        if rule.kind == SAVE_RULE and position and has(&instruction.defs, rule.unit):
            break  # what is stored from now on is another value
        if block.first_statement <= instruction.statement < end and (
            rule.kind == POSITIONAL_RULE or makes_true(self, rule, instruction)
        ):
            position = index + 1
    # While a callee runs, an unwinder looks at the last byte of the call's slot.
    if rule.kind == FRAME_RULE and position == jump_index(block) + 2:
        position -= self.graph.program.instructions[block.jump].flags & t.CALLS != 0
    return position


cdef bint keep_order(
    FrameRules self, const PlacedRule *first, const PlacedRule *second
) noexcept nogil:
    if first.kind in (SNAPSHOT_RULE, POSITIONAL_RULE):
        return True
    if second.kind in (SNAPSHOT_RULE, POSITIONAL_RULE):
        return True
    if FRAME_RULE not in (first.kind, second.kind):
        return first.unit == second.unit
    return counts_from_base(self, first) and counts_from_base(self, second)


cdef inline bint counts_from_base(FrameRules self, const PlacedRule *rule) noexcept nogil:
    return rule.kind == FRAME_RULE or starts_with(
        self.graph.program.statements[rule.statement].text, ".cfi_rel_offset"
    )


cdef bint undoes_frame(FrameRules self, const Instruction *instruction) noexcept nogil:
    return has(&instruction.defs, self.graph.target.abi.stack_pointer) or (
        self.graph.functions[self.block.function].uses_frame_pointer
        and instruction.flags & p.SAVES and instruction.flags & t.LOADS
        and has(&instruction.defs, self.graph.target.abi.frame_pointer)
    )


cdef int64_t freed_by(FrameRules self, const Instruction *instruction) noexcept nogil:
    """Return the bytes that it gives back of the stack, or a negative number."""
    cdef int stack = self.graph.target.abi.stack_pointer
    cdef int64_t constant = 0
    if has(&instruction.defs, stack):
        if copied_register(self.graph.target, instruction, &constant) != stack:
            return NONE
    return constant


cdef int32_t bare_epilogue(FrameRules self) except -2 nogil:
    """Return the entry from which the frame is undone without a rule, or NONE.

    An epilogue needs none while it fits the last jump's slot, and some compilers never write any.
    """
    cdef const Block *block = self.block
    cdef int32_t index, described = 0, entry = NONE
    if not block.flags & (g.RETURN_EXIT | g.TAIL_EXIT) or block.successor[g.NEXT] != NONE:
        return NONE
    if block.stack_offset and not (
        block.stack_offset == g.UNKNOWN_OFFSET and block.flags & g.RETURN_EXIT
    ):
        return NONE
    for index in range(self.count):
        described = max(described, self.rules[index].after)
    for index in range(block.count - 1, described - 1, -1):
        if freed_by(self, instruction_in(self.graph, block, index)) < 0:
            break
        if undoes_frame(self, instruction_in(self.graph, block, index)):
            entry = index if index < jump_index(block) else NONE
    return entry if entry != NONE and is_described(self, block) else NONE


cdef int is_described(FrameRules self, const Block *block) except -1 nogil:
    """Whether it lies after a `.cfi_startproc`."""
    if self.has_rules == NULL:
        find_procedures(self)
    while block.last_statement == NONE:  # a new block is printed after an old one
        block -= 1
    return self.has_rules[block.last_statement]


cdef int find_procedures(FrameRules self) except -1 nogil:
    cdef const Statement *statement
    cdef int32_t index, count = self.graph.program.statement_count
    self.has_rules = <uint8_t *>self.graph.arena.take(count + self.graph.program.section_count)
    cdef uint8_t *is_open = self.has_rules + count  # by section
    for index in range(count):
        statement = &self.graph.program.statements[index]
        if statement.kind == p.CALL_FRAME and contains(first_word(statement.text), "proc"):
            is_open[statement.section] = starts_with(statement.text, ".cfi_startproc")
        self.has_rules[index] = is_open[statement.section]
    return 0


cdef int describe_epilogue(FrameRules self, int32_t after) except -1 nogil:
    """The frame's address is what the stack pointer will be at the exit."""
    cdef RegisterSet restored = no_registers()
    cdef const Instruction *instruction
    cdef int32_t index
    cdef int64_t left = 0
    for index in range(self.block.count):
        instruction = instruction_in(self.graph, self.block, index)
        if index >= after:
            left += freed_by(self, instruction)
        elif instruction.flags & p.SAVES and instruction.flags & t.LOADS:
            restored = unite(restored, instruction.defs)
        else:
            restored = without(restored, instruction.defs)
    if left == 0:
        restored = unite(restored, self.block.saved)
    write_rule(self, ".cfi_def_cfa ", dwarf_number(self, self.graph.target.abi.stack_pointer), left)
    cdef int unit = pop_unit(&restored)
    while unit != NONE:
        if dwarf_number(self, unit) != NONE:
            write_rule(self, ".cfi_restore ", dwarf_number(self, unit), NONE)
        unit = pop_unit(&restored)
    return 0


cdef int write_rule(FrameRules self, const char *name, int number, int64_t offset) except -1 nogil:
    self.lines.begin_line()
    self.lines.out.add_byte(c"\t")
    self.lines.out.add_string(name)
    if number != NONE:
        self.lines.out.add_number(number)
    if offset != NONE:
        self.lines.out.add_string(", ")
        self.lines.out.add_number(offset)
    return self.lines.end_line()

"""Unwind data for the saves that have been moved or dropped; see moved_saves.pxd."""

cimport cython

from pysched.base.registers cimport (
    NONE, common, has, is_empty, mask_from_set, no_registers, pop_unit, unite, without,
)
from pysched.base.storage cimport as_bytes, decoded
from pysched.flow.frame_notes cimport FrameNotes, find_notes
from pysched.flow.frames cimport saved_or_restored, sets_frame_pointer
from pysched.flow.graph cimport Function, instruction_in
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Statement
from pysched.reader.scanner cimport contains, end_of, first_word, skip_blanks
from pysched.reader.unwind cimport (
    FRAME_RULE, RESTORE_RULE, SAVE_RULE, RuleKind, named_unit, rule_kind,
)
from pysched.tables cimport target as t


@cython.final
cdef class MovedSaves:
    def __init__(self, Graph graph, Lines lines):
        self.graph, self.lines, self.function = graph, lines, NONE

    cdef int plan(self, int32_t number) except -1 nogil:
        """Find what the passes have done to a function's saves."""
        cdef const Function *function = &self.graph.functions[number]
        cdef const Block *block
        cdef const Instruction *instruction
        cdef RegisterSet changed = no_registers()
        cdef int32_t index, position
        cdef int pointer = NONE  # the frame pointer, if it has been dropped
        cdef FrameNotes notes
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            for position in range(block.written_count):
                instruction = &self.graph.program.instructions[block.written[position].instruction]
                if instruction.flags & p.SAVES and instruction.flags & p.DROPPED:
                    changed = unite(changed, saved_or_restored(self.graph, instruction))
                    if sets_frame_pointer(self.graph, instruction):
                        pointer = self.graph.target.abi.frame_pointer
        if is_empty(changed):
            return 0
        if self.texts == NULL:
            self.texts = <Text *>self.graph.arena.take(
                self.graph.program.statement_count * sizeof(Text)
            )
            self.moved = <RegisterSet *>self.graph.arena.take(
                self.graph.function_count * sizeof(RegisterSet)
            )
        self.moved[number] = common(changed, find_slots(self, function))
        find_notes(self.graph, function, &notes)
        with gil:
            revise_rules(self, &notes, changed, pointer)
            revise_notes(self, &notes, without(changed, self.moved[number]), pointer)
        return 0

    cdef int replace(self, int32_t index) except -1 nogil:
        """Write what takes a statement's place, or return False if it stays."""
        cdef const Statement *statement = &self.graph.program.statements[index]
        if self.texts == NULL:
            return False
        if statement.kind == p.CALL_FRAME:
            self.is_unsure |= contains(first_word(statement.text), "restore_state")
        if self.texts[index].start == NULL:
            return False
        self.lines.begin_line()
        if self.texts[index].length:
            self.lines.out.add_byte(c"\t")
            self.lines.out.add(self.texts[index])
            self.lines.end_line()
        return True

    cdef list revised(self, list rules):
        """Return rules from `unwind_rules_of` as they are written."""
        cdef int32_t index
        kept = []
        for index, text, register in rules:
            if self.texts == NULL or self.texts[index].start == NULL:
                kept.append((index, text, register))
            elif self.texts[index].length:
                stack = str(self.graph.target.abi.stack_pointer)
                kept.append((index, decoded(self.texts[index]), stack))
        return kept

    cdef bint has_moved(self, const Block *block) noexcept nogil:
        return self.moved != NULL and not is_empty(self.moved[block.function])

    cdef int write_rules(self, const Block *block, int32_t after) except -1 nogil:
        """Bring the rules up to date, after so many of the block's entries."""
        cdef const Function *function = &self.graph.functions[block.function]
        cdef RegisterSet moved = self.moved[block.function], wanted = block.saved, units
        cdef const Instruction *later
        cdef int position, unit
        if block.function != self.function:
            find_slots(self, function)
            self.function, self.in_slots = block.function, no_registers()
            self.is_unsure = block != &self.graph.blocks[function.first_block]
        for position in range(block.count - 1, after - 1, -1):
            later = instruction_in(self.graph, block, position)
            units = saved_or_restored(self.graph, later)
            wanted = unite(wanted, units) if later.flags & t.LOADS else without(wanted, units)
        wanted = common(wanted, moved)
        units = moved if self.is_unsure else (
            unite(without(wanted, self.in_slots), without(self.in_slots, wanted))
        )
        while not is_empty(units):
            unit = pop_unit(&units)  # a general register's DWARF number is its unit
            self.lines.begin_line()
            self.lines.out.add_string("\t.cfi_offset " if has(&wanted, unit) else "\t.cfi_restore ")
            self.lines.out.add_number(unit)
            if has(&wanted, unit):
                self.lines.out.add_string(", ")
                self.lines.out.add_number(self.slot[unit])
            self.lines.end_line()
        self.in_slots, self.is_unsure = wanted, False
        return 0


cdef RegisterSet find_slots(MovedSaves self, const Function *function) noexcept nogil:
    """Return the registers that the function still saves."""
    cdef RegisterSet units, saved = no_registers()
    cdef const Instruction *access
    cdef int32_t index, position
    for index in range(function.first_block, function.end_block):
        for position in range(self.graph.blocks[index].count):
            access = instruction_in(self.graph, &self.graph.blocks[index], position)
            units = saved_or_restored(self.graph, access)
            saved = unite(saved, units)
            while not is_empty(units):
                self.slot[pop_unit(&units)] = access.frame_offset
    return saved


cdef int revise_rules(
    MovedSaves self, const FrameNotes *notes, RegisterSet changed, int pointer
) except -1:
    cdef p.Program program = self.graph.program
    cdef const Statement *statement
    cdef RuleKind kind
    cdef int32_t index
    for index in range(notes.start, notes.end):
        statement = &program.statements[index]
        if statement.kind != p.CALL_FRAME:
            continue
        kind = rule_kind(program, statement)
        if kind in (SAVE_RULE, RESTORE_RULE) and has(&changed, named_unit(program, statement)):
            self.texts[index] = Text("", 0)
        elif kind == FRAME_RULE and not contains(first_word(statement.text), "offset"):
            if NONE != pointer == named_unit(program, statement):
                set_operand(self, index, b"%d" % program.target.abi.stack_pointer)
    return 0


cdef int revise_notes(
    MovedSaves self, const FrameNotes *notes, RegisterSet dropped, int pointer
) except -1:
    if notes.mask != NONE and notes.saved & mask_from_set(dropped):
        set_operand(self, notes.mask, b"0x%08x" % (notes.saved & ~mask_from_set(dropped)))
    if notes.frame != NONE and pointer != NONE:
        set_operand(self, notes.frame, self.graph.target.model.isa.abi.stack_pointer.encode())
    return 0


cdef int set_operand(MovedSaves self, int32_t index, bytes first) except -1:
    cdef Text old = self.graph.program.statements[index].text
    cdef Py_ssize_t start = skip_blanks(end_of(first_word(old)), end_of(old)) - old.start
    name, rest = as_bytes(old)[:start], b"".join(as_bytes(old).partition(b",")[1:])
    self.texts[index] = self.graph.arena.keep(name + first + rest)
    return 0

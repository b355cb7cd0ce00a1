"""Reading and editing a graph's instructions by their numbers. Every index is checked."""

cimport cython
from libc.stdint cimport int64_t

from pysched.base.registers cimport NONE, is_empty, pop_unit
from pysched.base.storage cimport Buffer, decoded, text_of
from pysched.flow cimport graph as g
from pysched.flow.graph cimport has_empty_slot, instruction_in, jump_index
from pysched.flow.liveness cimport find_liveness, live_out
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.program cimport program as p
from pysched.program.program cimport Reference, constant_value, parts_of, word_count
from pysched.program.spelling cimport WHOLE_TEXT, is_inserted, spell
from pysched.tables cimport target as t
from pysched.timing.step cimport Scoreboard, forget, issue, issue_nops, next_cycle, usual_timing

from pysched.errors import PyschedError

cdef bytes GAP = b" ", COMMA = b", "

cdef enum:
    SLOT_CHOICES = 4


@cython.final
cdef class OpenProgram:
    def __init__(self, Context ctx not None):
        self.ctx, self.graph, self.program, self.edited = ctx, ctx.graph, ctx.graph.program, set()

    cdef Block *block_at(self, int32_t index) except NULL:
        if not 0 <= index < self.graph.block_count:
            raise IndexError(index)
        return &self.graph.blocks[index]

    cdef const Instruction *instruction_at(self, int32_t number) except NULL:
        if not 0 <= number < self.program.instruction_count:
            raise IndexError(number)
        return &self.program.instructions[number]

    def blocks(self, int32_t function):
        self.graph.function_name(function)
        cdef const g.Function *own = &self.graph.functions[function]
        return range(own.first_block, own.end_block)

    def numbers(self, int32_t index):
        cdef const Block *block = self.block_at(index)
        return [entry.instruction for entry in block.entries[:block.count]]

    def block_facts(self, int32_t index):
        """Return its label, frequency and successors."""
        cdef const Block *block = self.block_at(index)
        label = "" if block.label == NONE else decoded(self.program.symbols[block.label].name)
        ways = block.successor[g.TAKEN], block.successor[g.NEXT]
        successors = [each for each in ways if each != NONE]
        for other in self.blocks(block.function) if block.flags & g.INDIRECT_EXIT else ():
            if self.block_at(other).flags & g.TABLE_TARGET:
                successors.append(other)
        return label, block.frequency, list(dict.fromkeys(successors))

    def find_liveness(self):
        if not self.has_liveness:
            find_liveness(self.graph)
        self.has_liveness = True

    def live(self, int32_t index, bint at_end):
        cdef const Block *block = self.block_at(index)
        self.find_liveness()
        spelling = max([0] + [self.instruction_at(n).spelling for n in self.numbers(index)])
        return self.register_names(
            live_out(self.graph, block) if at_end else block.live_in, spelling
        )

    cdef list register_names(self, RegisterSet units, int spelling):
        cdef t.Target target = self.graph.target
        found = []
        while not is_empty(units):
            word = target.unit_words[pop_unit(&units) * t.MAX_SPELLINGS + spelling]
            found.append(decoded(target.word_names[word]))
        return found

    def text(self, int32_t number):
        cdef const Instruction *instruction = self.instruction_at(number)
        cdef Buffer out
        if is_inserted(self.program, instruction):
            return decoded(self.program.references[instruction.reference].text)
        if not instruction.flags & p.REWRITTEN:
            return self.program.source_text(number)
        out = Buffer()
        spell(self.program, instruction, text_of(GAP), text_of(COMMA), out)
        return out.contents().decode(errors="replace")

    def location(self, int32_t number):
        if is_inserted(self.program, self.instruction_at(number)):
            return None
        return self.program.location(number)

    def facts(self, int32_t number):
        """Return its row, latency, the registers that it reads and writes, and its kind."""
        cdef const Instruction *own = self.instruction_at(number)
        return (
            own.row, self.graph.target.costs.timings[own.timing].latency,
            self.register_names(own.uses, own.spelling),
            self.register_names(own.defs, own.spelling),
            own.flags & t.JUMPS != 0, own.flags & t.PINNED != 0,
        )

    def accesses(self, int32_t number):
        """Return (stores, bytes, base, offset, is private) for each of its words that has one."""
        cdef const Instruction *own = self.instruction_at(number)
        cdef const Instruction *word
        cdef const t.Row *row
        cdef t.Target target = self.graph.target
        found = []
        for part in range(word_count(own)):
            word = &parts_of(self.program, own)[part]
            row = &target.rows[word.row]
            if row.flags & (t.LOADS | t.STORES) and row.base != NONE:
                base = target.unit_words[word.operand[row.base] * t.MAX_SPELLINGS + own.spelling]
                offset = 0 if row.offset == NONE else word.operand[row.offset]
                found.append((
                    row.flags & t.STORES != 0, row.access_bytes, decoded(target.word_names[base]),
                    None if has_symbol(self.program, own) else offset,
                    own.region in (p.PRIVATE_FRAME, p.READ_ONLY_MEMORY),
                ))
        return found

    cdef Block *start_edit(self, int32_t index) except NULL:
        """What is known of the function's addresses may not hold after an edit."""
        cdef Block *block = self.block_at(index)
        cdef Instruction *instruction
        if self.graph.functions[block.function].freedom < g.BLOCKS_ONLY or not g.has_place(block):
            reason = self.graph.restriction(block.function) or "it has no place in the text"
            raise PyschedError(f"this block cannot be changed: {reason}")
        for other in () if block.function in self.edited else self.blocks(block.function):
            for number in self.numbers(other):
                instruction = &self.program.instructions[<int32_t>number]
                instruction.region, instruction.origins = p.ANY_MEMORY, 0
                instruction.flags &= ~p.RESTORES
        self.edited.add(block.function)
        self.has_liveness = False
        return block

    def splice(self, int32_t index, int32_t place, bint deletes, Program new):
        """Delete the instruction at `place`, if asked to, and put those of `new` there."""
        cdef Block *block = self.block_at(index)
        cdef int32_t each, count = 0 if new is None else new.instruction_count
        if not 0 <= place <= block.count - deletes:
            raise IndexError(place)
        if deletes and instruction_in(self.graph, block, place).flags & (t.JUMPS | p.ANCHORED):
            raise PyschedError("a jump, or an instruction that a label names, cannot be removed")
        for each in range(count):
            if new.instructions[each].flags & (t.JUMPS | p.NEEDS_LAYOUT | t.READS_PC):
                raise PyschedError(f"`{new.source_text(each)}` jumps or depends on its address")
        if count and place > jump_index(block) and (
            block.count - deletes + count > jump_index(block) + 1 + self.graph.target.delay_slots
            or new.instructions.flags & t.NO_SLOT or new.instructions.part_count
        ):
            slot = ", but for one plain instruction in its slot" * self.graph.target.delay_slots
            raise PyschedError(f"nothing can follow the block's jump{slot}")
        self.start_edit(index)
        cdef int32_t statement = block.first_statement
        if block.count:
            statement = instruction_in(self.graph, block, min(place, block.count - 1)).statement
        self.ctx.cost.take_out(index)
        if deletes:
            self.ctx.editor.delete(block, place)
        for each in range(count):
            self.graph.insert(block, place + each, adopt(self.program, new, each, statement))
        self.ctx.cost.refresh(index)
        self.ctx.editor.commit()

    def fill_slots(self):
        """Move one instruction of each block into its empty slot, if that costs less."""
        cdef int32_t slots[SLOT_CHOICES]
        cdef int32_t index, slot, number
        cdef Block *block
        cdef Mark mark
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            if not has_empty_slot(self.graph, block) or (
                self.graph.functions[block.function].freedom < g.BLOCKS_ONLY
            ):
                continue
            self.ctx.dag.build(self.graph, block, False)
            for slot in slots[:self.ctx.dag.slot_candidates(slots, SLOT_CHOICES)]:
                mark, number = mark_of(self.ctx.editor), block.entries[slot].instruction
                self.graph.remove(self.ctx.cost.take_out(index), slot)
                self.graph.insert(block, block.count, number)
                self.ctx.cost.refresh(index)
                if gained(self.ctx.editor, mark):
                    break
                self.ctx.editor.undo(mark)

    def issued(self):
        """Return (function, block, number, cycle) for all that the output has, in its order.

        A nop that was added has no number.
        """
        cdef const Block *block
        cdef Scoreboard *pipeline = &self.ctx.cost.pipeline
        cdef int32_t index
        cdef int64_t start
        found = []
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            forget(self.graph.target, pipeline)
            start, numbers = next_cycle(self.graph.target, pipeline), []
            for entry in block.entries[:block.count]:
                numbers += [None] * entry.padding + [entry.instruction]
            numbers += [None] * (has_empty_slot(self.graph, block) + block.tail_padding)
            for number in numbers:
                if number is None:
                    issue_nops(self.graph.target, pipeline, 1)
                    cycle = pipeline.cycle
                else:
                    cycle = issue(self.program, pipeline, self.instruction_at(number))
                found.append((block.function, index, number, cycle - start))
        return found

    def as_written(self):
        """Return where each instruction but the nops was written, function by function."""
        cdef const Block *block
        cdef int32_t index
        found = []
        for index in range(self.graph.block_count):
            block = &self.graph.blocks[index]
            found += [
                (block.function, entry.instruction) for entry in block.written[:block.written_count]
                if not self.is_nop(entry.instruction)
            ]
        return [self.statement(number) for _, number in sorted(found)]

    def statement(self, int32_t number):
        return self.instruction_at(number).statement

    def is_nop(self, int32_t number):
        return self.instruction_at(number).flags & p.IS_NOP != 0


cdef inline bint has_symbol(Program program, const Instruction *instruction) noexcept:
    return instruction.reference != NONE and (
        not is_inserted(program, instruction) or instruction.flags & p.UNRESOLVED != 0
    )


cdef int32_t adopt(Program program, Program source, int32_t number, int32_t statement) except -1:
    """Copy an instruction from another program, to be printed as it is written there."""
    cdef Instruction part, instruction = source.instructions[number]
    cdef int32_t index, first = program.part_count
    for index in range(instruction.part_count):
        part = source.parts[instruction.first_part + index]
        part.reference, part.timing = NONE, usual_timing(program.target, &part)
        program.add_part(&part)
    instruction.flags |= p.IS_COPY | p.FIXED_OPERANDS
    instruction.flags |= p.UNRESOLVED if instruction.reference != NONE else 0
    instruction.flags |= t.PINNED if instruction.flags & p.IS_NOP else 0
    instruction.reference = program.add_reference(Reference(
        constant_value(0), program.arena.keep(source.source_text(number).encode()), 0, WHOLE_TEXT
    ))
    instruction.first_part, instruction.statement = first, statement
    instruction.modes = program.statements[statement].modes
    instruction.modes |= t.MACROS_MODE if instruction.part_count else 0
    instruction.timing = usual_timing(program.target, &instruction)
    return program.add_instruction(instruction)


def foreign_statement(Program program not None):
    """Return where the first label, directive or unknown instruction is, or None."""
    cdef const p.Statement *statement
    cdef int32_t index
    for index in range(program.statement_count):
        statement = &program.statements[index]
        if statement.kind != p.COMMENT and (
            statement.kind != p.INSTRUCTION
            or program.instructions[statement.subject].flags & t.LACKED
        ):
            return program.statement_location(index)

"""The machine instructions that source code stands for, with the nops that its assembler adds."""

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Graph
from pysched.program.program cimport (
    INSTRUCTION, IS_NOP, SWAPPED, Instruction, Program, is_raw_word, word_count,
)
from pysched.reader.gas_reorder cimport follow_assembler
from pysched.tables.target cimport JUMPS, LACKED, REORDER_MODE, UNKNOWN_ROW, Target
from pysched.timing.path cimport Path
from pysched.timing.step cimport usual_timing

from functools import lru_cache

from pysched.reader.read import read


def straight_line(Program program):
    """Return all instructions in the order of the text, with the timings for unknown operands."""
    cdef MachineCode code = MachineCode(program)
    cdef const Instruction *all = program.instructions
    cdef int32_t index
    follow_assembler(program)
    for index in range(program.instruction_count):
        code.add_instruction(index)
        if all[index].flags & JUMPS and all[index].modes & REORDER_MODE:
            if not (index and all[index - 1].flags & SWAPPED):
                code.add_nops(program.target.delay_slots, index)
    for index in range(code.count):
        code.words[index].timing = usual_timing(program.target, code.words[index].row)
    return code


def code_of(Graph graph, blocks):
    """Return the `blocks` as they are written, one after another."""
    cdef MachineCode code = MachineCode(graph.program, follows_calls=True)
    cdef const Block *block
    cdef int32_t index, first
    for number in blocks:
        block, first = &graph.blocks[<int32_t>number], code.count
        for index in range(0 if is_data(graph.program, block) else block.written_count):
            code.add_nops(block.written[index].padding, block.written[index].instruction)
            code.add_instruction(block.written[index].instruction)
            if index + 1 == block.written_count and block.written[index].instruction == block.jump:
                code.add_nops(graph.target.delay_slots, block.jump)
            code.entries += [(number, index)] * (code.count - len(code.entries))
        code.spans[number] = range(first, code.count)
    return code


cdef bint is_data(Program program, const Block *block) noexcept:
    """Data between instructions may be code in numbers, but a block of nothing else is a table."""
    cdef int32_t index, statement
    for index in range(block.written_count):
        statement = program.instructions[block.written[index].instruction].statement
        if program.statements[statement].kind == INSTRUCTION:
            return False
    return True


@lru_cache(maxsize=8)
def nop_of(Target target):
    return read(target, target.model.isa.syntax.nop.encode(), "<nop>")


cdef class MachineCode(Path):
    cdef readonly list instructions  # by word: the one that it is part of, or a nop beside
    cdef readonly list entries       # by word: that instruction's block, and its place there
    cdef readonly dict spans         # by block: its words
    cdef set fillers                 # the words that the assembler added

    def __cinit__(self):
        self.instructions, self.entries, self.spans, self.fillers = [], [], {}, set()

    def lines(self, place_of):
        """Return the `line`, `place` and `text` of each word's Step."""
        cdef int32_t word, index
        nop, found = self.target.model.isa.syntax.nop, []
        for word, index in enumerate(self.instructions):
            location, text = self.program.location(index), self.program.source_text(index)
            if word in self.fillers:
                text = f"{nop} <by the assembler>"
            elif self.program.instructions[index].part_count or is_raw_word(
                &self.program.statements[self.program.instructions[index].statement]
            ):
                op = self.target.catalog.ops[self.words[word].row]
                text = f"{nop if self.words[word].flags & IS_NOP else op and op.mnemonic} <{text}>"
            found.append((location.line, place_of(location), text))
        return found

    def unknown(self):
        """Return the words that the processor does not have."""
        return [
            word for word in range(self.count)
            if self.words[word].row == UNKNOWN_ROW or self.words[word].flags & LACKED
        ]

    cdef int add_instruction(self, int32_t index) except -1:
        self.instructions += [index] * word_count(&self.program.instructions[index])
        return self.add(&self.program.instructions[index], 0)

    cdef int add_nops(self, int count, int32_t near) except -1:
        for _ in range(count):
            self.fillers.add(self.count)
            self.instructions.append(near)
            nop = nop_of(self.target)
            self.add((<Program>nop).instructions, 0)
        return 0

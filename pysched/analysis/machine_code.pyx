"""The machine words that source stands for, with its assembler's nops, and when each issues."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph
from pysched.program.program cimport (
    INSTRUCTION, IS_NOP, SWAPPED, Instruction, Program, is_raw_word, word_count,
)
from pysched.reader.gas_reorder cimport Manner, arrange
from pysched.tables.target cimport JUMPS, LACKED, REORDER_MODE, UNKNOWN_ROW, Target
from pysched.timing.blame cimport Blame, Observation, close_hazard, observe, start_blame
from pysched.timing.control_cost cimport jump_cost
from pysched.timing.path cimport Path, callee_runs_after
from pysched.timing.step cimport JUMP_WAIT, NO_WAIT, block_issue, forget, usual_timing

from functools import lru_cache

from pysched.analysis.causes import describe_stall
from pysched.analysis.results import BrokenHazard, Stall, Step
from pysched.reader.read import read


def straight_line(Program program):
    """Return all instructions in the order of the text, with the timings for unknown operands."""
    cdef MachineCode code = MachineCode(program)
    cdef const Instruction *all = program.instructions
    cdef int32_t index
    arrange(program, Manner(2, False, NULL))  # as GNU as does
    for index in range(program.instruction_count):
        code.add_instruction(index)
        if all[index].flags & JUMPS and all[index].modes & REORDER_MODE:
            if not (index and all[index - 1].flags & SWAPPED):
                code.add_nops(program.target.delay_slots, index)
    for index in range(code.count):
        code.words[index].timing = usual_timing(program.target, &code.words[index])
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

    def charge(self, Graph graph, int32_t number, successor):
        """Let the block's jump cost what it does on the way to `successor`, which may be None."""
        cdef const Block *block = &graph.blocks[number]
        if block.jump != NONE and self.spans[number]:
            self.penalties[<int>self.spans[number][-1]] = jump_cost(
                self.target, &self.program.instructions[block.jump],
                successor != block.successor[NEXT], NONE != block.successor[TAKEN] <= number,
            )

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


# Issuing a path's words for a timeline: when each goes, and what held it up.

@cython.final
cdef class Timeline:
    """On a path that `repeats`, nops close each hazard, as in `Path.steady_cycles`."""

    cdef Path path
    cdef Target target
    cdef list lines
    cdef bint repeats
    cdef Blame blame
    cdef public int64_t clock
    cdef public int calls
    cdef int32_t last  # the word that issued last

    def __init__(self, Path path, list lines, bint repeats):
        self.path, self.target, self.lines, self.repeats = path, path.target, lines, repeats
        self.last = NONE
        start_blame(self.target, &self.blame)

    def copy(self):
        """Return a timeline that goes on from here, down one side of a branch."""
        cdef Timeline other = Timeline(self.path, self.lines, self.repeats)
        other.blame, other.last = self.blame, self.last
        return other

    def run(self, int32_t first, int32_t end, bint describe=True):
        """Issue the words from `first` up to `end`, and return them if asked to `describe`."""
        cdef const Instruction *word
        cdef Observation seen, closed
        cdef int32_t index
        cdef int64_t previous
        steps = []
        for index in range(first, end):
            word, previous, padding = &self.path.words[index], self.blame.pipeline.cycle, None
            if self.last != NONE:
                block_issue(&self.blame.pipeline, self.path.penalties[self.last], JUMP_WAIT)
            if self.repeats and close_hazard(self.target, &self.blame, word, &closed):
                padding = self.padding(&closed, self.blame.pipeline.cycle - previous)
            observe(self.target, &self.blame, word, index, &seen)
            if describe:
                steps.append(Step(
                    *self.lines[index], self.clock - 1 + seen.cycle - previous,
                    self.target.costs.timings[word.timing].latency, bool(word.flags & IS_NOP),
                    stall=self.stall(&seen, padding),
                    hazard=self.hazard(&closed if padding and self.path.follows_calls else &seen),
                ))
            self.clock += self.blame.pipeline.cycle - previous
            self.last = index
            if callee_runs_after(self.path, index):
                forget(self.target, &self.blame.pipeline)
                self.calls += 1
        return steps

    cdef object padding(self, const Observation *closed, int64_t cycles):
        name = "hazard" if closed.hazard == NONE else self.target.model.hazards[closed.hazard].name
        return Stall(cycles, "hazard", name, f"{name} nops", step_of(closed.hazard_culprit))

    cdef object stall(self, const Observation *seen, padding):
        if seen.cause == NO_WAIT:
            return padding
        row = None if seen.culprit == NONE else self.path.words[seen.culprit].row
        return Stall(
            seen.stall + (padding.cycles if padding else 0),
            *describe_stall(self.target, seen.cause, seen.subject, row), step_of(seen.culprit),
        )

    cdef object hazard(self, const Observation *seen):
        if seen.hazard == NONE:
            return None
        name = self.target.model.hazards[seen.hazard].name
        return BrokenHazard(name, step_of(seen.hazard_culprit))


cdef object step_of(int32_t tag):
    return None if tag == NONE else tag

"""The machine instructions that a program stands for."""

cimport cython
from libc.stdlib cimport free

from pysched.asm.reorder cimport follow_assembler
from pysched.program.program cimport IS_NOP, SWAPPED, parts_of, word_count
from pysched.tables.registers cimport count_ones
from pysched.tables.storage cimport append
from pysched.tables.target cimport JUMPS, LACKED, REORDER_MODE, UNKNOWN_ROW, Timing
from pysched.timing.step cimport usual_timing

from pysched.asm.reader import read


cdef class Words:
    def __init__(self, Program program, place_of):
        """`place_of` gives `Step.place` for a Location."""
        target, self.place_of = program.target, place_of
        self.nop_text = target.model.isa.syntax.nop
        cdef Program filler = read(target, self.nop_text.encode(), "<nop>")
        self.program, self.nop, self.places = program, filler.instructions[0], []

    def __dealloc__(self):
        free(self.words)

    def __len__(self):
        return self.count

    def add_everything(self):
        """Add all instructions in the order of the text, as one straight line."""
        cdef const Instruction *all = self.program.instructions
        follow_assembler(self.program)
        for index in range(self.program.instruction_count):
            self.add(index)
            if all[index].flags & JUMPS and all[index].modes & REORDER_MODE:
                if not (index and all[index - 1].flags & SWAPPED):
                    self.add_nops(self.program.target.delay_slots, index)

    def unknown(self):
        """Return the entry in `places` of each word that the processor does not have."""
        return [
            self.places[index] for index in range(self.count)
            if self.words[index].row == UNKNOWN_ROW or self.words[index].flags & LACKED
        ]

    @cython.cdivision(False)
    def pressure(self, words):
        """Return the cycles for which `words` take each issue slot, and each unit."""
        cdef const Timing *timing
        cdef double slots = 0
        cdef int word, hold, unit
        busy = [0.0] * len(self.program.target.catalog.instances)
        for word in words:
            timing = &self.program.target.costs.timings[self.words[word].timing]
            slots += timing.micro_ops
            for hold in range(timing.hold_count):
                cycles = timing.release[hold] - timing.acquire[hold]
                for unit in range(len(busy)):
                    if timing.instances[hold] >> unit & 1:
                        busy[unit] += cycles / count_ones(timing.instances[hold])
        return slots / self.program.target.costs.issue_width, busy

    cdef int add(self, int32_t index) except -1:
        cdef const Instruction *instruction = &self.program.instructions[index]
        cdef Instruction word
        text = self.program.source_text(index)
        for part in range(word_count(instruction)):
            word = parts_of(self.program, instruction)[part]
            word.timing = usual_timing(self.program.target, word.row)
            append(&self.words, &self.count, &self.room, &word, sizeof(Instruction))
            op = self.program.target.catalog.ops[word.row]
            name = self.nop_text if word.flags & IS_NOP else op and op.mnemonic
            self.add_place(index, f"{name} <{text}>" if instruction.part_count else text)
        return 0

    cdef int add_nops(self, int count, int32_t near) except -1:
        for _ in range(count):
            append(&self.words, &self.count, &self.room, &self.nop, sizeof(Instruction))
            self.add_place(near, f"{self.nop_text} <by the assembler>")
        return 0

    cdef int add_place(self, int32_t index, str text) except -1:
        location = self.program.location(index)
        self.places.append((location.line, self.place_of(location), text))
        return 0

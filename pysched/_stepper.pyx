"""The pipeline step for Python, one machine instruction at a time."""

from collections import deque

from libc.stdint cimport int64_t

from pysched.program.program cimport Instruction, Program, parts_of, word_count
from pysched.tables.registers cimport NONE
from pysched.tables.target cimport LACKED, UNKNOWN_ROW, Target
from pysched.timing.step cimport (
    MAX_OPEN_HAZARDS, OpenHazard, Pipeline, Wait, hazard_gap, issue_at, issue_nops, next_cycle,
    start_pipeline, timing_for, usual_timing, why_waiting,
)

from pysched.timing.step import describe_wait


cdef class Word:
    """Keeps an instruction in place while a hazard that it opened is open."""

    cdef Instruction instruction


def lacks(Program program):
    """Whether any of the program is unknown to its processor."""
    cdef int index
    return any([
        program.instructions[index].row == UNKNOWN_ROW or program.instructions[index].flags & LACKED
        for index in range(program.instruction_count)
    ])


cdef class Stepper:
    cdef Target target
    cdef Pipeline pipeline
    cdef object recent
    cdef readonly int64_t finish  # the cycle in which the last result is ready

    def __init__(self, Target target not None):
        self.target = target
        self.recent = deque(maxlen=MAX_OPEN_HAZARDS + 1)
        self.finish = -1
        start_pipeline(target, &self.pipeline)

    @property
    def cycle(self):
        return next_cycle(self.target, &self.pipeline)

    @property
    def count(self):
        return self.pipeline.position

    def copy(self):
        cdef Stepper other = Stepper(self.target)
        other.pipeline, other.recent, other.finish = self.pipeline, self.recent.copy(), self.finish
        return other

    def issue(self, Program program not None, values):
        """Issue the program's one instruction. Return the fields of an `Issued` for each part."""
        cdef const Instruction *parts = parts_of(program, &program.instructions[0])
        cdef int part
        return [
            self.issue_word(&parts[part], values)
            for part in range(word_count(&program.instructions[0]))
        ]

    cdef tuple issue_word(self, const Instruction *instruction, values):
        cdef Word word = Word()
        cdef Instruction *own = &word.instruction
        own[0] = instruction[0]
        if values is None:
            own.timing = usual_timing(self.target, own.row)
        else:
            own.timing = timing_for(self.target, own.row, values[0], values[1])
        self.recent.append(word)
        nops, rule = self.worst_hazard(own)
        issue_nops(self.target, &self.pipeline, nops)
        cdef Wait wait = why_waiting(self.target, &self.pipeline, own)
        cdef int64_t stall = max(0, wait.cycle - next_cycle(self.target, &self.pipeline))
        cdef int64_t ready = wait.cycle + self.target.costs.timings[own.timing].latency
        issue_at(self.target, &self.pipeline, own, wait.cycle)
        self.finish = max(self.finish, ready)
        hazard = self.target.model.hazards[rule].name if nops else ""
        cause, subject = describe_wait(self.target, wait.cause, wait.subject)
        return wait.cycle, ready, stall, cause, subject, nops, hazard

    cdef (int, int) worst_hazard(self, const Instruction *instruction):
        cdef const OpenHazard *hazard
        cdef int index, missing, rule = NONE, nops = 0, worst = NONE
        for index in range(self.pipeline.open_count):
            hazard = &self.pipeline.open[index]
            missing = hazard_gap(self.target, hazard.first, instruction, &rule)
            missing -= self.pipeline.position - hazard.position - 1
            if missing > nops:
                nops, worst = missing, rule
        return nops, worst

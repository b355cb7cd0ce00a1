"""Issuing instructions and laying blame; see blame.pxd."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from pysched.base.registers cimport NONE, RegisterSet, count_trailing_zeros, is_empty, pop_unit
from pysched.program.program cimport Program, parts_of, word_count
from pysched.tables.target cimport LACKED, UNKNOWN_ROW, Timing
from pysched.timing.step cimport (
    BLOCK_WAIT, JUMP_WAIT, OPERAND_WAIT, OVERWRITE_WAIT, RULE_WAIT, UNIT_WAIT, OpenHazard, Wait,
    hazard_gap, issue_at, issue_nops, next_cycle, next_slot, nops_needed, start_pipeline,
    timing_for, usual_timing, why_waiting,
)

from collections import deque

from pysched.timing.step import describe_wait


cdef void start_blame(Target target, Blame *blame) noexcept nogil:
    memset(blame, NONE, sizeof(Blame))
    start_pipeline(target, &blame.pipeline)


cdef void observe(
    Target target, Blame *blame, const Instruction *instruction, int32_t tag, Observation *issued
) noexcept nogil:
    """Issue one machine instruction as the hardware would: hazards are noted, and not closed."""
    cdef Scoreboard *pipeline = &blame.pipeline
    cdef int64_t previous = pipeline.cycle
    cdef int missing = find_hazard(target, blame, instruction, issued)
    cdef Wait wait = why_waiting(target, pipeline, instruction)
    if (
        missing and wait.cause == OPERAND_WAIT
        and blame.writer[wait.subject] == issued.hazard_culprit
        and wait.cycle <= next_cycle(target, pipeline) + missing
    ):
        # There is no interlock, so the old value is read at once.
        pipeline.ready[wait.subject] = previous
        wait = why_waiting(target, pipeline, instruction)
    issued.cycle, issued.cause, issued.subject = wait.cycle, wait.cause, wait.subject
    issued.culprit = NONE
    if wait.cause == OPERAND_WAIT or wait.cause == OVERWRITE_WAIT:
        issued.culprit = blame.writer[wait.subject]
    elif wait.cause == UNIT_WAIT:
        issued.culprit = blame.holder[wait.subject]
    elif wait.cause == BLOCK_WAIT or wait.cause == JUMP_WAIT:
        issued.culprit = blame.recent[(pipeline.position - 1) & (MAX_OPEN_HAZARDS - 1)]
    elif wait.cause == RULE_WAIT and wait.subject == target.costs.rules.load_shadow:
        issued.culprit = blame.recent[(pipeline.rules.after_load - 1) & (MAX_OPEN_HAZARDS - 1)]
    blame.recent[pipeline.position & (MAX_OPEN_HAZARDS - 1)] = tag
    issue_at(target, pipeline, instruction, wait.cycle)
    issued.elapsed = pipeline.cycle - previous
    issued.stall = max(wait.cycle - previous - 1, 0)
    sign(target, blame, instruction, tag, wait.cycle)


cdef int close_hazard(
    Target target, Blame *blame, const Instruction *instruction, Observation *issued
) noexcept nogil:
    """Issue the nops that must go before `instruction`, note why, and return how many."""
    cdef int nops = nops_needed(target, &blame.pipeline, instruction)
    find_hazard(target, blame, instruction, issued)
    issue_nops(target, &blame.pipeline, nops)
    return nops


cdef inline int find_hazard(
    Target target, const Blame *blame, const Instruction *instruction, Observation *issued
) noexcept nogil:
    """Note the hazard that lacks the most instructions, and return how many."""
    cdef const OpenHazard *hazard
    cdef int index, gap, rule = NONE, missing = 0
    issued.hazard = issued.hazard_culprit = NONE
    if instruction.row == UNKNOWN_ROW:
        return 0
    for index in range(blame.pipeline.open_count):
        hazard = &blame.pipeline.open[index]
        gap = hazard_gap(target, hazard.first, instruction, &rule)
        gap -= blame.pipeline.position - hazard.position - 1
        if gap > missing:
            missing, issued.hazard = gap, rule
            issued.hazard_culprit = blame.recent[hazard.position & (MAX_OPEN_HAZARDS - 1)]
    return missing


cdef inline void sign(
    Target target, Blame *blame, const Instruction *instruction, int32_t tag, int64_t cycle
) noexcept nogil:
    """Put `tag` on the registers and units that the instruction has just booked."""
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    cdef RegisterSet results = instruction.defs
    cdef uint64_t choices
    cdef int index, unit
    while not is_empty(results):
        blame.writer[pop_unit(&results)] = tag
    for index in range(timing.hold_count):
        choices = timing.instances[index]
        while choices:
            unit = count_trailing_zeros(choices)
            choices &= choices - 1
            if blame.pipeline.free[unit] == cycle + timing.release[index]:
                blame.holder[unit] = tag


def lacks(Program program):
    """Whether the program's one instruction is unknown to its processor."""
    return program.instructions.row == UNKNOWN_ROW or program.instructions.flags & LACKED != 0


cdef class HeldInstruction:
    """Keeps an instruction in place while a hazard that it opened is open."""

    cdef Instruction instruction


cdef class Stepper:
    """The same for Python, with each hazard closed."""

    cdef Target target
    cdef Blame blame
    cdef object recent
    cdef readonly int64_t finish  # the cycle in which the last result is ready

    def __init__(self, Target target not None):
        self.target, self.recent, self.finish = target, deque(maxlen=MAX_OPEN_HAZARDS + 1), -1
        start_blame(target, &self.blame)

    @property
    def cycle(self):
        return next_cycle(self.target, &self.blame.pipeline)

    @property
    def count(self):
        return self.blame.pipeline.position

    def copy(self):
        cdef Stepper other = Stepper(self.target)
        other.blame, other.recent, other.finish = self.blame, self.recent.copy(), self.finish
        return other

    def issue(self, Program program not None, values):
        """Issue the program's one instruction. Return the fields of an `Issued` for each part."""
        cdef const Instruction *parts = parts_of(program, program.instructions)
        cdef int part, count = word_count(program.instructions)
        return [self.issue_word(&parts[part], values) for part in range(count)]

    cdef tuple issue_word(self, const Instruction *instruction, values):
        cdef HeldInstruction held = HeldInstruction()
        cdef Instruction *word = &held.instruction
        cdef Observation closed, seen
        word[0] = instruction[0]
        if values is None:
            word.timing = usual_timing(self.target, word)
        else:
            word.timing = timing_for(self.target, word, values[0], values[1])
        self.recent.append(held)
        nops = close_hazard(self.target, &self.blame, word, &closed)
        cdef int64_t free = next_slot(self.target, &self.blame.pipeline)
        observe(self.target, &self.blame, word, 0, &seen)
        cdef int64_t ready = seen.cycle + self.target.costs.timings[word.timing].latency
        self.finish = max(self.finish, ready)
        hazard = self.target.model.hazards[closed.hazard].name if nops else ""
        cause, subject = describe_wait(self.target, seen.cause, seen.subject)
        return seen.cycle, ready, max(0, seen.cycle - free), cause, subject, nops, hazard

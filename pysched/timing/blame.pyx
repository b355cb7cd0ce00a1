"""Issuing instructions and laying blame; see blame.pxd."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from pysched.tables.registers cimport NONE, RegisterSet, count_trailing_zeros, is_empty, pop_unit
from pysched.tables.target cimport UNKNOWN_ROW, Timing
from pysched.timing.step cimport (
    OPERAND_WAIT, OVERWRITE_WAIT, UNIT_WAIT, OpenHazard, Wait, hazard_gap, issue_at, next_cycle,
    start_pipeline, why_waiting,
)


cdef void start_blame(Target target, Blame *blame) noexcept nogil:
    memset(blame, NONE, sizeof(Blame))
    start_pipeline(target, &blame.pipeline)


cdef void observe(
    Target target, Blame *blame, const Instruction *instruction, int32_t tag, Issued *issued
) noexcept nogil:
    """Issue one machine instruction as the hardware would: hazards are noted, and not closed."""
    cdef Pipeline *pipeline = &blame.pipeline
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
    blame.recent[pipeline.position & (MAX_OPEN_HAZARDS - 1)] = tag
    issue_at(target, pipeline, instruction, wait.cycle)
    issued.elapsed = pipeline.cycle - previous
    issued.stall = max(wait.cycle - previous - 1, 0)
    sign(target, blame, instruction, tag, wait.cycle)


cdef int find_hazard(
    Target target, const Blame *blame, const Instruction *instruction, Issued *issued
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

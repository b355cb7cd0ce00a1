"""Issuing instructions and laying blame; see blame.pxd."""

from libc.string cimport memcpy, memset

from pysched.base.registers cimport (
    NONE, RegisterSet, count_trailing_zeros, is_empty, no_registers, pop_unit,
)
from pysched.program.program cimport Program, parts_of, word_count
from pysched.tables.target cimport LACKED, MAX_REPLAYS, UNKNOWN_ROW, Timing
from pysched.timing.step cimport (
    BLOCK_WAIT, JUMP_WAIT, OPERAND_WAIT, OVERWRITE_WAIT, REPLAY_MEMORY, RULE_WAIT, UNIT_WAIT,
    OpenHazard, RuleState, Trigger, Wait, hazard_gap, issue_at, issue_nops, next_cycle, next_slot,
    nops_needed, start_pipeline, timing_for, usual_timing, why_waiting,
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


# The state of a pipeline apart from its past, so that it can be known again.

cdef enum:
    NOW = 1 << 20  # the cycle of a normalised pipeline. What can no longer matter happened in 0

cdef Blame IDLE
memset(&IDLE, NONE, sizeof(Blame))
memset(&IDLE.pipeline, 0, sizeof(Scoreboard))


cdef void normalise(Target target, Blame *blame, int lateness) noexcept nogil:
    """Move its clock and position to fixed ones, and wipe all that cannot hold anything up.

    Stalls and their culprits stay the same. No read comes more than `lateness` cycles after a
    result is ready. It is not for a pipeline that will `forget`.
    """
    cdef Scoreboard *pipeline = &blame.pipeline
    cdef int64_t now = pipeline.cycle, shift = NOW - now
    cdef int unit
    for unit in range(MAX_UNITS):
        if pipeline.ready[unit] + lateness >= now:
            pipeline.ready[unit] += shift
        elif pipeline.ready[unit]:
            pipeline.ready[unit], pipeline.write[unit], blame.writer[unit] = 0, 0, NONE
    if pipeline.unblocked > now:
        pipeline.unblocked += shift
    else:
        pipeline.unblocked = pipeline.blocker = 0
    normalise_units(target, blame)
    normalise_rules(target, &pipeline.rules, now)
    normalise_positions(blame)
    pipeline.cycle, pipeline.horizon = NOW, 0


cdef inline void normalise_units(Target target, Blame *blame) noexcept nogil:
    """Among idle rivals, the one that has rested longest is chosen, so they keep their order."""
    cdef int64_t *free = blame.pipeline.free
    cdef int64_t before[MAX_INSTANCES]
    cdef int unit, other, rivals = target.costs.rival_units
    memcpy(before, free, rivals * sizeof(int64_t))
    for unit in range(MAX_INSTANCES):
        if free[unit] >= blame.pipeline.cycle:
            free[unit] += NOW - blame.pipeline.cycle
            continue
        free[unit], blame.holder[unit] = 0, NONE
        for other in range(rivals if unit < rivals else 0):
            free[unit] += before[other] < before[unit]


cdef inline void normalise_rules(Target target, RuleState *rules, int64_t now) noexcept nogil:
    cdef Trigger *trigger
    cdef int index, age
    rules.last_writeback = rules.last_writeback + NOW - now if rules.last_writeback > now else 0
    if rules.port_wanted >= now:
        rules.port_wanted += NOW - now
    else:
        rules.port_wanted, rules.port_registers, rules.port_units = 0, no_registers(), 0
    if rules.shadow_end > now:
        rules.shadow_end += NOW - now
    else:
        rules.shadow_end, rules.loaded = 0, no_registers()
    for index in range(MAX_REPLAYS):
        for age in range(REPLAY_MEMORY):
            trigger = &rules.triggers[index][age]
            if (
                index < target.costs.rules.replay_count
                and now - trigger.cycle <= target.costs.rules.replays[index].furthest
            ):
                trigger.cycle += NOW - now
            else:
                trigger[0] = Trigger(0, 0, 0, 0)


cdef inline void normalise_positions(Blame *blame) noexcept nogil:
    """Of the recent instructions, only the last, a load in flight and open hazards get blame."""
    cdef Scoreboard *pipeline = &blame.pipeline
    cdef int32_t recent[MAX_OPEN_HAZARDS]
    cdef int64_t shift = NOW - pipeline.position
    cdef int index, count = pipeline.open_count
    memcpy(recent, blame.recent, sizeof(recent))
    memset(blame.recent, NONE, sizeof(recent))
    memset(pipeline.open + count, 0, (MAX_OPEN_HAZARDS - count) * sizeof(OpenHazard))
    for index in range(count):
        keep_tag(blame, recent, pipeline.open[index].position, shift)
        pipeline.open[index].position += shift
    keep_tag(blame, recent, pipeline.position - 1, shift)
    if pipeline.rules.shadow_end:
        keep_tag(blame, recent, pipeline.rules.after_load - 1, shift)
    pipeline.rules.after_load = pipeline.rules.shadow_end and pipeline.rules.after_load + shift
    pipeline.position = NOW


cdef inline void keep_tag(
    Blame *blame, const int32_t *recent, int64_t position, int64_t shift
) noexcept nogil:
    cdef int wrap = MAX_OPEN_HAZARDS - 1
    blame.recent[(position + shift) & wrap] = recent[position & wrap]


cdef int pack(const Blame *blame, uint64_t *words) noexcept nogil:
    """List where a normalised pipeline differs from an idle one, and return how many words."""
    cdef uint64_t own, idle
    cdef int index, count = 0
    for index in range(<int>sizeof(Blame) // 8):
        memcpy(&own, <const char *>blame + 8 * index, 8)
        memcpy(&idle, <const char *>&IDLE + 8 * index, 8)
        if own != idle:
            words[count], words[count + 1], count = index, own, count + 2
    return count


cdef void unpack(const uint64_t *words, int count, Blame *blame) noexcept nogil:
    cdef int index
    memcpy(blame, &IDLE, sizeof(Blame))
    for index in range(0, count, 2):
        memcpy(<char *>blame + 8 * words[index], &words[index + 1], 8)


assert sizeof(Blame) // 4 <= PACKED_WORDS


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

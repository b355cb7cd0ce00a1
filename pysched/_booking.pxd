# Part of the pipeline step: choosing units, and the history that `pysched.model.rules` need.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched._pipeline cimport REPLAY_MEMORY, Cue, Pipeline, Rotation, RuleState
from pysched.program.program cimport Instruction
from pysched.tables.registers cimport (
    NONE, RegisterSet, count_leading_zeros, count_trailing_zeros, has, is_empty, pop_unit,
)
from pysched.tables.target cimport Row, Target
from pysched.tables.timing cimport ReplayRule, Timing, WriteRules


cdef inline int soonest_free(
    const Pipeline *pipeline, uint64_t choices, uint64_t taken
) noexcept nogil:
    """Holds that draw on the same units each need one of their own, so `taken` ones are out."""
    if not choices & (choices - 1):
        return count_trailing_zeros(choices)
    choices = choices & ~taken or choices
    cdef int unit, best = count_trailing_zeros(choices)
    choices &= choices - 1
    while choices:
        unit = count_trailing_zeros(choices)
        choices &= choices - 1
        if pipeline.free[unit] < pipeline.free[best]:
            best = unit
    return best


cdef inline void hold(Pipeline *pipeline, int unit, int64_t cycle, int release) noexcept nogil:
    if release:
        pipeline.free[unit] = max(pipeline.free[unit], cycle + release)


cdef inline const ReplayRule *replay_in(
    Target target, const Pipeline *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    """Return a rule that refuses `instruction` in `cycle`, or NULL."""
    cdef int rules = target.costs.write_rules[target.rows[instruction.row].write].suffers
    cdef int index, age
    if not rules:
        return NULL
    cdef Cue own = cue_of(target, instruction, cycle)
    cdef const ReplayRule *rule
    cdef const Cue *cue
    while rules:
        index = count_trailing_zeros(rules)
        rules &= rules - 1
        rule = &target.costs.rules.replays[index]
        for age in range(REPLAY_MEMORY):
            cue = &pipeline.rules.cues[index][age]
            if rule.nearest <= cycle - cue.cycle <= rule.furthest and (
                not rule.same_address
                or cue.size and own.size and cue.base == own.base
                and -own.size < own.offset - cue.offset < cue.size
            ):
                return rule
    return NULL


cdef inline Cue cue_of(Target target, const Instruction *instruction, int64_t cycle) noexcept nogil:
    cdef const Row *row = &target.rows[instruction.row]
    if row.base == NONE or instruction.part_count:
        return Cue(cycle, 0, NONE, 0)
    cdef int32_t offset = 0 if row.offset == NONE else instruction.operand[row.offset]
    return Cue(cycle, offset, instruction.operand[row.base], row.access_bytes)


cdef inline void occupy_under_rules(
    Target target, Pipeline *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    cdef const WriteRules *part = &target.costs.write_rules[target.rows[instruction.row].write]
    cdef RuleState *state = &pipeline.rules
    cdef uint64_t taken = 0, held_to_the_end = 0
    cdef int index, unit
    for index in range(timing.hold_count):
        unit = take_turn(
            target, pipeline, timing.instances[index], taken, cycle + timing.acquire[index]
        )
        taken |= <uint64_t>1 << unit
        hold(pipeline, unit, cycle, timing.release[index])
        held_to_the_end |= <uint64_t>(timing.release[index] >= timing.latency) << unit
    if part.takes_port:
        take_port(target, pipeline, cycle)
    if part.awaits_port:
        state.port_wanted = cycle + timing.latency
        state.port_registers, state.port_units = instruction.defs, held_to_the_end
    if target.costs.rules.replay_count:
        remember_cues(target, pipeline, instruction, cycle, part.causes)


cdef inline int take_turn(
    Target target, Pipeline *pipeline, uint64_t choices, uint64_t taken, int64_t cycle
) noexcept nogil:
    """Choose a unit, and let every round robin that it is part of move on."""
    cdef int index, unit = soonest_free(pipeline, choices, taken)
    cdef uint64_t members, bit
    cdef Rotation *rotation
    for index in range(target.costs.rules.rotation_count):
        if target.costs.rules.rotations[index] == choices and pipeline.free[unit] <= cycle:
            unit = next_in_round(pipeline, &pipeline.rules.rotations[index], choices, taken, cycle)
    bit = <uint64_t>1 << unit
    for index in range(target.costs.rules.rotation_count):
        members, rotation = target.costs.rules.rotations[index], &pipeline.rules.rotations[index]
        if members & bit:
            rotation.due = rotation.due or members
            if bit > rotation.due:
                rotation.skipped |= bit
            else:
                rotation.due &= ~bit
                if not rotation.due:
                    rotation[0] = Rotation(members & ~rotation.skipped, 0)
    return unit


cdef inline int next_in_round(
    const Pipeline *pipeline, Rotation *rotation, uint64_t members, uint64_t taken, int64_t cycle
) noexcept nogil:
    cdef uint64_t idle = 0, rest = members & ~taken or members
    cdef int unit
    while rest:
        unit = count_trailing_zeros(rest)
        rest &= rest - 1
        idle |= <uint64_t>(pipeline.free[unit] <= cycle) << unit
    if not idle & rotation.due:
        rotation[0] = Rotation(members & ~rotation.skipped, 0)
    if not idle & rotation.due:
        rotation.due = members
    unit = 63 - count_leading_zeros(idle & rotation.due)
    rotation.due &= (<uint64_t>2 << unit) - 1
    return unit


cdef inline void take_port(Target target, Pipeline *pipeline, int64_t cycle) noexcept nogil:
    """Put off the waiting result by a cycle, if what issues in `cycle` has the port just then."""
    cdef RuleState *state = &pipeline.rules
    if cycle + target.costs.rules.port_stage != state.port_wanted:
        return
    cdef RegisterSet registers = state.port_registers
    cdef uint64_t units = state.port_units
    cdef int unit
    while not is_empty(registers):
        unit = pop_unit(&registers)
        pipeline.ready[unit] += pipeline.ready[unit] == state.port_wanted
    state.port_wanted += 1
    while units:
        hold(pipeline, count_trailing_zeros(units), state.port_wanted - 1, 1)
        units &= units - 1
    pipeline.horizon = max(pipeline.horizon, state.port_wanted)


cdef inline void remember_cues(
    Target target, Pipeline *pipeline, const Instruction *instruction, int64_t cycle, int causes
) noexcept nogil:
    cdef const Row *row = &target.rows[instruction.row]
    cdef Cue *cues
    cdef int index, age
    for index in range(target.costs.rules.replay_count):
        cues = pipeline.rules.cues[index]
        if causes >> index & 1:
            for age in range(REPLAY_MEMORY - 1, 0, -1):
                cues[age] = cues[age - 1]
            cues[0] = cue_of(target, instruction, cycle)
        if not target.costs.rules.replays[index].same_address:
            continue
        for age in range(REPLAY_MEMORY):
            if cues[age].size and has(&instruction.defs, cues[age].base):
                if row.addend != NONE and instruction.operand[row.augend] == cues[age].base:
                    cues[age].offset -= instruction.operand[row.addend]
                else:
                    cues[age].size = 0

# distutils: extra_compile_args = -finline-limit=4000
"""The pipeline step; see step.pxd. The flag above makes each entry point one flat function."""

from libc.string cimport memset

from pysched.program.instructions cimport operand_units
from pysched.program.program cimport parts_of, word_count
from pysched.base.registers cimport (
    add_unit, common, count_leading_zeros, has, is_empty, no_registers, overlap, pop_unit, unite,
    without,
)
from pysched.tables.target cimport (
    ANY_RELATION, FORMULA_CASES, IMMEDIATE_OPERAND, READ_AFTER_WRITE, UNKNOWN_ROW, WRITE_AFTER_READ,
    Form, HazardRule, ReplayRule, Row, WriteRules, evaluate,
)


cdef enum:
    LONG_AGO = -(1 << 20)  # further back than any advance or acquire cycle reaches
    SETTLED = 256          # cycles after which a result is ready under any advance

# `constrain` is compiled once for each, so that only those who ask for the cause pay for it.
ctypedef fused Answer:
    int64_t
    Wait


def describe_wait(Target target, int cause, int subject):
    """Return the kind of a `Wait`, and the name of its register, unit or rule."""
    if cause == OPERAND_WAIT or cause == OVERWRITE_WAIT:
        kind = "operand" if cause == OPERAND_WAIT else "overwrite"
        return kind, target.catalog.unit_names[subject]
    if cause == UNIT_WAIT:
        return "unit", target.catalog.instances[subject]
    if cause == RULE_WAIT:
        return "rule", target.model.rules[subject].name
    if cause == BLOCK_WAIT or cause == JUMP_WAIT:
        return ("block", "the pipeline") if cause == BLOCK_WAIT else ("branch", "branches")
    return ("group", "issue group") if cause == GROUP_WAIT else ("", "")


cdef int timing_for(
    Target target, const Instruction *instruction, int64_t first, int64_t second
) noexcept nogil:
    """Return its timing, given the values of the first and second register that it reads."""
    cdef int64_t values[3]
    cdef int64_t latency
    cdef int index = target.rows[instruction.row].timing
    values[0], values[1], values[2] = first, second, immediate_of(target, instruction)
    while target.costs.timings[index].when != NONE:
        if evaluate(target.terms, target.costs.timings[index].when, values, target.bits):
            break
        index = target.costs.timings[index].otherwise
    if target.costs.timings[index].formula == NONE:
        return index
    latency = evaluate(target.terms, target.costs.timings[index].formula, values, target.bits)
    return target.costs.timings[index].by_latency + min(max(latency, 0), FORMULA_CASES - 1)


cdef inline int64_t immediate_of(Target target, const Instruction *instruction) noexcept nogil:
    cdef const Form *form = &target.forms[target.rows[instruction.row].form]
    cdef int position
    for position in range(form.operand_count):
        if target.rules[form.rule[position]].kind == IMMEDIATE_OPERAND:
            return instruction.operand[position]
    return 0


cdef int usual_timing(Target target, const Instruction *instruction) noexcept nogil:
    """Return the timing to assume when the values of its registers are unknown."""
    cdef const Timing *first = &target.costs.timings[target.rows[instruction.row].timing]
    if first.usual == NONE:
        return timing_for(target, instruction, 0, 0)
    return first.usual


cdef int register_read(Target target, const Instruction *instruction, int nth) noexcept nogil:
    """Return the register whose value is `first` (0) or `second` (1) in `timing_for`, or NONE."""
    cdef int positions = target.rows[instruction.row].inputs
    for _ in range(nth):
        positions &= positions - 1
    return instruction.operand[count_trailing_zeros(positions)] if positions else NONE


cdef inline void close_cycle(Target target, Scoreboard *pipeline) noexcept nogil:
    pipeline.slots_used = target.costs.issue_width + 1  # not even 0 micro-ops fit now


cdef void start_pipeline(Target target, Scoreboard *pipeline) noexcept nogil:
    """The first instruction can issue in cycle 0."""
    memset(pipeline, 0, sizeof(Scoreboard))
    cdef int index, age
    for index in range(MAX_UNITS):
        pipeline.ready[index] = LONG_AGO
    for index in range(MAX_REPLAYS):
        for age in range(REPLAY_MEMORY):
            pipeline.rules.triggers[index][age].cycle = LONG_AGO
    pipeline.rules.port_wanted = pipeline.rules.shadow_end = pipeline.unblocked = LONG_AGO
    pipeline.cycle = -1
    close_cycle(target, pipeline)


cdef void forget(Target target, Scoreboard *pipeline) noexcept nogil:
    pipeline.cycle = max(pipeline.cycle, pipeline.horizon, pipeline.unblocked) + SETTLED
    close_cycle(target, pipeline)
    pipeline.open_count = 0
    if target.costs.rival_units:  # which of them is chosen next must not depend on the past
        memset(pipeline.free, 0, target.costs.rival_units * sizeof(int64_t))
        memset(pipeline.rules.rotations, 0, sizeof(pipeline.rules.rotations))


cdef int hazard_gap(
    Target target, const Instruction *first, const Instruction *second, int *rule
) noexcept nogil:
    """Return how many instructions must run between the two, and set `rule` if any must.

    An unknown instruction may be the second of any hazard.
    """
    if second.row == UNKNOWN_ROW:
        return exit_gap(target, first, rule)
    cdef uint64_t rules = first.opens & second.closes
    cdef const HazardRule *hazard
    cdef int index, gap = 0
    while rules:
        index = count_trailing_zeros(rules)
        rules &= rules - 1
        hazard = &target.costs.hazards[index]
        if hazard.gap > gap and related(target, hazard, first, second):
            gap, rule[0] = hazard.gap, index
    return gap


cdef inline RegisterSet at_stake(const HazardRule *rule, const Instruction *first) noexcept nogil:
    if rule.relation != WRITE_AFTER_READ:
        return first.defs
    # One part of a macro may read what another wrote.
    return unite(first.uses, first.defs) if first.part_count else first.uses


cdef RegisterSet kept_by(Target target, int row) noexcept with gil:
    """Return the registers that a row's effect only assigns to themselves, to order their reads."""
    from pysched.isa.meaning import meaning_of

    assignments = meaning_of(target.model.isa.ops[row - 1].effect).assignments
    names = [place[1] for place, value, _ in assignments if place[0] == "name" and place == value]
    units = target.catalog.units
    cdef RegisterSet kept = no_registers()
    for name in names:
        if (unit := units.get(name, units.get(f"${name}"))) is not None:
            add_unit(&kept, unit)
    return kept


cdef inline bint related(
    Target target, const HazardRule *rule, const Instruction *first, const Instruction *second
) noexcept nogil:
    if rule.relation == ANY_RELATION:
        return True
    cdef RegisterSet shared = common(
        at_stake(rule, first), second.uses if rule.relation == READ_AFTER_WRITE else second.defs,
    )
    if not overlap(shared, rule.registers):
        return False
    if second.part_count:
        return True
    cdef const Row *row = &target.rows[second.row]
    if rule.relation == WRITE_AFTER_READ and overlap(shared, row.fixed_uses):
        return overlap(without(shared, kept_by(target, second.row)), rule.registers)
    if rule.exempt_read == NONE or rule.relation != READ_AFTER_WRITE:
        return True
    cdef int position, checked = row.inputs
    for position in range(target.forms[row.form].operand_count):
        if row.read[position] == rule.exempt_read:
            checked &= ~(1 << position)
    if checked == <int>row.inputs:
        return True
    return overlap(shared, unite(row.fixed_uses, operand_units(target, second, checked)))


cdef int exit_gap(Target target, const Instruction *first, int *rule) noexcept nogil:
    """Return how many instructions must follow `first` before unknown code runs."""
    cdef uint64_t rules = first.opens
    cdef const HazardRule *hazard
    cdef int index, gap = 0
    while rules:
        index = count_trailing_zeros(rules)
        rules &= rules - 1
        hazard = &target.costs.hazards[index]
        if hazard.at_exits and hazard.gap > gap and (
            hazard.relation == ANY_RELATION
            or overlap(at_stake(hazard, first), hazard.registers)
        ):
            gap, rule[0] = hazard.gap, index
    return gap


cdef int nops_needed(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil:
    """Return how many nops must go before `instruction`; NULL stands for unknown code."""
    cdef int index, rule, gap, needed = 0
    cdef const OpenHazard *hazard
    for index in range(pipeline.open_count):
        hazard = &pipeline.open[index]
        if instruction == NULL:
            gap = exit_gap(target, hazard.first, &rule)
        else:
            gap = hazard_gap(target, hazard.first, instruction, &rule)
        needed = max(needed, gap - <int>(pipeline.position - hazard.position - 1))
    return needed


cdef int64_t earliest(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil:
    """Return the first cycle in which interlocks let `instruction` issue. Hazards do not count.

    For a macro of several parts this is an estimate; `issue` steps through them.
    """
    cdef int64_t cycle = pipeline.cycle
    constrain(target, pipeline, instruction, &cycle)
    return cycle


cdef Wait why_waiting(
    Target target, const Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil:
    """Return what `earliest` does, with the reason."""
    cdef Wait wait = Wait(pipeline.cycle, NO_WAIT, NONE)
    constrain(target, pipeline, instruction, &wait)
    if wait.cycle <= next_slot(target, pipeline):
        wait.cause, wait.subject = NO_WAIT, NONE
    return wait


cdef inline void not_before(Answer *answer, int64_t cycle, Cause cause, int subject) noexcept nogil:
    if Answer is int64_t:
        answer[0] = max(answer[0], cycle)
    elif cycle > answer.cycle:
        answer[0] = Wait(cycle, cause, subject)


cdef inline void constrain(
    Target target, const Scoreboard *pipeline, const Instruction *instruction, Answer *answer
) noexcept nogil:
    cdef const Row *row = &target.rows[instruction.row]
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    cdef int index, unit, positions = 0
    cdef uint64_t taken = 0
    cdef const RegisterSet *others = &instruction.uses
    not_before(answer, pipeline.unblocked, <Cause>pipeline.blocker, NONE)
    if target.costs.has_advances and not instruction.part_count:
        positions, others = row.inputs, &row.fixed_uses
    while positions:
        index = count_trailing_zeros(positions)
        positions &= positions - 1
        unit = instruction.operand[index]
        not_before(answer, pipeline.ready[unit] - target.costs.advances[
            row.read[index] * target.costs.write_count + pipeline.write[unit]
        ], OPERAND_WAIT, unit)
    wait_for(pipeline, others, OPERAND_WAIT, answer)
    for index in range(timing.hold_count):
        unit = soonest_free(pipeline, timing.instances[index], taken)
        taken |= <uint64_t>1 << unit
        not_before(answer, pipeline.free[unit] - timing.acquire[index], UNIT_WAIT, unit)
    if pipeline.slots_used + timing.micro_ops > target.costs.issue_width or timing.begins_group:
        not_before(answer, pipeline.cycle + (pipeline.slots_used > 0), GROUP_WAIT, NONE)
    if target.costs.has_rules:
        obey_rules(target, pipeline, instruction, answer)


cdef inline void wait_for(
    const Scoreboard *pipeline, const RegisterSet *registers, Cause cause, Answer *answer
) noexcept nogil:
    cdef int word, unit
    cdef uint64_t bits
    for word in range(words_used(registers)):
        bits = registers.word[word]
        while bits:
            unit = 64 * word + count_trailing_zeros(bits)
            bits &= bits - 1
            not_before(answer, pipeline.ready[unit], cause, unit)


cdef inline int words_used(const RegisterSet *registers) noexcept nogil:
    return 3 if registers.word[1] | registers.word[2] else 1


cdef void occupy(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle, int since
) noexcept nogil:
    """Book the results and units of an instruction that issued in `cycle`, `since` words ago."""
    pipeline.position -= since + 1
    book(target, pipeline, instruction, cycle)
    pipeline.position += since + 1


cdef inline void book(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    cdef int64_t finish = cycle + timing.latency
    cdef uint64_t bits, taken = 0
    cdef int index, unit
    for index in range(words_used(&instruction.defs)):
        bits = instruction.defs.word[index]
        while bits:
            unit = 64 * index + count_trailing_zeros(bits)
            bits &= bits - 1
            pipeline.ready[unit] = finish
            pipeline.write[unit] = target.rows[instruction.row].write
    pipeline.horizon = max(pipeline.horizon, cycle + timing.duration)
    if target.costs.has_rules:
        if not timing.retires_out_of_order and finish > pipeline.rules.last_writeback:
            pipeline.rules.last_writeback = finish
        finish = cycle + 1 + timing.blocks + timing.shadow
        if timing.shadow and finish > pipeline.rules.shadow_end:
            pipeline.rules.shadow_end, pipeline.rules.after_load = finish, pipeline.position + 1
            pipeline.rules.loaded = instruction.defs
        if target.costs.rules.keeps_history:
            occupy_under_rules(target, pipeline, instruction, cycle)
            return
    for index in range(timing.hold_count):
        unit = soonest_free(pipeline, timing.instances[index], taken)
        taken |= <uint64_t>1 << unit
        hold(pipeline, unit, cycle, timing.release[index])


cdef int await_fetch(Scoreboard *pipeline, int cycles) noexcept nogil:
    """Block for a fetch from memory, which first waits for a load. Return the cycles lost to that.

    The word directly after a load is fetched before it, and only puts it off.
    """
    cdef RuleState *state = &pipeline.rules
    cdef RegisterSet loaded = state.loaded
    cdef int waited = 0
    if state.after_load != pipeline.position:
        waited = max(state.shadow_end + 1 - end_cycle(pipeline), 0)
    elif state.shadow_end > end_cycle(pipeline):
        state.shadow_end += cycles
        while not is_empty(loaded):
            pipeline.ready[pop_unit(&loaded)] += cycles
    block_issue(pipeline, waited + cycles, BLOCK_WAIT)
    return waited


cdef void issue_nops(Target target, Scoreboard *pipeline, int count) noexcept nogil:
    for _ in range(count):
        if next_cycle(target, pipeline) > pipeline.cycle:
            pipeline.cycle = next_cycle(target, pipeline)
            pipeline.slots_used = 0
        pipeline.slots_used += 1
        pipeline.position += 1


cdef void issue_at(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    """Issue one machine instruction in `cycle`, which `earliest` allows."""
    advance(target, pipeline, instruction, cycle)


cdef inline void advance(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    book(target, pipeline, instruction, cycle)
    pipeline.slots_used = timing.micro_ops + (pipeline.slots_used if cycle == pipeline.cycle else 0)
    pipeline.cycle = cycle
    while pipeline.slots_used > target.costs.issue_width:  # its micro-ops spill into later cycles
        pipeline.slots_used -= target.costs.issue_width
        pipeline.cycle += 1
    block_issue(pipeline, timing.blocks, BLOCK_WAIT)
    if timing.ends_group:
        close_cycle(target, pipeline)
    if pipeline.open_count or instruction.opens:
        track_hazards(target, pipeline, instruction)
    pipeline.position += 1


cdef inline void track_hazards(
    Target target, Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil:
    cdef int index, kept = 0
    cdef OpenHazard hazard
    for index in range(pipeline.open_count):
        hazard = pipeline.open[index]
        if pipeline.position - hazard.position < reach_of(target, hazard.first):
            if hazard.first.opens & ~target.rows[instruction.row].ends:
                pipeline.open[kept] = hazard
                kept += 1
    if instruction.opens:
        pipeline.open[kept] = OpenHazard(instruction, pipeline.position)
        kept += 1
    pipeline.open_count = kept


cdef int64_t issue(
    Program program, Scoreboard *pipeline, const Instruction *instruction
) noexcept nogil:
    """Issue `instruction` as soon as interlocks allow, and return the cycle of its last part."""
    cdef const Instruction *parts = parts_of(program, instruction)
    cdef int64_t cycle = 0
    cdef int index
    for index in range(word_count(instruction)):
        cycle = earliest(program.target, pipeline, &parts[index])
        issue_at(program.target, pipeline, &parts[index], cycle)
    return cycle


cdef int64_t issue_line(
    Target target, Scoreboard *pipeline, const Instruction *line, int count, int64_t times
) noexcept nogil:
    """Issue `count` machine instructions `times` over, with the nops that their hazards need.

    Return the latest cycle in which one of their results is ready.
    """
    cdef int64_t cycle, finish = LONG_AGO
    cdef int index
    for _ in range(times):
        for index in range(count):
            if pipeline.open_count:
                issue_nops(target, pipeline, nops_needed(target, pipeline, &line[index]))
            cycle = pipeline.cycle
            constrain(target, pipeline, &line[index], &cycle)
            advance(target, pipeline, &line[index], cycle)
            finish = max(finish, cycle + target.costs.timings[line[index].timing].latency)
    return finish


cdef inline void obey_rules(
    Target target, const Scoreboard *pipeline, const Instruction *instruction, Answer *answer
) noexcept nogil:
    cdef const Timing *timing = &target.costs.timings[instruction.timing]
    cdef int order = target.costs.rules.writeback_order
    if target.costs.rules.overwrites_wait:
        wait_for(pipeline, &instruction.defs, OVERWRITE_WAIT, answer)
    if order != NONE and not timing.retires_out_of_order:
        not_before(answer, pipeline.rules.last_writeback - timing.latency, RULE_WAIT, order)
    cdef const ReplayRule *rule
    cdef int64_t cycle = pipeline.rules.shadow_end
    if cycle > pipeline.cycle and (
        timing.loads or timing.back_to_back or overlap(instruction.defs, pipeline.rules.loaded)
    ):
        cycle -= timing.back_to_back if pipeline.position == pipeline.rules.after_load else 0
        not_before(answer, cycle, RULE_WAIT, target.costs.rules.load_shadow)
    while target.costs.rules.replay_count:
        if Answer is int64_t:
            cycle = answer[0]
        else:
            cycle = answer.cycle
        rule = replay_in(target, pipeline, instruction, cycle)
        if rule == NULL:
            break
        not_before(answer, cycle + rule.penalty, RULE_WAIT, rule.name)


# Choosing units, and the history that `pysched.model.interlocks` need.

cdef inline int soonest_free(
    const Scoreboard *pipeline, uint64_t choices, uint64_t taken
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


cdef inline void hold(Scoreboard *pipeline, int unit, int64_t cycle, int release) noexcept nogil:
    if release:
        pipeline.free[unit] = max(pipeline.free[unit], cycle + release)


cdef inline const ReplayRule *replay_in(
    Target target, const Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    """Return a rule that refuses `instruction` in `cycle`, or NULL."""
    cdef int rules = target.costs.write_rules[target.rows[instruction.row].write].suffers
    cdef int index, age
    if not rules:
        return NULL
    cdef Trigger own = trigger_of(target, instruction, cycle)
    cdef const ReplayRule *rule
    cdef const Trigger *trigger
    while rules:
        index = count_trailing_zeros(rules)
        rules &= rules - 1
        rule = &target.costs.rules.replays[index]
        for age in range(REPLAY_MEMORY):
            trigger = &pipeline.rules.triggers[index][age]
            if rule.nearest <= cycle - trigger.cycle <= rule.furthest and (
                not rule.same_address
                or trigger.size and own.size and trigger.base == own.base
                and -own.size < own.offset - trigger.offset < trigger.size
            ):
                return rule
    return NULL


cdef inline Trigger trigger_of(
    Target target, const Instruction *instruction, int64_t cycle
) noexcept nogil:
    cdef const Row *row = &target.rows[instruction.row]
    if row.base == NONE or instruction.part_count:
        return Trigger(cycle, 0, NONE, 0)
    cdef int32_t offset = 0 if row.offset == NONE else instruction.operand[row.offset]
    return Trigger(cycle, offset, instruction.operand[row.base], row.access_bytes)


cdef inline void occupy_under_rules(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle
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
        note_triggers(target, pipeline, instruction, cycle, part.causes)


cdef inline int take_turn(
    Target target, Scoreboard *pipeline, uint64_t choices, uint64_t taken, int64_t cycle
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
    const Scoreboard *pipeline, Rotation *rotation, uint64_t members, uint64_t taken, int64_t cycle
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


cdef inline void take_port(Target target, Scoreboard *pipeline, int64_t cycle) noexcept nogil:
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


cdef inline void note_triggers(
    Target target, Scoreboard *pipeline, const Instruction *instruction, int64_t cycle, int causes
) noexcept nogil:
    cdef const Row *row = &target.rows[instruction.row]
    cdef Trigger *triggers
    cdef int index, age
    for index in range(target.costs.rules.replay_count):
        triggers = pipeline.rules.triggers[index]
        if causes >> index & 1:
            for age in range(REPLAY_MEMORY - 1, 0, -1):
                triggers[age] = triggers[age - 1]
            triggers[0] = trigger_of(target, instruction, cycle)
        if not target.costs.rules.replays[index].same_address:
            continue
        for age in range(REPLAY_MEMORY):
            if triggers[age].size and has(&instruction.defs, triggers[age].base):
                if row.addend != NONE and instruction.operand[row.augend] == triggers[age].base:
                    triggers[age].offset -= instruction.operand[row.addend]
                else:
                    triggers[age].size = 0

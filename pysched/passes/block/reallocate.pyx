"""Scheduling a block that is short of registers: order first, and only then give out names.

Each value that lives and dies in the block gets, for a while, a unit that the target does not have,
so that only true dependences are left. An instruction may run ahead of its turn only while the
rest, in their old order, would still fit the registers. So the names never run out.
"""

from libc.stdint cimport int16_t
from libc.string cimport memcpy, memset

from pysched._core cimport DagNode
from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, add_unit, common, count_ones, count_trailing_zeros, drop_unit,
    has, is_empty, no_registers, pop_unit, unite, without,
)
from pysched.flow.graph cimport Block, Placement, instruction_in, jump_index
from pysched.flow.liveness cimport live_before, live_out
from pysched.passes.context.cost cimport unfilled_cycles
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.list_scheduler cimport IN_ORDER, Admission, list_schedule
from pysched.passes.context.rename cimport has_fixed_reads, output_of
from pysched.program.instructions cimport accepts, commit_operands, derive, rule_of
from pysched.program.program cimport Instruction
from pysched.tables.target cimport BARRIER, MAX_OPERANDS, Target
from pysched.timing.step cimport forget


cdef enum:
    SHORTEST = 8
    LONGEST = 512
    VALUES = LONGEST + MAX_UNITS  # an instruction's result, or from LONGEST on, a register on entry
    MOST_INPUTS = 3

cdef struct Usage:
    bint writes                   # a value of the pool
    int16_t reads[MOST_INPUTS]    # values, or NONE
    int16_t operand[MAX_OPERANDS]  # the value at each position that gets a new name, or NONE

cdef struct Allocation:
    Admission admission      # first, so that its functions can find the rest
    int32_t room             # while ordering: free registers
    int32_t count, left      # nodes before the jump: all, and those not placed yet
    int32_t by_height        # how many of the last nodes go by height
    RegisterSet pool         # the registers to share out
    RegisterSet free         # those of them that hold nothing on entry
    Usage usage[LONGEST]
    int16_t readers[VALUES]  # how many are still to come
    int16_t name[VALUES]
    int32_t order[LONGEST]
    Placement entries[LONGEST]


cdef int reallocate(Context ctx, int32_t index, int variants) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef Allocation plan
    cdef Mark mark
    cdef int attempt, changed = False
    for attempt in range(2 + variants // 2):
        if not SHORTEST <= block.count <= LONGEST or unfilled_cycles(block) < 2:
            break
        if not find_values(ctx, index, &plan) or not find_readers(ctx, block, &plan):
            break
        mark = mark_of(ctx.editor)
        if choose_order(ctx, block, &plan, attempt) and give_names(ctx, index, &plan):
            ctx.reschedule(index, variants)
            if gained(ctx.editor, mark):
                changed = True
                continue
        ctx.editor.undo(mark)
        if not changed:
            break
    return changed


cdef inline int count_units(RegisterSet units) noexcept nogil:
    return count_ones(units.word[0]) + count_ones(units.word[1]) + count_ones(units.word[2])


cdef bint find_values(Context ctx, int32_t number, Allocation *plan) noexcept nogil:
    """The pool is one register file's: that of the first result that could be renamed."""
    cdef const Block *block = &ctx.graph.blocks[number]
    cdef RegisterSet live = live_out(ctx.graph, block), spare = no_registers()
    cdef const Instruction *instruction
    cdef RegisterSet fixed = live  # values that must keep their register
    cdef int32_t index, unit
    for index in range(block.count // 2, block.count):
        instruction = instruction_in(ctx.graph, block, index)
        if output_of(ctx.graph, instruction) != NONE:
            index = count_trailing_zeros(ctx.graph.target.rows[instruction.row].outputs)
            spare = rule_of(ctx.graph.target, instruction.row, index).allowed
            break
    spare = common(spare, ctx.graph.functions[block.function].spare)
    plan.pool = without(spare, live)
    for index in range(block.count - 1, -1, -1):
        instruction = instruction_in(ctx.graph, block, index)
        if instruction.flags & BARRIER:
            return False
        unit = output_of(ctx.graph, instruction)
        plan.usage[index].writes = has(&live, unit) and not has(&fixed, unit)
        plan.name[index], plan.readers[index] = unit, 0
        if not plan.usage[index].writes:
            plan.pool = without(plan.pool, instruction.defs)
        live = live_before(ctx.graph, instruction, live)
        fixed = without(fixed, instruction.defs)
        if has_fixed_reads(ctx.graph, block, instruction):
            fixed = unite(fixed, instruction.uses)
    for index in range(block.count):
        plan.usage[index].writes &= has(&plan.pool, plan.name[index])
    plan.free = without(plan.pool, live)
    return not is_empty(plan.pool)


cdef bint find_readers(Context ctx, const Block *block, Allocation *plan) noexcept nogil:
    cdef int16_t held[MAX_UNITS]  # the value in each register
    cdef RegisterSet units = without(plan.pool, plan.free)
    cdef const Instruction *instruction
    cdef Usage *usage
    cdef int32_t index, unit, count, position, inputs
    memset(held, NONE, sizeof(held))
    while not is_empty(units):
        unit = pop_unit(&units)
        held[unit], plan.name[LONGEST + unit], plan.readers[LONGEST + unit] = (
            LONGEST + unit, unit, 0
        )
    for index in range(block.count):
        instruction, usage = instruction_in(ctx.graph, block, index), &plan.usage[index]
        units, count = instruction.uses, 0
        memset(usage.reads, NONE, sizeof(usage.reads))
        memset(usage.operand, NONE, sizeof(usage.operand))
        while not is_empty(units):
            unit = pop_unit(&units)
            if held[unit] != NONE:
                if count == MOST_INPUTS:
                    return False
                usage.reads[count] = held[unit]
                plan.readers[held[unit]] += 1
                count += 1
        inputs = 0 if instruction.part_count else ctx.graph.target.rows[instruction.row].inputs
        for position in range(MAX_OPERANDS):
            if inputs >> position & 1 and held[instruction.operand[position]] < LONGEST:
                usage.operand[position] = held[instruction.operand[position]]
        units = instruction.defs
        while not is_empty(units):
            held[pop_unit(&units)] = index if usage.writes else NONE
        if usage.writes:
            position = count_trailing_zeros(ctx.graph.target.rows[instruction.row].outputs)
            usage.operand[position] = index
    return True


cdef int choose_order(
    Context ctx, const Block *block, Allocation *plan, int attempt
) except -1 nogil:
    """Fill `plan.order`, and leave the block as it was."""
    cdef Mark mark = mark_of(ctx.editor)
    cdef int16_t readers[VALUES]
    cdef bint is_ordered = False
    memcpy(readers, plan.readers, sizeof(readers))
    if give_stand_ins(ctx, block, plan):
        memcpy(plan.readers, readers, sizeof(readers))
        ctx.dag.build(ctx.graph, block, False)
        is_ordered = order_within_pool(ctx, block, plan, attempt)
    memcpy(plan.readers, readers, sizeof(readers))
    ctx.editor.undo(mark)
    return is_ordered


cdef int give_stand_ins(Context ctx, const Block *block, Allocation *plan) except -1 nogil:
    """Name each value by a unit past the target's own: the one that has been idle longest."""
    cdef int16_t idle[MAX_UNITS]  # a ring
    cdef int16_t stand_in[LONGEST]
    cdef int32_t index, slot, value, first = 0, count = 0
    cdef Instruction *instruction
    for index in range(ctx.unit_count, MAX_UNITS):
        idle[count] = index
        count += 1
    for index in range(block.count):
        for slot in range(MOST_INPUTS):
            value = plan.usage[index].reads[slot]
            if 0 <= value < LONGEST:
                plan.readers[value] -= 1
                if plan.readers[value] == 0:
                    idle[(first + count) % MAX_UNITS] = stand_in[value]
                    count += 1
        if plan.usage[index].writes:
            if count == 0:
                return False
            stand_in[index], first, count = idle[first], (first + 1) % MAX_UNITS, count - 1
        instruction = ctx.editor.instruction(block.entries[index].instruction)
        if write_names(instruction, &plan.usage[index], stand_in):
            derive(ctx.graph.target, instruction)
    return True


cdef inline bint write_names(
    Instruction *instruction, const Usage *usage, const int16_t *names
) noexcept nogil:
    """Return whether that changed anything."""
    cdef bint changed = False
    cdef int position
    for position in range(MAX_OPERANDS):
        if (
            usage.operand[position] != NONE
            and instruction.operand[position] != names[usage.operand[position]]
        ):
            instruction.operand[position], changed = names[usage.operand[position]], True
    return changed


cdef inline int consume(Allocation *plan, int32_t index, int step) noexcept nogil:
    """Count an instruction's reads as done, or with -1 as not. Return the registers freed."""
    cdef int slot, value, freed = -plan.usage[index].writes
    for slot in range(MOST_INPUTS):
        value = plan.usage[index].reads[slot]
        if value != NONE:
            plan.readers[value] -= step
            freed += plan.readers[value] == 0
    return freed


cdef bint may_run_ahead(
    Admission *admission, DagNode *nodes, int32_t first, int32_t index
) noexcept nogil:
    cdef Allocation *plan = <Allocation *>admission
    cdef int32_t other, stop = first, free = plan.room
    free += consume(plan, index, 1)
    while free >= 0 and stop < index:
        if nodes[stop].place == NONE:
            free += consume(plan, stop, 1)
        stop += 1
    for other in range(first, stop):
        if nodes[other].place == NONE:
            consume(plan, other, -1)
    consume(plan, index, -1)
    return free >= 0


cdef bint note_issue(Admission *admission, DagNode *nodes, int32_t index) noexcept nogil:
    cdef Allocation *plan = <Allocation *>admission
    plan.room += consume(plan, index, 1)
    plan.left -= 1
    for index in range(plan.count if plan.left == plan.by_height else 0):
        nodes[index].priority = nodes[index].height
    return plan.left == plan.by_height


cdef bint order_within_pool(
    Context ctx, const Block *block, Allocation *plan, int attempt
) noexcept nogil:
    """Take the first that does not stall. Near the end, by `attempt`, take the highest."""
    plan.admission, plan.room = Admission(may_run_ahead, note_issue), count_units(plan.free)
    plan.count = plan.left = jump_index(block)
    plan.by_height = (SHORTEST << attempt) * 2
    forget(ctx.graph.target, &ctx.cost.pipeline)
    if not list_schedule(
        ctx.dag, &ctx.cost.pipeline, plan.count + 1 if plan.count + 1 < block.count else NONE,
        IN_ORDER if plan.count > plan.by_height else 0, &plan.admission,
    ):
        return False
    memcpy(plan.order, ctx.dag.order, block.count * sizeof(int32_t))
    return True


cdef int give_names(Context ctx, int32_t number, Allocation *plan) except -1 nogil:
    """Put the block in the plan's order. A value keeps its old register where that is free."""
    cdef Block *block = ctx.cost.take_out(number)
    cdef RegisterSet free = plan.free, choices
    cdef Instruction *instruction
    cdef int32_t place, index, slot, value
    memcpy(plan.entries, block.entries, block.count * sizeof(Placement))
    for place in range(block.count):
        index = plan.order[place]
        block.entries[place] = plan.entries[index]
        for slot in range(MOST_INPUTS):
            value = plan.usage[index].reads[slot]
            if value != NONE:
                plan.readers[value] -= 1
                add_unit(&free, NONE if plan.readers[value] else plan.name[value])
        if plan.usage[index].writes:
            choices = free
            if not has(&free, plan.name[index]):
                plan.name[index] = pop_unit(&choices)
            if plan.name[index] == NONE:
                return False
            drop_unit(&free, plan.name[index])
        instruction = ctx.editor.instruction(block.entries[place].instruction)
        if write_names(instruction, &plan.usage[index], plan.name):
            if not is_encodable(ctx.graph.target, instruction, &plan.usage[index]):
                return False
    ctx.cost.refresh(number)
    return True


cdef bint is_encodable(Target target, Instruction *instruction, const Usage *usage) noexcept nogil:
    cdef int position
    for position in range(MAX_OPERANDS):
        if usage.operand[position] != NONE:
            if rule_of(target, instruction.row, position).span != 1:
                return False
            if not accepts(
                rule_of(target, instruction.row, position), instruction.operand[position]
            ):
                return False
    return commit_operands(target, instruction)

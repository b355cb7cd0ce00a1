"""Scheduling a block that is short of registers: order first, and only then give out names.

Each value that lives and dies in the block gets, for a while, a unit that the target does not have,
so that only true dependences are left. An instruction may run ahead of its turn only while the
rest, in their old order, would still fit the registers. So the names never run out.
"""

from libc.stdint cimport INT64_MAX, int16_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from pysched._core cimport WINDOW, DagNode
from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, add_unit, common, count_ones, count_trailing_zeros, drop_unit,
    has, is_empty, no_registers, pop_unit, unite, without,
)
from pysched.flow.graph cimport Block, Placement, instruction_in, jump_index
from pysched.flow.liveness cimport live_before, live_out
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.rename cimport has_fixed_reads, output_of
from pysched.program.instructions cimport accepts, commit_operands, derive, rule_of
from pysched.program.program cimport Instruction
from pysched.tables.target cimport BARRIER, MAX_OPERANDS, Target
from pysched.timing.step cimport earliest, forget, issue, issue_nops, next_cycle, nops_needed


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
    RegisterSet pool         # the registers to share out
    RegisterSet free         # those of them that hold nothing on entry
    Usage usage[LONGEST]
    int16_t readers[VALUES]  # how many are still to come
    int16_t name[VALUES]
    int32_t order[LONGEST]
    Placement entries[LONGEST]


cdef int reallocate(BlockScheduler local, int32_t index, int variants) except -1 nogil:
    cdef const Block *block = &local.graph.blocks[index]
    cdef Allocation plan
    cdef Mark mark
    cdef int attempt, changed = False
    for attempt in range(2 + variants // 2):
        if not SHORTEST <= block.count <= LONGEST or block.cycles < block.issued + 2:
            break
        if not find_values(local, index, &plan) or not find_readers(local, block, &plan):
            break
        mark = mark_of(local.editor)
        if choose_order(local, block, &plan, attempt) and give_names(local, index, &plan):
            local.improve(index, variants)
            if gained(local.editor, mark):
                changed = True
                continue
        local.editor.undo(mark)
        if not changed:
            break
    return changed


cdef inline int count_units(RegisterSet units) noexcept nogil:
    return count_ones(units.word[0]) + count_ones(units.word[1]) + count_ones(units.word[2])


cdef bint find_values(BlockScheduler local, int32_t number, Allocation *plan) noexcept nogil:
    """The pool is one register file's: that of the first result that could be renamed."""
    cdef const Block *block = &local.graph.blocks[number]
    cdef RegisterSet live = live_out(local.graph, block), spare = no_registers()
    cdef const Instruction *instruction
    cdef RegisterSet fixed = live  # values that must keep their register
    cdef int32_t index, unit
    for index in range(block.count // 2, block.count):
        instruction = instruction_in(local.graph, block, index)
        if output_of(local.graph, instruction) != NONE:
            index = count_trailing_zeros(local.graph.target.rows[instruction.row].outputs)
            spare = rule_of(local.graph.target, instruction.row, index).allowed
            break
    spare = common(spare, local.graph.functions[block.function].spare)
    plan.pool = without(spare, live)
    for index in range(block.count - 1, -1, -1):
        instruction = instruction_in(local.graph, block, index)
        if instruction.flags & BARRIER:
            return False
        unit = output_of(local.graph, instruction)
        plan.usage[index].writes = has(&live, unit) and not has(&fixed, unit)
        plan.name[index], plan.readers[index] = unit, 0
        if not plan.usage[index].writes:
            plan.pool = without(plan.pool, instruction.defs)
        live = live_before(local.graph, instruction, live)
        fixed = without(fixed, instruction.defs)
        if has_fixed_reads(local.graph, block, instruction):
            fixed = unite(fixed, instruction.uses)
    for index in range(block.count):
        plan.usage[index].writes &= has(&plan.pool, plan.name[index])
    plan.free = without(plan.pool, live)
    return not is_empty(plan.pool)


cdef bint find_readers(BlockScheduler local, const Block *block, Allocation *plan) noexcept nogil:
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
        instruction, usage = instruction_in(local.graph, block, index), &plan.usage[index]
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
        inputs = 0 if instruction.part_count else local.graph.target.rows[instruction.row].inputs
        for position in range(MAX_OPERANDS):
            if inputs >> position & 1 and held[instruction.operand[position]] < LONGEST:
                usage.operand[position] = held[instruction.operand[position]]
        units = instruction.defs
        while not is_empty(units):
            held[pop_unit(&units)] = index if usage.writes else NONE
        if usage.writes:
            position = count_trailing_zeros(local.graph.target.rows[instruction.row].outputs)
            usage.operand[position] = index
    return True


cdef int choose_order(
    BlockScheduler local, const Block *block, Allocation *plan, int attempt
) except -1 nogil:
    """Fill `plan.order`, and leave the block as it was."""
    cdef Mark mark = mark_of(local.editor)
    cdef int16_t readers[VALUES]
    cdef bint is_ordered = False
    memcpy(readers, plan.readers, sizeof(readers))
    if give_stand_ins(local, block, plan):
        memcpy(plan.readers, readers, sizeof(readers))
        local.dag.build(local.graph, block, False)
        is_ordered = list_schedule(local, block, plan, attempt)
    memcpy(plan.readers, readers, sizeof(readers))
    local.editor.undo(mark)
    return is_ordered


cdef int give_stand_ins(BlockScheduler local, const Block *block, Allocation *plan) except -1 nogil:
    """Name each value by a unit past the target's own: the one that has been idle longest."""
    cdef int16_t idle[MAX_UNITS]  # a ring
    cdef int16_t stand_in[LONGEST]
    cdef int32_t index, slot, value, first = 0, count = 0
    cdef Instruction *instruction
    for index in range(local.unit_count, MAX_UNITS):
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
        instruction = local.editor.instruction(block.entries[index].instruction)
        if write_names(instruction, &plan.usage[index], stand_in):
            derive(local.graph.target, instruction)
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
    Allocation *plan, const DagNode *nodes, int32_t first, int32_t index, int free
) noexcept nogil:
    cdef int32_t other, stop = first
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


cdef bint list_schedule(
    BlockScheduler local, const Block *block, Allocation *plan, int attempt
) noexcept nogil:
    """Take the first that does not stall. Near the end, by `attempt`, take the highest."""
    cdef DagNode *nodes = local.dag.nodes
    cdef int32_t index, placed, best, first = 0, end = jump_index(block), nops
    cdef int64_t cycle, best_cycle, now
    cdef int free = count_units(plan.free)
    cdef uint64_t successors
    cdef bint by_height
    forget(local.graph.target, &local.cost.pipeline)
    for index in range(block.count):
        nodes[index].waiting, nodes[index].place = nodes[index].predecessor_count, NONE
        plan.order[index] = index
    for placed in range(end):
        while nodes[first].place != NONE:
            first += 1
        best, best_cycle, now = (
            NONE, INT64_MAX, next_cycle(local.graph.target, &local.cost.pipeline)
        )
        by_height = end - placed <= (SHORTEST << attempt) * 2
        for index in range(first, min(first + WINDOW, end)):
            if nodes[index].place != NONE or nodes[index].waiting:
                continue
            if best_cycle == now and not (by_height and nodes[index].height > nodes[best].height):
                continue
            nops = nops_needed(local.graph.target, &local.cost.pipeline, nodes[index].instruction)
            cycle = max(
                earliest(local.graph.target, &local.cost.pipeline, nodes[index].instruction),
                now + nops
            )
            if (
                (cycle < best_cycle or cycle == now)
                and may_run_ahead(plan, nodes, first, index, free)
            ):
                best, best_cycle = index, cycle
        if best == NONE:
            return False
        nops = nops_needed(local.graph.target, &local.cost.pipeline, nodes[best].instruction)
        issue_nops(local.graph.target, &local.cost.pipeline, nops)
        issue(local.graph.program, &local.cost.pipeline, nodes[best].instruction)
        free += consume(plan, best, 1)
        plan.order[placed], nodes[best].place, successors = best, placed, nodes[best].successors
        while successors:
            nodes[best + 1 + count_trailing_zeros(successors)].waiting -= 1
            successors &= successors - 1
    return True


cdef int give_names(BlockScheduler local, int32_t number, Allocation *plan) except -1 nogil:
    """Put the block in the plan's order. A value keeps its old register where that is free."""
    cdef Block *block = local.cost.take_out(number)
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
        instruction = local.editor.instruction(block.entries[place].instruction)
        if write_names(instruction, &plan.usage[index], plan.name):
            if not is_encodable(local.graph.target, instruction, &plan.usage[index]):
                return False
    local.cost.refresh(number)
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

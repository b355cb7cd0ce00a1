"""What copies of a loop no longer need: comparisons that nothing reads, and most increments."""

from libc.stdint cimport int32_t, int64_t

from pysched.flow.graph cimport Block, instruction_in
from pysched.flow.liveness cimport live_before, live_out
from pysched.looping.draft cimport block_in
from pysched.looping.finish cimport update_liveness
from pysched.looping.sums cimport Sum, is_computable, registers_in, result_sum
from pysched.looping.synthesis cimport add_to_constant, synthesise
from pysched.passes.editor cimport Mark, mark_of
from pysched.passes.rename cimport moved_register, output_of
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport UNRESOLVED, Instruction
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    NONE, RegisterSet, add_unit, common, drop_unit, has, is_empty, no_registers, overlap, pop_unit,
    unite, without,
)


cdef enum:
    MOST_BLOCKS = 24
    EFFECTS = t.TRAPS | t.RAISES_FLAGS | t.PINNED | t.STORES

cdef struct Lag:  # a register that is behind, since an increment has been left out
    int unit
    int64_t step
    bint is_narrow


cdef int simplify_copies(Draft draft) except -1 nogil:
    """Call this before blocks are joined, while all copies are in new blocks."""
    cdef int32_t number, index
    for number in range(draft.first_new, draft.graph.block_count):
        for index in range(block_in(draft, number).count):
            step_in_place(draft, block_in(draft, number), index)
    update_liveness(draft)
    for number in range(draft.first_new, draft.graph.block_count):
        delete_unread(draft, number)
    update_liveness(draft)
    for number in range(draft.first_new, draft.graph.block_count):
        index = 0
        while index < block_in(draft, number).count:
            index += not merge_increment(draft, number, index)
    return 0


cdef int step_in_place(Draft draft, const Block *block, int32_t index) except -1 nogil:
    """After `next = counter + step`, turn `counter = next` into an increment."""
    cdef const Instruction *move = instruction_in(draft.graph, block, index)
    cdef const Instruction *earlier
    cdef Instruction made
    cdef int64_t step
    cdef int32_t position
    cdef int counter = output_of(draft.graph, move), source = moved_register(draft.graph, move)
    for position in range(index - 1 if counter != NONE and source != NONE else -1, -1, -1):
        earlier = instruction_in(draft.graph, block, position)
        if has(&earlier.defs, counter):
            break
        if has(&earlier.defs, source):
            if (
                not earlier.flags & (EFFECTS | UNRESOLVED)
                and copied_register(draft.graph.target, earlier, &step) == counter
            ):
                if synthesise(
                    draft.graph.target, &made, move, draft.kit.add_number[0], counter, counter, step
                ):
                    draft.editor.instruction(block.entries[index].instruction)[0] = made
            break
    return 0


cdef int delete_unread(Draft draft, int32_t number) except -1 nogil:
    cdef const Block *block = block_in(draft, number)
    cdef const Instruction *instruction
    cdef RegisterSet live = live_out(draft.graph, block)
    cdef int32_t index
    for index in range(block.count - 1, -1, -1):
        instruction = instruction_in(draft.graph, block, index)
        if (
            instruction.flags & EFFECTS or overlap(instruction.defs, live)
            or not is_computable(draft.graph.program, instruction)
        ):
            live = live_before(draft.graph, instruction, live)
        else:
            draft.delete(number, index)
    return 0


cdef int merge_increment(Draft draft, int32_t number, int32_t index) except -1 nogil:
    """Delete an increment if all that follows, up to the next one, can add its step itself."""
    cdef const Instruction *instruction = instruction_in(
        draft.graph, block_in(draft, number), index
    )
    cdef Sum value = result_sum(draft.graph.program, instruction)
    if instruction.flags & EFFECTS or value.bits < 32 or value.count != 1 or value.weight[0] != 1:
        return False
    if not overlap(registers_in(&value), instruction.defs):
        return False
    cdef Lag lag = Lag(value.atom[0], value.constant, value.bits < draft.graph.target.bits)
    cdef Mark mark = mark_of(draft.editor)
    if make_up_everywhere(draft, number, index + 1, lag):
        draft.delete(number, index)
        return True
    draft.editor.undo(mark)
    return False


cdef int make_up_everywhere(Draft draft, int32_t start, int32_t first, Lag lag) except -1 nogil:
    cdef int32_t entered[MOST_BLOCKS]
    cdef int32_t ways_in[MOST_BLOCKS]  # by which the register comes lagging
    cdef int32_t way, other, place, done = 0, count = 1
    cdef int outcome
    entered[0] = start
    while done < count:
        outcome = make_up(draft, entered[done], 0 if done else first, lag)
        if outcome < 0:
            return False
        for way in range(2 if outcome else 0):
            other = block_in(draft, entered[done]).successor[way]
            if other == NONE or not has(&block_in(draft, other).live_in, lag.unit):
                continue
            place = 0
            while place < count and entered[place] != other:
                place += 1
            if other < draft.first_new or place == 0 or place == MOST_BLOCKS:
                return False
            if place == count:
                entered[place], ways_in[place], count = other, 0, count + 1
            ways_in[place] += 1
        done += 1
    for place in range(1, count):
        if ways_in[place] != block_in(draft, entered[place]).predecessor_count:
            return False
    return True


cdef int make_up(Draft draft, int32_t number, int32_t first, Lag lag) except -2 nogil:
    """Return -1 if that cannot be done in this block, else whether the register lags at its end."""
    cdef const Block *block = block_in(draft, number)
    cdef Instruction *user
    cdef RegisterSet read, behind = no_registers()
    cdef Instruction trial
    cdef int32_t index, unit
    add_unit(&behind, lag.unit)
    for index in range(first, block.count):
        user = instruction_in(draft.graph, block, index)
        read = common(user.uses, behind)
        behind = without(behind, user.defs)
        if is_empty(read):
            continue
        unit, trial = pop_unit(&read), user[0]
        if not is_empty(read):
            return -1
        if add_to_constant(draft.graph.target, &trial, unit, lag.step, lag.is_narrow):
            draft.editor.instruction(block.entries[index].instruction)[0] = trial
        elif not lag.is_narrow and passes_on(draft, user, unit):
            behind = unite(behind, user.defs)
        else:
            return -1
    cdef bint lags = has(&behind, lag.unit)
    if overlap(behind, block.exit_reads):
        return -1
    drop_unit(&behind, lag.unit)
    return -1 if overlap(behind, live_out(draft.graph, block)) else lags


cdef bint passes_on(Draft draft, const Instruction *user, int unit) noexcept nogil:
    """Whether its result lags by just as much as `unit`."""
    cdef Sum value = result_sum(draft.graph.program, user)
    cdef int index
    for index in range(value.count if value.bits == draft.graph.target.bits else 0):
        if value.atom[index] == unit:
            return value.weight[index] == 1 and not user.flags & EFFECTS
    return False

"""Unrolling: for a constant count, for one that is known on entry, and for any other."""

from libc.stdint cimport int64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, common, count_trailing_zeros, drop_unit, has, is_empty,
    no_registers, overlap, pop_unit, unite, without,
)
from pysched.flow.graph cimport NEXT, TAKEN, Block, instruction_in, jump_index
from pysched.flow.liveness cimport live_at, live_before, live_out
from pysched.flow.sums cimport Sum, is_computable, is_extended, registers_in, result_sum
from pysched.flow.trip_counts cimport Side, read_test
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.passes.context.rename cimport Web, moved_register, output_of, rename_web, web_of
from pysched.passes.loops.draft cimport (
    SETTLED, block_in, join_blocks, unused_registers, update_liveness,
)
from pysched.passes.loops.synthesis cimport add_to_constant, synthesise
from pysched.program.instructions cimport copied_register, rule_of
from pysched.program.program cimport UNRESOLVED, Instruction
from pysched.tables cimport target as t


cdef enum:
    GUARD_SIZE = 12  # instructions
    LONGEST_STEP = 1 << 12


cdef Body body_of(Draft draft, Loop loop, int32_t header) noexcept nogil:
    """`header` is the block that holds the header's instructions now."""
    cdef Body body
    cdef int32_t index, other, rank, total = draft.graph.block_count
    body.count = body.hot = loop.count
    for index in range(loop.count):
        rank = 0
        for other in range(loop.count):
            rank += (
                (loop.members[other] - loop.header + total) % total
                < (loop.members[index] - loop.header + total) % total
            )
        body.members[rank] = loop.members[index] if index else header
        if loop.members[index] == loop.latch:
            body.hot = rank + 1
    return body


cdef int32_t copy_of(const Body *body, int32_t trip, int32_t member) noexcept nogil:
    cdef int32_t index
    for index in range(body.count):
        if body.members[index] == member:
            return body.first_copy + trip * body.count + index
    return NONE


cdef int32_t copy_body(
    Draft draft, Body *body, int32_t anchor, int32_t copies, int32_t peeled, float rounds
) except -1 nogil:
    """Lay copies after `anchor`, each going on to the next, and return the last that is hot.

    The last copy goes back to the first that is not `peeled`, and these run `rounds` times.
    """
    cdef int32_t trip, index, way, member, number, goal, cold = NONE
    cdef float scale, once = block_in(draft, anchor).frequency
    body.first_copy = draft.graph.block_count
    for trip in range(copies):
        scale = (once if trip < peeled else rounds) / block_in(draft, body.members[0]).frequency
        for index in range(body.count):
            member = body.members[index]
            number = draft.add_after(
                anchor if index < body.hot or cold == NONE else cold, member,
                block_in(draft, member).frequency * scale,
            )
            anchor, cold = (number, cold) if index < body.hot else (anchor, number)
    for trip in range(copies):
        for index in range(body.count):
            number = body.first_copy + trip * body.count + index
            draft.append_copies(number, body.members[index])
            for way in range(2):
                member = block_in(draft, number).successor[way]
                if member == body.members[0]:
                    goal = copy_of(
                        body, trip + 1 if trip + 1 < copies else min(peeled, copies - 1), member
                    )
                else:
                    goal = copy_of(body, trip, member)
                if goal != NONE:
                    draft.editor.link(number, way, goal)
    return anchor


cdef int decide(Draft draft, int32_t number, bint leaves) except -1 nogil:
    """Replace a copy of an exit test by its known outcome."""
    cdef const Block *block = block_in(draft, number)
    cdef bint taken_leaves = block.successor[TAKEN] < draft.first_new
    return draft.go_only(number, block.successor[TAKEN if taken_leaves == leaves else NEXT])


cdef int32_t open_loop(Draft draft, Loop loop, int32_t copies, Body *body) except -2 nogil:
    """Begin the draft, and return the preheader, or NONE."""
    draft.begin(
        block_in(draft, loop.header).function, (copies + 2) * loop.count,
        copies * loop.size + GUARD_SIZE,
    )
    cdef int32_t preheader = draft.make_preheader(loop)
    if preheader == NONE:
        draft.has_failed = True
    else:
        body[0] = body_of(draft, loop, block_in(draft, preheader).successor[NEXT])
    return preheader


cdef int replace_body(Draft draft, const Body *body, int32_t preheader) except -1 nogil:
    cdef int32_t index
    draft.go_only(preheader, body.first_copy)
    for index in range(body.count):
        draft.empty(body.members[index])
    return clean_up(draft)


cdef int clean_up(Draft draft) except -1 nogil:
    if not draft.has_failed:
        simplify_copies(draft)
        join_blocks(draft)
        share_repeats(draft)
    return 0


cdef int unroll_counted(Draft draft, Loop loop, Trips trips, int32_t factor) except -1 nogil:
    """What the factor does not divide is peeled off first. The whole count leaves no loop."""
    cdef Body body
    cdef bint is_full = factor >= trips.most
    cdef int32_t trip, peeled = trips.most if is_full else trips.most % factor
    cdef int32_t copies = peeled if is_full else peeled + factor
    cdef int32_t preheader = open_loop(draft, loop, copies, &body)
    if preheader == NONE:
        return 0
    cdef int32_t tester = body.members[0] if trips.block == loop.header else trips.block
    cdef float total = block_in(draft, body.members[0]).frequency
    cdef float once = min(loop.entries, total / copies)
    cdef float before = block_in(draft, preheader).frequency
    block_in(draft, preheader).frequency = once
    copy_body(draft, &body, preheader, copies, peeled, (total - peeled * once) / factor)
    block_in(draft, preheader).frequency = before
    for trip in range(copies if is_full else copies - 1):
        decide(draft, copy_of(&body, trip, tester), trip == copies - 1)
    return replace_body(draft, &body, preheader)


cdef int unroll_with_tests(Draft draft, Loop loop, int32_t factor) except -1 nogil:
    cdef Body body
    cdef int32_t preheader = open_loop(draft, loop, factor, &body)
    if preheader == NONE:
        return 0
    copy_body(
        draft, &body, preheader, factor, 0, block_in(draft, body.members[0]).frequency / factor
    )
    return replace_body(draft, &body, preheader)


cdef bint find_counter(Draft draft, Loop loop, Counter *counter) noexcept nogil:
    cdef ExitTest *test = &counter.test
    if loop.latch == NONE or not read_test(loop, loop.latch, test) or test.relation == t.EQ:
        return False
    cdef bint left_moves = test.left.step != 0
    cdef const Side *moving = &test.left if left_moves else &test.right
    cdef const Side *fixed = &test.right if left_moves else &test.left
    cdef const Block *latch = block_in(draft, loop.latch)
    cdef RegisterSet units = registers_in(&moving.value)
    cdef int64_t stride = max(moving.step, -moving.step), lead = moving.value.constant - moving.step
    cdef int32_t index
    if (
        not 0 < stride <= LONGEST_STEP or stride & (stride - 1)
        or not -LONGEST_STEP <= lead <= LONGEST_STEP
    ):
        return False
    if moving.value.count != 1 or moving.value.weight[0] != 1 or is_empty(units):
        return False
    if has(&loop.defs, fixed.unit) or (fixed.unit == NONE and fixed.value.constant):
        return False
    for index in range(test.index, jump_index(latch)):
        if has(&instruction_in(draft.graph, latch, index).defs, moving.unit):
            return False
    counter.unit, counter.compared = pop_unit(&units), moving.unit
    counter.limit = draft.kit.zero if fixed.unit == NONE else fixed.unit
    counter.step, counter.lead = moving.step, lead
    counter.is_narrow = test.bits < draft.graph.target.bits
    if test.relation == t.NE:
        return (
            not counter.is_narrow
            or (test.bits == 32 and is_extended(draft.graph, moving.unit, test.block, test.index))
        )
    # The same test must show on entry that the counter has not passed its limit already.
    if counter.is_narrow or lead or counter.unit != counter.compared:
        return False
    if overlap(
        instruction_in(draft.graph, latch, test.index).defs, block_in(draft, loop.header).live_in
    ):
        return False
    return (left_moves == is_strict(test)) == (moving.step > 0)


cdef inline bint is_strict(const ExitTest *test) noexcept nogil:
    return test.relation != t.GE and test.relation != t.GEU


cdef int unroll_with_remainder(
    Draft draft, Loop loop, const Counter *counter, int32_t factor
) except -1 nogil:
    """Run whole rounds of `factor` trips, a power of two, and then the loop as it was.

    With `distance` from the counter to its limit, and `rest` its low bits, the rounds end when the
    counter is `rest` short of the limit. No earlier trip can reach the limit, wrapping or not.
    """
    cdef Body body
    cdef RegisterSet unused = unused_registers(loop)
    cdef int32_t preheader = open_loop(draft, loop, factor, &body)
    if preheader == NONE or draft.kit.if_equal == NONE:
        draft.has_failed = True
        return 0
    cdef const Block *latch = block_in(
        draft, body.members[0] if loop.latch == loop.header else loop.latch
    )
    cdef int32_t model = latch.jump, header = body.members[0], index, guard = preheader
    cdef int32_t way_out = counter.test.way_out, after = latch.successor[way_out]
    cdef int position = count_trailing_zeros(draft.graph.target.rows[draft.kit.if_equal].inputs)
    unused = common(unused, rule_of(draft.graph.target, draft.kit.if_equal, position).allowed)
    cdef int end = pop_unit(&unused), rest = pop_unit(&unused)
    if rest == NONE:
        draft.has_failed = True
        return 0
    cdef float entries = block_in(draft, preheader).frequency
    cdef float total = block_in(draft, header).frequency
    cdef float left_over = min(entries * (factor - 1) / 2, total)
    if counter.test.relation != t.NE:
        guard = draft.add_after(preheader, header, entries)
        if counter.test.index != jump_index(latch):
            draft.append(
                preheader, draft.editor.copy(latch.entries[counter.test.index].instruction)
            )
        draft.append(preheader, draft.editor.copy(model))
        draft.branch(
            preheader, header if way_out == TAKEN else guard, guard if way_out == TAKEN else header,
            way_out
        )
    measure_distance(draft, guard, model, counter, end, rest, factor)
    cdef int32_t start = draft.add_after(guard, header, entries)
    draft.branch(guard, header, start, min(entries * factor / total / 2, 1))
    cdef int back = draft.kit.add[counter.is_narrow]
    if counter.step > 0:
        back = draft.kit.subtract[counter.is_narrow]
    draft.append_made(start, model, back, end, counter.limit, rest)
    cdef int32_t last = copy_body(draft, &body, start, factor, 0, (total - left_over) / factor)
    cdef int32_t resume = draft.add_after(last, header, entries)
    draft.go_only(start, body.first_copy)
    for index in range(factor - 1):
        decide(draft, last - (factor - 1 - index) * body.count, False)
    end_round(draft, last, model, counter.compared, end)
    draft.branch(last, body.first_copy, resume, max(1 - entries * factor / total, 0.5))
    if is_strict(&counter.test):
        draft.append_made(resume, model, draft.kit.if_equal, NONE, end, counter.limit)
        draft.branch(resume, after, header, 1.0 / factor)
    else:
        draft.go_only(resume, header)
    for index in range(body.count):
        draft.open(body.members[index]).frequency *= left_over / total
    block_in(draft, header).flags |= SETTLED
    return clean_up(draft)


cdef int measure_distance(
    Draft draft, int32_t guard, int32_t model, const Counter *counter, int distance, int rest,
    int32_t factor
) except -1 nogil:
    """End the block with a jump that is taken if no whole round fits."""
    cdef int sign = 1 if counter.step > 0 else -1
    draft.append_made(
        guard, model, draft.kit.subtract[counter.is_narrow], distance,
        counter.limit if sign > 0 else counter.unit, counter.unit if sign > 0 else counter.limit,
    )
    if counter.lead:
        draft.append_made(
            guard, model, draft.kit.add_number[counter.is_narrow], distance, distance,
            -sign * counter.lead
        )
    draft.append_made(
        guard, model, draft.kit.mask, rest, distance, factor * sign * counter.step - 1
    )
    return draft.append_made(guard, model, draft.kit.if_equal, NONE, distance, rest)


cdef int end_round(
    Draft draft, int32_t number, int32_t model, int compared, int end
) except -1 nogil:
    """Put the new test in the old one's place, since a delay slot may change the counter."""
    cdef Block *block = block_in(draft, number)
    cdef int32_t place = jump_index(block)
    draft.delete(number, place)
    draft.append_made(number, model, draft.kit.if_unequal, NONE, compared, end)
    if not draft.has_failed:
        draft.graph.remove(block, block.count - 1)
        draft.graph.insert(block, place, block.jump)
    return 0


# What copies of a loop no longer need: comparisons that nothing reads, and most increments.

cdef enum:
    MOST_SEARCHED = 24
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
    cdef int32_t entered[MOST_SEARCHED]
    cdef int32_t ways_in[MOST_SEARCHED]  # by which the register comes lagging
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
            if other < draft.first_new or place == 0 or place == MOST_SEARCHED:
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


# Computing only once what the copies of a loop have in common, such as `base + index`.

cdef enum:
    FURTHEST = 64  # instructions between the two


cdef int share_repeats(Draft draft) except -1 nogil:
    """Call this once the blocks are joined."""
    cdef int32_t opened, number, index, earlier
    update_liveness(draft)
    for opened in range(draft.open_count):
        number, index = draft.opened[opened], 1
        while index < block_in(draft, number).count:
            earlier = find_twin(draft, block_in(draft, number), index)
            index += earlier == NONE or not share(draft, number, earlier, index)
    return 0


cdef int32_t find_twin(Draft draft, const Block *block, int32_t index) noexcept nogil:
    """Return the position of an earlier instruction that gives the same value, or NONE."""
    cdef const Instruction *later = instruction_in(draft.graph, block, index)
    cdef const Instruction *other
    cdef const t.Row *row = &draft.graph.target.rows[later.row]
    cdef int32_t earlier, position
    if (
        row.flags or not is_computable(draft.graph.program, later)
        or output_of(draft.graph, later) == NONE
    ):
        return NONE
    for earlier in range(index - 1, max(index - FURTHEST, -1), -1):
        other = instruction_in(draft.graph, block, earlier)
        if overlap(other.defs, later.uses) or other.flags & (t.BARRIER | t.PINNED):
            break
        if other.row != later.row or not is_computable(draft.graph.program, other):
            continue
        for position in range(draft.graph.target.forms[row.form].operand_count):
            if (
                not row.outputs >> position & 1
                and other.operand[position] != later.operand[position]
            ):
                break
        else:
            return earlier
    return NONE


cdef int share(Draft draft, int32_t number, int32_t earlier, int32_t later) except -1 nogil:
    """Give both results one register that nothing between them writes, and delete the later."""
    cdef const Block *block = block_in(draft, number)
    cdef RegisterSet written = no_registers(), unused = draft.graph.functions[block.function].spare
    cdef int32_t index
    cdef int unit = output_of(draft.graph, instruction_in(draft.graph, block, earlier))
    cdef Mark mark = mark_of(draft.editor)
    for index in range(block.count):
        unused = without(
            unused,
            unite(
                instruction_in(draft.graph, block, index).defs,
                instruction_in(draft.graph, block, index).uses
            )
        )
        if earlier < index < later:
            written = unite(written, instruction_in(draft.graph, block, index).defs)
    if unit != NONE and has(&written, unit):
        unused = without(unused, block.live_in)
        unit = pop_unit(&unused)
        # The scheduler is left at least one register to rename into.
        if pop_unit(&unused) == NONE or not move_to(draft, number, earlier, unit):
            return False
    if unit == NONE or not move_to(draft, number, later, unit):
        draft.editor.undo(mark)
        return False
    draft.delete(number, later)
    return True


cdef int move_to(Draft draft, int32_t number, int32_t index, int unit) except -1 nogil:
    cdef const Block *block = block_in(draft, number)
    cdef RegisterSet choices = no_registers()
    cdef Web web
    if output_of(draft.graph, instruction_in(draft.graph, block, index)) == unit:
        return True
    add_unit(&choices, unit)
    if not web_of(
        draft.graph, &web, number, index, live_at(draft.graph, block, index + 1), choices
    ):
        return False
    return web.writers == 1 and web.count == 1 and rename_web(draft.editor, &web, unit)

"""Software pipelining of a loop of one block.

The body is cut into an early stage, which has the exit test, and a late one. The kernel runs one
trip's late stage with the next trip's early one, and the list scheduler overlaps them:

    early; if done: goto end
    kernel: late; early; if not done: goto kernel
    end: late

Nothing runs that would not have, and accesses keep their order, so no trip count is needed.
Cutting the kernel again gives a third stage. A script may bring stages of its own; see stages.pxd.
"""

from libc.string cimport memset

from pysched._core cimport INDEPENDENT, dependence, increment_of
from pysched.base.registers cimport (
    NONE, RegisterSet, common, drop_unit, has, no_registers, pop_unit, unite,
)
from pysched.flow.graph cimport NEXT, Block, instruction_in, jump_index
from pysched.flow.liveness cimport live_at
from pysched.passes.context.rename cimport Web, output_of, rename_web, web_of
from pysched.passes.loops.draft cimport block_in, join_blocks, unused_registers
from pysched.passes.loops.stages cimport LONGEST_BODY
from pysched.passes.loops.synthesis cimport add_to_constant
from pysched.program.program cimport Instruction


cdef int split_stages(Draft draft, Loop loop, int32_t cut, bint runs_twice) except -1 nogil:
    """Begin a draft in which the late stage is whatever can wait, from position `cut` on."""
    cdef Stages stages
    draft.begin(block_in(draft, loop.header).function, 4, 2 * loop.size)
    cdef RegisterSet unused = unused_registers(loop)
    cdef int32_t index, stage, place = 0, prologue = draft.make_preheader(loop)
    cdef int32_t kernel = block_in(draft, prologue).successor[NEXT]
    rename_reused(draft, kernel, unused)
    if not choose_late(draft, block_in(draft, kernel), cut, stages.stage):
        draft.has_failed = True
        return 0
    stages.count = 2
    for stage in range(1, -1, -1):
        for index in range(block_in(draft, kernel).count):
            if stages.stage[index] == stage:
                stages.order[place], stages.increment[index], place = index, NONE, place + 1
    return lay_out_stages(draft, prologue, &stages, loop.entries, 1 + runs_twice)


cdef int lay_out_stages(
    Draft draft, int32_t prologue, const Stages *stages, float entries, int64_t least_trips
) except -1 nogil:
    """`prologue` is the open preheader of the loop."""
    cdef Instruction originals[LONGEST_BODY]
    cdef int32_t numbers[LONGEST_BODY]
    cdef int32_t kernel = block_in(draft, prologue).successor[NEXT]
    cdef Block *body = block_in(draft, kernel)
    cdef int32_t index, age, epilogue, onward, count = body.count, after = body.successor[NEXT]
    for index in range(count):
        numbers[index] = body.entries[index].instruction
        originals[index] = instruction_in(draft.graph, body, index)[0]
    body.count = 0
    body.frequency = max(body.frequency - entries * (stages.count - 1), 0)
    for age in range(stages.count - 1):
        epilogue = draft.add_after(kernel, kernel, entries)
        for index in range(count):
            if stages.stage[index] > age:
                append_lagging(
                    draft, epilogue, draft.editor.copy(numbers[index]), originals, stages, index,
                    age + 1,
                )
        draft.branch(epilogue, NONE, after, 0)
        append_round(draft, prologue, numbers, originals, count, stages, age)
        onward = draft.add_after(prologue, kernel, entries) if age + 2 < stages.count else kernel
        draft.branch(prologue, onward, epilogue, body.taken_share)
        if least_trips > age + 1:
            draft.go_only(prologue, onward)
        prologue, after = onward, epilogue
    append_round(draft, kernel, numbers, originals, count, stages, stages.count - 1)
    draft.editor.link(kernel, NEXT, after)
    return join_blocks(draft)


cdef int append_round(
    Draft draft, int32_t block, const int32_t *numbers, const Instruction *originals,
    int32_t count, const Stages *stages, int32_t oldest,
) except -1 nogil:
    """Add the stages up to `oldest`, in the kernel's order. Only the kernel gets the originals."""
    cdef bint has_run[LONGEST_BODY]
    cdef int32_t place, index, number
    memset(has_run, 0, sizeof(has_run))
    for place in range(count):
        index = stages.order[place]
        has_run[index], number = True, numbers[index]
        if stages.stage[index] <= oldest:
            append_lagging(
                draft, block, number if oldest + 1 == stages.count else draft.editor.copy(number),
                originals, stages, index,
                stages.stage[index] + has_run[max(stages.increment[index], 0)],
            )
    return 0


cdef int append_lagging(
    Draft draft, int32_t block, int32_t number, const Instruction *originals,
    const Stages *stages, int32_t index, int32_t increments,
) except -1 nogil:
    """Add an instruction whose pointer has had so many increments since its iteration began."""
    cdef int64_t step
    cdef int unit
    cdef int32_t increment = stages.increment[index]
    increments -= increment < index
    if increment != NONE and increments:
        unit = increment_of(draft.graph.target, &originals[increment], &step)
        draft.has_failed |= not add_to_constant(
            draft.graph.target, draft.editor.instruction(number), unit, -increments * step, False
        )
    return draft.append(block, number)


cdef int rename_reused(Draft draft, int32_t number, RegisterSet unused) except -1 nogil:
    """Give values registers of their own, the last first, so that they can outlive their trip."""
    cdef const Block *block = block_in(draft, number)
    cdef RegisterSet once = no_registers(), twice = no_registers()
    cdef Web web
    cdef int32_t index, new
    for index in range(block.count):
        twice = unite(twice, common(once, instruction_in(draft.graph, block, index).defs))
        once = unite(once, instruction_in(draft.graph, block, index).defs)
    for index in range(block.count - 1, -1, -1):
        if not has(&twice, output_of(draft.graph, instruction_in(draft.graph, block, index))):
            continue
        if web_of(draft.graph, &web, number, index, live_at(draft.graph, block, index + 1), unused):
            new = pop_unit(&web.choices)
            if web.writers == 1 and rename_web(draft.editor, &web, new):
                drop_unit(&unused, new)
    return 0


cdef int choose_late(
    Draft draft, const Block *block, int32_t cut, int32_t *is_late
) except -1 nogil:
    """Return how many instructions are late. Those that now follow an increment make up for it."""
    cdef Instruction moved
    cdef const Instruction *other
    cdef int32_t index, later, unit, count = 0
    cdef int64_t step
    for index in range(block.count - 1, -1, -1):
        moved = instruction_in(draft.graph, block, index)[0]
        is_late[index] = index >= cut and index != jump_index(block) and (
            increment_of(draft.graph.target, &moved, &step) == NONE
            or reads_late_value(draft, block, index)
        )
        for later in range(index + 1, block.count):
            other = instruction_in(draft.graph, block, later)
            if not is_late[index] or is_late[later]:
                continue
            if dependence(
                draft.graph.target, draft.graph.functions[block.function].memory, &moved, other
            ) != INDEPENDENT:
                unit = increment_of(draft.graph.target, other, &step)
                is_late[index] = unit != NONE and not has(&moved.defs, unit) and (
                    add_to_constant(draft.graph.target, &moved, unit, -step, False)
                )
        if is_late[index]:
            draft.editor.instruction(block.entries[index].instruction)[0] = moved
            count += 1
    return count


cdef bint reads_late_value(Draft draft, const Block *block, int32_t index) noexcept nogil:
    """An increment of what this trip has computed is no induction update."""
    cdef RegisterSet unit = instruction_in(draft.graph, block, index).defs
    return not has(&block.live_in, pop_unit(&unit))

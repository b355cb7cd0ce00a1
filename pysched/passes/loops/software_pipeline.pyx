"""Software pipelining of a loop of one block.

The body is cut into an early stage, which has the exit test, and a late one. The kernel runs one
trip's late stage with the next trip's early one, and the list scheduler overlaps them:

    early; if done: goto end
    kernel: late; early; if not done: goto kernel
    end: late

Nothing runs that would not have, and accesses keep their order, so no trip count is needed.
Cutting the kernel again gives a third stage.
"""

from libc.stdint cimport int64_t

from pysched._core cimport INDEPENDENT, dependence, increment_of
from pysched.base.registers cimport (
    NONE, RegisterSet, common, drop_unit, has, no_registers, pop_unit, unite,
)
from pysched.flow.graph cimport NEXT, Block, instruction_in, jump_index
from pysched.flow.liveness cimport live_at
from pysched.passes.context.rename cimport Web, output_of, rename_web, web_of
from pysched.passes.loops.draft cimport block_in, join_blocks, unused_registers
from pysched.passes.loops.synthesis cimport add_to_constant
from pysched.program.program cimport Instruction


cdef int split_stages(Draft draft, Loop loop, int32_t cut, bint runs_twice) except -1 nogil:
    """Begin a draft in which the late stage is whatever can wait, from position `cut` on."""
    cdef bint is_late[LONGEST_BODY]
    draft.begin(block_in(draft, loop.header).function, 4, 2 * loop.size)
    cdef RegisterSet unused = unused_registers(loop)
    cdef int32_t index, stage, prologue = draft.make_preheader(loop)
    cdef int32_t kernel = block_in(draft, prologue).successor[NEXT]
    cdef Block *body = block_in(draft, kernel)
    cdef int32_t order[LONGEST_BODY]
    cdef int32_t count = body.count, after = body.successor[NEXT]
    rename_reused(draft, kernel, unused)
    if not choose_late(draft, body, cut, is_late):
        draft.has_failed = True
        return 0
    cdef int32_t epilogue = draft.add_after(kernel, kernel, loop.entries)
    for index in range(count):
        order[index] = body.entries[index].instruction
        draft.append(epilogue if is_late[index] else prologue, draft.editor.copy(order[index]))
    body.count = 0
    for stage in range(2):
        for index in range(count):
            if is_late[index] != stage:
                draft.append(kernel, order[index])
    body.frequency = max(body.frequency - loop.entries, 0)
    draft.branch(epilogue, NONE, after, 0)
    draft.branch(prologue, kernel, epilogue, body.taken_share)
    draft.editor.link(kernel, NEXT, epilogue)
    if runs_twice:
        draft.go_only(prologue, kernel)
    return join_blocks(draft)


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


cdef int choose_late(Draft draft, const Block *block, int32_t cut, bint *is_late) except -1 nogil:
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

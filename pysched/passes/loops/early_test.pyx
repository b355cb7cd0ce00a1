"""Software pipelining of a counted loop with branches inside, such as one that culls.

The early stage is the header up to a wait, and what the latch can do ahead of the rest: its
increments and its exit test. So the loop turns round while the header's result is on its way:

           goto early
    again: late
    early: early; if not done: goto again
           late

Nothing runs that would not have, and accesses keep their order.
"""

from libc.stdint cimport int64_t

from pysched._core cimport INDEPENDENT, dependence, increment_of
from pysched.base.registers cimport NONE, has
from pysched.flow.graph cimport NEXT, Block, instruction_in, jump_index
from pysched.flow.trip_counts cimport ExitTest, read_test
from pysched.passes.loops.draft cimport SETTLED, block_in, join_blocks
from pysched.passes.loops.synthesis cimport add_to_constant
from pysched.passes.loops.unroll cimport Body, copy_body, copy_of, open_loop
from pysched.program.program cimport Instruction


cdef bint may_test_early(Loop loop) noexcept nogil:
    """Whether its only exit is a count at its end."""
    cdef ExitTest test
    cdef int32_t index
    if loop.count == 1 or loop.latch == NONE or loop.way_out(loop.latch) != NEXT:
        return False
    for index in range(loop.count):
        if loop.members[index] != loop.latch and loop.way_out(loop.members[index]) != NONE:
            return False
    return read_test(loop, loop.latch, &test) and (test.left.step != 0) != (test.right.step != 0)


cdef int test_early(Draft draft, Loop loop, int32_t cut, bint is_constant) except -1 nogil:
    """Begin a draft in which the late stage starts at position `cut` of the header."""
    cdef Body body
    cdef int32_t index, preheader = open_loop(draft, loop, 2, &body)
    for index in range(0 if draft.has_failed else body.count):
        draft.open(body.members[index])
    if draft.has_failed:
        return 0
    cdef Block *header = block_in(draft, body.members[0])
    cdef Block *latch = block_in(draft, loop.latch)
    cdef int32_t after = latch.successor[NEXT]
    cdef Block *gathered = block_in(draft, preheader)  # empty; it holds the early stage for now
    cdef float goes_on = latch.taken_share
    for _ in range(min(cut, jump_index(header))):
        move_to(draft, preheader, header, 0)
    index = 0
    while index < latch.count:
        if passes_late_stage(draft, &body, latch, index):
            move_to(draft, preheader, latch, index)
        else:
            index += 1
    if latch.jump != NONE:
        draft.has_failed = True
        return 0
    draft.branch(loop.latch, NONE, body.members[0], 0)
    # The first copy is the kernel's late stage, and the second the epilogue.
    gathered.frequency = max(header.frequency - loop.entries, 0)
    copy_body(draft, &body, preheader, 2, 1, loop.entries)
    gathered.frequency = loop.entries
    cdef int32_t early = draft.add_after(
        copy_of(&body, 0, loop.latch), loop.latch, header.frequency
    )
    while gathered.count:
        move_to(draft, early, gathered, 0)
    end_trip(draft, &body, 0, loop.latch, early)
    end_trip(draft, &body, 1, loop.latch, after)
    draft.branch(early, body.first_copy, copy_of(&body, 1, body.members[0]), goes_on)
    draft.go_only(preheader, early)
    if is_constant:  # a copy of the test for the first trip would always go the same way
        block_in(draft, early).flags |= SETTLED
    for index in range(body.count):
        draft.empty(body.members[index])
    return join_blocks(draft)


cdef int move_to(Draft draft, int32_t goal, Block *block, int index) except -1 nogil:
    cdef int32_t number = block.entries[index].instruction
    block.jump = NONE if number == block.jump else block.jump
    draft.graph.remove(block, index)
    return draft.append(goal, number)


cdef int passes_late_stage(
    Draft draft, const Body *body, const Block *latch, int index
) except -1 nogil:
    """If an instruction of the latch can go first, make what it passes allow for that."""
    cdef const Instruction *moved = instruction_in(draft.graph, latch, index)
    cdef const Block *block
    cdef Instruction other
    cdef int64_t step
    cdef int32_t member, position, unit = increment_of(draft.graph.target, moved, &step)
    cdef int commits
    for commits in range(2):
        for member in range(body.count):
            block = block_in(draft, body.members[member])
            for position in range(index if block == latch else block.count):
                other = instruction_in(draft.graph, block, position)[0]
                if dependence(
                    draft.graph.target, draft.graph.functions[block.function].memory, &other, moved
                ) == INDEPENDENT:
                    continue
                if unit == NONE or has(&other.defs, unit) or not add_to_constant(
                    draft.graph.target, &other, unit, -step, False
                ):
                    return False
                if commits:
                    draft.editor.instruction(block.entries[position].instruction)[0] = other
    return True


cdef int end_trip(
    Draft draft, const Body *body, int32_t trip, int32_t latch, int32_t goal
) except -1 nogil:
    """Lead one copy of the late stage to `goal`, past its latch if nothing is left of that."""
    cdef int32_t edge
    latch = copy_of(body, trip, latch)
    draft.go_only(latch, goal)
    while block_in(draft, latch).count == 0 and block_in(draft, latch).first_edge != NONE:
        edge = block_in(draft, latch).first_edge
        draft.editor.link(edge >> 1, edge & 1, goal)
    return 0

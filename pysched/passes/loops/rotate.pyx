"""Replacing a jump by a copy of what it leads to. A copy of a loop's test rotates the loop."""

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport NEXT, TAKEN, Block
from pysched.flow.loops cimport is_inside
from pysched.passes.context.cost cimport expected_cycles
from pysched.passes.context.editor cimport mark_of
from pysched.passes.loops.draft cimport block_in, has_plain_exits, may_copy, tidy


cdef enum:
    LONGEST_CHAIN = 4


cdef inline int32_t only_successor(const Block *block) noexcept nogil:
    return block.successor[NEXT if block.jump == NONE else TAKEN]


cdef int duplicate_goal(
    Draft draft, int32_t number, int32_t longest, bint may_enter
) except -1 nogil:
    """Begin a draft that copies up to the next branch, if that is at most `longest` away."""
    cdef int32_t chain[LONGEST_CHAIN]
    cdef const Block *block = block_in(draft, number)
    cdef Block *other
    if (
        block.jump == NONE or not has_plain_exits(draft.graph, block)
        or branches_at(draft.graph, block)
    ):
        return False
    cdef int32_t index, count = 0, size = 0, goal = block.successor[TAKEN]
    while True:
        other = block_in(draft, goal)
        size += other.count
        if (
            goal == number or size > longest or count == LONGEST_CHAIN
            or not may_copy(draft.graph, other)
        ):
            return False
        # A copy of a header from outside would enter its loop in the middle.
        if (
            other.flags & g.LOOP_HEADER and not may_enter
            and not is_inside(draft.graph, number, goal)
        ):
            return False
        chain[count], count = goal, count + 1
        if other.jump != NONE:
            break
        goal = only_successor(other)
    draft.begin(block.function, count, size)
    tidy_before(draft, number, chain, count)
    block = draft.open(number)
    for index in range(count):
        draft.append_copies(number, chain[index])
        other = block_in(draft, chain[index])
        if other.predecessor_count == 0 and not other.flags & (g.ENTRY_POINT | g.NAMED):
            draft.empty(chain[index])
        else:
            draft.ctx.cost.take_out(chain[index])
            draft.former_cycles += block.frequency * expected_cycles(other)
            other.frequency = max(other.frequency - block.frequency, other.frequency / 16)
            draft.ctx.cost.count(other, 1)
    return True


cdef int tidy_before(
    Draft draft, int32_t number, const int32_t *chain, int32_t count
) except -1 nogil:
    """Schedule the blocks as they are, so that the copy gets no credit for that."""
    cdef int32_t index
    for index in range(count + 1):
        tidy(draft.ctx, chain[index] if index < count else number)
    draft.mark = mark_of(draft.editor)
    return 0

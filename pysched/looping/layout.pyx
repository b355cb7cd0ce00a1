"""Renumbering the blocks in the order of their layout, so that each function's are consecutive."""

from libc.stdint cimport int32_t
from libc.stdlib cimport free

from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function
from pysched.flow.loops cimport find_loops
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport reserve


cdef int put_in_order(Draft draft) except -1 nogil:
    """Leave out the added blocks that have become empty, and find the loops afresh."""
    if not draft.is_changed:
        return 0
    cdef int32_t *numbers = <int32_t *>draft.graph.arena.take(
        draft.graph.block_count * sizeof(int32_t)
    )
    cdef Block *old = draft.graph.blocks
    cdef Block *new = NULL
    cdef Function *function
    cdef int32_t index, number, room = 0, count = 0
    reserve(&new, &room, draft.graph.block_room, sizeof(Block))
    for index in range(draft.graph.function_count):
        function = &draft.graph.functions[index]
        number, function.first_block = function.first_block, count
        while number != NONE:
            if (
                not old[number].flags & g.ADDED or old[number].count
                or old[number].predecessor_count
            ):
                new[count], numbers[number] = old[number], count
                count += 1
            number = draft.following[number]
        function.end_block = count
    for index in range(count):
        renumber(&new[index], numbers)
    for index in range(draft.graph.function_count):
        function = &draft.graph.functions[index]
        function.first_call = new_block(numbers, function.first_call)
    for index in range(draft.graph.program.statement_count):
        draft.graph.block_at[index] = new_block(numbers, draft.graph.block_at[index])
    draft.graph.blocks, draft.graph.block_count, draft.graph.block_room = new, count, room
    free(old)
    draft.editor.length = 0
    draft.reset_layout()
    return find_loops(draft.graph)


cdef inline int32_t new_block(const int32_t *numbers, int32_t block) noexcept nogil:
    return NONE if block == NONE else numbers[block]


cdef inline int32_t new_edge(const int32_t *numbers, int32_t edge) noexcept nogil:
    return NONE if edge == NONE else 2 * numbers[edge >> 1] + (edge & 1)


cdef inline void renumber(Block *block, const int32_t *numbers) noexcept nogil:
    cdef int way
    for way in range(2):
        if block.successor[way] != NONE:
            block.successor[way] = numbers[block.successor[way]]
            block.next_edge[way] = new_edge(numbers, block.next_edge[way])
    block.first_edge = new_edge(numbers, block.first_edge)
    block.next_call = new_block(numbers, block.next_call)

"""How often each block runs and each branch is taken: from a profile, or by heuristics."""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Function, instruction_in, share_of
from pysched.flow.loops cimport find_loops, is_inside
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.target cimport EQ, NE, Operator

cdef float HOTTEST = 1e6  # keeps sums of costs exact enough, however deep the loops


def estimate_frequencies(Graph graph, branches=None):
    """Find loops and frequencies. Return the functions whose profile does not fit their code.

    `branches` gives, by function, how often each conditional branch was taken and was not.
    """
    cdef int32_t number
    with nogil:
        find_loops(graph)
        guess_branches(graph)
    stale = []
    for number in range(graph.function_count if branches else 0):
        counts = branches.get(graph.function_name(number))
        if counts is not None and not apply_profile(graph, &graph.functions[number], counts):
            stale.append(graph.function_name(number))
    with nogil:
        spread_frequencies(graph)
    return stale


cdef bint apply_profile(Graph graph, const Function *function, counts) except -1:
    cdef int32_t index
    blocks = [
        index for index in range(function.first_block, function.end_block)
        if branches_at(graph, &graph.blocks[index])
    ]
    if len(blocks) != len(counts):
        return False
    for index, (taken, not_taken) in zip(blocks, counts):
        if not graph.blocks[index].flags & g.CALL_EXIT:
            # The guess counts as one run, so that nothing is thought impossible.
            graph.blocks[index].taken_share = (
                (taken + graph.blocks[index].taken_share) / (taken + not_taken + 1)
            )
            graph.blocks[index].flags |= g.MEASURED if taken + not_taken else 0
    return True


cdef int guess_branches(Graph graph) except -1 nogil:
    cdef int32_t index
    for index in range(graph.block_count):
        if branches_at(graph, &graph.blocks[index]) and not graph.blocks[index].flags & g.CALL_EXIT:
            graph.blocks[index].taken_share = guess(graph, &graph.blocks[index])
    return 0


cdef bint fails(Graph graph, int32_t index) noexcept nogil:
    if index == NONE or graph.blocks[index].count == 0:
        return False
    cdef const Block *block = &graph.blocks[index]
    if block.flags & g.CALL_EXIT:
        return block.successor[NEXT] == NONE
    return block.count == 1 and instruction_in(graph, block, 0).flags & t.BARRIER


cdef float guess(Graph graph, const Block *block) noexcept nogil:
    cdef bint stays[2]
    cdef int way
    if fails(graph, block.successor[NEXT]) != fails(graph, block.successor[TAKEN]):
        return 1 - graph.tuning.fails if fails(graph, block.successor[NEXT]) else graph.tuning.fails
    if block.loop != NONE:
        for way in range(2):
            stays[way] = (
                block.successor[way] != NONE and is_inside(graph, block.successor[way], block.loop)
            )
        if stays[TAKEN] != stays[NEXT]:
            return graph.tuning.stays_in_loop if stays[TAKEN] else 1 - graph.tuning.stays_in_loop
        if block.successor[TAKEN] == block.loop:
            return 1 - graph.tuning.jumps_forward + graph.tuning.equality_bias
    cdef const Instruction *jump = &graph.program.instructions[block.jump]
    cdef int32_t condition = graph.target.rows[jump.row].condition
    cdef Operator test = graph.target.terms[condition].operator
    return graph.tuning.jumps_forward + graph.tuning.equality_bias * ((test == NE) - (test == EQ))


cdef int spread_frequencies(Graph graph) except -1 nogil:
    cdef int32_t *rank = <int32_t *>graph.arena.take(graph.block_count * sizeof(int32_t))
    cdef int32_t index, number
    for index in range(graph.block_count):
        rank[graph.ordered[index]] = index
        graph.blocks[index].frequency = 0
    for number in range(graph.function_count):
        spread_in(graph, &graph.functions[number], rank)
    return 0


cdef void spread_in(Graph graph, const Function *function, const int32_t *rank) noexcept nogil:
    cdef Block *block
    cdef int32_t index, way, other, table_size = 0
    cdef float through_tables = 0
    for index in range(function.first_block, function.end_block):
        table_size += graph.blocks[index].flags & g.TABLE_TARGET != 0
    graph.blocks[function.first_block].frequency = 1
    for index in range(function.first_block, function.end_block):
        block = &graph.blocks[graph.ordered[index]]
        if block.flags & g.TABLE_TARGET:
            block.frequency += (through_tables or 1) / table_size
        if block.flags & g.LOOP_HEADER:
            block.frequency *= graph.tuning.iterations
        block.frequency = max(min(block.frequency, HOTTEST), 1 / HOTTEST)
        if block.flags & g.INDIRECT_EXIT:
            through_tables += block.frequency
        for way in range(2):
            other = block.successor[way]
            if function.first_block <= other < function.end_block and rank[other] > index:
                graph.blocks[other].frequency += block.frequency * share_of(block, way)

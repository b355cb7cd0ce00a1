"""How often each block runs and each branch is taken: from a profile, or by heuristics."""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Function, following_edge, instruction_in, share_of
from pysched.flow.loops cimport find_loops, is_inside
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.target cimport EQ, NE, Operator

cdef float HOTTEST = 1e6  # keeps sums of costs exact enough, however deep the loops

cdef enum:
    SWEEPS = 12  # a loop with no measured branch gets about the usual iterations from so many


def estimate_frequencies(Graph graph, measured=None):
    """Find loops and frequencies. Return how often each function that was measured is entered.

    A function whose loops nest too deep is confined to its blocks.
    `measured` gives, by a function's number, how often its first instruction ran (0 if that is not
    known), and how often each of its conditional branches was taken and was not.
    """
    with nogil:
        find_loops(graph)
        guess_branches(graph)
        spread_frequencies(graph)
    return {
        number: apply_counts(graph, &graph.functions[<int32_t>number], runs, outcomes)
        for number, (runs, outcomes) in (measured or {}).items()
    }


cdef double apply_counts(Graph graph, const Function *function, double runs, outcomes) except -1:
    """A measured branch tells how often its block ran. The other blocks get what flows in."""
    cdef double *counts = <double *>graph.arena.take(
        2 * (function.end_block - function.first_block) * sizeof(double)
    ) - function.first_block
    cdef double *unexplained = counts + (function.end_block - function.first_block)
    cdef Block *block
    cdef int32_t index, first = function.first_block
    cdef double taken, not_taken, calls = 1
    pairs = iter(outcomes)
    for index in range(first, function.end_block):
        block = &graph.blocks[index]
        if branches_at(graph, block):
            taken, not_taken = next(pairs)
            if taken + not_taken and not block.flags & g.CALL_EXIT:
                # The guess counts as one run, so that nothing is thought impossible.
                block.taken_share = (taken + block.taken_share) / (taken + not_taken + 1)
                block.flags |= g.MEASURED
                counts[index] = taken + not_taken
    for _ in range(SWEEPS):
        find_unexplained(graph, function, counts, unexplained)
        calls = max(runs - inflow(graph, first, counts) if runs else unexplained[first], 1)
        for index in range(first, function.end_block):
            index = graph.ordered[index]
            if not graph.blocks[index].flags & g.MEASURED:
                counts[index] = inflow(graph, index, counts) + (
                    calls if index == first else unexplained[index]
                )
    for index in range(first, function.end_block):
        graph.blocks[index].frequency = max(min(counts[index] / calls, HOTTEST), 1 / HOTTEST)
    return calls


cdef double inflow(Graph graph, int32_t index, const double *counts) noexcept nogil:
    cdef int32_t edge = graph.blocks[index].first_edge
    cdef double total = 0
    while edge != NONE:
        if graph.blocks[edge >> 1].function == graph.blocks[index].function:
            total += counts[edge >> 1] * share_of(&graph.blocks[edge >> 1], edge & 1)
        edge = following_edge(graph, edge)
    return total


cdef void find_unexplained(
    Graph graph, const Function *function, const double *counts, double *unexplained
) noexcept nogil:
    """Correct how often each entry point is entered, by the measured block that it leads to."""
    cdef int32_t index, goal, points = 0
    cdef double dispatched = 0
    for index in range(function.first_block, function.end_block):
        points += graph.blocks[index].flags & g.TABLE_TARGET != 0
        dispatched += counts[index] if graph.blocks[index].flags & g.INDIRECT_EXIT else 0
    for index in range(function.first_block, function.end_block):
        if graph.blocks[index].flags & g.ENTRY_POINT:
            goal = measured_goal(graph, index)
            if goal == NONE:  # it leaves the function, or comes to a branch that never ran
                unexplained[index] = dispatched / max(points, 1) / graph.tuning.iterations
            elif goal == index:
                unexplained[index] = counts[goal] - inflow(graph, goal, counts)
            else:
                unexplained[index] += (counts[goal] - inflow(graph, goal, counts)) / max(
                    graph.blocks[goal].predecessor_count, 1
                )
                if index != function.first_block:
                    unexplained[index] = max(min(unexplained[index], dispatched), 0)


cdef int32_t measured_goal(Graph graph, int32_t index) noexcept nogil:
    """Return the measured block that always comes soon after this one, or NONE."""
    cdef const Block *block
    cdef int32_t function = graph.blocks[index].function
    for _ in range(SWEEPS):
        block = &graph.blocks[index]
        if block.flags & g.MEASURED:
            return index
        index = block.successor[TAKEN if block.successor[NEXT] == NONE else NEXT]
        if index == NONE or branches_at(graph, block) or graph.blocks[index].function != function:
            break
    return NONE


cdef int guess_branches(Graph graph) except -1 nogil:
    cdef const Function *function
    cdef Block *block
    cdef int32_t number, index
    cdef bint is_deep
    for number in range(graph.function_count):
        function = &graph.functions[number]
        is_deep = nests_too_deep(graph, function)
        if is_deep:
            graph.confine(number, g.BLOCKS_ONLY, "its loops nest more than 64 deep")
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[index]
            if branches_at(graph, block) and not block.flags & g.CALL_EXIT:
                block.taken_share = guess(graph, block, is_deep)
    return 0


cdef bint nests_too_deep(Graph graph, const Function *function) noexcept nogil:
    """Work on a loop takes time for each loop inside it. Gotos can nest thousands."""
    cdef int32_t index
    for index in range(function.first_block, function.end_block):
        if graph.blocks[index].depth > DEEPEST_NEST:
            return True
    return False


cdef bint fails(Graph graph, int32_t index) noexcept nogil:
    if index == NONE or graph.blocks[index].count == 0:
        return False
    cdef const Block *block = &graph.blocks[index]
    if block.flags & g.CALL_EXIT:
        return block.successor[NEXT] == NONE
    return block.count == 1 and instruction_in(graph, block, 0).flags & t.BARRIER


cdef float guess(Graph graph, const Block *block, bint is_deep) noexcept nogil:
    cdef bint stays[2]
    cdef int way
    if fails(graph, block.successor[NEXT]) != fails(graph, block.successor[TAKEN]):
        return 1 - graph.tuning.fails if fails(graph, block.successor[NEXT]) else graph.tuning.fails
    if block.loop != NONE and not is_deep:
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

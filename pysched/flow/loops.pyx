"""Ordering each function's blocks, and finding its loops.

Sets `graph.ordered`, and each block's REACHED and LOOP_HEADER flags, `loop`, `outer_loop` and
`depth`. A loop is the target of a depth-first back edge, with the descendants that lead to that
edge; one that is entered in the middle too is still found. Jump tables count as edges.
"""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, following_edge
from pysched.tables.registers cimport NONE


cdef struct Visit:
    int32_t entered, left  # the clock, so that descendants nest; 0 until it is visited
    int32_t parent
    int32_t cursor         # the next successor to try
    int32_t leader         # union-find: the outermost header found so far around it
    int32_t pending        # links the blocks whose predecessors are still to be searched


cdef int find_loops(Graph graph) except -1 nogil:
    cdef Visit *visits = <Visit *>graph.arena.take(graph.block_count * sizeof(Visit))
    cdef const Function *function
    cdef Block *block
    cdef int32_t number, index
    graph.ordered = <int32_t *>graph.arena.take(graph.block_count * sizeof(int32_t))
    for number in range(graph.function_count):
        function = &graph.functions[number]
        order_blocks(graph, function, visits)
        for index in range(function.end_block - 1, function.first_block - 1, -1):
            collect_loop(graph, function, graph.ordered[index], visits)
        for index in range(function.first_block, function.end_block):
            block = &graph.blocks[graph.ordered[index]]
            if block.flags & g.LOOP_HEADER:
                block.depth = (
                    1 + (0 if block.outer_loop == NONE else graph.blocks[block.outer_loop].depth)
                )
            elif block.loop != NONE:
                block.depth = graph.blocks[block.loop].depth
    return 0


cdef void order_blocks(Graph graph, const Function *function, Visit *visits) noexcept nogil:
    cdef int32_t root, index, successor, turn, clock = 0, free_place = function.end_block
    cdef int32_t table_cursor = function.first_block
    for index in range(function.first_block, function.end_block):
        graph.blocks[index].flags &= ~(g.REACHED | g.LOOP_HEADER)
        graph.blocks[index].loop = graph.blocks[index].outer_loop = NONE
        graph.blocks[index].depth = 0
        visits[index].leader = index
    for turn in range(2):  # first from the entry points, then whatever is left
        for root in range(function.first_block, function.end_block):
            if visits[root].entered or (turn == 0 and not graph.blocks[root].flags & g.ENTRY_POINT):
                continue
            index, visits[root].parent = root, NONE
            while index != NONE:
                if not visits[index].entered:
                    clock += 1
                    visits[index].entered = clock
                    graph.blocks[index].flags |= 0 if turn else g.REACHED
                successor = next_unvisited(graph, function, index, visits, &table_cursor)
                if successor != NONE:
                    visits[successor].parent, index = index, successor
                    continue
                free_place -= 1
                graph.ordered[free_place], visits[index].left = index, clock
                index = visits[index].parent


cdef int32_t next_unvisited(
    Graph graph, const Function *function, int32_t index, Visit *visits, int32_t *table_cursor
) noexcept nogil:
    cdef const Block *block = &graph.blocks[index]
    cdef int32_t other
    while visits[index].cursor < 2:
        other = block.successor[visits[index].cursor]
        visits[index].cursor += 1
        if function.first_block <= other < function.end_block and not visits[other].entered:
            return other
    while block.flags & g.INDIRECT_EXIT and table_cursor[0] < function.end_block:
        other = table_cursor[0]
        table_cursor[0] += 1
        if graph.blocks[other].flags & g.TABLE_TARGET and not visits[other].entered:
            return other
    return NONE


cdef inline bint descends(const Visit *visits, int32_t block, int32_t ancestor) noexcept nogil:
    return visits[ancestor].entered <= visits[block].entered <= visits[ancestor].left


cdef int32_t leader_of(Visit *visits, int32_t block) noexcept nogil:
    while visits[block].leader != block:
        visits[block].leader = visits[visits[block].leader].leader
        block = visits[block].leader
    return block


cdef void collect_loop(
    Graph graph, const Function *function, int32_t header, Visit *visits
) noexcept nogil:
    """Inner headers come first, so each inner loop is already one node."""
    cdef int32_t edge, source, member = header, pending = NONE
    cdef bint from_table
    while member != NONE:
        edge = graph.blocks[member].first_edge
        from_table = graph.blocks[member].flags & g.TABLE_TARGET and member != header
        while edge != NONE or from_table:
            if edge == NONE:
                source, from_table = visits[member].parent, False
            else:
                source, edge = edge >> 1, following_edge(graph, edge)
            if (
                not function.first_block <= source < function.end_block
                or not descends(visits, source, header)
            ):
                continue
            graph.blocks[header].flags |= g.LOOP_HEADER
            graph.blocks[header].loop = header
            source = leader_of(visits, source)
            if source != header:
                if graph.blocks[source].flags & g.LOOP_HEADER:
                    graph.blocks[source].outer_loop = header
                else:
                    graph.blocks[source].loop = header
                visits[source].leader, visits[source].pending, pending = header, pending, source
        member = pending
        pending = NONE if member == NONE else visits[member].pending

"""Ordering each function's blocks, and finding its loops.

Sets `graph.ordered`, and each block's REACHED and LOOP_HEADER flags, `loop`, `outer_loop` and
`depth`. A loop is the target of a depth-first back edge, with the descendants that lead to that
edge; one that is entered in the middle too is still found. Jump tables count as edges.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memset

from pysched.base.registers cimport NONE, no_registers, unite
from pysched.base.storage cimport append, reserve
from pysched.flow cimport graph as g
from pysched.flow.graph cimport (
    Block, Function, following_edge, instruction_in, lost_in_call, share_of,
)


cdef struct Visit:
    int32_t entered, left  # the clock, so that descendants nest; 0 until it is visited
    int32_t parent
    int32_t cursor         # the next successor to try
    int32_t leader         # union-find: the outermost header found so far around it
    bint has_back_edge     # that ends here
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
            if visits[graph.ordered[index]].has_back_edge:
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
        if function.first_block <= other < function.end_block:
            if not visits[other].entered:
                return other
            visits[other].has_back_edge |= not visits[other].left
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


cdef bint is_shared(Graph graph, int32_t header) noexcept nogil:
    """Whether more than one back edge may end at `header`."""
    cdef int32_t edge = graph.blocks[header].first_edge, count = 0
    while edge != NONE and count < 2:
        count += not is_near(graph, edge >> 1, header, 8) or is_inside(graph, edge >> 1, header)
        edge = following_edge(graph, edge)
    return count == 2


# The blocks of one loop.

cdef float RAREST = 1e-6


@cython.final
cdef class Loop:
    def __init__(self, Graph graph):
        self.graph = graph

    def __dealloc__(self):
        free(self.members)
        free(self.marks)
        free(self.pending)
        free(self.outside)

    cdef int collect(self, int32_t header, int most_levels=1 << 30) except -1 nogil:
        """Needs `find_loops`. Gives up, with False, where it nests more levels than that."""
        cdef int32_t way, other, done = 0, back_edges = 0
        start_at(self, header)
        while done < self.count:
            if not is_near(self.graph, self.members[done], header, most_levels):
                return False
            for way in range(2):
                other = self.graph.blocks[self.members[done]].successor[way]
                if other == header:
                    self.latch, back_edges = self.members[done], back_edges + 1
                elif self.holds(other) and self.marks[other] != self.mark:
                    add_member(self, other)
            done += 1
        for done in range(self.count):
            note_member(self, self.members[done])
        self.entries = entry_frequency(self)
        if back_edges != 1:
            self.latch = NONE
        self.is_regular &= back_edges > 0
        if self.graph.functions[self.graph.blocks[header].function].freedom <= g.LEFT_ALONE:
            self.is_regular = False
        return True

    cdef int collect_round(self, int32_t latch, int32_t header, int most_blocks) except -1 nogil:
        """Take only the blocks on the ways to one back edge, in no order. False if too many."""
        cdef int32_t edge, other, done = 1
        start_at(self, header)
        if latch != header:
            add_member(self, latch)
        while done < self.count:
            edge = self.graph.blocks[self.members[done]].first_edge
            while edge != NONE:
                other, edge = edge >> 1, following_edge(self.graph, edge)
                if not is_near(self.graph, other, header, most_blocks):
                    return False
                if self.marks[other] != self.mark and self.holds(other):
                    if self.count == most_blocks:
                        return False
                    add_member(self, other)
            done += 1
        for done in range(self.count):
            note_member(self, self.members[done])
        return True

    cdef int narrow(self) except -1 nogil:
        """Become the inner of two loops that share the header, if there is one, until `widen`.

        That is the blocks up to the first back edge, if all paths to the others leave by it.
        """
        cdef Block *blocks = self.graph.blocks
        cdef int32_t index, member, other, way, latch = self.header
        if self.latch != NONE or not self.is_regular:
            return False
        while self.holds(latch) and blocks[latch].successor[g.TAKEN] != self.header:
            latch += 1
            if latch == self.graph.functions[blocks[self.header].function].end_block:
                return False
        if not self.holds(latch) or not self.holds(blocks[latch].successor[g.NEXT]):
            return False
        for index in range(self.count):
            member = self.members[index]
            for way in range(2 if member != latch else 0):
                other = blocks[member].successor[way]
                if self.holds(other) and other != self.header and (
                    (self.header <= member < latch) != (self.header < other <= latch)
                ):
                    return False
        for index in range(self.count):
            member = self.members[index]
            if not self.header <= member <= latch and parent_of(blocks, member)[0] == self.header:
                append(
                    &self.outside, &self.outside_count, &self.outside_room, &member, sizeof(int32_t)
                )
                parent_of(blocks, member)[0] = blocks[self.header].outer_loop
        return self.collect(self.header)

    cdef void widen(self) noexcept nogil:
        while self.outside_count:
            self.outside_count -= 1
            parent_of(self.graph.blocks, self.outside[self.outside_count])[0] = self.header

    cdef bint holds(self, int32_t block) noexcept nogil:
        return block != NONE and is_inside(self.graph, block, self.header)

    cdef bint runs_every_trip(self, int32_t block) noexcept nogil:
        """Whether each trip that comes back to the header has run `block` exactly once."""
        cdef int32_t way, other, source, count = 1
        if block == self.header or self.graph.blocks[block].loop != self.header:
            return block == self.header
        self.mark += 1
        self.pending[0], self.marks[block] = self.header, self.mark
        while count:
            count -= 1
            source = self.pending[count]
            for way in range(2):
                other = self.graph.blocks[source].successor[way]
                if other == self.header:
                    return False
                if self.holds(other) and self.marks[other] != self.mark:
                    self.marks[other], self.pending[count] = self.mark, other
                    count += 1
        return True

    cdef int way_out(self, int32_t block) noexcept nogil:
        """Return the way by which a member may leave the loop, or NONE."""
        cdef const Block *member = &self.graph.blocks[block]
        cdef int way
        if member.flags & g.TAIL_EXIT:
            return g.TAKEN
        for way in range(2):
            if member.successor[way] != NONE and not self.holds(member.successor[way]):
                return way
        return g.NEXT if member.flags & g.FALLS_OFF else NONE


cdef inline int add_member(Loop loop, int32_t block) except -1 nogil:
    loop.marks[block] = loop.mark
    return append(&loop.members, &loop.count, &loop.room, &block, sizeof(int32_t))


cdef int start_at(Loop loop, int32_t header) except -1 nogil:
    if loop.graph.block_count > loop.mark_room:
        reserve(&loop.marks, &loop.mark_room, loop.graph.block_count, sizeof(int32_t))
        reserve(&loop.pending, &loop.pending_room, loop.mark_room, sizeof(int32_t))
        memset(loop.marks, 0, loop.mark_room * sizeof(int32_t))
    loop.header, loop.count, loop.size = header, 0, 0
    loop.is_regular, loop.is_innermost, loop.has_calls = True, True, False
    loop.uses = loop.defs = no_registers()
    loop.mark += 1
    return add_member(loop, header)


cdef inline int32_t *parent_of(Block *blocks, int32_t block) noexcept nogil:
    """Return the field that names the innermost loop around a block, or around its own loop."""
    return &blocks[block].outer_loop if blocks[block].loop == block else &blocks[block].loop


cdef void note_member(Loop loop, int32_t number) noexcept nogil:
    cdef const Block *block = &loop.graph.blocks[number]
    cdef int32_t index, edge = block.first_edge
    loop.size += block.count
    loop.is_innermost &= block.loop == loop.header
    loop.has_calls |= block.flags & g.CALL_EXIT != 0
    loop.defs = unite(loop.defs, lost_in_call(loop.graph, block))
    if (
        block.flags & (g.INDIRECT_EXIT | g.TABLE_TARGET)
        or (number != loop.header and block.flags & g.ENTRY_POINT)
    ):
        loop.is_regular = False
    while edge != NONE:
        # Since `find_loops`, a jump may have come to bypass a member, which is then a way in.
        if number != loop.header or loop.holds(edge >> 1):
            loop.is_regular &= loop.marks[edge >> 1] == loop.mark
        edge = following_edge(loop.graph, edge)
    for index in range(block.count):
        loop.uses = unite(loop.uses, instruction_in(loop.graph, block, index).uses)
        loop.defs = unite(loop.defs, instruction_in(loop.graph, block, index).defs)


cdef float entry_frequency(Loop loop) noexcept nogil:
    cdef const Block *source
    cdef int32_t edge = loop.graph.blocks[loop.header].first_edge
    cdef float total = 1 if loop.graph.blocks[loop.header].flags & g.ENTRY_POINT else RAREST
    while edge != NONE:
        source = &loop.graph.blocks[edge >> 1]
        total += 0 if loop.holds(edge >> 1) else source.frequency * share_of(source, edge & 1)
        edge = following_edge(loop.graph, edge)
    return total


cdef int32_t loop_at(Graph graph, int32_t statement) noexcept nogil:
    """Return the header of the innermost loop around the next instruction, or NONE."""
    for statement in range(statement, graph.program.statement_count):
        if graph.instruction_at[statement] != NONE:
            return graph.blocks[graph.block_at[statement]].loop
    return NONE

"""The blocks of one loop; see shape.pxd."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memset

from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, following_edge, instruction_in, share_of
from pysched.flow.loops cimport is_inside
from pysched.looping.tracing cimport lost_in_call
from pysched.tables.registers cimport NONE, no_registers, unite
from pysched.tables.storage cimport append, reserve

cdef float RAREST = 1e-6


@cython.final
cdef class Loop:
    def __init__(self, Graph graph):
        self.graph = graph

    def __dealloc__(self):
        free(self.members)
        free(self.marks)
        free(self.pending)

    cdef int collect(self, int32_t header) except -1 nogil:
        """Needs `find_loops`."""
        cdef int32_t way, other, done = 0, back_edges = 0
        if self.graph.block_count > self.mark_room:
            reserve(&self.marks, &self.mark_room, self.graph.block_count, sizeof(int32_t))
            reserve(&self.pending, &self.pending_room, self.mark_room, sizeof(int32_t))
            memset(self.marks, 0, self.mark_room * sizeof(int32_t))
        self.header, self.count, self.size = header, 0, 0
        self.is_regular, self.is_innermost, self.has_calls = True, True, False
        self.uses = self.defs = no_registers()
        self.mark += 1
        self.marks[header] = self.mark
        append(&self.members, &self.count, &self.room, &header, sizeof(int32_t))
        while done < self.count:
            note_member(self, self.members[done])
            for way in range(2):
                other = self.graph.blocks[self.members[done]].successor[way]
                if other == header:
                    self.latch, back_edges = self.members[done], back_edges + 1
                elif self.holds(other) and self.marks[other] != self.mark:
                    self.marks[other] = self.mark
                    append(&self.members, &self.count, &self.room, &other, sizeof(int32_t))
            done += 1
        self.entries = entry_frequency(self)
        if back_edges != 1:
            self.latch = NONE
        self.is_regular &= back_edges > 0
        if self.graph.functions[self.graph.blocks[header].function].freedom <= g.LEFT_ALONE:
            self.is_regular = False
        return 0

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


cdef void note_member(Loop loop, int32_t number) noexcept nogil:
    cdef const Block *block = &loop.graph.blocks[number]
    cdef int32_t index, edge = NONE if number == loop.header else block.first_edge
    loop.size += block.count
    loop.is_innermost &= block.loop == loop.header
    loop.has_calls |= block.flags & g.CALL_EXIT != 0
    loop.defs = unite(loop.defs, lost_in_call(loop.graph, block))
    if (
        block.flags & (g.INDIRECT_EXIT | g.TABLE_TARGET)
        or (edge != NONE and block.flags & g.ENTRY_POINT)
    ):
        loop.is_regular = False
    while edge != NONE:
        loop.is_regular &= loop.holds(edge >> 1)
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

"""Changes to a Graph that can be taken back; see editor.pxd."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from pysched.base.registers cimport NONE, unite
from pysched.base.storage cimport reserve
from pysched.flow.graph cimport Placement, following_edge
from pysched.program.program cimport DROPPED, IS_COPY
from pysched.reader.dialect cimport dialect_of


cdef struct Footer:
    void *place
    int32_t size


@cython.final
cdef class Editor:
    def __init__(self, Graph graph):
        self.graph = graph
        self.program = graph.program
        self.target = graph.target
        self.label_prefix = dialect_of(graph.target).local_prefixes[0]

    def __dealloc__(self):
        free(self.journal)

    cdef int save(self, void *place, int32_t size) except -1 nogil:
        """Call this before changing the bytes at `place`."""
        cdef Footer footer = Footer(place, size)
        reserve(&self.journal, &self.room, <Py_ssize_t>self.length + size + sizeof(Footer), 1)
        memcpy(self.journal + self.length, place, size)
        memcpy(self.journal + self.length + size, &footer, sizeof(Footer))
        self.length += size + sizeof(Footer)
        return 0

    cdef Block *block(self, int32_t index) except NULL nogil:
        """Return a block whose fields and entries may now be changed."""
        cdef Block *block = &self.graph.blocks[index]
        self.save(block, sizeof(Block))
        self.save(block.entries, block.count * sizeof(Placement))
        return block

    cdef Instruction *instruction(self, int32_t index) except NULL nogil:
        self.save(&self.program.instructions[index], sizeof(Instruction))
        return &self.program.instructions[index]

    cdef int make_room(self, int32_t copies) except -1 nogil:
        """Keep all changes so far, and allow `copies` more instructions without moving any."""
        self.length = 0
        return reserve(
            &self.program.instructions, &self.program.instruction_room,
            <Py_ssize_t>self.program.instruction_count + copies, sizeof(Instruction),
        )

    cdef int32_t copy(self, int32_t instruction) except -2 nogil:
        """Return a new instruction like the given one, or NONE if there is no room."""
        if self.program.instruction_count == self.program.instruction_room:
            return NONE
        cdef Instruction twin = self.program.instructions[instruction]
        twin.flags = twin.flags & ~DROPPED | IS_COPY
        return self.program.add_instruction(twin)

    cdef int link(self, int32_t block, int way, int32_t successor) except -1 nogil:
        cdef int32_t edge, old = self.graph.blocks[block].successor[way]
        self.save(&self.graph.blocks[block], sizeof(Block))
        if successor != NONE:
            self.save(&self.graph.blocks[successor], sizeof(Block))
        if old != NONE:
            self.save(&self.graph.blocks[old], sizeof(Block))
            edge = self.graph.blocks[old].first_edge
            while edge != 2 * block + way and following_edge(self.graph, edge) != 2 * block + way:
                edge = following_edge(self.graph, edge)
            self.save(&self.graph.blocks[edge >> 1], sizeof(Block))
        self.graph.link(block, way, successor)
        return 0

    cdef int delete(self, Block *block, int index) except -1 nogil:
        """Take an instruction out for good. The caller has saved the block."""
        cdef Instruction *instruction = self.instruction(block.entries[index].instruction)
        instruction.flags |= DROPPED
        self.graph.remove(block, index)
        return 0

    cdef int keep_alive(self, int32_t block, RegisterSet units) except -1 nogil:
        cdef RegisterSet *live = &self.graph.blocks[block].live_in
        self.save(live, sizeof(RegisterSet))
        live[0] = unite(live[0], units)
        return 0

    cdef void undo(self, Mark mark) noexcept nogil:
        cdef Footer footer
        while self.length > mark.length:
            memcpy(&footer, self.journal + self.length - sizeof(Footer), sizeof(Footer))
            self.length -= footer.size + sizeof(Footer)
            memcpy(footer.place, self.journal + self.length, footer.size)
        self.totals = mark.totals
        self.program.instruction_count = mark.instruction_count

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
    char **array  # NULL for a block's entries, which never move: `index` is then their address
    Py_ssize_t index
    size_t size


cdef inline char *place_of(const Footer *footer) noexcept nogil:
    if footer.array == NULL:
        return <char *>footer.index
    return footer.array[0] + footer.index * footer.size


@cython.final
cdef class Editor:
    def __init__(self, Graph graph):
        self.graph = graph
        self.program = graph.program
        self.target = graph.target
        self.label_prefix = dialect_of(graph.target).local_prefixes[0]

    def __dealloc__(self):
        free(self.journal)

    cdef int save(self, void *array, Py_ssize_t index, size_t size) except -1 nogil:
        """Call this before changing an item. `array` is the address of the array's pointer."""
        cdef Footer footer = Footer(<char **>array, index, size)
        reserve(&self.journal, &self.room, self.length + size + sizeof(Footer), 1)
        memcpy(self.journal + self.length, place_of(&footer), size)
        memcpy(self.journal + self.length + size, &footer, sizeof(Footer))
        self.length += size + sizeof(Footer)
        return 0

    cdef Block *fields(self, int32_t block) except NULL nogil:
        """Return a block whose fields may now be changed."""
        self.save(&self.graph.blocks, block, sizeof(Block))
        return &self.graph.blocks[block]

    cdef Block *block(self, int32_t index) except NULL nogil:
        """Return a block whose fields and entries may now be changed."""
        cdef Block *block = self.fields(index)
        self.save(NULL, <Py_ssize_t>block.entries, block.count * sizeof(Placement))
        return block

    cdef Instruction *instruction(self, int32_t index) except NULL nogil:
        self.save(&self.program.instructions, index, sizeof(Instruction))
        return &self.program.instructions[index]

    cdef int make_room(self, int32_t copies) except -1 nogil:
        """Allow `copies` more instructions, during which pointers to instructions stay valid."""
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
        self.fields(block)
        if successor != NONE:
            self.fields(successor)
        if old != NONE:
            self.fields(old)
            edge = self.graph.blocks[old].first_edge
            while edge != 2 * block + way and following_edge(self.graph, edge) != 2 * block + way:
                edge = following_edge(self.graph, edge)
            self.fields(edge >> 1)
        self.graph.link(block, way, successor)
        return 0

    cdef int delete(self, Block *block, int index) except -1 nogil:
        """Take an instruction out for good. The caller has saved the block."""
        cdef Instruction *instruction = self.instruction(block.entries[index].instruction)
        instruction.flags |= DROPPED
        self.graph.remove(block, index)
        return 0

    cdef int keep_alive(self, int32_t block, RegisterSet units) except -1 nogil:
        cdef RegisterSet *live = &self.fields(block).live_in
        live[0] = unite(live[0], units)
        return 0

    cdef void commit(self) noexcept nogil:
        """Keep all changes so far. No earlier mark may be undone to."""
        self.length = 0

    cdef void undo(self, Mark mark) noexcept nogil:
        cdef Footer footer
        while self.length > mark.length:
            memcpy(&footer, self.journal + self.length - sizeof(Footer), sizeof(Footer))
            self.length -= footer.size + sizeof(Footer)
            memcpy(place_of(&footer), self.journal + self.length, footer.size)
        self.totals = mark.totals
        self.program.instruction_count = mark.instruction_count

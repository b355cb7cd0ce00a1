"""The control flow of a Program; see graph.pxd."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove, memset

from pysched.base.registers cimport set_from_mask
from pysched.base.storage cimport append, decoded

from pysched.flow.tuning import Tuning


@cython.final
cdef class Graph:
    """Get one from `pysched.flow.build.build_graph`."""

    def __init__(self, Program program):
        cdef size_t size = program.statement_count * sizeof(int32_t)
        self.program = program
        self.target = program.target
        self.arena = Arena()
        self.misplaced = []
        self.tuning = Tuning()._asdict()
        self.general = set_from_mask(2 ** self.target.catalog.general_count - 1)
        self.instruction_at = <int32_t *>memset(self.arena.take(size), NONE, size)
        self.block_at = <int32_t *>memset(self.arena.take(size), NONE, size)

    def __dealloc__(self):
        free(self.blocks)
        free(self.functions)

    def function_name(self, int function):
        cdef int32_t symbol = function_at(self, function).symbol
        return "" if symbol == NONE else decoded(self.program.symbols[symbol].name)

    def function_of(self, int statement):
        """Return the function of the first instruction from `statement` on, or None."""
        for statement in range(max(statement, 0), self.program.statement_count):
            if self.instruction_at[statement] != NONE:
                return self.blocks[self.block_at[statement]].function

    def restriction(self, int function):
        """Return why passes are not free to change a function, or the empty string."""
        cdef const Function *entry = function_at(self, function)
        return "" if entry.freedom == FREE else entry.reason.decode()

    cdef int32_t add_block(self, int32_t function) except -1 nogil:
        cdef Block block
        memset(&block, 0, sizeof(Block))
        block.function = function
        block.jump = block.successor[TAKEN] = block.successor[NEXT] = block.first_edge = NONE
        block.callee = block.next_call = block.label = block.skip_label = NONE
        block.first_statement = block.last_statement = block.loop = block.outer_loop = NONE
        block.stack_offset = UNKNOWN_OFFSET
        block.frequency = 1
        return append(&self.blocks, &self.block_count, &self.block_room, &block, sizeof(Block))

    cdef void link(self, int32_t block, int way, int32_t successor) noexcept nogil:
        """Point one way out of `block` at `successor`, or at NONE."""
        cdef Block *source = &self.blocks[block]
        cdef Block *other
        cdef int32_t *place
        if source.successor[way] != NONE:
            other = &self.blocks[source.successor[way]]
            place = &other.first_edge
            while place[0] != 2 * block + way:
                place = &self.blocks[place[0] >> 1].next_edge[place[0] & 1]
            place[0] = source.next_edge[way]
            other.predecessor_count -= 1
        source.successor[way] = successor
        if successor != NONE:
            other = &self.blocks[successor]
            source.next_edge[way], other.first_edge = other.first_edge, 2 * block + way
            other.predecessor_count += 1

    cdef int insert(self, Block *block, int index, int32_t instruction) except -1 nogil:
        cdef Placement *entries = block.entries
        if block.count == block.room:
            block.room = 2 * block.room + 4
            block.entries = <Placement *>self.arena.take(block.room * sizeof(Placement))
            if block.count:
                memcpy(block.entries, entries, block.count * sizeof(Placement))
        entries = &block.entries[index]
        memmove(entries + 1, entries, (block.count - index) * sizeof(Placement))
        entries[0] = Placement(instruction, 0, 0)
        block.count += 1
        return 0

    cdef void remove(self, Block *block, int index) noexcept nogil:
        block.count -= 1
        memmove(
            &block.entries[index], &block.entries[index + 1], (
                block.count - index
            ) * sizeof(Placement)
        )

    cdef void confine(self, int32_t function, Freedom freedom, const char *reason) noexcept nogil:
        if freedom < self.functions[function].freedom:
            self.functions[function].freedom = freedom
            self.functions[function].reason = reason


cdef const Function *function_at(Graph graph, int function) except NULL:
    if not 0 <= function < graph.function_count:
        raise IndexError(function)
    return &graph.functions[function]

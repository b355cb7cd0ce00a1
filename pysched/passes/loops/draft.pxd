# A change to control flow that is built, costed, and then kept or taken back.
#
# New blocks go at the end of the graph's array, and the layout is a linked list, until
# `put_in_order` puts the array in order. While a block is open its NEXT may be any block,
# and it holds no unconditional jump; `finish` adds the jumps that the layout needs.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport NONE, RegisterSet
from pysched.flow.graph cimport Block, Graph
from pysched.flow.loops cimport Loop
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.editor cimport Editor, Mark
from pysched.passes.loops.synthesis cimport Toolkit
from pysched.program.program cimport Instruction


cdef enum:  # block flags, above those of the graph
    UNROLLED = 1 << 27     # by a pragma, which has the last word on the factor
    OPEN = 1 << 28
    FALLEN_INTO = 1 << 29  # in the source, so any padding before it is code
    SETTLED = 1 << 30      # a loop's header: no further change is wanted

cdef struct Outcome:
    double saved    # cycles, for each entry to the function
    int32_t growth  # bytes
    bint is_valid


cdef class Draft:
    cdef Context ctx
    cdef Editor editor
    cdef Graph graph
    cdef Toolkit kit
    cdef int32_t *following  # by block: the next in its function's layout
    cdef int32_t *opened
    cdef int32_t open_count, open_room, following_room
    cdef int32_t first_new
    cdef int32_t function
    cdef Mark mark
    cdef double former_cycles  # of the blocks that were opened
    cdef uint64_t highs, lows  # one bit for each modifier that is half of a one-to-one pair
    cdef uint64_t unpaired     # a hash of those halves that the draft has added or dropped
    cdef Outcome outcome  # of the last `finish`
    cdef bint has_failed
    cdef bint is_changed     # since the array was in order
    cdef int64_t budget      # bytes

    cdef int reset_layout(self) except -1 nogil
    cdef int begin(self, int32_t function, int32_t blocks, int32_t instructions) except -1 nogil
    cdef Block *open(self, int32_t block) except NULL nogil
    cdef int32_t add_after(self, int32_t anchor, int32_t model, float frequency) except -1 nogil
    cdef int append(self, int32_t block, int32_t instruction) except -1 nogil
    cdef int append_copies(self, int32_t block, int32_t source) except -1 nogil
    cdef int append_made(
        self, int32_t block, int32_t model, int row, int output, int64_t left, int64_t right
    ) except -1 nogil
    cdef int delete(self, int32_t block, int32_t index) except -1 nogil
    cdef int go_only(self, int32_t block, int32_t goal) except -1 nogil
    cdef int branch(
        self, int32_t block, int32_t taken, int32_t otherwise, float share
    ) except -1 nogil
    cdef int empty(self, int32_t block) except -1 nogil
    cdef int32_t make_preheader(self, Loop loop) except -2 nogil
    cdef void abandon(self) noexcept nogil


cdef bint may_copy(Graph graph, const Block *block) noexcept nogil
cdef bint has_plain_exits(Graph graph, const Block *block) noexcept nogil
cdef RegisterSet unused_registers(Loop loop) noexcept nogil


cdef inline Instruction *jump_of(Graph graph, const Block *block) noexcept nogil:
    return &graph.program.instructions[block.jump]


cdef inline bint ends_inline(Graph graph, const Block *block) noexcept nogil:
    """Then the comment that ends inline assembly comes with the next block."""
    return block.last_statement != NONE and graph.program.statements[block.last_statement].is_inline


cdef inline Block *block_in(Draft draft, int32_t number) noexcept nogil:
    return &draft.graph.blocks[number]


cdef int join_blocks(Draft draft) except -1 nogil
cdef void update_liveness(Draft draft) noexcept nogil
cdef const Outcome *finish(Draft draft) except NULL nogil
cdef int keep(Draft draft) except -1 nogil
cdef int tidy(Context ctx, int32_t block) except -1 nogil

cdef int put_in_order(Draft draft) except -1 nogil

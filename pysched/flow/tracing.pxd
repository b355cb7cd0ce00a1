# Following single values through registers and stack slots.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Graph
from pysched.program.program cimport Expr, Instruction
from pysched.tables.target cimport Operator


cdef enum:
    MOST_MOVES = 6
    AREA = 32  # a place in the data is this many bits of offset, under a section or symbol

cdef struct Lead:  # it has no padding, since its bytes are a key
    int64_t offset        # of a slot, from `unit`
    int32_t block, index  # the value is held just before this instruction
    int32_t unit          # the register that holds it, or that points to its slot
    int32_t is_slot
    int32_t frame_offset  # of a slot, or 0 if that is not known
    int32_t moves         # how often `offset` has changed, which a loop could do for ever
    int64_t fact          # what is known or asked about it


cdef class Tracer:
    cdef Graph graph
    cdef Lead *leads      # all that were added; those from `done` on are still to be followed
    cdef int32_t *buckets  # a hash table of them: one more than an index, and `chain` links on
    cdef int32_t *chain
    cdef int32_t count, done, room, chain_room, mask
    cdef uint64_t entry_modifiers  # those that name a symbol's entry in the global offset table
    cdef dict movers      # by row
    cdef int64_t *places  # by statement

    cdef int add(self, Lead lead) except -1
    cdef int add_each(self, Lead lead, RegisterSet units) except -1
    cdef int settle(self) except -1
    cdef int follow(self, Lead lead) except -1
    cdef bint find_slot(self, const Instruction *access, Lead *lead) noexcept
    cdef bint touches(self, const Instruction *access, const Lead *slot) noexcept
    cdef int move_slot(self, Lead slot, int unit, int64_t distance) except -1
    cdef moves_of(self, const Instruction *instruction)
    cdef int move_to(self, Lead lead, tuple place, int64_t adjustment) except -1
    cdef tuple holder_of(self, const Lead *lead, int64_t adjustment)
    cdef int64_t place_of(self, const Expr *value) noexcept
    cdef const Instruction *namer(self, const Instruction *instruction) noexcept
    cdef bint reads_symbol(self, const Instruction *instruction) noexcept


cdef inline Lead lead_at(int32_t block, int32_t index, int64_t fact) noexcept:
    return Lead(0, block, index, 0, False, 0, 0, fact)


cdef RegisterSet stored_by(Graph graph, const Instruction *store) noexcept
cdef RegisterSet passed_on(Graph graph, int32_t block, int index) noexcept
cdef RegisterSet only_tested(Graph graph, const Instruction *instruction) noexcept
cdef Operator operator_of(Graph graph, const Instruction *instruction) noexcept
cdef bint is_comparison(Graph graph, const Instruction *instruction) noexcept
cdef bint is_doubtful_return(Graph graph, int32_t block) noexcept
cdef list registers_named(Graph graph, const Instruction *unknown)

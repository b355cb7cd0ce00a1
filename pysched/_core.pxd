# The dependence DAG of one block, and the list scheduler over it.
#
# Instructions WINDOW or more apart always keep their order. So a node's successors fit in one word,
# and a block of any length takes linear time.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from pysched.flow.graph cimport Block, Graph, MemoryModel
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport Target
from pysched.timing.step cimport Scoreboard


cdef enum:
    WINDOW = 64
    CHAIN_SHIFT = 16    # a variant's bits from here on choose when loads go back to back
    CHAIN_POLICIES = 3
    IN_ORDER = 1 << 30  # the variant that prefers the first ready node

cdef struct Address:  # base + offset, where equal bases hold equal values
    int32_t base
    int64_t offset

cdef struct DagNode:
    const Instruction *instruction
    uint64_t uses, defs       # its register sets folded to one word, to rule out most pairs at once
    uint64_t successors       # bit d is node `index + 1 + d`
    int32_t predecessor_count
    int32_t height            # cycles from its issue to the block's end
    int32_t passes[2]         # the increments of its base, before and after it, that it may cross
    Address address
    int32_t priority, waiting, place  # for the list scheduler; `place` is in `order`

cdef enum Dependence:
    INDEPENDENT, PINNED_ORDER, TRUE_DEPENDENCE, FALSE_DEPENDENCE, MEMORY_ORDER, STACK_ORDER

cdef struct Admission:  # a further test of ready nodes, which must allow the first of them
    bint (*allows)(Admission *, DagNode *nodes, int32_t first, int32_t node) noexcept nogil
    void (*issued)(Admission *, DagNode *nodes, int32_t node) noexcept nogil


cdef class Dag:
    cdef Program program
    cdef Target target
    cdef DagNode *nodes
    cdef int32_t *order  # the list scheduler's result, as node numbers
    cdef int32_t count, room, order_room
    cdef int32_t jump    # a node
    cdef int32_t shadows  # loads that have one

    cdef int build(self, Graph graph, const Block *block, bint rewrites_offsets) except -1 nogil
    cdef int slot_candidates(self, int32_t *candidates, int most) noexcept nogil
    cdef bint needs_slot(self) noexcept nogil
    cdef bint list_schedule(
        self, Scoreboard *pipeline, int32_t slot, uint32_t variant, Admission *admission
    ) noexcept nogil
    cdef bint offset_after_scheduling(self, int32_t node, Instruction *rewritten) noexcept nogil


cdef Dependence dependence(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil
cdef Dependence effect_order(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil
cdef int increment_of(Target target, const Instruction *instruction, int64_t *step) noexcept nogil
cdef bint shift_offset(Target target, Instruction *user, int unit, int64_t change) noexcept nogil

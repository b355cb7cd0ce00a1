# The dependence DAG of one block.
#
# A node's successors among the next WINDOW fit in one word, and come from testing each pair. Those
# further off are listed, and come from each register's next writer and its readers. So a block of
# any length takes linear time.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.flow.graph cimport Block, Graph, MemoryModel
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport Target, Timing


cdef enum:
    WINDOW = 64

cdef struct Address:  # base + offset, where equal bases hold equal values
    int32_t base
    int64_t offset

cdef struct FarEdge:
    int32_t node
    int32_t latency  # 0 between instructions, whose registers the pipeline watches itself

cdef struct DagNode:
    const Instruction *instruction
    uint64_t successors       # bit d is node `index + 1 + d`
    int32_t first_edge, end_edge
    int32_t predecessor_count
    int32_t height            # cycles from its issue to the block's end
    int32_t priority, waiting, place  # for the list scheduler; `place` is in `order`
    int32_t not_before                # by its edges' latencies; once it has issued, that cycle

cdef struct NodeDetail:  # what only a block's nodes have
    uint64_t uses, defs       # its register sets folded to one word, to rule out most pairs at once
    int32_t passes[2]         # the increments of its base, before and after it, that it may cross
    uint64_t waived           # the hazards that it ends, and that an earlier node has ended too
    Address address

cdef enum Dependence:
    INDEPENDENT, PINNED_ORDER, TRUE_DEPENDENCE, FALSE_DEPENDENCE, MEMORY_ORDER, STACK_ORDER


cdef class DependenceGraph:
    cdef Program program
    cdef Target target
    cdef DagNode *nodes
    cdef NodeDetail *details
    cdef FarEdge *edges
    cdef int32_t *order  # the list scheduler's result, as node numbers
    cdef int64_t *keys   # and its working space
    cdef int32_t count, edge_count
    cdef int32_t room, detail_room, edge_room, order_room, key_room
    cdef int32_t jump     # a node
    cdef int32_t shadows  # loads that have one
    cdef bint has_plain_kinds

    cdef int resize(self, int32_t count) except -1 nogil
    cdef int build(self, Graph graph, const Block *block, bint rewrites_offsets) except -1 nogil
    cdef int slot_candidates(self, int32_t *candidates, int most) noexcept nogil
    cdef bint needs_slot(self) noexcept nogil
    cdef bint offset_after_scheduling(self, int32_t node, Instruction *rewritten) noexcept nogil
    cdef list successors_of(self, int32_t node)


cdef inline const Timing *timing_of(DependenceGraph dag, const DagNode *node) noexcept nogil:
    return &dag.target.costs.timings[node.instruction.timing]


cdef Dependence dependence(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil
cdef Dependence effect_order(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil
cdef int increment_of(Target target, const Instruction *instruction, int64_t *step) noexcept nogil
cdef bint shift_offset(Target target, Instruction *user, int unit, int64_t change) noexcept nogil

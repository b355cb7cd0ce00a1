# The list scheduler, for blocks of assembly and for graphs that a script has built.
#
# At each step the ready node that can issue first wins, and among those the highest priority, and
# then the first. Nothing here can make a schedule wrong.

from libc.stdint cimport int32_t, int64_t, uint32_t

from pysched._core cimport DagNode, DependenceGraph
from pysched.timing.step cimport Scoreboard


cdef enum:
    KINDS = 32           # timings share a heap if they are equal modulo this
    CHAIN_SHIFT = 16     # a variant's bits from here on choose when loads go back to back
    CHAIN_POLICIES = 3
    MOST_FILLERS = 8     # that the last of those looks for. The one before it never finds enough
    AS_GIVEN = 1 << 29   # the variant that keeps the nodes' priorities
    IN_ORDER = 1 << 30   # the variant that prefers the first ready node
    ORDER_ONLY = 1 << 28  # in any variant: the jump and its slot need not be issued

cdef enum:  # what `list_schedule` returns, unless it fails
    ORDERED = 1
    HAD_CHOICE = 2       # without this, every variant gives the same order for this slot
    FOUND_FILLERS = 4    # without this, so does the same variant under a policy that needs more

cdef struct Admission:  # a further test of ready nodes, which must allow the first of them
    bint (*allows)(Admission *, DagNode *nodes, int32_t first, int32_t node) noexcept nogil
    # It returns whether it has changed priorities.
    bint (*issued)(Admission *, DagNode *nodes, int32_t node) noexcept nogil


cdef int list_schedule(
    DependenceGraph dag, Scoreboard *pipeline, int32_t slot, uint32_t variant, Admission *admission
) noexcept nogil
cdef int64_t issue_node(DependenceGraph dag, Scoreboard *pipeline, DagNode *node) noexcept nogil

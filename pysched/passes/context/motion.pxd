# The blocks that one block dominates nearby, with what lies between it and each of them. An
# instruction can move between the head and a member without being copied.

from libc.stdint cimport int32_t, uint32_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Block, Graph
from pysched.passes.context.editor cimport Editor
from pysched.program.program cimport Instruction


cdef enum:
    MOST_MEMBERS = 8

cdef struct Member:
    int32_t block
    uint32_t between  # one bit for each member on a path from the head to this one
    float share       # of the head's runs that get here

cdef struct Region:
    int32_t head, count
    Member members[MOST_MEMBERS]

cdef struct Crossing:  # the way from a head to a member
    RegisterSet uses, defs  # of the blocks between
    RegisterSet live_aside  # on the paths that leave it
    uint32_t flags          # of their instructions
    bint is_certain         # no path leaves it


cdef void find_region(Graph graph, int32_t head, Region *region) noexcept nogil
cdef Crossing crossing_to(Graph graph, const Region *region, int member) noexcept nogil
cdef bint may_cross(
    Graph graph, const Region *region, int member, const Crossing *crossing,
    const Instruction *instruction,
) noexcept nogil
cdef bint may_pass_readers(
    Graph graph, const Crossing *crossing, const Instruction *instruction
) noexcept nogil
cdef int shift_readers(
    Editor editor, const Region *region, int member, const Instruction *increment
) except -1 nogil
cdef bint is_harmless(
    Graph graph, const Block *block, const Instruction *instruction
) noexcept nogil
cdef bint may_cross_call(
    Graph graph, const Block *call, const Instruction *instruction
) noexcept nogil
cdef bint may_leave_block(const Instruction *instruction) noexcept nogil

# The slots of a frame that are as good as registers, and the edits that move a value between them.
#
# Such a slot is private, and every access to any of its bytes moves one general register to or from
# all of them. If one access is a save or a restore, all are, and of the same register.

from libc.stdint cimport int32_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Block, Function, Graph
from pysched.passes.context.block_scheduler cimport Context
from pysched.program.program cimport Instruction


cdef enum:
    MAPPED_BYTES = 2048  # at the top of a frame

cdef struct SlotMap:
    int32_t owner[MAPPED_BYTES]  # by depth: stands for the kind of all the accesses to that byte


cdef void map_slots(Graph graph, const Function *function, SlotMap *slots) noexcept nogil
cdef bint uses_whole_slot(
    Graph graph, const SlotMap *slots, const Instruction *access
) noexcept nogil
cdef int data_of(Graph graph, const Instruction *access) noexcept nogil
cdef bint is_full_width(Graph graph, const Instruction *access) noexcept nogil
cdef RegisterSet steady_registers(Graph graph, const Function *function) noexcept nogil

cdef int position_in(const Block *block, int32_t instruction) noexcept nogil
cdef int put(Context ctx, int32_t block, int position, int32_t instruction) except -1 nogil
cdef int take(Context ctx, int32_t block, int32_t instruction) except -1 nogil
cdef int32_t new_move(Context ctx, int32_t model, int output, int source) except -2 nogil

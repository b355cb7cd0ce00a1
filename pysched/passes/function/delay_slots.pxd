from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Function, Graph
from pysched.passes.context.block_scheduler cimport BlockScheduler
from pysched.passes.context.cost cimport CostModel


cdef int find_fillers(Graph graph) except -1
cdef int drop_fillers(CostModel cost, const Function *function) except -1 nogil

cdef int fill_from_target(BlockScheduler local, int32_t index) except -1 nogil
cdef bint can_fill_from_target(BlockScheduler local, const Block *block) noexcept nogil

cdef int close_hazards(Graph graph) except -1

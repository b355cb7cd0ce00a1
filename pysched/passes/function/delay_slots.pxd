from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Graph
from pysched.passes.context.block_scheduler cimport Context


cdef int find_fillers(Graph graph) except -1
cdef int drop_fillers(Context ctx, int32_t index) except -1 nogil

cdef int fill_from_target(Context ctx, int32_t index) except -1 nogil
cdef bint can_fill_from_target(Context ctx, const Block *block) noexcept nogil

cdef int close_hazards(Graph graph) except -1

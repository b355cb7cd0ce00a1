from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Graph
from pysched.passes.editor cimport Editor
from pysched.program.program cimport Instruction


cdef bint is_plain_jump(Graph graph, const Block *block) noexcept nogil
cdef bint can_reach(
    Graph graph, const Block *source, const Instruction *jump, const Block *goal
) noexcept nogil
cdef int32_t new_label(Editor editor) except -1 nogil
cdef int aim(Editor editor, int32_t jump, int32_t symbol) except -1 nogil
cdef int retarget(Editor editor, int32_t block, int32_t goal) except -1 nogil

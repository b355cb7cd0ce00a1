from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, Function, Graph
from pysched.passes.context.editor cimport Editor, Mark
from pysched.program.program cimport Instruction
from pysched.tables.target cimport Target


cdef bint is_plain_jump(Graph graph, const Block *block) noexcept nogil
cdef bint can_reach(
    Graph graph, const Block *source, const Instruction *jump, const Block *goal
) noexcept nogil
cdef bint invert(Target target, Instruction *jump) noexcept nogil
cdef int32_t new_label(Editor editor) except -1 nogil
cdef int aim(Editor editor, int32_t jump, int32_t symbol) except -1 nogil
cdef int retarget(Editor editor, int32_t block, int32_t goal) except -1 nogil

# A branch grows when its target moves out of its reach: the assembler gives up a short encoding,
# or adds a jump. The passes cannot see that coming, so a function is measured before and after, and
# put back as it was if it has grown by more than the file has shrunk.

cdef class Snapshot:
    cdef Graph graph
    cdef Editor saved
    cdef Mark mark
    cdef int32_t size, credit
    cdef bint is_taken

    cdef int take(self, const Function *function) except -1 nogil
    cdef int restore_if_grown(self, const Function *function) except -1 nogil

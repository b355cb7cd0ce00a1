# A branch grows when its target moves out of its reach: the assembler gives up a short encoding,
# or adds a jump. The passes cannot see that coming, so a function is measured before and after, and
# put back as it was if it has grown by more than the file has shrunk.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Function, Graph
from pysched.passes.editor cimport Editor, Mark
from pysched.program.program cimport Instruction


cdef class Snapshot:
    cdef Graph graph
    cdef Editor saved
    cdef Mark mark
    cdef const Instruction *instructions
    cdef int32_t size, credit
    cdef bint is_taken

    cdef int take(self, const Function *function) except -1 nogil
    cdef int restore_if_grown(self, const Function *function) except -1 nogil

# The machine words that source stands for, with its assembler's nops.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph
from pysched.timing.path cimport Path


cdef struct WordOrigin:
    int32_t instruction    # that the word is part of, or a nop beside
    int32_t block, entry   # that instruction's block and its place there, if the code has blocks
    bint is_filler         # the assembler added it

cdef struct BlockSpan:
    int32_t block
    int32_t first, end     # its words


cdef class MachineCode(Path):
    cdef Graph graph       # None for a straight line
    cdef WordOrigin *origins
    cdef BlockSpan *spans
    cdef int32_t origin_count, origin_room, span_count, span_room

    cdef void charge(self, const BlockSpan *span, int32_t successor) noexcept


cpdef MachineCode code_of(Graph graph, blocks)

# Giving one value another register. A value is a web: the writes and reads of a register that
# reach each other.

from libc.stdint cimport int32_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Block, Graph
from pysched.passes.context.editor cimport Editor
from pysched.program.program cimport Instruction


cdef enum:
    MOST_SPANS = 40

cdef struct Span:  # the value lives in `block` after the instruction at `start`; NONE is its top
    int32_t block, start

cdef struct Web:
    int unit
    int twin             # a register whose copies to and from `unit` do not count as conflicts
    RegisterSet choices  # the registers that it could take
    int32_t count, writers, budget
    Span spans[MOST_SPANS]


cdef int output_of(Graph graph, const Instruction *instruction) noexcept nogil
cdef int moved_register(Graph graph, const Instruction *instruction) noexcept nogil
cdef bint has_fixed_reads(
    Graph graph, const Block *block, const Instruction *instruction
) noexcept nogil
cdef void start_web(Web *web, int unit, RegisterSet choices, int twin) noexcept nogil
cdef bint add_writer(
    Graph graph, Web *web, int32_t block, int32_t index, RegisterSet live_after
) noexcept nogil
cdef bint add_reaching(Graph graph, Web *web, int32_t block, int32_t index) noexcept nogil
cdef bint complete_web(Graph graph, Web *web) noexcept nogil
cdef bint web_of(
    Graph graph, Web *web, int32_t block, int32_t index, RegisterSet live_after, RegisterSet choices
) noexcept nogil
cdef int rename_web(Editor editor, const Web *web, int new) except -1 nogil

# Giving one value another register. A value is what an instruction writes, with its readers; it can
# be renamed as long as it flows only into blocks that have no other way in.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph
from pysched.passes.editor cimport Editor
from pysched.program.program cimport Instruction
from pysched.tables.registers cimport RegisterSet


cdef int output_of(Graph graph, const Instruction *instruction) noexcept nogil
cdef bint free_registers(
    Graph graph, int32_t block, int32_t index, RegisterSet live_after, RegisterSet *choices
) noexcept nogil
cdef int rename_value(Editor editor, int32_t block, int32_t index, int new) except -1 nogil

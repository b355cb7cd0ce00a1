from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph
from pysched.program.program cimport Instruction


cdef int wipes_registers(Graph graph, int32_t function) except -1 nogil
cdef bint names_protector(Graph graph, const Instruction *instruction) noexcept nogil

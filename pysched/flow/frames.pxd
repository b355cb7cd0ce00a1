from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Function, Graph
from pysched.program.program cimport Instruction


cdef int find_frames(Graph graph) except -1
cdef RegisterSet saved_or_restored(Graph graph, const Instruction *access) noexcept nogil
cdef RegisterSet merely_saved(Graph graph, const Function *function) noexcept nogil
cdef bint sets_frame_pointer(Graph graph, const Instruction *instruction) noexcept nogil

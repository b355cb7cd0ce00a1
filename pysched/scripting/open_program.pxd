from libc.stdint cimport int32_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Block, Graph
from pysched.passes.context.block_scheduler cimport Context
from pysched.program.program cimport Instruction, Program


cdef class OpenProgram:
    cdef readonly Context ctx
    cdef readonly Graph graph
    cdef Program program
    cdef readonly set edited  # functions
    cdef bint has_liveness

    cdef Block *block_at(self, int32_t index) except NULL
    cdef const Instruction *instruction_at(self, int32_t number) except NULL
    cdef list register_names(self, RegisterSet units, int spelling)
    cdef Block *start_edit(self, int32_t index) except NULL

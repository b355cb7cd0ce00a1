from pysched.program.program cimport Instruction, Program
from pysched.tables.storage cimport Buffer, Text


cdef int spell(
    Program program, const Instruction *instruction, Text gap, Text comma, Buffer out
) except -1 nogil

from libc.stdint cimport int32_t, int64_t

from pysched.base.storage cimport Buffer, Text
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport OperandRule, Target


cdef int spell(
    Program program, const Instruction *instruction, Text gap, Text comma, Buffer out
) except -1 nogil
cdef int32_t keyword_for(Target target, const OperandRule *rule, int64_t value) noexcept nogil

# From a mnemonic and its arguments to machine instructions, through the target's forms.

from libc.stdint cimport int32_t, uint32_t

from pysched.asm.expressions cimport Parser
from pysched.asm.operands cimport Argument
from pysched.program.program cimport Instruction, Program
from pysched.tables.storage cimport Text
from pysched.tables.target cimport Target


cdef enum:
    MAX_PARTS = 48


cdef class Matcher:
    cdef Program program
    cdef Target target
    cdef Parser parser
    cdef Instruction parts[MAX_PARTS]
    cdef int part_count
    cdef uint32_t modes, flags
    cdef bint lenient  # take a symbol for a constant that is defined later

    cdef int32_t read(self, int32_t mnemonic, Text operands) except -2 nogil
    cdef int32_t read_unknown(self, Text operands) except -1 nogil
    cdef int32_t expand(
        self, int32_t mnemonic, Argument *arguments, int count, int depth
    ) except -2 nogil

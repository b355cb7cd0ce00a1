# The output, line by line. It gives back source passages whole when none of their statements moved,
# and keeps the assembler in the modes that each line needs.

from libc.stdint cimport int32_t, uint32_t

from pysched.base.storage cimport Buffer, Text
from pysched.program.program cimport Instruction, Program
from pysched.reader.dialect cimport Dialect


cdef class Lines:
    cdef Program program
    cdef Dialect dialect
    cdef Buffer out
    cdef Text ending
    cdef bint keeps_passages
    cdef int32_t run_first, run_count  # statements of one passage that are held back
    cdef uint32_t modes                # that the assembler is in, by what has been written

    cdef int statement(self, int32_t index) except -1 nogil
    cdef int instruction(self, const Instruction *instruction) except -1 nogil
    cdef int begin_line(self) except -1 nogil
    cdef int end_line(self) except -1 nogil
    cdef int nop(self) except -1 nogil
    cdef int label(self, int32_t symbol) except -1 nogil
    cdef int set_modes(self, uint32_t modes, uint32_t which) except -1 nogil
    cdef bytes finish(self)

# Writing `.loc` lines so that each instruction keeps its row of the line table, wherever it goes.

from libc.stdint cimport int32_t

from pysched.base.storage cimport Text
from pysched.printer.writer cimport Lines
from pysched.program.program cimport Instruction, Program
from pysched.reader.markers cimport SourceLine


cdef struct TableRow:
    int32_t statement  # the `.loc`, or NONE
    Text is_stmt, isa  # the values of the two options that last until another `.loc` changes them


cdef class LineTable:
    cdef Program program
    cdef Lines lines
    cdef TableRow *rows         # by statement: the one in force in the source; NULL without `.loc`
    cdef int32_t *in_force     # by section: the `.loc` in force in the output
    cdef TableRow latest        # of the output, in any section
    cdef int32_t next_file     # every numbered `.file` before this statement has been written
    cdef SourceLine *origins   # by statement, if the source's own lines are to be listed
    cdef SourceLine listed

    cdef int list_source(self) except -1
    cdef int write(self, int32_t index) except -1 nogil
    cdef int locate(self, const Instruction *instruction) except -1 nogil


cdef bint brings_own_lines(Program program) noexcept nogil

# Keeping line tables right, and dropping the variable locations that scheduling has made false.

from libc.stdint cimport int32_t

from pysched.emit.lines cimport Lines
from pysched.flow.graph cimport Graph
from pysched.program.program cimport Instruction, Program


cdef class DebugData:
    cdef Graph graph
    cdef Program program
    cdef Lines lines
    cdef int32_t *line_of      # by statement: the `.loc` in force in the source; NULL if none is
    cdef int32_t current_line  # the `.loc` in force in the output
    cdef char *is_stale        # by symbol: a label inside a function that has changed
    cdef char *lists_locations  # by section
    cdef int32_t range_start   # the statement that began a stale range, until its end is written

    cdef int start(self) except -1 nogil
    cdef int write(self, int32_t index) except -1 nogil
    cdef int locate(self, const Instruction *instruction) except -1 nogil

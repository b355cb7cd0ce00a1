from libc.stdint cimport int32_t

from pysched.program.program cimport Instruction, Program


cdef class Words:
    # Machine instructions, with macros expanded and the assembler's nops put in. A Timer points
    # into them, so none is added once one exists.
    cdef Program program
    cdef Instruction nop
    cdef str nop_text
    cdef Instruction *words
    cdef int32_t count, room
    cdef object place_of
    cdef readonly list places  # the line, place and text of each

    cdef int add(self, int32_t index) except -1
    cdef int add_nops(self, int count, int32_t near) except -1
    cdef int add_place(self, int32_t index, str text) except -1

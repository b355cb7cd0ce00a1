# The rows of the DWARF line table.

from libc.stdint cimport int32_t, uint8_t

from pysched.assembler.state cimport Assembly, Position


cdef struct LineRow:
    Position place
    int32_t file, line, column, discriminator, isa
    int32_t view      # the symbol that gets its view number
    uint8_t flags


cdef class LineProgram:
    cdef Assembly unit
    cdef LineRow current
    cdef bint is_waiting      # `current` goes to the next instruction
    cdef LineRow *rows
    cdef readonly int32_t count, highest_file
    cdef int32_t room
    cdef int32_t settled      # the rows before this belong to earlier instructions
    cdef int32_t *order       # by section and address

    cdef int read(self) except -1 nogil
    cdef void expect(self, int32_t file, int32_t line) noexcept nogil
    cdef int add_row(self) except -1 nogil
    cdef void move_back(self, int distance) noexcept nogil
    cdef int number_views(self) except -1 nogil

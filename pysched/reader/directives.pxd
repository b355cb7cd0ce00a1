# What directives tell about sections, symbols and modes.

from libc.stdint cimport int32_t, uint16_t

from pysched.base.storage cimport Buffer, NameTable, Text
from pysched.program.program cimport Program
from pysched.reader.dialect cimport Dialect, Directive
from pysched.reader.expressions cimport Parser


cdef struct SectionPair:
    int32_t current, previous

cdef struct SavedModes:
    uint16_t modes
    int32_t temporary


cdef class Directives:
    # Each method fills in `parser.statement`, which also carries the section and modes onward.
    cdef Program program
    cdef Parser parser
    cdef Dialect dialect
    cdef NameTable section_keys
    cdef Buffer key
    cdef int32_t previous_section
    cdef SectionPair *section_stack
    cdef SavedModes *mode_stack
    cdef int32_t section_depth, section_room, mode_depth, mode_room
    cdef list variants        # see `pysched.tables.variants`; the last holds, the others are pushed
    cdef const char *forms    # its table
    cdef bint has_extensions

    cdef int read(self, const Directive *directive, Text operands) except -1 nogil
    cdef int assign(self, Text name, Text operands) except -1 nogil
    cdef int change_modes(self, str change) except -1
    cdef int label(self, Text name) except -1 nogil


cdef int read_strings(Parser parser, Text directive, Buffer letters) except -2 nogil

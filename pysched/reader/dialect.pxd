# The directives of GNU as and of one target, by name. Threads may share a Dialect.

from libc.stdint cimport int32_t, uint32_t

from pysched.base.storage cimport Arena, NameTable, Text
from pysched.tables.target cimport Target


cdef enum Action:
    # The reader does these itself.
    IF_NONZERO, IF_ZERO, IF_NEGATIVE, IF_NOT_POSITIVE, IF_POSITIVE, IF_NOT_NEGATIVE
    IF_DEFINED, IF_UNDEFINED, IF_BLANK, IF_NOT_BLANK, IF_SAME, IF_DIFFERENT
    ELSE_IF, OTHERWISE, END_IF
    REPEAT, REPEAT_WORDS, REPEAT_LETTERS, END_REPEAT
    MACRO, END_MACRO, EXIT_MACRO, PURGE_MACRO, ALTERNATE_SYNTAX, USUAL_SYNTAX
    INCLUDE, RAISE_ERROR, END_OF_FILE, PUT_NOPS
    # These become statements.
    ENTER_SECTION, NAMED_SECTION, PUSH_SECTION, POP_SECTION, PREVIOUS_SECTION, STRUCTURE, SUBSECTION
    ASSIGN, EXPORT, EXPORT_WEAKLY, SET_TYPE, START_FUNCTION, IDENTIFY
    STORE_VALUES, STORE_BYTES, ALIGN, SET_ORIGIN, LOCATE, DESCRIBE_FRAME, RELOCATE, DESCRIBE
    UNLISTED

cdef enum StackUse:
    KEEP_STACK, PUSH_MODES, POP_MODES

cdef struct Directive:
    Action action
    int32_t width       # of each value
    Text section        # that it enters
    bint may_switch     # with some operands, it changes modes
    bint settles        # the assembler pads open hazards before it

cdef struct Switch:
    uint32_t sets, clears
    StackUse stack
    Text text


cdef class Dialect:
    cdef Arena arena
    cdef NameTable names, switch_names  # the latter by "directive operand"
    cdef Directive *directives
    cdef Switch *switches
    cdef int32_t switch_count
    cdef Directive unlisted, frame
    cdef object interpret
    cdef Text *local_prefixes
    cdef int32_t prefix_count
    cdef char comment
    cdef Text nop

    cdef const Directive *find(self, Text name) noexcept nogil
    cdef int32_t find_switch(self, Text statement) noexcept nogil
    cdef bint is_local(self, Text name) noexcept nogil


cdef Dialect dialect_of(Target target)

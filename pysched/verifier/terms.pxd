from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint8_t

from pysched.base.registers cimport MAX_UNITS
from pysched.base.storage cimport Arena
from pysched.tables.target cimport ADD, EQ, LT, LTU, NUMBER, REMU


cdef enum:  # a term's kind is an Operator or one of these, each with its code and its arguments
    REGISTER = 40  # unit
    HISTORY        # which one
    CELL           # slot; in a Word's `copies`, an address instead
    OFFSET         # addend; base
    NOTHING
    JUNK           # the callee that left it. It is equal to no value of the original
    STACK          # the stack pointer on entry
    ENTRY          # unit: its value on entry
    COUNTER        # the program counter
    LINK           # the history so far
    SYMBOL         # name
    EXPRESSION     # the assembler's operator; both sides
    PART           # modifier and anchors; the value
    LOW            # likewise, for the part that completes an address
    ADDRESS        # both modifiers; the symbol and a shift
    UNKNOWN
    JOINED         # any terms
    OPERANDS       # two, in either order
    PIECE          # index; a value that spans registers
    MERGE          # a partial load: its name, and which argument it keeps some of
    RELOCATED      # the word; its result
    RESULT         # unit; the call after which it is read
    CALL           # the address of its Call
    ACCESS         # what; the history, and an address, a value and a floor, or else its operands
    LOADED         # the access
    PUT            # slot; the history and a value
    FETCH          # slot; the history
    WRITE          # size; the history, an address, a value and a floor
    READ           # size; the history and an address
    NOTE           # what; the history, an operand, and perhaps a floor
    FLOOR          # whether the frame has leaked; the stack pointer
    CONSTANT       # size; the address of a literal
    EARLIER        # a history, less its last effect

cdef enum:  # flags
    OPEN = 1    # it has leaves
    CALLED = 2  # it depends on a call in its own trace, so it has no meaning before that

cdef enum:
    HISTORIES = 4
    MERGED_PLACES = 1024  # the code of a MERGE is so many times its name's, plus the place
    NO_OFFSET = -0x7FFFFFFF

cdef struct TermNode:
    uint8_t kind, flags
    uint16_t count
    int32_t depth
    uint32_t visit       # the latest search that came here
    uint32_t stamp       # the trace for which `image` is its substitute
    int64_t code         # a number, or what `Terms.code_of` gave for an object
    TermNode *image
    void *view           # its Symbolic, once Python has asked for it
    TermNode **args

ctypedef TermNode *TermRef


cdef class Terms


cdef class Symbolic:
    cdef TermRef term
    cdef Terms terms
    cdef readonly str op
    cdef readonly object detail
    cdef tuple _args


cdef class Terms:
    # Terms with no flags belong to the `root`, as do all views. Each routine has a small table
    # and an arena for the rest, so none of its views may be looked at once it has dropped them.
    cdef readonly int bits
    cdef public int64_t effort  # how many more terms may be asked for
    cdef Terms root
    cdef Arena arena
    cdef TermRef *table
    cdef size_t mask, count
    cdef TermRef *stacked  # arguments that are being gathered
    cdef int32_t stacked_count, stacked_room
    cdef TermRef *found    # what `search` has found
    cdef int32_t found_count, found_room
    cdef uint32_t visits, stamps
    cdef list views, subjects
    cdef dict codes, _operators
    cdef TermRef *registers
    cdef TermRef histories[HISTORIES]
    cdef TermRef no_bits, no_value, entry_stack

    cdef TermRef made(self, int kind, int64_t code, const TermRef *args, int count) except NULL
    cdef TermRef fresh(self, int kind, int64_t code, const TermRef *args, int count) except NULL
    cdef TermRef leaf(self, int kind, int64_t code) except NULL
    cdef TermRef unary(self, int kind, int64_t code, TermRef arg) except NULL
    cdef TermRef pair(self, int kind, int64_t code, TermRef left, TermRef right) except NULL
    cdef TermRef constant(self, int64_t value) except NULL
    cdef TermRef register_at(self, int unit) except NULL
    cdef TermRef shifted(self, TermRef term, int64_t amount) except NULL
    cdef TermRef operated(self, int kind, TermRef left, TermRef right) except NULL
    cdef int push(self, TermRef term) except -1
    cdef TermRef gathered(self, int kind, int64_t code, int count) except NULL
    cdef int outcome(self, TermRef term) noexcept
    cdef int32_t search(self, TermRef term) except -1
    cdef int64_t code_of(self, subject) except -1
    cdef object subject_of(self, TermRef term)
    cdef Symbolic view(self, TermRef term)


cdef int kind_named(str op) except -2
cpdef list subterms(Symbolic term)


cdef inline bint is_leaf(TermRef term) noexcept:
    return REGISTER <= term.kind <= CELL


cdef inline bint is_operator(int kind) noexcept:
    return <int>ADD <= kind <= <int>REMU


cdef inline bint is_comparison(TermRef term) noexcept:
    return term.kind == EQ or term.kind == LT or term.kind == LTU


cdef inline bint is_movable(TermRef term) noexcept:
    return term.kind == PUT or term.kind == WRITE or term.kind == NOTE


cdef bint commutes(int kind) noexcept


cdef inline int64_t addend_of(TermRef term) noexcept:
    return term.code if term.kind == OFFSET or term.kind == NUMBER else 0


cdef inline TermRef base_of(Terms terms, TermRef term) noexcept:
    """A number's base is zero."""
    return term.args[0] if term.kind == OFFSET else terms.no_bits if term.kind == NUMBER else term


cdef inline int32_t frame_offset(TermRef term) noexcept:
    """Return the distance from the stack pointer on entry, or NO_OFFSET."""
    if term.kind == OFFSET and term.args[0].kind == STACK and NO_OFFSET < term.code < 0x7FFFFF00:
        return <int32_t>term.code
    return 0 if term.kind == STACK else NO_OFFSET


cdef inline int32_t depth_in_frame(TermRef term) noexcept:
    """Like `frame_offset`, but zero for what does not point into the frame."""
    cdef int32_t offset = frame_offset(term)
    return 0 if offset == NO_OFFSET else offset


# A slot is an offset from the stack pointer on entry and a size, in one number.
cdef inline int64_t slot_at(int64_t offset, int size) noexcept:
    return offset * 256 + size


cdef inline int64_t slot_start(int64_t slot) noexcept:
    return slot >> 8


cdef inline int64_t slot_end(int64_t slot) noexcept:
    return (slot >> 8) + (slot & 255)
cdef Symbolic symbol_named(Terms terms, str name)

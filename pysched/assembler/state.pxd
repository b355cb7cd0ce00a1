# One file on its way to machine code.
#
# Each subsection is a Stream of fixed bytes, with Gaps between them whose sizes depend on the
# layout. A Position stays valid while gaps change, so only `layout` ever deals with that.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from pysched.base.registers cimport NONE, RegisterSet
from pysched.base.storage cimport Buffer, NameTable, Text, reserve, store
from pysched.program.program cimport Expr, Instruction, Program
from pysched.reader.expressions cimport Parser
from pysched.tables.target cimport OperandRule, Target


cdef enum:
    LARGEST_OUTPUT = 1 << 28  # of all sections with contents together
    UNDEFINED = -1             # in place of a section
    ABSOLUTE = -2
    COMMON = -3

cdef enum:  # as in ELF
    NO_BITS = 8
    EXECUTABLE = 4
    MERGED = 0x10
    GROUPED = 0x200
    THREAD_LOCAL = 0x400

cdef enum SymbolType:  # as in ELF
    UNTYPED, OBJECT, FUNCTION, SECTION, FILE, SHARED, THREAD_OBJECT, INDIRECT_FUNCTION = 10

cdef struct Position:
    int32_t stream, offset
    int32_t gap  # the last one before it

cdef struct Stream:
    char *data
    int32_t length, room
    int32_t section, subsection
    int32_t next                # in its section
    int32_t first_gap, last_gap
    int32_t run, run_start      # a run of bytes that no linker shortens, and its offset
    int32_t cuts                # places so far at which the linker may remove bytes
    int64_t base

cdef struct SectionState:
    int64_t size, padded_size, alignment
    uint64_t flags
    int32_t type
    int32_t first_stream
    int32_t symbol
    int32_t last_marker
    int32_t dialect             # the code marker that it last named in full

cdef enum GapKind:
    ALIGN_DATA, ALIGN_CODE, SPACE, ORIGIN, UNSIGNED_LEB, SIGNED_LEB, BRANCH

cdef struct Gap:
    GapKind kind
    Position place
    int32_t next, statement
    int64_t size
    int64_t total               # with all earlier gaps of its stream
    Expr value                  # alignment, count, address, number or destination
    int64_t fill, limit
    int32_t fill_width
    int32_t fixup               # of a branch
    const Instruction *branch
    const OperandRule *plain    # its reach, and that of its short form if it has one
    const OperandRule *brief
    uint8_t plain_size, brief_size, longest

cdef enum Use:  # of a relocation; those from zero up are modifiers
    DATA = -1, DISTANCE = -2, ADD = -3, SUB = -4, SET = -5, RELAX = -6, ALIGN = -7, NAMED = -8
    SET_LEB = -9, SUB_LEB = -10

cdef enum Part:
    WHOLE, HIGH, LOW, BOTH

cdef struct Kind:  # a `pysched.isa.objects.Relocation`
    int32_t number, use, width
    uint64_t field              # the bits of its operand, or 0 for any
    uint32_t modes
    Part part
    bint is_absolute, from_pc, from_got, from_thread, relaxable, stored, keeps_symbol, paired

cdef struct Fixup:  # a value that goes into bytes, or into a relocation
    Position place
    Expr value
    Expr spot                   # where `.reloc` puts it; a constant if it is not one
    const OperandRule *rule     # NULL in data
    int32_t kind                # NONE if the value decides
    int32_t statement
    uint8_t width
    uint8_t is_relaxable

cdef struct SymbolEntry:  # what the object knows of a Program's symbol
    Position place                 # with no stream unless it is a label
    int32_t section             # of one that has no place
    int32_t run, run_offset
    int32_t cuts                # of its stream, before it
    int32_t size_statement      # that gave `size`
    int32_t instance            # of a numbered label
    int32_t index               # in the symbol table
    int32_t previous            # of a marker, in its section
    int64_t value
    Expr size
    uint8_t type, other
    uint8_t is_declared, is_local, is_unique, is_relocated, is_weak_alias, is_weakly_used

cdef struct SymbolSum:  # constant + plus - minus, whose symbols are addresses or undefined
    int64_t constant
    int32_t plus, minus


cdef class Assembly:
    cdef readonly Program program
    cdef readonly object format   # the pysched.isa.objects.ObjectFormat
    cdef readonly list warnings
    cdef readonly list remarks    # what GNU as would not say
    cdef public list include_paths
    cdef readonly list embedded   # the paths that `.incbin` read
    cdef public int32_t frame_section  # the one whose distances never change in the linker
    cdef public object zeros_for  # gives the section for a local common symbol of some size
    cdef Target target
    cdef Parser parser
    cdef Buffer letters           # of the string being read
    cdef int32_t statement        # the one that errors point at
    cdef int64_t stored           # bytes in all streams
    cdef bint is_big_endian, has_addends, linker_relaxes, marks_code
    cdef bint keeps_locals, strips_absolute
    cdef int low_bits, branch_bias, nop_size
    cdef uint64_t nops[9]         # by size
    cdef uint32_t nop_sizes       # one bit each
    cdef uint32_t relax_mode      # its bit, or 0
    cdef uint64_t far_jump
    cdef int32_t far_kind, far_rule
    cdef NameTable kind_names     # of relocations, and of the directives that ask for one
    cdef NameTable dialects
    cdef Text data_marker, code_marker
    cdef Text *dialect_names
    cdef int32_t dialect, dialect_count, dialect_room
    cdef RegisterSet *touched     # by the instructions of each row
    cdef uint8_t *forms_used
    cdef uint8_t *ends_run        # by row: it can hold a high part, so GNU as takes it to shrink
    cdef readonly uint32_t modes_seen, modes_missed, final_modes
    cdef bint ignores_cuts        # the current evaluation may use distances that relaxing changes
    cdef int64_t steps            # left to the current evaluation

    cdef Kind *kinds
    cdef Stream *streams
    cdef SectionState *sections
    cdef Gap *gaps
    cdef Fixup *fixups
    cdef SymbolEntry *entries
    cdef int32_t *pending         # labels that move on with padding
    cdef public int32_t stream    # the current one
    cdef int32_t kind_count, stream_count, section_count, gap_count, fixup_count, entry_count
    cdef int32_t stream_room, section_room, gap_room, fixup_room, entry_room
    cdef int32_t pending_count, pending_room, run_count

    cdef int fail(self, const char *message, Text subject) except -1 nogil
    cdef int fail_with(self, const char *message, int64_t number) except -1 nogil
    cdef int warn(self, const char *message, Text subject) except -1 nogil
    cdef SymbolEntry *entry(self, int32_t symbol) except NULL nogil
    cdef int bind(self, int32_t symbol) except -1 nogil
    cdef int bind_dots(self, const Expr *value) except -1 nogil
    cdef int move_labels(self) except -1 nogil
    cdef int32_t new_label(self, Text name) except -1 nogil
    cdef int32_t label_at(self, Position place) except -1 nogil
    cdef int mark(self, bint is_code, bint is_padding) except -1 nogil
    cdef Gap *add_gap(self, GapKind kind, Expr value) except NULL nogil
    cdef Fixup *add_fixup(self, Expr value, int32_t kind, int width) except NULL nogil
    cdef void end_run(self) noexcept nogil
    cdef int32_t find_kind(self, int use, int width) noexcept nogil
    cdef int32_t kind_for(self, const OperandRule *rule, int modifier) noexcept nogil
    cdef void write_nops(self, char *out, int64_t size) noexcept nogil
    cdef int32_t stream_of(self, int32_t section, int32_t subsection) except -1 nogil


cdef inline Position here(Assembly unit) noexcept nogil:
    cdef const Stream *stream = &unit.streams[unit.stream]
    return Position(unit.stream, stream.length, stream.last_gap)


cdef inline SectionState *current_section(Assembly unit) noexcept nogil:
    return &unit.sections[unit.streams[unit.stream].section]


cdef inline int64_t address_of(Assembly unit, Position place) noexcept nogil:
    """Return the offset of `place` in its section, as the gaps stand."""
    cdef int64_t fixed = unit.streams[place.stream].base + place.offset
    return fixed if place.gap == NONE else fixed + unit.gaps[place.gap].total


cdef inline char *extend(Assembly unit, Py_ssize_t size) except NULL nogil:
    """Add `size` bytes to the current stream, for the caller to fill."""
    cdef Stream *stream = &unit.streams[unit.stream]
    unit.stored += size
    if unit.stored > LARGEST_OUTPUT:
        unit.fail_with("the output is over the limit of 256 MiB", 0)
    reserve(&stream.data, &stream.room, stream.length + size + 1, 1)
    stream.length += size
    return stream.data + stream.length - size


cdef inline int put(Assembly unit, uint64_t value, int width) except -1 nogil:
    cdef char *out = extend(unit, width)
    if width == 4 and not unit.is_big_endian:  # with constants, the compiler makes one store of it
        store(out, value, 4, False)
    else:
        store(out, value, width, unit.is_big_endian)
    return 0


cdef inline int write_leb(char *out, int64_t value, bint is_signed) noexcept nogil:
    """Write at most ten bytes of LEB128, and return how many."""
    cdef int count = 0
    cdef bint goes_on = True
    while goes_on:
        out[count] = value & 127
        value = value >> 7 if is_signed else <int64_t>(<uint64_t>value >> 7)
        goes_on = value != (-1 if is_signed and out[count] & 64 else 0)
        out[count] |= 128 if goes_on else 0
        count += 1
    return count


cdef inline int put_leb(Assembly unit, int64_t value, bint is_signed) except -1 nogil:
    cdef int count = write_leb(extend(unit, 10), value, is_signed)
    unit.streams[unit.stream].length -= 10 - count
    return 0


cdef inline Expr symbol_plus(int32_t symbol, int64_t constant) noexcept nogil:
    return Expr(constant, symbol, NONE)


cdef int32_t difference(Assembly unit, int32_t plus, int32_t minus) except -1 nogil

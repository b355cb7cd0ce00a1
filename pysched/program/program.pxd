# An assembly file as flat arrays. An index into one is a stable id, and NONE is absent. Arrays move
# when they grow, so a pointer into one dies at the next `add_...`. The Program owns all its text.

from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t

from pysched.base.registers cimport RegisterSet
from pysched.base.storage cimport Arena, NameTable, Text
from pysched.tables.target cimport MAX_OPERANDS, Operator, Target


cdef enum:
    HERE = -2  # as a symbol, in a part of a macro: that part's own address

cdef struct Expr:  # constant + symbol + node
    int64_t constant
    int32_t symbol
    int32_t node

cdef struct Node:  # an operation that cannot be folded before addresses are known
    Operator operator
    Expr left, right

cdef struct Reference:  # the one operand of an instruction that is not a plain number or register
    Expr value
    Text text          # as written, modifier included
    int32_t modifier
    int32_t position   # among the row's operands; NONE in a macro of several parts

cdef enum StatementKind:
    COMMENT            # or a blank line
    LABEL              # subject: the symbol. `name = .` is one too
    INSTRUCTION        # subject: the instruction. count: 1 if it is written as data
    ASSIGNMENT         # subject: the symbol
    SECTION_CHANGE
    MODE_CHANGE        # subject: the mode bits that it sets or clears; NONE for push and pop
    VALUES             # `.word` and its kin. subject and count: a run of `values`
    BYTES              # strings, floating-point numbers, `.space`, `.incbin`. count: its size, or
    #                    NONE. subject, if it repeats: three `values`, for times, width and filling
    ALIGNMENT          # subject: to how many bytes, or NONE. count: the most that it skips, or 0
    ORIGIN             # `.org`
    SOURCE_LINE        # `.loc`
    CALL_FRAME         # `.cfi_*`
    RELOCATION         # `.reloc`. subject: the label that it names
    NOTE               # describes code or symbols without changing any: `.globl`, `.size`, `.file`
    DEFINITION         # a whole `.macro` ... `.endm`, or `.purgem`
    OTHER_DIRECTIVE

cdef struct Statement:
    Text raw           # with its indentation and comment, without the line's end
    Text text          # the code alone; comments inside it are blanked
    int32_t line, column, file
    int32_t section
    int32_t passage    # NONE if `raw` is a whole line of the main file
    int32_t subject, count
    uint16_t modes     # those in force after it
    uint8_t kind       # a StatementKind
    uint8_t is_inline  # between #APP and #NO_APP

cdef struct Passage:  # source lines that gave any number of statements: `a; b`, a macro call, `.if`
    Text raw
    int32_t first, count

cdef enum:  # instruction flags, after the row flags of target.pxd
    IS_NOP = 1 << 16
    RETURNS = 1 << 17
    FIXED_OPERANDS = 1 << 18    # it can only be printed as it was written
    NEEDS_LAYOUT = 1 << 19      # it depends on where instructions lie
    UNRESOLVED = 1 << 20        # an operand is a constant whose value is not known yet
    HIDES_CALL = 1 << 21        # a macro that calls and then goes on
    REWRITTEN = 1 << 22         # its operands have changed, so it is printed from its row
    STAYS_IN_BLOCK = 1 << 23
    SWAPPED = 1 << 24           # reorder mode: the assembler moves it into the next one's slot
    DROPPED = 1 << 25           # no block holds it: a filler nop, or what a pass deleted
    IS_COPY = 1 << 26           # a pass made it; its statement belongs to the original
    SAVES = 1 << 27             # it saves or restores a preserved register, or sets up the frame
    ANCHORED = 1 << 28          # a label or a `.reloc` names it, and moves with it
    AS_WRITTEN = 1 << 29        # an assembler does not pad, swap or shorten it
    RESTORES = 1 << 30          # it loads a saved register back, for the function's exit
    MAY_SHRINK = 1 << 31        # a macro that has fewer words where its symbol is small data

cdef enum MemoryClass:  # what an access may touch; set by `pysched.flow.frames`
    ANY_MEMORY
    OUTSIDE_FRAME      # anything but this function's frame
    READ_ONLY_MEMORY   # at a constant address inside a read-only object
    SHARED_FRAME       # at `frame_offset`; pointers may reach it too
    PRIVATE_FRAME      # at `frame_offset`; no pointer can reach it

cdef struct Instruction:
    RegisterSet uses, defs          # without the zero register
    uint64_t opens, closes          # hazards, as in its row
    int32_t operand[MAX_OPERANDS]   # by the row's positions: a unit or a number
    uint32_t flags
    int32_t statement
    int32_t reference
    int32_t first_part              # a macro of several instructions is scheduled as one, and has
    int32_t frame_offset            # its expansion in `parts`; its row is that of the last
    uint32_t origins                # the base pointers that its address may come from, hashed
    int16_t row, form, timing       # `form` is the one that it was written in
    uint16_t modes
    uint8_t part_count              # 0 unless it is such a macro
    uint8_t size                    # bytes, at most 255
    uint8_t spelling                # of its registers
    uint8_t padding                 # nops that go before it
    uint8_t region                  # a MemoryClass
    uint8_t is_short_if_near        # a jump whose registers fit a short encoding
    uint8_t keeps_stack             # it sets the stack pointer to the value that it has
    uint8_t former_output           # while a pass renames it: the register that it wrote before

cdef enum:  # symbol flags
    GLOBAL = 1 << 0
    WEAK = 1 << 1
    FUNCTION = 1 << 2
    TEMPORARY = 1 << 3          # it stays out of the symbol table
    NUMBERED = 1 << 4           # one definition of a label such as `1:`, or one use of `.`
    ASSIGNED = 1 << 5           # it has a `value` and is no label
    JUMPED_TO = 1 << 6
    CALLED = 1 << 7
    TAKEN_BY_CODE = 1 << 8      # an instruction uses its address
    TAKEN_BY_DATA = 1 << 9      # data or an assignment does, outside debug sections
    TAKEN_WITH_OFFSET = 1 << 10
    ANCHOR = 1 << 11            # it names the next instruction, and moves with it
    IRREGULAR = 1 << 12         # a function that does not follow the calling convention
    PINS = 1 << 13              # an instruction that names it stays in place
    REASSIGNED = 1 << 14        # `value` is only its latest
    OBJECT = 1 << 15            # it is declared to be data

cdef struct Symbol:
    Text name
    Expr value
    int32_t statement  # where it is defined
    uint32_t flags

cdef enum:  # section flags
    CODE_SECTION = 1 << 0
    READ_ONLY_SECTION = 1 << 1
    DEBUG_SECTION = 1 << 2

cdef struct Section:  # each subsection and each member of a group is one of its own
    Text name
    uint32_t flags
    int32_t whole      # the Section that is its subsection 0
    int32_t subsection


cdef class Program:
    cdef readonly Target target
    cdef readonly bytes source
    cdef readonly list files  # their names; the main file is first
    cdef Arena arena
    cdef readonly bint is_compiler_output  # it may choose a policy, and never makes a change legal
    cdef bint must_expand  # all macros and conditions: `\@` and `.ifdef` depend on their order

    cdef Statement *statements
    cdef Passage *passages
    cdef Instruction *instructions  # in source order, and then those that passes made
    cdef Instruction *parts
    cdef Reference *references
    cdef Expr *values
    cdef Node *nodes
    cdef Symbol *symbols
    cdef Section *sections
    cdef NameTable symbol_names

    cdef readonly int32_t statement_count, instruction_count, symbol_count
    cdef int32_t passage_count, part_count, reference_count, value_count, node_count, section_count
    cdef int32_t statement_room, instruction_room, symbol_room
    cdef int32_t passage_room, part_room, reference_room, value_room, node_room, section_room

    cdef int32_t add_statement(self, const Statement *statement) except -1 nogil
    cdef int32_t add_passage(self, Passage passage) except -1 nogil
    cdef int32_t add_instruction(self, Instruction instruction) except -1 nogil
    cdef int32_t add_part(self, const Instruction *part) except -1 nogil
    cdef int32_t add_reference(self, Reference reference) except -1 nogil
    cdef int32_t add_value(self, Expr value) except -1 nogil
    cdef int32_t add_node(self, Node node) except -1 nogil
    cdef int32_t add_section(self, Section section) except -1 nogil
    cdef int32_t add_symbol(self, Text name, uint32_t flags) except -1 nogil
    cdef int32_t symbol_named(self, Text name) except -1 nogil
    cdef void flag_symbol(self, int32_t symbol, uint32_t flags) noexcept nogil
    cdef int32_t label_behind(self, int32_t symbol) noexcept nogil
    cdef bint is_weak(self, int32_t symbol) noexcept nogil
    cdef bint resolve(self, Expr *value) noexcept nogil
    cdef int32_t *assembly_order(self) except NULL
    cdef int32_t symbol_of(self, const Instruction *instruction) noexcept nogil


cdef inline Expr constant_value(int64_t constant) noexcept nogil:
    return Expr(constant, -1, -1)


cdef inline bint is_constant(const Expr *value) noexcept nogil:
    return value.symbol == -1 and value.node == -1


cdef inline bint is_raw_word(const Statement *statement) noexcept nogil:
    return statement.kind == INSTRUCTION and statement.count != 0


cdef inline int word_count(const Instruction *instruction) noexcept nogil:
    return instruction.part_count or 1


cdef inline const Instruction *parts_of(
    Program program, const Instruction *instruction
) noexcept nogil:
    """Return the `word_count` machine instructions that `instruction` stands for."""
    if instruction.part_count:
        return &program.parts[instruction.first_part]
    return instruction

# A target as flat arrays. `pysched.tables.compile` fills them; nothing changes them afterwards, so
# threads may share a Target. Indices into its arrays are NONE when absent.

from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint32_t, uint64_t, uint8_t

from pysched.base.registers cimport RegisterSet
from pysched.base.storage cimport Arena, NameTable, Text

# Formulas: the expressions of `pysched.isa.expression`, as trees in one flat array.

cdef enum Operator:
    NUMBER     # value
    VARIABLE   # variables[value]: an operand, or one of the slots below
    FIXED      # the register whose unit is `value`
    LOAD       # `right` bytes at `left`, zero-extended
    OPAQUE     # anything that cannot be evaluated
    SELECT     # `right` if `left`, else the term at index `value`
    ADD, SUB, MUL, AND, OR, XOR, SLL, SRL, SRA
    EQ, NE, LT, GE, LTU, GEU, BOTH, EITHER
    SEXT, ZEXT, FITS, UFITS, TRAILING_ZEROS, LEADING_ZEROS
    MULH, MULHU, MULHSU, DIV, DIVU, REM, REMU

cdef enum:
    MAX_OPERANDS = 7
    MODE_SLOT = 7      # the mode bits
    SYMBOLIC_SLOT = 8  # one bit for each operand that holds a symbol
    LOCAL_SHIFT = 8    # that bit, this much higher, says that the symbol is local
    SMALL_SHIFT = 16   # or that it is small data
    KEPT_SLOT = 9      # the first of the variables that macros keep
    MAX_KEPT = 2
    VARIABLE_SLOTS = 11

cdef struct Term:
    Operator operator
    int32_t left, right
    int64_t value


# The processor's costs and hazards.

cdef enum:
    MAX_HOLDS = 8
    MAX_INSTANCES = 64  # units of all resources together
    MAX_REPLAYS = 8
    MAX_ROTATIONS = 4
    MAX_REGIONS = 8
    FORMULA_CASES = 128  # a latency that a formula gives is below this

cdef enum Relation:
    READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, ANY_RELATION

cdef struct Timing:
    int32_t latency, micro_ops
    int32_t duration                # until its result is ready and its units are free
    bint begins_group, ends_group
    bint retires_out_of_order
    int32_t when, otherwise         # a variant's predicate, and the timing to try next
    int32_t usual                   # in a row's first timing: the one for unknown registers, or
    #                                 NONE if its immediate alone decides
    int32_t formula, by_latency     # its term, and the first of the timings for each of its values
    int32_t by_region               # of an access: the first of the timings for each region
    int32_t blocks                  # the cycles after its own in which nothing issues
    bint loads, stores
    int32_t shadow, back_to_back    # see `LoadShadow`. `shadow` is the hidden part of its wait
    int32_t hold_count
    uint64_t instances[MAX_HOLDS]   # any one of these units will do
    int32_t acquire[MAX_HOLDS]
    int32_t release[MAX_HOLDS]

cdef struct HazardRule:
    Relation relation
    int32_t gap, assembler_gap
    int32_t exempt_read
    RegisterSet registers
    bint at_exits

cdef struct ReplayRule:
    int32_t name                    # like every rule's: an index of `model.rules`
    int32_t nearest, furthest, penalty
    bint same_address

cdef struct WriteRules:             # the part that one SchedWrite has in the rules
    uint8_t causes, suffers         # one bit for each replay
    uint8_t takes_port, awaits_port

cdef struct Interlocks:
    int32_t writeback_order         # its name, or NONE
    int32_t load_shadow             # likewise
    bint overwrites_wait
    bint keeps_history              # it has any of the three below
    int32_t port_stage
    int32_t replay_count, rotation_count
    ReplayRule replays[MAX_REPLAYS]
    uint64_t rotations[MAX_ROTATIONS]  # the units of each round-robin resource

cdef struct ControlCosts:           # see `pysched.model.branch_costs`
    bint is_charged                 # if not, all below are 0
    int32_t forward[2]
    int32_t backward[2]
    int32_t jump, call, indirect, returns
    int32_t penalty, counters, counter_bits, history, targets, target_miss, return_stack

cdef struct CacheShape:             # see `pysched.model.memory_system`
    int32_t sets                    # 0 if there is no such cache
    int32_t ways, line_bits, miss, per_word, write_back
    bint partial_fill, write_allocate

cdef struct MemoryRange:
    uint64_t start, size
    int32_t load, store, fetch
    bint cached

cdef struct Costs:
    int32_t issue_width
    Timing *timings
    HazardRule *hazards
    int32_t hazard_count
    int8_t *advances                # [read * write_count + write]
    int32_t write_count
    int32_t longest_duration        # of any timing
    ControlCosts control
    CacheShape instruction_cache, data_cache
    int32_t region_count
    MemoryRange regions[MAX_REGIONS + 1]  # the first is the usual one
    bint has_advances
    int32_t rival_units             # the units up to the last that any hold can choose among
    bint has_rules                  # if not, the pipeline looks at nothing below
    Interlocks rules
    WriteRules *write_rules


# The instruction set.

cdef enum:
    MAX_PIECES = 8
    MAX_SPELLINGS = 4
    UNKNOWN_ROW = 0  # stands for data among the code, and for mnemonics that the target lacks

cdef enum:  # what a row does; an Instruction starts with its row's flags
    LOADS = 1 << 0
    STORES = 1 << 1
    JUMPS = 1 << 2        # writes pc
    CONDITIONAL = 1 << 3
    INDIRECT = 1 << 4     # jumps to a register's value
    CALLS = 1 << 5        # leaves a return address
    READS_PC = 1 << 6
    BARRIER = 1 << 7      # from here to RELEASES: see `pysched.isa.rows.TRAITS`
    PINNED = 1 << 8
    TRAPS = 1 << 9
    RAISES_FLAGS = 1 << 10
    NO_SLOT = 1 << 11
    RESUMES = 1 << 12
    RESERVES = 1 << 13
    RELEASES = 1 << 14
    LACKED = 1 << 15      # the processor does not have it

cdef enum:  # see `pysched.isa.instruction_set.MODES`; a target's own modes follow
    REORDER_MODE = 1 << 0
    MACROS_MODE = 1 << 1
    TEMPORARY_MODE = 1 << 2
    COMPRESS_MODE = 1 << 3

cdef enum OperandKind:
    REGISTER_OPERAND, IMMEDIATE_OPERAND, KEYWORD_OPERAND

cdef struct OperandRule:
    OperandKind kind
    int32_t vocabulary      # registers and keywords: the row of `word_values` that spells it
    RegisterSet allowed
    int32_t first_unit      # the unit that encodes as zero
    int32_t span            # units that a register covers
    int64_t low, high, multiple, fallback
    bint optional           # may be left out at the end, for `fallback`
    bint nonzero, is_signed, relative
    uint64_t modifiers      # one bit for each that it accepts; bit 0 is a bare symbol
    int32_t packed, unpacked  # terms over a form's operands: to its bits and back, or NONE
    int32_t piece_count
    uint8_t piece_source[MAX_PIECES]
    uint8_t piece_width[MAX_PIECES]
    uint8_t piece_position[MAX_PIECES]

cdef struct Form:  # one way of writing an instruction: an Op, a Short or a Macro
    int32_t mnemonic
    int32_t next            # the next form with this mnemonic
    int32_t operand_count
    int32_t rule[MAX_OPERANDS]
    uint32_t bases          # one bit for each operand in parentheses
    int32_t when            # a term
    int32_t row             # NONE unless it is an Op
    int32_t first_step, step_count
    int32_t pattern         # recovers its operands from its one step, where that is possible
    uint32_t flags, sets_modes
    int32_t keeps           # the variable that takes its first operand
    int32_t exact           # how many of its steps are taken as written
    bint ends_as_first      # its last step opens the hazards of its first
    bint asks_symbols       # `when` tests whether a symbol is local or small
    int32_t size            # bytes; 0 for a Macro
    uint64_t bits           # the fixed part of the word

cdef struct Template:  # one operand of a step
    int32_t source          # the macro operand whose register, word or symbol it passes on
    int32_t term            # its value, or NONE if it is `source` unchanged
    int32_t word            # the register or keyword that it names
    int32_t symbol          # the word of a symbol that it names
    int32_t modifier
    bint is_here, is_base
    bint is_register        # `term` gives a unit

cdef struct MacroStep:
    int32_t mnemonic
    int32_t count
    int32_t first_template

cdef struct RowAlias:  # a row with some operands fixed or equal, which `form` can express
    int32_t form, row
    int32_t next                    # the row's next short form
    int32_t source[MAX_OPERANDS]    # for each operand of the row: the form's operand, or NONE
    int64_t fixed[MAX_OPERANDS]     # its value, where the source is NONE

cdef struct Row:  # the meaning of an Op. Fields that name an operand hold its position
    int32_t form
    uint32_t flags
    uint32_t inputs, outputs        # one bit for each register operand
    RegisterSet fixed_uses, fixed_defs
    int32_t write, timing
    int32_t read[MAX_OPERANDS]      # SchedRead of each input; 0 is the plain one
    uint64_t opens, closes, ends    # one bit for each hazard, as its first, second or interlock
    int32_t base, offset, access_bytes
    bint access_is_exact
    int32_t destination             # of a jump: the label, or the register
    int32_t condition               # of a jump: a term
    int32_t opposite                # the row that branches exactly when this one does not
    int32_t link
    int32_t addend, augend          # if all it does is `output = augend + addend`, an immediate
    int32_t commutes[2]
    int32_t result                  # the term for its one output operand
    int32_t first_short             # a pattern

cdef struct ModifierRule:  # index 0 is no modifier
    int32_t word
    int32_t value           # a term over variable 0, if a constant can be folded
    int32_t completes
    bint names_anchor

cdef struct AbiRegisters:
    int32_t stack_pointer, frame_pointer, return_address, temporary, global_pointer
    RegisterSet everything, zeros, arguments, results, preserved, reserved, clobbered


cdef class Target:
    cdef readonly object model    # the pysched.model.Model that it was compiled from
    cdef readonly object catalog  # the pysched.tables.catalog.Catalog: a name for every index
    cdef readonly dict derived    # tables that later layers build from it, once, by name
    cdef Arena arena

    cdef readonly int bits, delay_slots
    cdef Costs costs
    cdef uint32_t initial_modes
    cdef AbiRegisters abi

    cdef Term *terms
    cdef OperandRule *rules
    cdef Form *forms
    cdef MacroStep *steps
    cdef Template *templates
    cdef RowAlias *patterns
    cdef Row *rows
    cdef ModifierRule *modifiers
    cdef int32_t form_count, row_count, modifier_count

    cdef NameTable mnemonics      # to an index of `mnemonic_names` and `first_form`
    cdef Text *mnemonic_names
    cdef int32_t *first_form
    cdef NameTable words          # register names, keywords and modifiers
    cdef Text *word_names
    cdef int32_t word_count
    cdef int16_t *word_values     # [vocabulary * word_count + word]: a unit or a number
    cdef int32_t *word_units      # a unit that the word names, in any file
    cdef int32_t *word_spellings
    cdef int32_t *unit_words      # [unit * MAX_SPELLINGS + spelling]

    cdef void *allocate(self, list items, size_t size) except NULL
    cdef int32_t *numbers(self, list items) except NULL
    cdef Text *index_names(self, list names, NameTable table) except NULL


cdef inline int64_t sign_extend(int64_t value, int bits) noexcept nogil:
    return <int64_t>(<unsigned long long>value << (64 - bits)) >> (64 - bits)


cdef inline int region_at(const Costs *costs, uint64_t address) noexcept nogil:
    cdef int index
    for index in range(1, costs.region_count):
        if address - costs.regions[index].start < costs.regions[index].size:
            return index
    return 0


cdef int64_t apply(Operator operator, int64_t a, int64_t b, int bits) noexcept nogil
cdef int64_t evaluate(
    const Term *terms, int32_t root, const int64_t *variables, int bits
) noexcept nogil

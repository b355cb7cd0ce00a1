# Making and changing instructions, so that their registers, flags and size follow their operands.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport RegisterSet, has
from pysched.program.program cimport Instruction
from pysched.tables.target cimport IMMEDIATE_OPERAND, REGISTER_OPERAND, OperandRule, Target


cdef inline const OperandRule *rule_of(Target target, int row, int position) noexcept nogil:
    return &target.rules[target.forms[target.rows[row].form].rule[position]]


cdef inline bint accepts(const OperandRule *rule, int64_t operand) noexcept nogil:
    """Whether a unit or a number can be encoded."""
    if rule.kind == REGISTER_OPERAND:
        return has(&rule.allowed, <int>operand)
    return (
        rule.low <= operand <= rule.high
        and not operand & (rule.multiple - 1)
        and not (rule.nonzero and operand == 0)
    )


cdef inline bint has_nonzero_immediate(Target target, const Instruction *word) noexcept nogil:
    cdef int position
    for position in range(target.forms[target.rows[word.row].form].operand_count):
        if rule_of(target, word.row, position).kind == IMMEDIATE_OPERAND and word.operand[position]:
            return True
    return False


cdef void start_instruction(Target target, Instruction *instruction, int row) noexcept nogil
cdef void derive(Target target, Instruction *instruction) noexcept nogil
cdef bint match_pattern(
    Target target, int pattern, const Instruction *instruction, int symbolic, int64_t *operands
) noexcept nogil
cdef int32_t short_form(
    Target target, const Instruction *instruction, int64_t *operands
) noexcept nogil
cdef bint commit_operands(Target target, Instruction *instruction) noexcept nogil
cdef bint replace_register(
    Target target, Instruction *instruction, int positions, int old, int new
) noexcept nogil
cdef RegisterSet operand_units(
    Target target, const Instruction *instruction, int positions
) noexcept nogil
cdef int copied_register(
    Target target, const Instruction *instruction, int64_t *constant
) noexcept nogil

cdef struct Encoding:
    uint64_t bits
    int size
    const OperandRule *rule  # of the operand that holds a symbol, whose bits are zero


cdef Encoding encode(Target target, const Instruction *word, int symbolic) noexcept nogil
cdef bint shorten(
    Target target, const Instruction *word, int symbolic, Encoding *encoding
) noexcept nogil


cdef inline uint64_t field_of(const OperandRule *rule, int64_t value) noexcept nogil:
    """Return the bits of `value`, each at its place in the word."""
    cdef uint64_t bits = 0, mask
    cdef int piece
    for piece in range(rule.piece_count):
        mask = (<uint64_t>1 << rule.piece_width[piece]) - 1
        bits |= (value >> rule.piece_source[piece] & mask) << rule.piece_position[piece]
    return bits

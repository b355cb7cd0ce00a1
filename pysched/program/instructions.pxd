# Making and changing instructions, so that their registers, flags and size follow their operands.

from libc.stdint cimport int32_t, int64_t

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

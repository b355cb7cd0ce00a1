from libc.stdint cimport int32_t, int64_t

from pysched.base.storage cimport Buffer, Text
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport Form, OperandRule, Target


cdef enum:
    WHOLE_TEXT = -2  # as a Reference's position: its text is a whole instruction, from a script

cdef struct Notation:
    Text gap, comma           # before the first operand, and before each other
    const int32_t *registers  # the word for each unit, MAX_SPELLINGS apart
    bint has_hexadecimal      # for large unsigned fields, which are likely masks or codes


cdef int spell_form(
    Target target, const Form *form, const int64_t *values, int count, Text symbol,
    const Notation *notation, Buffer out,
) except -1 nogil
cdef int spell(
    Program program, const Instruction *instruction, Text gap, Text comma, Buffer out
) except -1 nogil
cdef int32_t keyword_for(Target target, const OperandRule *rule, int64_t value) noexcept nogil


cdef inline bint is_implied(
    Target target, const Form *form, const int64_t *values, int position
) noexcept nogil:
    """Whether an operand at the end may be left out."""
    cdef const OperandRule *rule = &target.rules[form.rule[position]]
    return rule.optional and values[position] == rule.fallback


cdef inline bint is_inserted(Program program, const Instruction *instruction) noexcept nogil:
    return (
        instruction.reference >= 0
        and program.references[instruction.reference].position == WHOLE_TEXT
    )

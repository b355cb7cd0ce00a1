"""The bits of an instruction."""

from pysched.base.registers cimport NONE
from pysched.program.instructions cimport match_pattern
from pysched.program.program cimport AS_WRITTEN
from pysched.tables.target cimport (
    COMPRESS_MODE, REGISTER_OPERAND, SYMBOLIC_SLOT, UNKNOWN_ROW, VARIABLE_SLOTS, Form,
)


cdef inline Encoding pack(Target target, const Form *form, const int64_t *values) noexcept nogil:
    cdef Encoding encoding = Encoding(form.bits, form.size, NULL)
    cdef const OperandRule *rule
    cdef int position
    for position in range(form.operand_count):
        rule = &target.rules[form.rule[position]]
        if values[SYMBOLIC_SLOT] >> position & 1:
            encoding.rule = rule
        elif rule.kind == REGISTER_OPERAND:
            encoding.bits |= field_of(rule, values[position] - rule.first_unit)
        else:
            encoding.bits |= field_of(rule, values[position])
    return encoding


cdef Encoding encode(Target target, const Instruction *word, int symbolic) noexcept nogil:
    """Encode in full length. `symbolic` is the position of the operand to leave out, or NONE."""
    cdef int64_t values[VARIABLE_SLOTS]
    cdef const Form *form = &target.forms[
        word.form if word.row == UNKNOWN_ROW else target.rows[word.row].form
    ]
    cdef int position
    for position in range(form.operand_count):
        values[position] = word.operand[position]
    values[SYMBOLIC_SLOT] = 0 if symbolic == NONE else 1 << symbolic
    return pack(target, form, values)


cdef bint shorten(
    Target target, const Instruction *word, int symbolic, Encoding *encoding
) noexcept nogil:
    """Encode in the short form that was written, or one that the assembler may pick."""
    cdef int64_t values[VARIABLE_SLOTS]
    cdef const Form *form = &target.forms[word.form]
    cdef int pattern = target.rows[word.row].first_short
    if form.size and form.row == NONE and form.pattern != NONE:
        if match_pattern(target, form.pattern, word, symbolic, values):
            encoding[0] = pack(target, form, values)
            return True
    if not word.modes & COMPRESS_MODE or word.flags & AS_WRITTEN:
        return False
    while pattern != NONE:
        if match_pattern(target, pattern, word, symbolic, values):
            encoding[0] = pack(target, &target.forms[target.patterns[pattern].form], values)
            return True
        pattern = target.patterns[pattern].next
    return False

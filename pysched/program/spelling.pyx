"""Writing an instruction whose operands have changed."""

from pysched.base.registers cimport NONE
from pysched.program.instructions cimport match_pattern
from pysched.tables.target cimport (
    KEYWORD_OPERAND, MAX_OPERANDS, MAX_SPELLINGS, REGISTER_OPERAND, SYMBOLIC_SLOT, VARIABLE_SLOTS,
    Form,
)


cdef int spell(
    Program program, const Instruction *instruction, Text gap, Text comma, Buffer out
) except -1 nogil:
    """Write it by the alias that it came in, if that still fits, and else by its row."""
    cdef int64_t values[VARIABLE_SLOTS]
    cdef const Form *form = &program.target.forms[instruction.form]
    cdef const OperandRule *rule
    cdef int position, symbolic = NONE
    if instruction.reference != NONE:
        symbolic = program.references[instruction.reference].position
    if (
        form.pattern == NONE
        or not match_pattern(program.target, form.pattern, instruction, symbolic, values)
    ):
        form = &program.target.forms[program.target.rows[instruction.row].form]
        values[SYMBOLIC_SLOT] = 0 if symbolic == NONE else 1 << symbolic
        for position in range(MAX_OPERANDS):
            values[position] = instruction.operand[position]
    out.add(program.target.mnemonic_names[form.mnemonic])
    for position in range(form.operand_count):
        rule = &program.target.rules[form.rule[position]]
        if (
            rule.optional and position == form.operand_count - 1
            and values[position] == rule.fallback
        ):
            break
        if position == 0:
            out.add(gap)
        elif (
            not form.bases >> position & 1
            or rule_before(program.target, form, position).kind == REGISTER_OPERAND
        ):
            out.add(comma)
        if form.bases >> position & 1:
            out.add_byte(c"(")
        if values[SYMBOLIC_SLOT] >> position & 1:
            out.add(program.references[instruction.reference].text)
        else:
            spell_operand(program.target, rule, values[position], instruction.spelling, out)
        if form.bases >> position & 1:
            out.add_byte(c")")
    return 0


cdef inline const OperandRule *rule_before(
    Target target, const Form *form, int position
) noexcept nogil:
    return &target.rules[form.rule[position - 1]]


cdef int spell_operand(
    Target target, const OperandRule *rule, int64_t value, int spelling, Buffer out
) except -1 nogil:
    cdef int word
    if rule.kind == REGISTER_OPERAND:
        return out.add(target.word_names[target.unit_words[value * MAX_SPELLINGS + spelling]])
    word = keyword_for(target, rule, value) if rule.kind == KEYWORD_OPERAND else NONE
    return out.add_number(value) if word == NONE else out.add(target.word_names[word])


cdef int32_t keyword_for(Target target, const OperandRule *rule, int64_t value) noexcept nogil:
    """Return the word that spells `value`, or NONE."""
    cdef int32_t word
    for word in range(target.word_count):
        if target.word_values[rule.vocabulary * target.word_count + word] == value:
            return word
    return NONE

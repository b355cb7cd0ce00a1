"""The text of an instruction."""

from pysched.base.registers cimport NONE
from pysched.program.instructions cimport match_pattern
from pysched.tables.target cimport (
    IMMEDIATE_OPERAND, KEYWORD_OPERAND, MAX_OPERANDS, MAX_SPELLINGS, REGISTER_OPERAND,
    SYMBOLIC_SLOT, VARIABLE_SLOTS,
)


cdef int spell(
    Program program, const Instruction *instruction, Text gap, Text comma, Buffer out
) except -1 nogil:
    """Write it by the alias that it came in, if that still fits, and else by its row."""
    cdef int64_t values[VARIABLE_SLOTS]
    cdef const Form *form = &program.target.forms[instruction.form]
    cdef Notation notation = Notation(
        gap, comma, program.target.unit_words + instruction.spelling, False
    )
    cdef Text symbol = Text(NULL, 0)
    cdef int position, symbolic = NONE
    if instruction.reference != NONE:
        symbolic = program.references[instruction.reference].position
        symbol = program.references[instruction.reference].text
    if (
        form.pattern == NONE
        or not match_pattern(program.target, form.pattern, instruction, symbolic, values)
    ):
        form = &program.target.forms[program.target.rows[instruction.row].form]
        values[SYMBOLIC_SLOT] = 0 if symbolic == NONE else 1 << symbolic
        for position in range(MAX_OPERANDS):
            values[position] = instruction.operand[position]
    cdef int count = form.operand_count
    if count and is_implied(program.target, form, values, count - 1):
        count -= 1
    return spell_form(program.target, form, values, count, symbol, &notation, out)


cdef int spell_form(
    Target target, const Form *form, const int64_t *values, int count, Text symbol,
    const Notation *notation, Buffer out,
) except -1 nogil:
    """Write the mnemonic and `count` operands. `symbol` stands for those in SYMBOLIC_SLOT."""
    cdef const OperandRule *rule
    cdef int position
    cdef bint is_base, follows_offset = False
    out.add(target.mnemonic_names[form.mnemonic])
    for position in range(count):
        rule, is_base = &target.rules[form.rule[position]], form.bases >> position & 1
        if not (is_base and follows_offset):
            out.add(notation.comma if position else notation.gap)
        if is_base:
            out.add_byte(c"(")
        if values[SYMBOLIC_SLOT] >> position & 1:
            out.add(symbol)
        else:
            spell_operand(target, rule, values[position], notation, out)
        if is_base:
            out.add_byte(c")")
        follows_offset = rule.kind == IMMEDIATE_OPERAND
    return 0


cdef int spell_operand(
    Target target, const OperandRule *rule, int64_t value, const Notation *notation, Buffer out
) except -1 nogil:
    if rule.kind == REGISTER_OPERAND:
        return out.add(target.word_names[notation.registers[value * MAX_SPELLINGS]])
    cdef int word = keyword_for(target, rule, value) if rule.kind == KEYWORD_OPERAND else NONE
    if word != NONE:
        return out.add(target.word_names[word])
    if rule.is_signed or value < 256 or not notation.has_hexadecimal:
        return out.add_number(value)
    out.add_string("0x")
    return out.add_hexadecimal(value, 1)


cdef int32_t keyword_for(Target target, const OperandRule *rule, int64_t value) noexcept nogil:
    """Return the word that spells `value`, or NONE."""
    cdef int32_t word
    for word in range(target.word_count):
        if target.word_values[rule.vocabulary * target.word_count + word] == value:
            return word
    return NONE

"""Making, changing and encoding instructions."""

from libc.string cimport memset

from pysched.base.registers cimport (
    NONE, add_unit, count_trailing_zeros, is_empty, no_registers, unite, without,
)
from pysched.program.program cimport AS_WRITTEN, FIXED_OPERANDS, RETURNS, REWRITTEN
from pysched.tables.target cimport (
    ADD, CALLS, COMPRESS_MODE, CONDITIONAL, INDIRECT, JUMPS, KEYWORD_OPERAND, MAX_OPERANDS,
    MODE_SLOT, OR, SYMBOLIC_SLOT, UNKNOWN_ROW, VARIABLE, VARIABLE_SLOTS, XOR, Form, Row, RowAlias,
    Term, evaluate,
)


cdef void start_instruction(Target target, Instruction *instruction, int row) noexcept nogil:
    """Clear `instruction`. The caller fills in its operands and modes, and then calls `derive`."""
    memset(instruction, 0, sizeof(Instruction))
    instruction.row = row
    instruction.form = target.rows[row].form
    instruction.flags = target.rows[row].flags
    instruction.timing = target.rows[row].timing
    instruction.opens, instruction.closes = target.rows[row].opens, target.rows[row].closes
    instruction.statement = instruction.reference = instruction.first_part = NONE


cdef RegisterSet operand_units(
    Target target, const Instruction *instruction, int positions
) noexcept nogil:
    """Return the registers named at `positions`, one bit each."""
    cdef RegisterSet units = no_registers()
    cdef int position, extra
    while positions:
        position = count_trailing_zeros(positions)
        positions &= positions - 1
        for extra in range(rule_of(target, instruction.row, position).span):
            add_unit(&units, instruction.operand[position] + extra)
    return without(units, target.abi.zeros)


cdef void derive(Target target, Instruction *instruction) noexcept nogil:
    """Work out the registers, size and kind of jump of one machine instruction."""
    cdef const Row *row = &target.rows[instruction.row]
    cdef int64_t values[VARIABLE_SLOTS]
    instruction.uses = unite(row.fixed_uses, operand_units(target, instruction, row.inputs))
    instruction.defs = unite(row.fixed_defs, operand_units(target, instruction, row.outputs))
    instruction.size = target.forms[row.form].size
    cdef int32_t shorter = NONE
    if instruction.modes & COMPRESS_MODE:
        shorter = short_form(target, instruction, values)
    if shorter != NONE:
        instruction.size = target.forms[shorter].size
    if not row.flags & JUMPS:
        return
    cdef int32_t pattern = row.first_short if instruction.modes & COMPRESS_MODE else NONE
    instruction.is_short_if_near = False
    while pattern != NONE and not row.flags & INDIRECT:
        instruction.is_short_if_near |= match_pattern(
            target, pattern, instruction, row.destination, values
        )
        pattern = target.patterns[pattern].next
    if row.flags & CALLS and is_empty(instruction.defs):
        instruction.flags &= ~CALLS
    if row.flags & CONDITIONAL and is_empty(instruction.uses):
        memset(values, 0, sizeof(values))
        if evaluate(target.terms, row.condition, values, target.bits):
            instruction.flags &= ~CONDITIONAL
    if instruction.flags & (INDIRECT | CALLS) == INDIRECT:
        if has(&instruction.uses, target.abi.return_address):
            instruction.flags |= RETURNS


cdef bint match_pattern(
    Target target, int pattern, const Instruction *instruction, int symbolic, int64_t *operands
) noexcept nogil:
    """Whether the pattern's form can express `instruction`, and with which `operands`.

    `symbolic` is the position of the instruction's reference; `operands` has VARIABLE_SLOTS.
    """
    cdef const RowAlias *shape = &target.patterns[pattern]
    cdef const Form *form = &target.forms[shape.form]
    cdef const OperandRule *rule
    cdef int position, source, seen = 0
    if shape.row != instruction.row:
        return False
    operands[MODE_SLOT] = instruction.modes
    operands[SYMBOLIC_SLOT] = 0
    for position in range(target.forms[target.rows[shape.row].form].operand_count):
        source = shape.source[position]
        if source == NONE:
            if position == symbolic or instruction.operand[position] != shape.fixed[position]:
                return False
        elif seen >> source & 1:
            if operands[source] != instruction.operand[position]:
                return False
        else:
            seen |= 1 << source
            operands[source] = instruction.operand[position]
            rule = &target.rules[form.rule[source]]
            if position == symbolic:
                operands[SYMBOLIC_SLOT] = 1 << source
                if not rule.modifiers:
                    return False
            elif rule.kind != KEYWORD_OPERAND and not accepts(rule, operands[source]):
                return False
    return form.when == NONE or evaluate(target.terms, form.when, operands, 64)


cdef int32_t short_form(
    Target target, const Instruction *instruction, int64_t *operands
) noexcept nogil:
    """Return a shorter form for `instruction`, or NONE. One with a reference needs a layout."""
    cdef int pattern = target.rows[instruction.row].first_short
    while pattern != NONE and instruction.reference == NONE:
        if match_pattern(target, pattern, instruction, NONE, operands):
            return target.patterns[pattern].form
        pattern = target.patterns[pattern].next
    return NONE


cdef bint commit_operands(Target target, Instruction *instruction) noexcept nogil:
    """Finish a change to a copy's operands. Return False if it is illegal now, or larger."""
    cdef int64_t values[VARIABLE_SLOTS]
    cdef int position, size = instruction.size, was_short = instruction.is_short_if_near
    cdef int when = target.forms[target.rows[instruction.row].form].when
    if instruction.flags & FIXED_OPERANDS:
        return False
    if when != NONE:
        for position in range(MAX_OPERANDS):
            values[position] = instruction.operand[position]
        values[MODE_SLOT] = instruction.modes
        values[SYMBOLIC_SLOT] = 0
        if not evaluate(target.terms, when, values, 64):
            return False
    instruction.flags |= REWRITTEN
    derive(target, instruction)
    return instruction.size <= size and instruction.is_short_if_near >= was_short


cdef bint replace_register(
    Target target, Instruction *instruction, int positions, int old, int new
) noexcept nogil:
    """Write `new` for `old` at `positions`. The caller then commits, or drops its copy."""
    cdef const OperandRule *rule
    cdef int position
    while positions:
        position = count_trailing_zeros(positions)
        positions &= positions - 1
        rule = rule_of(target, instruction.row, position)
        if 0 <= old - instruction.operand[position] < rule.span:
            if rule.span != 1 or not accepts(rule, new):
                return False
            instruction.operand[position] = new
    return True


cdef int copied_register(
    Target target, const Instruction *instruction, int64_t *constant
) noexcept nogil:
    """If all that `instruction` does is `output = register + constant`, return that register."""
    cdef const Row *row = &target.rows[instruction.row]
    if instruction.part_count or instruction.reference != NONE or row.result == NONE:
        return NONE
    if row.addend != NONE:
        constant[0] = instruction.operand[row.addend]
        return instruction.operand[row.augend]
    cdef const Term *term = &target.terms[row.result]
    if term.operator not in (ADD, OR, XOR) or row.flags or not is_empty(row.fixed_defs):
        return NONE
    cdef const Term *left = &target.terms[term.left]
    cdef const Term *right = &target.terms[term.right]
    if left.operator != VARIABLE or right.operator != VARIABLE:
        return NONE
    constant[0] = 0
    if row.inputs >> left.value & 1 and is_zero(target, instruction, right.value):
        return instruction.operand[left.value]
    if row.inputs >> right.value & 1 and is_zero(target, instruction, left.value):
        return instruction.operand[right.value]
    return NONE


cdef inline bint is_zero(
    Target target, const Instruction *instruction, int position
) noexcept nogil:
    if target.rows[instruction.row].inputs >> position & 1:
        return has(&target.abi.zeros, instruction.operand[position])
    return instruction.operand[position] == 0


# The bits of an instruction.

cdef inline Encoding pack(Target target, const Form *form, const int64_t *values) noexcept nogil:
    cdef Encoding encoding = Encoding(form.bits, form.size, NULL)
    cdef const OperandRule *rule
    cdef int position
    for position in range(form.operand_count):
        rule = &target.rules[form.rule[position]]
        if values[SYMBOLIC_SLOT] >> position & 1:
            encoding.rule = rule
        elif rule.packed != NONE:
            encoding.bits |= field_of(rule, evaluate(target.terms, rule.packed, values, 64))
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

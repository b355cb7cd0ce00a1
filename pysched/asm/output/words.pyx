"""From instructions to bytes, gaps and fixups."""

from libc.stdint cimport int64_t

from pysched.asm.matcher cimport AS_WRITTEN
from pysched.asm.output.unit cimport (
    BRANCH, LOW, Fixup, Gap, Position, field_of, here, put, symbol_plus,
)
from pysched.program.instructions cimport match_pattern
from pysched.program.program cimport HERE, NEEDS_LAYOUT, Reference, constant_value
from pysched.tables.registers cimport NONE
from pysched.tables.target cimport (
    COMPRESS_MODE, CONDITIONAL, REGISTER_OPERAND, SYMBOLIC_SLOT, UNKNOWN_ROW, VARIABLE_SLOTS, Form,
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


cdef int put_word(Unit unit, const Instruction *word) except -1 nogil:
    cdef Encoding encoding
    cdef Reference reference
    if word.reference != NONE:
        return put_reference(unit, word, unit.program.references[word.reference])
    if word.flags & NEEDS_LAYOUT and unit.far_kind != NONE:
        # Where branches can be extended, a number is an address and not a distance.
        reference.position = unit.target.rows[word.row].destination
        if reference.position != NONE:
            reference.value = constant_value(word.operand[reference.position])
            reference.modifier = 0
            return put_reference(unit, word, reference)
    if word.size == unit.nop_size or not shorten(unit.target, word, NONE, &encoding):
        encoding = encode(unit.target, word, NONE)
    put(unit, encoding.bits, encoding.size)
    if unit.ends_run[word.row] and encoding.size == unit.nop_size:
        unit.end_run()
    return 0


cdef inline bint can_reverse(Target target, const Instruction *branch) noexcept nogil:
    return target.rows[branch.row].flags & CONDITIONAL and target.rows[branch.row].opposite != NONE


cdef int put_reference(Unit unit, const Instruction *word, Reference reference) except -1 nogil:
    cdef Encoding encoding = encode(unit.target, word, reference.position)
    cdef int32_t kind = unit.kind_for(encoding.rule, reference.modifier)
    cdef Position place = here(unit)
    cdef Gap *gap
    if reference.value.symbol == HERE and encoding.rule.relative:
        encoding.bits |= field_of(encoding.rule, reference.value.constant - unit.branch_bias)
        return put(unit, encoding.bits, encoding.size)
    if reference.value.symbol == HERE:
        place.offset += reference.value.constant
        reference.value = symbol_plus(unit.label_at(place), 0)
    unit.bind_dots(&reference.value)
    cdef Fixup *fixup = unit.add_fixup(reference.value, kind, encoding.size)
    fixup.rule = encoding.rule
    fixup.is_relaxable = word.modes & unit.relax_mode != 0
    if encoding.rule.relative and unit.far_kind != NONE and word.row != UNKNOWN_ROW:
        gap = unit.add_gap(BRANCH, reference.value)
        gap.branch, gap.fixup, gap.limit = word, unit.fixup_count - 1, reference.position
        gap.plain, gap.plain_size = encoding.rule, encoding.size
        gap.longest = encoding.size + (unit.nop_size if can_reverse(unit.target, word) else 0)
        if shorten(unit.target, word, reference.position, &encoding):
            gap.brief, gap.brief_size = encoding.rule, encoding.size
        return 0
    if word.size < encoding.size:
        unit.fail("`{}` must be a constant here", reference.text)
    put(unit, encoding.bits, encoding.size)
    if kind != NONE and unit.kinds[kind].relaxable and fixup.is_relaxable:
        unit.strands[unit.strand].cuts += 1
    if kind != NONE and unit.kinds[kind].relaxable and unit.kinds[kind].part != LOW:
        unit.end_run()
    return 0

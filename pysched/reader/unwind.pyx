"""What `.cfi_*` directives say; see unwind.pxd."""

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text
from pysched.reader.scanner cimport after, equals, first_word, is_digit


cdef RuleKind rule_kind(Program program, const Statement *statement) noexcept nogil:
    cdef Text name = first_word(statement.text)
    cdef int unit
    if equals(name, ".cfi_offset") or equals(name, ".cfi_rel_offset"):
        return SAVE_RULE
    if equals(name, ".cfi_restore") or equals(name, ".cfi_same_value"):
        return RESTORE_RULE
    if equals(name, ".cfi_def_cfa_offset") or equals(name, ".cfi_adjust_cfa_offset"):
        return FRAME_RULE
    if equals(name, ".cfi_def_cfa") or equals(name, ".cfi_def_cfa_register"):
        unit = named_unit(program, statement)
        if unit == program.target.abi.stack_pointer or unit == program.target.abi.frame_pointer:
            return FRAME_RULE
        return UNMODELLED_RULE
    if equals(name, ".cfi_remember_state"):
        return SNAPSHOT_RULE
    if (
        equals(name, ".cfi_register") or equals(name, ".cfi_escape")
        or equals(name, ".cfi_val_offset")
    ):
        return UNMODELLED_RULE
    return POSITIONAL_RULE


cdef int named_unit(Program program, const Statement *statement) noexcept nogil:
    """Return the rule's register. A DWARF number is its own unit in the first register file."""
    cdef int word = program.target.words.find_any_case(first_operand(statement))
    return named_number(statement) if word == NONE else program.target.word_units[word]


cdef int named_number(const Statement *statement) noexcept nogil:
    """Return the DWARF number of the rule's register, or NONE if that is given by its name."""
    cdef Text name = first_operand(statement)
    cdef int index, number = 0
    for index in range(name.length):
        if not is_digit(name.start[index]) or index > 3:
            return NONE
        number = 10 * number + name.start[index] - c"0"
    return number if name.length else NONE


cdef inline Text first_operand(const Statement *statement) noexcept nogil:
    return first_word(after(statement.text, first_word(statement.text)))

"""What `.cfi_*` directives say, and which instruction each describes."""

from pysched.base.registers cimport NONE, has
from pysched.base.storage cimport Text
from pysched.program.program cimport SAVES
from pysched.reader.scanner cimport after, equals, first_word, is_digit
from pysched.tables.target cimport STORES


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
    cdef Text name = first_word(after(statement.text, first_word(statement.text)))
    cdef int index, number = 0, word = program.target.words.find_any_case(name)
    if word != NONE:
        return program.target.word_units[word]
    for index in range(name.length):
        if not is_digit(name.start[index]) or index > 3:
            return NONE
        number = 10 * number + name.start[index] - c"0"
    return number if has(&program.target.abi.everything, number if number < 192 else NONE) else NONE


cdef bint makes_true(
    Program program, const Statement *statement, RuleKind kind, const Instruction *instruction
) noexcept nogil:
    """Whether `instruction` does what the directive reports."""
    cdef int32_t stack = program.target.abi.stack_pointer
    if kind == FRAME_RULE:
        return has(&instruction.defs, stack) or (
            instruction.flags & SAVES and has(&instruction.defs, program.target.abi.frame_pointer)
        )
    if kind == SAVE_RULE:
        return instruction.flags & STORES and has(&instruction.uses, named_unit(program, statement))
    return kind == RESTORE_RULE and has(&instruction.defs, named_unit(program, statement))

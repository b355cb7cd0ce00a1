# Keeping `.cfi_*` directives true at every address of a block that has been reordered.

from libc.stdint cimport int32_t

from pysched.program.program cimport Instruction, Program, Statement


cdef enum RuleKind:
    SAVE_RULE, RESTORE_RULE
    FRAME_RULE       # it defines the frame's address by the stack or frame pointer
    SNAPSHOT_RULE    # `.cfi_remember_state`
    POSITIONAL_RULE  # it belongs to a place, not to an instruction
    UNMODELLED_RULE


cdef RuleKind rule_kind(Program program, const Statement *statement) noexcept nogil
cdef bint makes_true(
    Program program, const Statement *statement, RuleKind kind, const Instruction *instruction
) noexcept nogil

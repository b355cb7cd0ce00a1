# What `.cfi_*` directives say.

from pysched.program.program cimport Program, Statement


cdef enum RuleKind:
    SAVE_RULE, RESTORE_RULE
    FRAME_RULE       # it defines the frame's address by the stack or frame pointer
    SNAPSHOT_RULE    # `.cfi_remember_state`
    POSITIONAL_RULE  # it belongs to a place, not to an instruction
    UNMODELLED_RULE


cdef RuleKind rule_kind(Program program, const Statement *statement) noexcept nogil
cdef int named_unit(Program program, const Statement *statement) noexcept nogil
cdef int named_number(const Statement *statement) noexcept nogil

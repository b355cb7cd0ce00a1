# The few instructions that new control flow needs, found among a target's rows by what they do.

from libc.stdint cimport int32_t, int64_t

from pysched.program.program cimport Instruction
from pysched.tables.target cimport Target, Term


cdef struct Toolkit:  # rows, or NONE. Of each pair, the second sign-extends from 32 bits
    int32_t add[2]
    int32_t subtract[2]
    int32_t add_number[2]
    int32_t mask, if_equal, if_unequal, jump
    int zero  # a register


cdef Toolkit find_toolkit(Target target) noexcept nogil
cdef const Term *core_of(Target target, int row, bint *is_narrow) noexcept nogil
cdef bint synthesise(
    Target target, Instruction *made, const Instruction *model, int row, int output, int64_t left,
    int64_t right
) noexcept nogil
cdef bint add_to_constant(
    Target target, Instruction *user, int unit, int64_t change, bint only_narrow
) noexcept nogil

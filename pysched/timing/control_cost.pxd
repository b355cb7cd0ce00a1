# What a jump costs beyond its issue slot, in cycles in which nothing issues.

from pysched.program.program cimport RETURNS, Instruction
from pysched.tables.target cimport CALLS, CONDITIONAL, INDIRECT, ControlCosts, Target


cdef inline int jump_cost(
    Target target, const Instruction *jump, bint is_taken, bint is_backward
) noexcept nogil:
    """Return the cost if any predictor guesses rightly."""
    cdef const ControlCosts *costs = &target.costs.control
    if jump.flags & CONDITIONAL:
        return costs.backward[not is_taken] if is_backward else costs.forward[not is_taken]
    if target.rows[jump.row].flags & INDIRECT:  # also a macro that puts a label into a register
        return costs.returns if jump.flags & RETURNS else costs.indirect
    return costs.call if jump.flags & CALLS else costs.jump


cdef inline float misprediction_cost(Target target, float taken_share) noexcept nogil:
    """Return the mean for a branch whose outcomes follow no pattern: the rarer one is missed."""
    return target.costs.control.penalty * min(taken_share, 1 - taken_share)

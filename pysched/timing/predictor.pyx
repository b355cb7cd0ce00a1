"""What each jump costs as a program runs; see predictor.pxd."""

cimport cython

from pysched.program.program cimport RETURNS
from pysched.tables.target cimport CALLS, CONDITIONAL, INDIRECT, ControlCosts
from pysched.timing.control_cost cimport jump_cost


@cython.final
cdef class Predictor:
    def __init__(self, Target target):
        cdef const ControlCosts *costs = &target.costs.control
        self.target, self.arena = target, Arena()
        self.counters = <uint8_t *>self.arena.take(costs.counters)
        self.jumps = <KnownJump *>self.arena.take(costs.targets * sizeof(KnownJump))
        self.returns = <uint64_t *>self.arena.take(costs.return_stack * sizeof(uint64_t))

    cdef Charge charge(
        self, const Instruction *jump, uint64_t address, uint64_t destination, bint is_backward
    ) noexcept nogil:
        """`destination` is where control went, whether or not the jump was taken."""
        cdef const ControlCosts *costs = &self.target.costs.control
        cdef uint64_t after = fall_through(self.target, jump, address)
        cdef bint is_taken = destination != after or not jump.flags & CONDITIONAL
        cdef int cycles = jump_cost(self.target, jump, is_taken, is_backward)
        if not costs.penalty:
            return Charge(cycles, False)
        cdef bint is_known = not is_taken or recall(self, address, destination)
        cdef bint is_right = is_known or not jump.flags & INDIRECT
        if jump.flags & CONDITIONAL:
            is_right = guess_direction(self, address, is_taken)
        elif jump.flags & RETURNS and self.depth:
            is_known = is_right = self.returns[self.top] == destination
            self.top, self.depth = (self.top or costs.return_stack) - 1, self.depth - 1
        if jump.flags & CALLS and is_taken and costs.return_stack:
            self.top = (self.top + 1) % costs.return_stack
            self.returns[self.top], self.depth = after, min(self.depth + 1, costs.return_stack)
        if not is_right:
            return Charge(cycles + costs.penalty, True)
        return Charge(cycles + (0 if is_known else costs.target_miss), False)


cdef inline bint guess_direction(Predictor self, uint64_t address, bint is_taken) noexcept nogil:
    """Return whether the guess was right, and learn."""
    cdef const ControlCosts *costs = &self.target.costs.control
    cdef uint32_t spread = <uint64_t>self.history * costs.counters >> costs.history
    cdef uint8_t *counter = &self.counters[(address >> 2 ^ spread) & (costs.counters - 1)]
    cdef bint is_right = counter[0] >> (costs.counter_bits - 1) == is_taken
    counter[0] = min(max(counter[0] + 2 * is_taken - 1, 0), (1 << costs.counter_bits) - 1)
    self.history = (self.history | is_taken << costs.history) >> 1
    return is_right


cdef inline bint recall(Predictor self, uint64_t address, uint64_t destination) noexcept nogil:
    """Return whether the jump was remembered to go there, and remember it."""
    cdef KnownJump moved = KnownJump(address, destination)
    cdef int index
    for index in range(self.target.costs.control.targets):
        moved, self.jumps[index] = self.jumps[index], moved
        if moved.address == address:
            return moved.destination == destination
    return False

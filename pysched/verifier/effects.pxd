from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport RegisterSet
from pysched.tables.target cimport Target
from pysched.verifier.terms cimport TermRef, Terms


cdef struct Recipe:  # how to make one term
    int32_t kind, count
    int64_t code
    TermRef constant
    Recipe *parts

cdef struct Assigned:
    int32_t position  # of a register; in a store, the size
    Recipe address, value


cdef class Effect:
    # A row's operands have positions. Registers that it names outright come after them.
    cdef str mnemonic
    cdef int format, size, write  # the first and the last only tell one from another
    cdef bint is_relative       # its `target` counts from the word
    cdef readonly bint is_barrier, traps, raises_flags, loads, reads_pc, commutes
    cdef bint stores_what_it_loads  # as an atomic sum does
    cdef bint jumps, has_condition, has_extras
    cdef bint is_negative       # it jumps when `condition` does not hold
    cdef bint has_traits, is_barred_from_slots, resumes
    cdef int count, access_size
    cdef int base, link         # positions, or NONE
    cdef int target             # the operand that says where a direct jump goes, or NONE
    cdef int32_t *spans         # by position: its registers, or 0 for any other operand
    cdef int32_t *fixed         # by position: the unit of one that it names outright
    cdef int32_t *inputs
    cdef int32_t *outputs
    cdef int input_count, output_count
    cdef Assigned *writes
    cdef Assigned *stores
    cdef readonly int write_count, store_count
    cdef Recipe destination, condition
    cdef RegisterSet disturbed  # registers that it assigns to themselves
    cdef dict read_as           # the number of the SchedRead at each position
    cdef list hazards           # those that it opens, once a HazardFinder has looked


cdef class Effects:
    cdef Target target
    cdef Terms terms
    cdef dict plain  # see `plain_rows`
    cdef RegisterSet zeros
    cdef list by_row

    cdef Effect of(self, int row)


cdef class Valuation:
    # A state about which nothing is known. Subclasses know more.
    cdef Terms terms
    cdef RegisterSet zeros

    cdef TermRef value_of(self, int unit) except NULL
    cdef TermRef load(self, TermRef address, int size) except NULL
    cdef TermRef link(self) except NULL


cdef TermRef computed(Valuation state, const Recipe *recipe, const TermRef *operands) except NULL


cdef inline int unit_at(Effect effect, const TermRef *operands, int position) noexcept:
    """A word's operands are terms. That of a register is its leaf."""
    return <int>operands[position].code if position < effect.count else effect.fixed[position]

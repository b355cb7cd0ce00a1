# What each jump costs as a program runs, with what the model's predictor has learnt so far.

from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t

from pysched.base.storage cimport Arena
from pysched.program.program cimport Instruction
from pysched.tables.target cimport Target


cdef struct KnownJump:
    uint64_t address, destination

cdef struct Charge:
    int32_t cycles
    bint is_mispredicted


cdef class Predictor:
    cdef Target target
    cdef Arena arena
    cdef uint8_t *counters
    cdef uint32_t history
    cdef KnownJump *jumps    # the most recently taken first
    cdef uint64_t *returns   # a ring
    cdef int32_t top, depth

    cdef Charge charge(
        self, const Instruction *jump, uint64_t address, uint64_t destination, bint is_backward
    ) noexcept nogil


cdef inline uint64_t fall_through(
    Target target, const Instruction *jump, uint64_t address
) noexcept nogil:
    return address + jump.size * (1 + target.delay_slots)

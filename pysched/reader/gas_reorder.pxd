from libc.stdint cimport uint8_t

from pysched.program.program cimport AS_WRITTEN, Instruction, Program
from pysched.tables.target cimport JUMPS, REORDER_MODE, Target


cdef struct Manner:  # of an assembler
    int effort          # 0: pad every hazard in full; 1: only where needed; 2: also fill slots
    bint closes_all     # it also pads the hazards that GNU as leaves open
    uint8_t *nops       # if not NULL: before each statement that is no instruction, and the end


cdef inline bint is_reordered(const Instruction *word) noexcept nogil:
    return word.modes & REORDER_MODE and not word.flags & AS_WRITTEN


cdef inline bint gets_slot(Target target, const Instruction *word) noexcept nogil:
    """Whether the assembler adds a delay slot. If a macro goes on, its next part is that slot."""
    return word.flags & JUMPS and target.delay_slots and is_reordered(word)


cdef int arrange(Program program, Manner manner) except -1 nogil

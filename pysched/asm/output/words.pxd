# From instructions to bytes, gaps and fixups.

from libc.stdint cimport int32_t, uint64_t

from pysched.asm.output.unit cimport Unit
from pysched.program.program cimport Instruction
from pysched.tables.target cimport OperandRule, Target


cdef struct Encoding:
    uint64_t bits
    int size
    const OperandRule *rule  # of the operand that holds a symbol, whose bits are zero


cdef Encoding encode(Target target, const Instruction *word, int symbolic) noexcept nogil
cdef bint shorten(
    Target target, const Instruction *word, int symbolic, Encoding *encoding
) noexcept nogil
cdef int put_word(Unit unit, const Instruction *word) except -1 nogil

from libc.stdint cimport int64_t, uint64_t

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


cdef inline uint64_t field_of(const OperandRule *rule, int64_t value) noexcept nogil:
    """Return the bits of `value`, each at its place in the word."""
    cdef uint64_t bits = 0, mask
    cdef int piece
    for piece in range(rule.piece_count):
        mask = (<uint64_t>1 << rule.piece_width[piece]) - 1
        bits |= (value >> rule.piece_source[piece] & mask) << rule.piece_position[piece]
    return bits

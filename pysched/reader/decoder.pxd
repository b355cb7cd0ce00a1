# From bytes to instructions, by the same forms that the reader and the encoder use.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from pysched.base.storage cimport Arena
from pysched.program.program cimport Instruction
from pysched.tables.target cimport OperandRule, Target


cdef enum:
    LONGEST_WORD = 8  # bytes

cdef struct Candidate:  # `mask` and `bits` are in memory order, the first byte lowest
    uint64_t mask, bits
    int32_t form, size


cdef class Decoder:  # get one from `decoder_for`; threads may share it
    cdef readonly Target target
    cdef readonly bint big_endian
    cdef readonly int shortest      # bytes in the shortest instruction
    cdef uint32_t modes
    cdef Arena arena
    cdef int key_byte               # the byte that tells most about an instruction
    cdef int32_t first[257]         # by its value: a run of `candidates`, the best first
    cdef Candidate *candidates
    cdef Candidate lengths[LONGEST_WORD]  # what all forms of one size share, the longest first

    cdef int decode(
        self, const uint8_t *code, Py_ssize_t available, Instruction *out
    ) noexcept nogil
    cdef uint64_t word_at(self, const uint8_t *code, int size) noexcept nogil
    cdef bint read_operands(self, int32_t form, uint64_t word, int64_t *values) noexcept nogil


cpdef Decoder decoder_for(Target target, bint big_endian=*, variant=*)
cdef bint is_unusual(Target target, const Instruction *instruction) noexcept nogil
cdef int64_t destination_of(
    Target target, const Instruction *jump, int64_t address
) noexcept nogil

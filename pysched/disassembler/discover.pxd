# Which bytes of a section are instructions.

from libc.stdint cimport int32_t, int64_t, uint8_t

from pysched.program.program cimport Instruction
from pysched.reader.decoder cimport Decoder


cdef enum:  # the marks of a byte
    START = 1 << 0      # an instruction starts here
    INSIDE = 1 << 1     # it is a later byte of one
    DATA = 1 << 2       # a relocation says so
    RELOCATED = 1 << 3  # the instruction's operand is not final
    FOLLOWED = 1 << 4
    NOTED = 1 << 5      # the listing has a label or an operand for it
    STORED = 1 << 6     # it was written as data, or a symbol calls it so. That may still run
    DIRECT = 1 << 7     # the instruction that starts here is a direct jump


cdef class Discovery:
    cdef Decoder decoder
    cdef bytes contents
    cdef const uint8_t *code
    cdef int32_t size
    cdef int64_t address
    cdef uint8_t *marks    # one more than `size`
    cdef int32_t *pending  # offsets still to be followed
    cdef int32_t pending_count, pending_room

    cdef int decode(self, int32_t offset, Instruction *out) noexcept nogil
    cdef int32_t goal_of(self, int32_t offset, const Instruction *jump) noexcept nogil

# The text of decoded instructions.

from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from pysched.base.registers cimport MAX_UNITS
from pysched.base.storage cimport Buffer, Text
from pysched.program.program cimport Instruction
from pysched.reader.decoder cimport Decoder
from pysched.tables.target cimport Form


cdef class Speller:
    cdef Decoder decoder
    cdef Buffer out
    cdef const Form *nop
    cdef int32_t register_words[MAX_UNITS]

    cdef int instruction(
        self, const Instruction *instruction, const uint8_t *code, Text symbol
    ) except -1 nogil
    cdef bint is_plain_nop(self, const Instruction *instruction) noexcept nogil
    cdef int data(self, const uint8_t *code, int size) except -1 nogil
    cdef int hexadecimal(self, uint64_t number, int digits) except -1 nogil
    cdef int number(self, int64_t number) except -1 nogil

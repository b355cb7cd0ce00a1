# From a mnemonic and its arguments to machine instructions, through the target's forms.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from pysched.base.registers cimport RegisterSet
from pysched.base.storage cimport NameTable, Text
from pysched.program.program cimport Instruction, Program
from pysched.reader.expressions cimport Parser
from pysched.reader.operands cimport Argument
from pysched.tables.target cimport MAX_KEPT, Target


cdef enum:
    MAX_PARTS = 48

cdef enum:  # what is known of a symbol; the higher bits hold the statement that told it
    IS_LOCAL = 1
    IS_SMALL = 2
    FACT_BITS = 2

cdef struct Wording:  # all that decides what an instruction that names no symbol stands for
    uint64_t operands[3]
    const char *forms
    int64_t kept[MAX_KEPT]
    int32_t mnemonic, modes, temporary, length

cdef struct Recent:
    Wording wording
    Instruction instruction


cdef class Matcher:
    cdef Program program
    cdef Target target
    cdef Parser parser
    cdef Instruction parts[MAX_PARTS]
    cdef int part_count
    cdef uint32_t modes, flags
    cdef const char *forms    # see `pysched.tables.variants`. NULL lets every form through
    cdef RegisterSet absent   # in `absent_modes`
    cdef uint32_t absent_modes
    cdef bint lenient  # take a symbol for a constant that is defined later
    cdef int64_t kept[MAX_KEPT]
    cdef NameTable facts   # by a symbol's name, from an earlier reading
    cdef bint allows_small
    cdef bint wants_facts  # some expansion depends on them
    cdef bint is_undecided  # this one does, on a symbol that is not declared yet
    cdef Recent *recent     # by the hash of their wordings: most lines of a file are repeats
    cdef uint32_t recent_mask

    cdef int32_t match(self, int32_t mnemonic, Text operands) except -2 nogil
    cdef int32_t read(self, int32_t mnemonic, Text operands) except -2 nogil
    cdef int32_t read_unknown(self, Text operands) except -1 nogil
    cdef int32_t expand(
        self, int32_t mnemonic, Argument *arguments, int count, int depth
    ) except -2 nogil

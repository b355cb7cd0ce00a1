from libc.stdint cimport int32_t

from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.routines cimport Routines
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.terms cimport Symbolic, TermRef
from pysched.verifier.words cimport Version, Word


cdef struct Sought:  # the value that is held just before a word runs
    void *word
    TermRef holder   # a register's leaf, or else the offset of a slot from the stack pointer


cdef class Lineage:
    # Lists of uses have a word with the Symbolic of a holder. An origin is the word that defines
    # a value, or the register in which it comes from unknown code.
    cdef Routines routines
    cdef Version code
    cdef ControlFlow flow
    cdef AbiUnits abi
    cdef set entry_modifiers
    cdef dict exits, changed, frames  # by function, as `exits_of` and others find them
    cdef set uppers                   # the addresses of which some word takes an upper half
    cdef Sought *pending
    cdef int32_t count, room

    cdef list origins(self, list uses, KeyTable seen=*)
    cdef list sources(self, list uses)
    cdef list chosen_by(self, Word word)
    cdef bint names_entry(self, Word word) except -1
    cdef bint makes_address(self, Word word) except -1
    cdef Symbolic variable_of(self, Word access)
    cdef bint is_arithmetic(self, Word word) except -1
    cdef TermRef slot_of(self, Word access) except? NULL


cdef list words_among(list origins)
cdef list uses_of(words)
cdef tuple use_of(Word word, int unit)
cdef list values_stored(stores)
cdef Symbolic address_named(Word word)
cdef TermRef half_in(Word word) noexcept
cdef bint compares(TermRef term) noexcept

from libc.stdint cimport int32_t, int64_t, uint32_t

from pysched.base.registers cimport RegisterSet
from pysched.verifier.context cimport Facts, Setting
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.memory cimport Pointers
from pysched.verifier.terms cimport HISTORIES, TermRef
from pysched.verifier.words cimport Version, Word


cdef enum Halt:  # how a trace ends
    RUNNING
    AT_BRANCH
    AT_JUMP   # to a pointer
    AT_EXIT
    AT_END    # of the code, or in a call that does not return
    IN_CYCLE  # a loop with no decision in it
    PAUSED    # when it has run as many words as it may

cdef enum:
    ENDLESS = 0x7FFFFFFF

cdef struct Call:  # a call or a barrier, with the state in which it was made
    void *word
    void *summary
    TermRef key                  # what must be the same in both files
    TermRef *inputs              # and then what it finds in slots that are followed like registers
    int32_t input_count, slot_count
    RegisterSet kept
    TermRef *registers           # these belong to its trace, and go with that
    TermRef histories[HISTORIES]
    Call *previous
    TermRef term
    int32_t skipped              # the link register, if the call itself has set it
    bint is_barrier
    bint is_indirect             # it may lead to any routine whose address is taken
    bint may_return              # for the caller, so that it reads the results too

cdef struct FrameAccess:
    void *word
    int64_t slot
    int32_t floor  # the stack pointer at the time, or NO_OFFSET

cdef struct Derived:
    TermRef term
    void *word


cdef class Trace(Pointers):
    cdef readonly Setting context
    cdef readonly int side
    cdef Version code
    cdef Facts start
    cdef TermRef *registers  # as in Facts; NULL where there is no write since the latest call
    cdef TermRef histories[HISTORIES]
    cdef Call *latest
    cdef RegisterSet strays
    cdef bint has_leaked
    cdef uint32_t stamp
    cdef Derived *derived
    cdef int32_t derived_count, derived_room
    cdef KeyTable origins
    cdef FrameAccess *accesses
    cdef int32_t access_count, access_room
    cdef list constant_loads      # each with its word, address and size; or None
    cdef dict nops                # outside slots: runs, by the events and word before; or None
    cdef int32_t events           # how many ordered effects there have been
    cdef readonly int32_t steps   # words that have run, apart from delay slots
    cdef readonly int64_t progress  # accesses and calls, weighted, to tell which side is ahead
    cdef readonly Word word       # the latest to run; in the end, the decision
    cdef Halt halt
    cdef TermRef decisive         # the condition, or the pointer that is jumped to
    cdef readonly list successors     # of a branch: if it holds, and if not
    cdef TermRef loaded_from, loaded  # the latest load of the word that is running
    cdef int loaded_size

    cpdef int run(self, position, int32_t most_steps=*) except -1
    cpdef int go_on(self, int way, int32_t most_steps) except -1
    cdef Facts facts(self)
    cdef bint may_return(self) except -1
    cdef TermRef read_before(self, const Call *call, int unit) except NULL
    cdef TermRef substitute(self, TermRef term) except NULL
    cdef int32_t stack_offset(self) except? -1
    cdef void *origin_of(self, TermRef term) except? NULL


cdef Trace new_trace(Setting context, int side, Facts facts)


cdef inline Call *call_of(TermRef term) noexcept:
    return <Call *><size_t>term.code

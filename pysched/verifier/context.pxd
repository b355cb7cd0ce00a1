from libc.stdint cimport int64_t

from pysched.base.registers cimport RegisterSet
from pysched.verifier.memory cimport Memory
from pysched.verifier.routines cimport Routine, Routines
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.terms cimport TermRef, Terms


cdef enum:
    FIRST_SLOT = 1000  # the least of the `slot_units`


cdef class Setting:
    cdef readonly Routines routines
    cdef readonly Routine routine
    cdef readonly AbiUnits convention
    cdef readonly Terms terms
    cdef readonly Memory memory
    cdef readonly bint is_reshaped  # loops may have been unrolled, and their arithmetic merged
    cdef RegisterSet anchors
    cdef RegisterSet exposed        # to a handler, at any time
    cdef public set saves           # the slots of saves, if the frame escapes; else None
    cdef dict slot_units            # private slots that are followed like registers
    cdef set lasting                # those that no callee sees or changes
    cdef bint hides_saves

    cdef bint is_private(self, int64_t slot) except -1


cdef class Facts:
    # A state is an array with a place for each register up to `width`, and then for each slot.
    cdef Terms terms
    cdef TermRef *values     # those that have no leaves, or NULL
    cdef int width, size
    cdef RegisterSet strays  # registers that point into the frame on some paths
    cdef bint has_leaked     # a pointer into the frame may be anywhere by now
    cdef RegisterSet *bases  # under "noalias", the base pointers that each register may come from

    cdef Facts meet(self, Facts other)


cdef Facts blank_facts(Setting context)
cdef Facts entry_facts(Setting context)

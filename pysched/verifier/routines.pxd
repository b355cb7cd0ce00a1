from pysched.base.registers cimport RegisterSet
from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.rules cimport AbiUnits, Rules
from pysched.verifier.terms cimport Terms
from pysched.verifier.words cimport Version, Word


cdef enum:
    OLD, NEW  # BEFORE and AFTER, as indices


cdef class Routine:
    cdef readonly str name, title
    cdef readonly tuple entries
    cdef list other_entries         # if it stands for several routines
    cdef readonly Rules rules
    cdef readonly Terms terms
    cdef readonly list labels       # those at which an indirect jump stays in this routine
    cdef tuple words                # for each version, a list of those that it reaches
    cdef tuple _reached
    cdef bint is_replaceable        # by the linker
    cdef bint is_irregular
    cdef bint is_delicate           # control can come back into it in ways that are not modelled
    cdef bint has_barrier
    cdef bint saves_link            # it stores its return address, and so has a frame
    cdef bint is_taken
    cdef RegisterSet stack_holders  # frame pointers that it sets the stack pointer from
    cdef RegisterSet writes[2]      # with its callees
    cdef RegisterSet own_writes     # of either version
    cdef RegisterSet unguarded      # preserved registers that it would return without restoring,
    cdef RegisterSet unsaved        # and those of them that it or a callee changes
    cdef tuple callees              # for each version, a set

    cdef bint ends_with(self, Word call, Word following) except -1


cdef class CallSummary:  # what one call or barrier does to each register
    cdef Routine callee
    cdef RegisterSet reads      # besides those that the proof of `callee` turns out to need
    cdef RegisterSet kept       # certainly unchanged
    cdef RegisterSet untouched  # changed by no code in sight, so the caller may rely on it
    cdef RegisterSet undefined  # left with no meaning
    cdef RegisterSet spoilt     # written by the callee in AFTER alone


cdef class Routines:
    cdef readonly tuple codes
    cdef Version before, after
    cdef readonly AbiUnits convention
    cdef ControlFlow flow           # of BEFORE
    cdef readonly list missing      # labels that AFTER lacks, each with its word in BEFORE
    cdef readonly dict by_entry
    cdef dict functions             # the words of each in BEFORE, by the first
    cdef list versions              # each function that both have: a Routine and both its bodies
    cdef list landings              # labels inside functions, open to any indirect jump
    cdef list taken                 # the routines whose addresses are
    cdef tuple meant                # for each version: by word and rule of a hazard, its function
    cdef dict delays                # by function, once they are found
    cdef CallSummary barrier
    cdef RegisterSet written        # by any word of either version
    cdef int width                  # no register from here on is written, saved or the stack's
    cdef readonly bint has_promises  # or else no routine relies on the proof of another
    cdef dict rules, summaries
    cdef set cases                  # the labels that some routine has followed a jump to

    cdef Routine named(self, str name)
    cdef str callee_name(self, Word call)
    cdef bint is_irregular(self, Word call) except -1
    cdef RegisterSet free(self, Rules rules) noexcept
    cdef RegisterSet may_differ(self, Routine routine, RegisterSet units) noexcept
    cdef RegisterSet live_at_exit(self, Rules rules) noexcept
    cdef CallSummary summary(self, str name, Rules rules, bint is_irregular)

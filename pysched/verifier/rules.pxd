from pysched.base.registers cimport RegisterSet
from pysched.tables.target cimport Target


cdef class AbiUnits:
    cdef readonly int stack_pointer, return_address  # or NONE
    cdef RegisterSet everything, stack, frame_pointers, arguments, results, first_results
    cdef RegisterSet preserved, reserved, temporaries, savable
    cdef RegisterSet pointers  # the reserved registers of the first file, such as the global one
    cdef tuple irregular_calls
    cdef frozenset pinned_symbols
    cdef dict absent  # by the bit of a mode: the names of the registers that it lacks


cdef class Rules:
    cdef readonly bint abi
    cdef bint wipes  # it zeroes a register that nothing reads, so it may leave no new value
    cdef bint inline_asm
    cdef RegisterSet scratch, reserve
    cdef readonly str memory

    cdef Rules copy(self)
    cdef Rules amended(self, str remark, Target target, place)


cdef RegisterSet units_named(Target target, str names) except *

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport RegisterSet
from pysched.verifier.effects cimport Valuation
from pysched.verifier.terms cimport TermRef, Terms, is_movable


cdef enum:
    ORDERED, PRIVATE, STORED, NOTED  # the histories
    LEAST_ADDRESS = 65536            # a smaller number is an offset or a mask

cdef struct Extent:  # the bytes from `start` to `end` past `base`, or past `symbol` if that is NULL
    TermRef base, symbol
    int64_t start, end


cdef class Pointers(Valuation):
    cdef int bases_of(self, TermRef term, RegisterSet *bases) except -1


cdef class Memory:
    cdef Terms terms
    cdef set literals
    cdef bint is_ordered, is_noalias

    cdef Extent extent(self, TermRef address, int size) noexcept
    cdef bint is_constant(self, Extent extent) except -1
    cdef bint commute(self, TermRef one, TermRef other, Pointers pointers) except -1
    cdef TermRef frame_view(self, TermRef history, int64_t slot) except NULL
    cdef TermRef plain_read(
        self, TermRef history, TermRef address, int size, Pointers pointers
    ) except NULL
    cdef TermRef stacked(self, TermRef history, int32_t count) except NULL


cdef inline RegisterSet any_base() noexcept:
    """A set of base pointers has the registers on entry. A fixed address may be any of them."""
    cdef RegisterSet every
    every.word[0] = every.word[1] = every.word[2] = <unsigned long long>-1
    return every


cdef inline bint is_large(int64_t number) noexcept:
    return not -LEAST_ADDRESS < number < LEAST_ADDRESS


cdef inline TermRef unstacked(TermRef history) noexcept:
    """Return what lies under the movable effects at the top of a history."""
    while is_movable(history):
        history = history.args[0]
    return history

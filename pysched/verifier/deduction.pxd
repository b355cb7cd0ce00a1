from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport MAX_UNITS, RegisterSet
from pysched.verifier.context cimport Facts
from pysched.verifier.joins cimport Widening
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.linear cimport Linear
from pysched.verifier.relations cimport Relations
from pysched.verifier.terms cimport TermRef, Terms
from pysched.verifier.trace cimport Trace


cdef enum:
    LOW_WORD = 32

cdef enum Interest:  # in what a branch shows, beyond equations
    BOUNDS     # it trims those that there are
    ORDERINGS  # and the outcome of a comparison of order is kept
    OUTCOMES   # and so is an inequality

cdef struct Sums:  # one value in each width, which are the same on a narrow machine
    Linear whole
    Linear low

cdef struct TermSums:
    TermRef term
    int32_t side
    bint is_vague  # the term stands for many values, so each use is a new unknown
    Sums sums


cdef class Checkpoint:
    cdef Relations whole, low
    cdef int32_t reading_count, fresh


cdef class Deduction:
    cdef Terms terms
    cdef Relations whole, low
    cdef bint is_wide
    cdef TermSums *readings
    cdef int32_t reading_count, reading_room
    cdef KeyTable places  # by term and side: where its reading is, unless another is there by now
    cdef KeyTable traits  # of terms: what holds at every point
    cdef int32_t address_count
    cdef int32_t fresh    # the next unknown

    cdef tuple nothing_known(self)
    cdef int begin(self, tuple invariant) except -1
    cdef int name_constants(self, int side, Facts facts, RegisterSet units) except -1
    cdef Checkpoint save(self)
    cdef void restore(self, Checkpoint checkpoint) noexcept
    cdef Sums sums(self, int side, TermRef term) except *
    cdef int outcome(self, int side, TermRef condition) except -1
    cdef int assume(self, int side, TermRef condition, bint holds, Interest interest) except -1
    cdef int equate(self, Sums zero, int bits) except -1
    cdef tuple invariant_after(self, tuple traces, const RegisterSet *units)


cdef Sums difference(Sums value, const Sums *other) noexcept
cdef bint follows(tuple invariant, tuple other) noexcept
cdef tuple joined(tuple earlier, tuple later, Widening widens)

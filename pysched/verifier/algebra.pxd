from libc.stdint cimport int64_t

from pysched.verifier.cutpoints cimport CutPoint
from pysched.verifier.samples cimport Samples
from pysched.verifier.terms cimport TermRef


cdef enum:
    LARGEST_STEP = 1 << 20

cdef struct Equalities:  # none, if there is no rule
    int count
    TermRef before[2]
    TermRef after[2]


cdef inline bint is_step(int64_t distance) noexcept:
    """Whether it is small enough to be no coincidence of made-up numbers."""
    return -LARGEST_STEP < distance < LARGEST_STEP


cdef Equalities simplified(Samples samples, CutPoint point, TermRef before, TermRef after) except *

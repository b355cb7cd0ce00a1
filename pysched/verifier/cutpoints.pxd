from libc.stdint cimport int32_t, int64_t

from pysched.verifier.context cimport Setting
from pysched.verifier.trace cimport Trace


cdef class CutPoint:
    cdef readonly Setting context
    cdef readonly tuple starts
    cdef readonly tuple facts
    cdef readonly CutPoint parent  # on a short path from the entry
    cdef public tuple traces
    cdef readonly list successors, predecessors
    cdef int32_t index             # among the product's points
    cdef bint is_exit
    cdef public bint is_mismatched  # the two end in different kinds of decision
    cdef bint is_abandoned         # its successors are left out, so nothing is proved
    cdef bint is_queued
    cdef int32_t rank              # in the order of visits
    # The rest is for a product that has an Aligner.
    cdef tuple invariant
    cdef dict ways_in              # by a point and the index of its edge: the latest invariant
    cdef tuple samples             # on the path by which it was first reached
    cdef int64_t lead              # BEFORE's on that path, in accesses
    cdef int64_t events_ahead      # BEFORE's ordered effects, less AFTER's; the same on every path
    cdef bint is_innermost         # it is in such a loop
    cdef int changes               # to the invariant
    cdef int waits                 # how many points in a row have led here without a step of BEFORE
    cdef bint is_settled           # the two conditions need not be the same
    cdef tuple skipped             # the branches that BEFORE has run through
    cdef readonly dict guesses     # what its successors rely on, or None


cdef CutPoint new_point(Setting context, tuple starts, tuple facts, CutPoint parent)


cdef inline Trace ours(CutPoint point):
    return <Trace>point.traces[0]


cdef inline Trace theirs(CutPoint point):
    return <Trace>point.traces[1]

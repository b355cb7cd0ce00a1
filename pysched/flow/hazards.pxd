# Following each hazard along control flow, until enough instructions have run.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Graph
from pysched.flow.transfers cimport Place, Transfers
from pysched.program.program cimport Instruction


cdef enum:
    LONGEST_PATH = 65
    BY_EXIT = -2  # as an arrival: by a call, a return or an indirect jump


cdef class HazardWalk:
    # Subclasses say what to do about each pair that is too close.
    cdef Graph graph
    cdef Transfers transfers  # made when a hazard is first open at an exit
    cdef bint is_strict  # count a macro as one instruction, and let every exit run unknown code
    cdef const Instruction *first
    cdef Place origin
    cdef int reach, margin  # the walk goes `margin` further than any hazard does
    cdef int32_t arrival  # the edge by which the walk entered its block; NONE in the first
    cdef int32_t *visits  # by block: which walk came last, and at what distance
    cdef int32_t walk
    cdef Instruction *path[LONGEST_PATH]  # by distance; NULL for a nop that is implied

    cdef int run(self) except -1 nogil
    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil
    cdef int leave(self, int32_t block, int distance) except -1 nogil

from libc.stdint cimport int32_t

from pysched._core cimport DependenceGraph
from pysched.flow.graph cimport Graph, Placement
from pysched.flow.loops cimport Loop
from pysched.passes.context.cost cimport CostModel
from pysched.passes.context.editor cimport Editor


cdef class Context:
    cdef Editor editor
    cdef CostModel cost
    cdef readonly Graph graph
    cdef DependenceGraph dag
    cdef Loop loop
    cdef readonly int level
    cdef int unit_count  # of the target's registers
    cdef Placement *original
    cdef int32_t *kept  # the best order so far, as node numbers
    cdef int32_t original_room, kept_room

    cdef int reschedule(self, int32_t index, int variants) except -1 nogil

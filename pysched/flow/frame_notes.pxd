# The directives with which some assemblers describe a frame as a whole: see `Syntax.mask_note`.

from libc.stdint cimport int32_t, uint64_t

from pysched.flow.graph cimport Function, Graph


cdef struct FrameNotes:
    int32_t start, end    # the statements that belong to the function
    int32_t frame, mask   # the two notes, or NONE
    uint64_t saved        # the bits of the mask
    bint can_change       # each stands once, on a line of its own, and the mask is a number


cdef int find_notes(Graph graph, const Function *function, FrameNotes *notes) except -1 nogil

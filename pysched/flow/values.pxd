# Ranges of register values, found on demand. They only choose timings, so a wrong one costs cycles
# and nothing else.

from libc.stdint cimport int32_t, int64_t

from pysched.flow.graph cimport Graph
from pysched.program.program cimport Instruction


cdef struct Range:
    int64_t low, high

cdef enum:
    MOST_WRITERS = 96

cdef struct Writers:  # the instructions from which a register may have its value
    int32_t count
    int32_t block[MOST_WRITERS]
    int32_t index[MOST_WRITERS]


cdef bint find_writers(
    Graph graph, int32_t block, int32_t index, int unit, bint is_guess, int32_t *steps,
    Writers *found,
) noexcept nogil
cdef Range range_before(Graph graph, int32_t block, int32_t index, int unit) noexcept nogil
cdef Range latencies(
    Graph graph, const Instruction *instruction, Range first, Range second
) noexcept nogil
cdef int planned_timing(
    Graph graph, const Instruction *instruction, Range first, Range second
) noexcept nogil
cdef void resolve_timings(Graph graph) noexcept nogil

# The blocks of one function that an analysis must still visit, in the order in which they came.
# Sweeping all of them until nothing changes would take a sweep for each level of a nest of loops.

from libc.stdint cimport int32_t

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport Function, Graph, following_edge


cdef struct Worklist:
    int32_t *next  # by block: the one after it, counted from 1. 0 if it is not listed
    int32_t first, last
    const Function *function


cdef inline int start_worklist(
    Worklist *work, Graph graph, int32_t first, int32_t end
) except -1 nogil:
    """Make an empty one, for any function among these blocks."""
    cdef int32_t *links = <int32_t *>graph.arena.take((end - first) * sizeof(int32_t))
    work[0] = Worklist(links - first, NONE, NONE, NULL)
    return 0


cdef inline void enlist(Worklist *work, int32_t block) noexcept nogil:
    """Add `block`, unless it is listed already, or is not the function's."""
    if work.function.first_block <= block < work.function.end_block and not work.next[block]:
        if work.first == NONE:
            work.first = block
        else:
            work.next[work.last] = block + 1
        work.last, work.next[block] = block, block + 1


cdef inline int32_t next_block(Worklist *work) noexcept nogil:
    """Take out the first block. There must be one."""
    cdef int32_t block = work.first
    work.first = NONE if block == work.last else work.next[block] - 1
    work.next[block] = 0
    return block


cdef inline void enlist_all(
    Worklist *work, Graph graph, const Function *function, bint backwards
) noexcept nogil:
    """Start on `function`, in reverse postorder or against it. Needs `find_loops`."""
    cdef int32_t index, mirror = function.first_block + function.end_block - 1
    work.function = function
    for index in range(function.first_block, function.end_block):
        enlist(work, graph.ordered[mirror - index if backwards else index])


cdef inline void enlist_predecessors(Worklist *work, Graph graph, int32_t block) noexcept nogil:
    cdef int32_t edge = graph.blocks[block].first_edge
    while edge != NONE:
        enlist(work, edge >> 1)
        edge = following_edge(graph, edge)

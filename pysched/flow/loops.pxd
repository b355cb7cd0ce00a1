from pysched.flow.graph cimport Graph


cdef int find_loops(Graph graph) except -1 nogil


cdef inline bint is_inside(Graph graph, int block, int header) noexcept nogil:
    """Whether `block` is in the loop of `header`, at any depth."""
    cdef int loop = graph.blocks[block].loop
    while loop >= 0 and graph.blocks[loop].depth > graph.blocks[header].depth:
        loop = graph.blocks[loop].outer_loop
    return loop == header

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport Block, Graph
from pysched.tables.target cimport CONDITIONAL


cdef enum:
    DEEPEST_NEST = 64  # of loops that are looked into


cdef inline bint branches_at(Graph graph, const Block *block) noexcept nogil:
    return block.jump != NONE and graph.program.instructions[block.jump].flags & CONDITIONAL != 0

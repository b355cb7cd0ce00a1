from pysched.flow.graph cimport Function, Graph
from pysched.passes.cost cimport CostModel


cdef double estimated_cycles(Graph graph, const Function *function) noexcept nogil
cdef tuple size_of(CostModel cost)

from pysched.flow.graph cimport Function, Graph
from pysched.passes.cost cimport CostModel


cdef int find_fillers(Graph graph) except -1
cdef int drop_fillers(CostModel cost, const Function *function) except -1 nogil

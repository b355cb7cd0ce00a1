# Following a sum backwards along every path. Unlike in `pysched.flow.values`, results are certain.
#
# Each instruction on the way is substituted into the sum. Coming to a block again with the same sum
# adds nothing, which is induction over the length of the path.

from libc.stdint cimport int32_t, int64_t

from pysched.flow.graph cimport Block, Graph
from pysched.looping.sums cimport Sum
from pysched.program.program cimport Instruction
from pysched.tables.registers cimport RegisterSet


cdef Sum sum_at_header(
    Graph graph, Sum total, int32_t block, int32_t index, int32_t header
) noexcept nogil
cdef Sum sum_after_trip(Graph graph, Sum total, int32_t header) noexcept nogil
cdef Sum number_at(Graph graph, Sum total, int32_t block, int32_t index) noexcept nogil
cdef Sum number_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil
cdef Sum address_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil
cdef bint is_extended(Graph graph, int unit, int32_t block, int32_t index) noexcept nogil
cdef RegisterSet lost_in_call(Graph graph, const Block *block) noexcept nogil
cdef RegisterSet written_by(Graph graph, const Instruction *instruction) noexcept nogil

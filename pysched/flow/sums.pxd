# Sums of registers and addresses, each with a weight, modulo a power of two.

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport RegisterSet
from pysched.flow.graph cimport Block, Graph
from pysched.program.program cimport Instruction, Program


cdef enum:
    MOST_TERMS = 4
    FIRST_ADDRESS = 256  # atoms below this are register units

cdef struct Sum:
    int64_t atom[MOST_TERMS]  # ascending
    int64_t weight[MOST_TERMS]
    int64_t constant
    int32_t count
    int32_t bits  # only so many low bits are right; 0 if nothing is known


cdef Sum constant_sum(int64_t constant, int bits) noexcept nogil
cdef Sum register_sum(Program program, int unit) noexcept nogil
cdef Sum combine(Sum first, Sum second, int64_t weight) noexcept nogil
cdef Sum substitute(Sum total, int unit, Sum value) noexcept nogil
cdef RegisterSet registers_in(const Sum *total) noexcept nogil
cdef bint have_same_terms(const Sum *first, const Sum *second) noexcept nogil
cdef Sum operand_sum(Program program, const Instruction *instruction, int32_t term) noexcept nogil
cdef Sum result_sum(Program program, const Instruction *instruction) noexcept nogil
cdef bint is_computable(Program program, const Instruction *instruction) noexcept nogil
cdef int64_t compute(
    Program program, const Instruction *instruction, int32_t term, const int64_t *registers
) noexcept nogil


cdef inline bint is_number(const Sum *total) noexcept nogil:
    return total.bits and total.count == 0


cdef inline Sum unknown_sum() noexcept nogil:
    return constant_sum(0, 0)

# Following a sum backwards along every path. Unlike in `pysched.flow.values`, results are certain.
#
# Each instruction on the way is substituted into the sum. Coming to a block again with the same sum
# adds nothing, which is induction over the length of the path.

cdef Sum sum_at_header(
    Graph graph, Sum total, int32_t block, int32_t index, int32_t header
) noexcept nogil
cdef Sum sum_after_trip(Graph graph, Sum total, int32_t header) noexcept nogil
cdef Sum number_at(Graph graph, Sum total, int32_t block, int32_t index) noexcept nogil
cdef Sum number_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil
cdef Sum address_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil
cdef bint is_extended(Graph graph, int unit, int32_t block, int32_t index) noexcept nogil

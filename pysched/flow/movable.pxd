# Whether the statements of a function allow its blocks to be printed in another order.
#
# A block takes along its labels, comments and `.loc` lines. Data in other sections, such as a jump
# table, follows the function's code, and unwind rules are written afresh where blocks meet.

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Function, Graph
from pysched.program.program cimport Expr, Program, Statement


cdef enum:
    REORDERED = 1 << 20  # a block flag, on the first of a function


cdef struct CodeSpan:  # statements
    int32_t first, last


cdef CodeSpan span_of(Graph graph, const Function *function) noexcept nogil
cdef bint goes_with_block(const Statement *statement, int32_t section) noexcept nogil
cdef object unwind_rules_of(Graph graph, CodeSpan span)
cdef bint may_reorder(Graph graph, const Function *function) except -1
cdef bint is_numbered(Program program, const Expr *value) noexcept nogil


cdef inline bint is_reordered(Graph graph, int32_t function) noexcept nogil:
    return graph.blocks[graph.functions[function].first_block].flags & REORDERED != 0

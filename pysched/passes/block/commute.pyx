"""Putting first the operand that makes a commutative instruction faster."""

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport Block, instruction_in
from pysched.flow.values cimport Range, fastest_timing, range_before, slowest_timing
from pysched.passes.context.cost cimport CostModel
from pysched.program.instructions cimport commit_operands
from pysched.program.program cimport Instruction
from pysched.tables.target cimport PINNED, Row
from pysched.timing.step cimport has_variants


cdef int order_operands(Context ctx, int32_t index) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef Instruction swapped
    cdef const Row *row
    cdef Range first, second
    cdef int32_t position, a, b
    for position in range(block.count):
        if not has_variants(ctx.cost.target, instruction_in(ctx.graph, block, position).row):
            continue
        swapped = instruction_in(ctx.graph, block, position)[0]
        row = &ctx.cost.target.rows[swapped.row]
        a, b = min(row.commutes[0], row.commutes[1]), max(row.commutes[0], row.commutes[1])
        if a == NONE or swapped.flags & PINNED:
            continue
        first = range_before(ctx.graph, index, position, swapped.operand[a])
        second = range_before(ctx.graph, index, position, swapped.operand[b])
        swapped.operand[a], swapped.operand[b] = swapped.operand[b], swapped.operand[a]
        if (
            is_faster(ctx.cost, swapped.row, second, first)
            and commit_operands(ctx.cost.target, &swapped)
        ):
            swapped.timing = slowest_timing(ctx.graph, swapped.row, second, first)
            ctx.cost.take_out(index)
            ctx.editor.instruction(block.entries[position].instruction)[0] = swapped
            ctx.cost.refresh(index)
    return 0


cdef bint is_faster(CostModel cost, int row, Range first, Range second) noexcept nogil:
    """Whether this order can be faster than the other, and is never slower."""
    cdef int worst = latency(cost, slowest_timing(cost.graph, row, first, second))
    cdef int best = latency(cost, fastest_timing(cost.graph, row, first, second))
    return worst <= latency(cost, fastest_timing(cost.graph, row, second, first)) and (
        best < latency(cost, slowest_timing(cost.graph, row, second, first))
    )


cdef inline int latency(CostModel cost, int timing) noexcept nogil:
    return cost.target.costs.timings[timing].latency

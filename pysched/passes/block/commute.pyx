"""Putting first the operand that makes a commutative instruction faster."""

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport Block, instruction_in
from pysched.flow.values cimport Range, latencies, planned_timing, range_before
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
            is_faster(
                latencies(ctx.graph, &swapped, second, first),
                latencies(ctx.graph, &swapped, first, second),
            )
            and commit_operands(ctx.cost.target, &swapped)
        ):
            swapped.timing = planned_timing(ctx.graph, &swapped, second, first)
            ctx.cost.take_out(index)
            ctx.editor.instruction(block.entries[position].instruction)[0] = swapped
            ctx.cost.refresh(index)
    return 0


cdef inline bint is_faster(Range new, Range old) noexcept nogil:
    """Whether these latencies can be shorter than the others, and are never longer."""
    return new.high <= old.low and new.low < old.high

"""The figures that a schedule is reported by."""

from libc.stdint cimport int32_t

from pysched.flow.graph cimport Block, has_empty_slot, instruction_in
from pysched.passes.cost cimport expected_cycles
from pysched.passes.local cimport BlockScheduler
from pysched.program.program cimport IS_NOP, Instruction


def nops_and_bytes(BlockScheduler local):
    """Return the nops and the bytes of all code, and the bytes of one nop."""
    return (*size_of(local.cost), local.cost.nop_bytes)


cdef double estimated_cycles(Graph graph, const Function *function) noexcept nogil:
    """Return the cycles of one call, without its callees'."""
    cdef int32_t index
    cdef double cycles = 0
    for index in range(function.first_block, function.end_block):
        cycles += graph.blocks[index].frequency * expected_cycles(&graph.blocks[index])
    return cycles


cdef tuple size_of(CostModel cost):
    """Return the nops and the bytes of all code."""
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int32_t index, position, added = 0, nops = 0
    cdef long long size = 0
    with nogil:
        for index in range(cost.graph.block_count):
            block = &cost.graph.blocks[index]
            added += block.tail_padding + has_empty_slot(cost.graph, block)
            for position in range(block.count):
                instruction = instruction_in(cost.graph, block, position)
                added += block.entries[position].padding
                nops += instruction.flags & IS_NOP != 0
                size += instruction.size
    return nops + added, size + added * cost.nop_bytes

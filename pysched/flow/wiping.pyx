"""Noticing a function that zeroes a register so that no secret stays in it."""

from pysched.base.registers cimport (
    NONE, RegisterSet, count_ones, drop_unit, is_empty, no_registers, overlap, pop_unit, unite,
    within, without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, instruction_in, writer_before
from pysched.flow.liveness cimport live_out
from pysched.program.instructions cimport has_nonzero_immediate
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    LONGEST_CHAIN = 32  # of copies of a zero


cdef int wipes_registers(Graph graph, int32_t number) except -1 nogil:
    """Whether a zero that no instruction reads gets to an exit at which the ABI does not need it.

    Needs the first round of liveness.
    """
    cdef const Function *function = &graph.functions[number]
    cdef RegisterSet *undefined = <RegisterSet *>graph.arena.take(
        (function.end_block - function.first_block) * sizeof(RegisterSet)
    ) - function.first_block  # by block: what may get from its start to such an exit
    cdef const Block *block
    cdef const Instruction *instruction
    cdef RegisterSet live, lost
    cdef int32_t index, position, way
    cdef bint changed = True
    while changed:
        changed = False
        for index in range(function.end_block - 1, function.first_block - 1, -1):
            block = &graph.blocks[graph.ordered[index]]
            live, lost = live_out(graph, block), undefined_at_exit(graph, block)
            for way in range(0 if block.flags & g.CALL_EXIT else 2):
                if function.first_block <= block.successor[way] < function.end_block:
                    lost = unite(lost, undefined[block.successor[way]])
            for position in range(block.count - 1, -1, -1):
                instruction = instruction_in(graph, block, position)
                if overlap(instruction.defs, lost) and not overlap(instruction.defs, live):
                    if gives_zero(graph, block, position):
                        return True
                live = unite(without(live, instruction.defs), instruction.uses)
                lost = without(lost, instruction.defs)
            if not within(lost, undefined[graph.ordered[index]]):
                undefined[graph.ordered[index]] = lost
                changed |= block.flags & g.LOOP_HEADER != 0
    return False


cdef RegisterSet undefined_at_exit(Graph graph, const Block *block) noexcept nogil:
    cdef RegisterSet lost = graph.target.abi.clobbered
    if not block.flags & g.UNKNOWN_EXIT:
        return no_registers()
    if block.flags & (g.RETURN_EXIT | g.INDIRECT_EXIT):
        lost = without(lost, graph.target.abi.results)
    if not block.flags & g.RETURN_EXIT:
        lost = without(lost, graph.target.abi.arguments)
    drop_unit(&lost, graph.target.abi.return_address)
    return lost


cdef bint gives_zero(Graph graph, const Block *block, int index) noexcept nogil:
    """Whether all that goes into an instruction is zero, or it cancels a register with itself."""
    cdef const Instruction *instruction = instruction_in(graph, block, index)
    cdef RegisterSet inputs
    cdef int unit
    for _ in range(LONGEST_CHAIN):
        if instruction == NULL or instruction.reference != NONE or instruction.part_count:
            return False
        inputs = instruction.uses
        if instruction.flags & (t.LOADS | t.JUMPS):
            return False
        if has_nonzero_immediate(graph.target, instruction):
            return False
        unit = pop_unit(&inputs)
        if unit == NONE or not is_empty(inputs):
            return unit == NONE
        if cancels(graph, instruction):
            return True
        while instruction_in(graph, block, index) != instruction:
            index -= 1
        instruction = writer_before(graph, block, index, unit)
    return False


cdef bint cancels(Graph graph, const Instruction *instruction) noexcept nogil:
    cdef const t.Row *row = &graph.target.rows[instruction.row]
    cdef int position, first = NONE
    if row.result == NONE or graph.target.terms[row.result].operator not in (t.SUB, t.XOR):
        return False
    for position in range(graph.target.forms[row.form].operand_count):
        if row.inputs >> position & 1:
            if first not in (NONE, instruction.operand[position]):
                return False
            first = instruction.operand[position]
    return count_ones(row.inputs) == 2

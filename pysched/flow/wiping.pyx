"""Noticing a function that zeroes a register so that no secret stays in it."""

from pysched.base.registers cimport (
    NONE, RegisterSet, common, count_ones, drop_unit, is_empty, no_registers, overlap, pop_unit,
    unite, within, without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, instruction_in
from pysched.flow.liveness cimport live_out
from pysched.flow.worklist cimport Worklist, enlist, enlist_all, next_block, start_worklist
from pysched.program.instructions cimport has_nonzero_immediate
from pysched.reader.scanner cimport starts_with
from pysched.tables cimport target as t


cdef struct Zeros:  # registers that hold zero on some path
    RegisterSet every
    RegisterSet unread  # and that no instruction reads
    RegisterSet fresh   # or that the current block has zeroed, and not read yet


cdef int wipes_registers(Graph graph, int32_t number) except -1 nogil:
    """Whether a zero that no instruction reads gets to an exit at which the ABI does not need it.

    Needs the first round of liveness. A stack protector's wipes can look just like arguments, so
    any function that has one counts.
    """
    cdef const Function *function = &graph.functions[number]
    cdef Zeros *at_start = <Zeros *>graph.arena.take(
        (function.end_block - function.first_block) * sizeof(Zeros)
    ) - function.first_block  # by block
    cdef Zeros zeros, at_tables = Zeros(no_registers(), no_registers(), no_registers())
    cdef const Block *block
    cdef int32_t index, position, way
    cdef Worklist work
    start_worklist(&work, graph, function.first_block, function.end_block)
    enlist_all(&work, graph, function, False)
    while work.first != NONE:
        index = next_block(&work)
        block, zeros = &graph.blocks[index], at_start[index]
        for position in range(block.count):
            if names_protector(graph, instruction_in(graph, block, position)):
                return True
            step(graph, instruction_in(graph, block, position), &zeros)
        zeros.unread = unite(zeros.unread, without(zeros.fresh, live_out(graph, block)))
        if overlap(zeros.unread, undefined_at_exit(graph, block)):
            return True
        if block.flags & g.CALL_EXIT:
            zeros.unread = no_registers()
        for way in range(2):
            if function.first_block <= block.successor[way] < function.end_block:
                if add_zeros(&at_start[block.successor[way]], &zeros):
                    enlist(&work, block.successor[way])
        if block.flags & g.INDIRECT_EXIT and add_zeros(&at_tables, &zeros):
            for index in range(function.first_block, function.end_block):
                if graph.blocks[index].flags & g.TABLE_TARGET:
                    if add_zeros(&at_start[index], &at_tables):
                        enlist(&work, index)
    return False


cdef bint add_zeros(Zeros *known, const Zeros *zeros) noexcept nogil:
    """Return whether any of them is news."""
    cdef bint is_news = not (
        within(zeros.every, known.every) and within(zeros.unread, known.unread)
    )
    known.every, known.unread = unite(known.every, zeros.every), unite(known.unread, zeros.unread)
    return is_news


cdef bint names_protector(Graph graph, const Instruction *instruction) noexcept nogil:
    cdef int32_t symbol = graph.program.symbol_of(instruction)
    return symbol != NONE and starts_with(graph.program.symbols[symbol].name, "__stack_chk_")


cdef void step(Graph graph, const Instruction *instruction, Zeros *zeros) noexcept nogil:
    cdef bint is_zero = gives_zero(graph, instruction, zeros.every)
    cdef RegisterSet made = instruction.defs if is_zero else no_registers()
    zeros.every = unite(without(zeros.every, instruction.defs), made)
    zeros.unread = without(zeros.unread, unite(instruction.uses, instruction.defs))
    zeros.fresh = unite(without(zeros.fresh, unite(instruction.uses, instruction.defs)), made)


cdef RegisterSet undefined_at_exit(Graph graph, const Block *block) noexcept nogil:
    """Only the first result register of each kind is taken for a result: few functions use more."""
    cdef RegisterSet lost = graph.target.abi.clobbered
    cdef RegisterSet integers = common(graph.target.abi.results, graph.general)
    cdef RegisterSet others = without(graph.target.abi.results, graph.general)
    if not block.flags & g.UNKNOWN_EXIT:
        return no_registers()
    if block.flags & (g.RETURN_EXIT | g.INDIRECT_EXIT):
        drop_unit(&lost, pop_unit(&integers))
        drop_unit(&lost, pop_unit(&others))
    if not block.flags & g.RETURN_EXIT:
        lost = without(lost, graph.target.abi.arguments)
    drop_unit(&lost, graph.target.abi.return_address)
    return lost


cdef bint gives_zero(Graph graph, const Instruction *instruction, RegisterSet zeros) noexcept nogil:
    """Whether all that goes into an instruction is zero, or it cancels a register with itself."""
    if (
        is_empty(instruction.defs) or instruction.reference != NONE or instruction.part_count
        or instruction.flags & (t.LOADS | t.JUMPS)
        or has_nonzero_immediate(graph.target, instruction)
    ):
        return False
    return within(instruction.uses, zeros) or cancels(graph, instruction)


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

"""Which base pointers each access's address may come from, where the user says they don't overlap.

A base pointer is what a register holds when the function starts. Any value that is loaded or
returned by a call may be any of them, and so may a symbol or a number as large as an address.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from pysched.base.registers cimport MAX_UNITS, NONE, RegisterSet, has, is_empty, pop_unit
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, instruction_in, lost_in_call
from pysched.flow.sums cimport Sum, is_number, number_at, register_sum
from pysched.flow.worklist cimport Worklist, enlist, enlist_all, next_block, start_worklist
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Instruction
from pysched.tables.target cimport BARRIER, LOADS, STORES, Row, sign_extend

cdef uint32_t ANY_BASE = 0xFFFFFFFFU
cdef int OFFSET_BITS = 16

cdef struct Origins:
    uint32_t of[MAX_UNITS]


cdef int find_origins(Graph graph) except -1 nogil:
    """Needs `find_loops`. Sets `origins` on the accesses of functions with unaliased memory."""
    cdef const Function *function
    cdef Origins *states
    cdef int32_t number, index, unit, count
    cdef Worklist work
    for number in range(graph.function_count):
        function = &graph.functions[number]
        if function.memory != g.UNALIASED_MEMORY:
            continue
        count = function.end_block - function.first_block
        states = <Origins *>graph.arena.take(count * sizeof(Origins))
        for index in range(count):
            if graph.blocks[function.first_block + index].flags & g.ENTRY_POINT:
                for unit in range(MAX_UNITS):
                    states[index].of[unit] = ANY_BASE if index else <uint32_t>1 << unit % 32
        start_worklist(&work, graph, function.first_block, function.end_block)
        enlist_all(&work, graph, function, False)
        while work.first != NONE:
            visit(graph, &work, states)
    return 0


cdef void visit(Graph graph, Worklist *work, Origins *states) noexcept nogil:
    cdef const Function *function = work.function
    cdef int32_t number = next_block(work)
    cdef const Block *block = &graph.blocks[number]
    cdef Origins state = states[number - function.first_block]
    cdef Origins *other
    cdef int index, unit
    for index in range(block.count):
        step(graph, number, index, &state)
    assign(&state, lost_in_call(graph, block), ANY_BASE)
    for index in range(2):
        if function.first_block <= block.successor[index] < function.end_block:
            other = &states[block.successor[index] - function.first_block]
            for unit in range(MAX_UNITS):
                if state.of[unit] & ~other.of[unit]:
                    other.of[unit] |= state.of[unit]
                    enlist(work, block.successor[index])


cdef void step(Graph graph, int32_t block, int index, Origins *state) noexcept nogil:
    cdef Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef const Row *row = &graph.target.rows[instruction.row]
    cdef RegisterSet inputs = instruction.uses
    cdef int64_t number
    cdef uint32_t result = ANY_BASE if instruction.reference != NONE else 0
    if is_empty(inputs) and copied_register(graph.target, instruction, &number) == NONE:
        result = ANY_BASE  # too large for the constant of an addition
    if instruction.flags & BARRIER:
        assign(state, graph.target.abi.everything, ANY_BASE)
        return
    if instruction.flags & (LOADS | STORES) and row.base != NONE and not instruction.part_count:
        if has(&inputs, instruction.operand[row.base]):
            result |= state.of[instruction.operand[row.base]]
        instruction.origins = result or ANY_BASE
    while not is_empty(inputs):
        result |= state.of[pop_unit(&inputs)]
    if instruction.flags & LOADS or instruction.part_count:  # a macro may hide a large number
        result = ANY_BASE
    elif not result and gives_address(graph, block, index):
        result = ANY_BASE
    assign(state, instruction.defs, result)


cdef bint gives_address(Graph graph, int32_t block, int index) noexcept nogil:
    """Whether small numbers make a large one, as `1 << 31` is made on a 64-bit target."""
    cdef RegisterSet outputs = instruction_in(graph, &graph.blocks[block], index).defs
    cdef Sum value
    if is_empty(outputs):
        return False
    value = number_at(graph, register_sum(graph.program, pop_unit(&outputs)), block, index + 1)
    return is_number(&value) and value.constant != sign_extend(value.constant, OFFSET_BITS)


cdef void assign(Origins *state, RegisterSet units, uint32_t origins) noexcept nogil:
    while not is_empty(units):
        state.of[pop_unit(&units)] = origins

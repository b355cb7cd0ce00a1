"""Pinning each loop that only counts, in registers or in memory: it is there to take time."""

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, has, is_empty, no_registers, overlap, unite, within,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Graph, instruction_in
from pysched.flow.loops cimport Loop, loop_at
from pysched.program cimport program as p
from pysched.program.instructions cimport copied_register
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    LONGEST_DELAY = 128  # instructions, apart from nops


cdef struct LoopBody:
    int count
    const Instruction *instructions[LONGEST_DELAY]


def pin_delay_loops(Graph graph, factors):
    """Needs `find_loops`. `factors` has what pragmas ask for, by statement, and overrules this."""
    cdef Loop loop = Loop(graph)
    cdef char *works = <char *>graph.arena.take(graph.block_count)  # by header
    cdef int32_t index, header
    for statement, factor in factors.items():
        if factor not in (0, 1) and loop_at(graph, statement) != NONE:
            works[loop_at(graph, statement)] = True
    with nogil:
        for index in range(graph.block_count - 1, -1, -1):  # inner loops first
            header = graph.ordered[index]
            if not graph.blocks[header].flags & g.LOOP_HEADER:
                continue
            if not works[header]:
                loop.collect(header)
                works[header] = not only_counts(loop)
            if not works[header]:
                pin(loop)
            elif graph.blocks[header].outer_loop != NONE:
                works[graph.blocks[header].outer_loop] = True


cdef void pin(Loop loop) noexcept nogil:
    cdef Instruction *instruction
    cdef const Block *block
    cdef int32_t member, index
    for member in range(loop.count):
        block = &loop.graph.blocks[loop.members[member]]
        for index in range(block.count):
            instruction = instruction_in(loop.graph, block, index)
            instruction.flags = instruction.flags & ~p.DROPPED | t.PINNED


cdef bint only_counts(Loop loop) noexcept nogil:
    """Whether all that it carries from trip to trip are counters, or values that its tests read."""
    cdef const Instruction *instruction
    cdef const Block *block
    cdef LoopBody body
    cdef int32_t member, index, source
    cdef int64_t step
    body.count = 0
    if loop.has_calls:
        return False
    for member in range(loop.count):
        block = &loop.graph.blocks[loop.members[member]]
        for index in range(block.count):
            instruction = instruction_in(loop.graph, block, index)
            if instruction.flags & (p.IS_NOP | t.BARRIER):
                continue
            if body.count == LONGEST_DELAY or not is_simple(loop, instruction):
                return False
            body.instructions[body.count] = instruction
            body.count += 1
    cdef RegisterSet tested = tested_registers(loop.graph, &body)
    for index in range(body.count):
        instruction = body.instructions[index]
        if instruction.flags & t.STORES:
            if not feeds(loop.graph, &body, instruction, tested):
                return False
        elif overlap(instruction.defs, loop.uses) and not overlap(instruction.defs, tested):
            source = copied_register(loop.graph.target, instruction, &step)
            if overlap(instruction.uses, loop.defs) and not has(&instruction.defs, source):
                return False
    return True


cdef bint is_simple(Loop loop, const Instruction *instruction) noexcept nogil:
    """Whether a count can need it: no multiplying, and no access at a changing address."""
    cdef const t.Row *row = &loop.graph.target.rows[instruction.row]
    if instruction.flags & t.INDIRECT:
        return False
    if instruction.flags & (t.LOADS | t.STORES):
        return row.base != NONE and not has(&loop.defs, instruction.operand[row.base])
    cdef int32_t term = row.result
    while term != NONE and loop.graph.target.terms[term].operator == t.SEXT:
        term = loop.graph.target.terms[term].left
    if term == NONE:
        return instruction.flags & t.JUMPS or is_empty(instruction.defs)
    cdef t.Operator kind = loop.graph.target.terms[term].operator
    return kind != t.MUL and kind < t.MULH


cdef RegisterSet tested_registers(Graph graph, const LoopBody *body) noexcept nogil:
    """Return the registers on which the branches depend, directly or through memory."""
    cdef RegisterSet tested = no_registers()
    cdef const Instruction *instruction
    cdef int index
    cdef bint changed = True
    while changed:
        changed = False
        for index in range(body.count - 1, -1, -1):
            instruction = body.instructions[index]
            if not within(instruction.uses, tested) and (
                instruction.flags & t.JUMPS or overlap(instruction.defs, tested)
                or instruction.flags & t.STORES and feeds(graph, body, instruction, tested)
            ):
                tested, changed = unite(tested, instruction.uses), True
    return tested


cdef bint feeds(
    Graph graph, const LoopBody *body, const Instruction *store, RegisterSet tested
) noexcept nogil:
    """Whether the loop loads what `store` writes into one of the `tested` registers."""
    cdef const Instruction *load
    cdef int index
    for index in range(body.count):
        load = body.instructions[index]
        if load.flags & t.LOADS and overlap(load.defs, tested):
            if address_of(graph, load) == address_of(graph, store):
                return True
    return False


cdef inline int64_t address_of(Graph graph, const Instruction *access) noexcept nogil:
    cdef const t.Row *row = &graph.target.rows[access.row]
    cdef int64_t offset = 0 if row.offset == NONE else access.operand[row.offset]
    return offset << 8 | access.operand[row.base]

"""Ranges of register values, and the timings that follow from them."""

from libc.stdint cimport INT64_MAX, uint64_t

from pysched.base.registers cimport NONE, RegisterSet, count_leading_zeros, has
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, following_edge, instruction_in, lost_in_call
from pysched.tables cimport target as t
from pysched.tables.target cimport BARRIER, Row, Term, apply
from pysched.timing.step cimport has_variants, register_read, timing_for, usual_timing


cdef enum:
    STEPS = 400  # that one question may take
    DEEPEST = 5  # chain of instructions
    SMALL = 1 << 30  # bounds below this cannot overflow when combined

cdef struct Search:
    int32_t steps, depth


cdef inline Range anything(Graph graph) noexcept nogil:
    cdef int64_t high = INT64_MAX >> (64 - graph.target.bits)
    return Range(-high - 1, high)


cdef inline Range hull(Range a, Range b) noexcept nogil:
    return Range(min(a.low, b.low), max(a.high, b.high))


cdef Range range_before(Graph graph, int32_t block, int32_t index, int unit) noexcept nogil:
    cdef Search search = Search(STEPS, 0)
    return find_range(graph, &search, block, index, unit)


cdef Range find_range(
    Graph graph, Search *search, int32_t block, int32_t index, int unit
) noexcept nogil:
    cdef Writers writers
    cdef Range found = Range(INT64_MAX, -INT64_MAX)
    if unit == NONE or has(&graph.target.abi.zeros, unit):
        return Range(0, 0)
    if not find_writers(graph, block, index, unit, True, &search.steps, &writers):
        return anything(graph)
    for index in range(writers.count):
        found = hull(found, result_of(graph, search, writers.block[index], writers.index[index]))
    return found if found.low <= found.high else anything(graph)


cdef bint find_writers(
    Graph graph, int32_t number, int32_t index, int unit, bint is_guess, int32_t *steps,
    Writers *found,
) noexcept nogil:
    """Search back from before an instruction. Fail if the value may come from unknown code.

    Where the answer `is_guess`, calls are taken to follow the ABI.
    """
    cdef int32_t searched[MOST_WRITERS]
    cdef const Block *block
    cdef RegisterSet lost
    cdef int32_t edge, other, count = 0, done = 0
    found.count = 0
    while True:
        block = &graph.blocks[number]
        while index and not has(&instruction_in(graph, block, index - 1).defs, unit):
            index, steps[0] = index - 1, steps[0] - 1
            if steps[0] < 0 or instruction_in(graph, block, index).flags & BARRIER:
                return False
        if index:
            found.block[found.count], found.index[found.count] = number, index - 1
            found.count += 1
        elif block.flags & (g.ENTRY_POINT | g.TABLE_TARGET):
            return False
        edge = NONE if index else block.first_edge
        while edge != NONE:
            lost = lost_in_call(graph, &graph.blocks[edge >> 1])
            if has(&lost, unit) and not (is_guess and has(&graph.target.abi.preserved, unit)):
                return False
            for other in range(count):
                if searched[other] == edge >> 1:
                    break
            else:
                if count == MOST_WRITERS - 1:
                    return False
                searched[count], count = edge >> 1, count + 1
            edge = following_edge(graph, edge)
        if done == count:
            return True
        number, index, done = searched[done], graph.blocks[searched[done]].count, done + 1


cdef Range result_of(Graph graph, Search *search, int32_t block, int32_t index) noexcept nogil:
    cdef const Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef int32_t term = graph.target.rows[instruction.row].result
    if (
        term == NONE or instruction.flags & BARRIER or instruction.part_count
        or instruction.reference != NONE or search.depth == DEEPEST
    ):
        return anything(graph)
    search.depth += 1
    cdef Range found = range_of_term(graph, search, block, index, &graph.target.terms[term])
    search.depth -= 1
    return found


cdef Range range_of_term(
    Graph graph, Search *search, int32_t block, int32_t index, const Term *term
) noexcept nogil:
    cdef const Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef const Row *row = &graph.target.rows[instruction.row]
    cdef Range whole = anything(graph), a, b
    if term.operator == t.NUMBER:
        return Range(term.value, term.value)
    if term.operator == t.VARIABLE:
        if row.inputs >> term.value & 1:
            return find_range(graph, search, block, index, instruction.operand[term.value])
        return Range(instruction.operand[term.value], instruction.operand[term.value])
    if term.operator < t.ADD and term.operator != t.LOAD:
        return whole
    if t.EQ <= term.operator <= t.EITHER:
        return Range(0, 1)
    b = (
        whole if term.right == NONE
        else range_of_term(graph, search, block, index, &graph.target.terms[term.right])
    )
    if term.operator == t.LOAD:
        return Range(0, (<int64_t>1 << 8 * b.low) - 1) if 8 * b.low < graph.target.bits else whole
    a = range_of_term(graph, search, block, index, &graph.target.terms[term.left])
    if a.low == a.high and b.low == b.high:
        a.low = a.high = apply(term.operator, a.low, b.low, graph.target.bits)
        return a
    a = combine(term.operator, a, b, whole)
    return a if whole.low <= a.low and a.high <= whole.high else whole


cdef Range combine(t.Operator operator, Range a, Range b, Range whole) noexcept nogil:
    cdef bint is_shift = b.low == b.high and 0 < b.low < 64
    cdef int64_t limit
    if operator == t.AND and (a.low >= 0 or b.low >= 0):
        return Range(
            0, min(a.high if a.low >= 0 else INT64_MAX, b.high if b.low >= 0 else INT64_MAX)
        )
    if is_shift and (operator == t.SRA or (operator == t.SRL and a.low >= 0)):
        return Range(a.low >> b.low, a.high >> b.low)
    if is_shift and operator == t.SRL:
        return Range(0, whole.high >> (b.low - 1))
    if is_shift and (operator == t.SEXT or operator == t.ZEXT):
        limit = (<int64_t>1 << (b.low - (operator == t.SEXT))) - 1
        b = Range(-limit - 1 if operator == t.SEXT else 0, limit)
        return a if b.low <= a.low and a.high <= b.high else b
    if min(a.low, b.low) < -SMALL or max(a.high, b.high) > SMALL:
        return whole
    if operator == t.ADD:
        return Range(a.low + b.low, a.high + b.high)
    if operator == t.SUB:
        return Range(a.low - b.high, a.high - b.low)
    if operator == t.SLL and is_shift and b.low < 32:
        return Range(a.low * (<int64_t>1 << b.low), a.high << b.low)
    if (operator == t.OR or operator == t.XOR) and a.low >= 0 and b.low >= 0:
        return Range(0, <int64_t>(~<uint64_t>0 >> count_leading_zeros(a.high | b.high | 1)))
    return whole


cdef Range extreme_timings(
    Graph graph, const Instruction *instruction, Range first, Range second
) noexcept nogil:
    """Return the fastest and the slowest.

    Timings are taken to turn on magnitudes, so the ends, what is nearest zero, and operands that
    are equal decide.
    """
    cdef int64_t firsts[5]
    cdef int64_t seconds[4]
    cdef const t.Timing *timings = graph.target.costs.timings
    cdef int a, b, timing
    cdef Range found = Range(NONE, NONE)
    firsts[:] = [
        first.low, first.high, min(max(0, first.low), first.high),
        min(max(-1, first.low), first.high), min(max(second.high, first.low), first.high)
    ]
    seconds[:] = [
        second.low, second.high, min(max(0, second.low), second.high),
        min(max(1, second.low), second.high)
    ]
    for a in range(5):
        for b in range(4):
            timing = timing_for(graph.target, instruction, firsts[a], seconds[b])
            if found.low == NONE or timings[timing].latency < timings[found.low].latency:
                found.low = timing
            if found.high == NONE or timings[timing].latency > timings[found.high].latency:
                found.high = timing
    return found


cdef Range latencies(
    Graph graph, const Instruction *instruction, Range first, Range second
) noexcept nogil:
    cdef Range found = extreme_timings(graph, instruction, first, second)
    cdef const t.Timing *timings = graph.target.costs.timings
    return Range(timings[found.low].latency, timings[found.high].latency)


cdef int planned_timing(
    Graph graph, const Instruction *instruction, Range first, Range second
) noexcept nogil:
    """Return the usual timing, or the nearest to it that these operands can have."""
    cdef Range found = extreme_timings(graph, instruction, first, second)
    cdef const t.Timing *timings = graph.target.costs.timings
    cdef int usual = usual_timing(graph.target, instruction)
    if timings[found.high].latency < timings[usual].latency:
        return found.high
    return found.low if timings[found.low].latency > timings[usual].latency else usual


cdef void resolve_timings(Graph graph) noexcept nogil:
    """Give each instruction whose time depends on its operands the timing to plan for."""
    cdef int32_t block, index
    cdef Instruction *instruction
    for index in range(graph.program.part_count):
        instruction = &graph.program.parts[index]
        instruction.timing = usual_timing(graph.target, instruction)
    for block in range(graph.block_count):
        for index in range(graph.blocks[block].count):
            instruction = instruction_in(graph, &graph.blocks[block], index)
            if not has_variants(graph.target, instruction.row):
                continue
            if instruction.part_count:
                instruction.timing = graph.program.parts[
                    instruction.first_part + instruction.part_count - 1
                ].timing
                continue
            instruction.timing = planned_timing(
                graph, instruction,
                range_before(graph, block, index, register_read(graph.target, instruction, 0)),
                range_before(graph, block, index, register_read(graph.target, instruction, 1)),
            )

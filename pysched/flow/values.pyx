"""Ranges of register values, and the timings that follow from them."""

from libc.stdint cimport INT64_MAX, uint64_t

from pysched.base.registers cimport NONE, count_leading_zeros, has
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, following_edge, instruction_in
from pysched.tables cimport target as t
from pysched.tables.target cimport BARRIER, Row, Term, apply
from pysched.timing.step cimport has_variants, register_read, timing_for, usual_timing


cdef enum:
    STEPS = 400  # that one question may take
    DEEPEST = 5  # chain of instructions
    MOST_BLOCKS = 24
    SMALL = 1 << 30  # bounds below this cannot overflow when combined

cdef struct Search:
    int32_t steps, depth

cdef struct Trail:  # the blocks already searched for one register
    int32_t count
    int32_t blocks[MOST_BLOCKS]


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
    cdef Trail trail
    if unit == NONE or has(&graph.target.abi.zeros, unit):
        return Range(0, 0)
    trail.count = 0
    cdef Range found = search_back(graph, search, &trail, block, index, unit)
    return found if found.low <= found.high else anything(graph)


cdef Range search_back(
    Graph graph, Search *search, Trail *trail, int32_t number, int32_t index, int unit
) noexcept nogil:
    cdef const Block *block = &graph.blocks[number]
    cdef const Instruction *instruction
    cdef Range found = Range(INT64_MAX, -INT64_MAX)
    cdef int32_t position, edge = block.first_edge
    for position in range(index - 1, -1, -1):
        search.steps -= 1
        instruction = instruction_in(graph, block, position)
        if search.steps < 0 or instruction.flags & BARRIER:
            return anything(graph)
        if has(&instruction.defs, unit):
            return result_of(graph, search, number, position)
    if (
        block.flags & g.ENTRY_POINT or trail.count == MOST_BLOCKS
        or block.predecessor_count > MOST_BLOCKS
    ):
        return anything(graph)
    for position in range(trail.count):
        if trail.blocks[position] == number:
            return found
    trail.blocks[trail.count] = number
    trail.count += 1
    while edge != NONE:
        block = &graph.blocks[edge >> 1]
        if block.flags & g.CALL_EXIT and not has(&graph.target.abi.preserved, unit):
            return anything(graph)
        found = hull(found, search_back(graph, search, trail, edge >> 1, block.count, unit))
        edge = following_edge(graph, edge)
    return found


cdef Range result_of(Graph graph, Search *search, int32_t block, int32_t index) noexcept nogil:
    cdef const Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef int32_t term = graph.target.rows[instruction.row].result
    if (
        term == NONE or instruction.part_count or instruction.reference != NONE
        or search.depth == DEEPEST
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


cdef int extreme_timing(Graph graph, int row, Range first, Range second, int sign) noexcept nogil:
    """Predicates are taken to turn on magnitudes, so the ends and what is nearest zero decide."""
    cdef int64_t firsts[4]
    cdef int64_t seconds[4]
    cdef int a, b, timing, latency, best = NONE, best_latency = 0
    firsts[:] = [
        first.low, first.high, min(max(0, first.low), first.high),
        min(max(-1, first.low), first.high)
    ]
    seconds[:] = [
        second.low, second.high, min(max(0, second.low), second.high),
        min(max(1, second.low), second.high)
    ]
    for a in range(4):
        for b in range(4):
            timing = timing_for(graph.target, row, firsts[a], seconds[b])
            latency = sign * graph.target.costs.timings[timing].latency
            if best == NONE or latency > best_latency:
                best, best_latency = timing, latency
    return best


cdef int slowest_timing(Graph graph, int row, Range first, Range second) noexcept nogil:
    return extreme_timing(graph, row, first, second, 1)


cdef int fastest_timing(Graph graph, int row, Range first, Range second) noexcept nogil:
    return extreme_timing(graph, row, first, second, -1)


cdef void resolve_timings(Graph graph) noexcept nogil:
    """Give each instruction whose time depends on its operands the timing to plan for."""
    cdef int32_t block, index, known
    cdef Instruction *instruction
    for index in range(graph.program.part_count):
        instruction = &graph.program.parts[index]
        instruction.timing = usual_timing(graph.target, instruction.row)
    for block in range(graph.block_count):
        for index in range(graph.blocks[block].count):
            instruction = instruction_in(graph, &graph.blocks[block], index)
            if not has_variants(graph.target, instruction.row):
                continue
            instruction.timing = usual_timing(graph.target, instruction.row)
            if instruction.part_count:
                continue
            known = slowest_timing(
                graph, instruction.row,
                range_before(graph, block, index, register_read(graph.target, instruction, 0)),
                range_before(graph, block, index, register_read(graph.target, instruction, 1)),
            )
            if (
                graph.target.costs.timings[known].latency
                < graph.target.costs.timings[instruction.timing].latency
            ):
                instruction.timing = known

"""Following a sum backwards along every path; see tracing.pxd."""

from pysched.flow cimport graph as g
from pysched.flow.graph cimport TAKEN, following_edge, instruction_in
from pysched.flow.loops cimport is_inside
from pysched.looping.sums cimport (
    combine, compute, constant_sum, have_same_terms, is_computable, is_number, operand_sum,
    register_sum, registers_in, result_sum, substitute, unknown_sum,
)
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    MAX_UNITS, NONE, common, drop_unit, has, is_empty, no_registers, overlap, pop_unit, unite,
    without,
)


cdef enum:
    STEPS = 3000  # that one question may take, with those that it asks
    MOST_VISITS = 96
    DEEPEST = 4
    NARROW = 32

cdef enum Edges:
    ENTRIES, BACK_EDGES

cdef struct Trace:
    int32_t stop  # the block at whose start it ends; NONE to go on until a number is left
    int32_t depth, count
    int32_t *steps
    bint takes_addresses  # as a result, besides numbers
    bint uses_branches  # which tell that two registers are equal
    Sum result          # on which all paths so far agree
    int32_t block[MOST_VISITS]
    Sum seen[MOST_VISITS]


cdef inline void start(Trace *trace, int32_t stop, int32_t *steps, int32_t depth) noexcept nogil:
    trace.stop, trace.steps, trace.depth, trace.count = stop, steps, depth, 0
    trace.uses_branches = trace.takes_addresses = False
    trace.result = unknown_sum()


cdef Sum sum_at_header(
    Graph graph, Sum total, int32_t block, int32_t index, int32_t header
) noexcept nogil:
    """Express a sum before an instruction by the registers at the start of that trip."""
    cdef Trace trace
    cdef int32_t steps = STEPS
    start(&trace, header, &steps, 0)
    return trace.result if walk(graph, &trace, total, block, index, NONE) else unknown_sum()


cdef Sum sum_after_trip(Graph graph, Sum total, int32_t header) noexcept nogil:
    """Express a sum at the start of a trip by the registers at the start of the trip before."""
    cdef Trace trace
    cdef int32_t steps = STEPS
    start(&trace, header, &steps, 0)
    return trace.result if walk_edges(graph, &trace, total, header, BACK_EDGES) else unknown_sum()


cdef Sum number_at(Graph graph, Sum total, int32_t block, int32_t index) noexcept nogil:
    cdef int32_t steps = STEPS
    return find_number(graph, total, block, index, &steps, 0)


cdef Sum number_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil:
    """Return the number that a sum is whenever the loop is entered."""
    cdef Trace trace
    cdef int32_t steps, turn
    if total.count == 0:
        return total
    for turn in range(0 if graph.blocks[header].flags & g.ENTRY_POINT else 2):
        steps = STEPS
        start(&trace, NONE, &steps, 0)
        trace.uses_branches = turn
        if walk_edges(graph, &trace, total, header, ENTRIES):
            return trace.result
    return unknown_sum()


cdef Sum address_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil:
    """Like `number_on_entry`, but the result may hold the addresses of symbols."""
    cdef Trace trace
    cdef int32_t steps = STEPS
    start(&trace, NONE, &steps, 0)
    trace.takes_addresses = True
    if (
        graph.blocks[header].flags & g.ENTRY_POINT
        or not walk_edges(graph, &trace, total, header, ENTRIES)
    ):
        return unknown_sum()
    return trace.result


cdef Sum find_number(
    Graph graph, Sum total, int32_t block, int32_t index, int32_t *steps, int32_t depth
) noexcept nogil:
    cdef Trace trace
    start(&trace, NONE, steps, depth)
    return trace.result if walk(graph, &trace, total, block, index, NONE) else unknown_sum()


cdef bint walk_edges(
    Graph graph, Trace *trace, Sum total, int32_t header, Edges which
) noexcept nogil:
    cdef int32_t edge = graph.blocks[header].first_edge
    while edge != NONE:
        if is_inside(graph, edge >> 1, header) == (which == BACK_EDGES):
            if not walk_from_end(graph, trace, total, edge):
                return False
        edge = following_edge(graph, edge)
    return True


cdef RegisterSet lost_in_call(Graph graph, const Block *block) noexcept nogil:
    cdef const t.Convention *abi = &graph.target.abi
    cdef RegisterSet lost = without(abi.everything, abi.preserved)
    if not block.flags & g.CALL_EXIT:
        return no_registers()
    if not graph.functions[block.function].follows_abi:
        return abi.everything
    drop_unit(&lost, abi.stack_pointer)
    return lost


cdef RegisterSet written_by(Graph graph, const Instruction *instruction) noexcept nogil:
    return graph.target.abi.everything if instruction.flags & t.BARRIER else instruction.defs


cdef inline bint walk_from_end(Graph graph, Trace *trace, Sum total, int32_t edge) noexcept nogil:
    cdef const Block *block = &graph.blocks[edge >> 1]
    if overlap(registers_in(&total), lost_in_call(graph, block)):
        return False
    return walk(graph, trace, total, edge >> 1, block.count, edge & 1)


cdef bint walk(
    Graph graph, Trace *trace, Sum total, int32_t number, int32_t index, int way
) noexcept nogil:
    cdef const Block *block = &graph.blocks[number]
    cdef const Instruction *instruction
    cdef RegisterSet written, units = registers_in(&total)
    cdef int32_t position, edge = block.first_edge
    for position in range(index - 1, -1, -1):
        if is_empty(units):
            break
        instruction = instruction_in(graph, block, position)
        trace.steps[0] -= 1
        if trace.steps[0] < 0 or total.bits == 0:
            return False
        written = common(written_by(graph, instruction), units)
        if not is_empty(written):
            total = substitute(total, pop_unit(&written), value_of(graph, trace, number, position))
            units = registers_in(&total)
        elif (
            trace.uses_branches and way != NONE
            and block.entries[position].instruction == block.jump
        ):
            total = use_equality(graph, total, block, instruction, way)
            units = registers_in(&total)
    if not total.bits:
        return False
    if number == trace.stop or is_empty(units):
        return (
            (trace.stop != NONE or total.count == 0 or trace.takes_addresses)
            and agree(&trace.result, total)
        )
    for position in range(trace.count):
        if trace.block[position] == number and have_same_terms(&trace.seen[position], &total):
            return trace.seen[position].constant == total.constant
    if block.flags & (g.ENTRY_POINT | g.TABLE_TARGET) or trace.count == MOST_VISITS:
        return False
    trace.block[trace.count], trace.seen[trace.count] = number, total
    trace.count += 1
    while edge != NONE:
        if not walk_from_end(graph, trace, total, edge):
            return False
        edge = following_edge(graph, edge)
    return True


cdef bint agree(Sum *result, Sum total) noexcept nogil:
    cdef Sum difference = combine(result[0], total, -1)
    if result.bits and (not is_number(&difference) or difference.constant):
        return False
    if not result.bits or total.bits < result.bits:
        result[0] = total
    return True


cdef Sum value_of(Graph graph, Trace *trace, int32_t block, int32_t index) noexcept nogil:
    """Where the result is no exact sum, its inputs may still be numbers."""
    cdef const Instruction *instruction = instruction_in(graph, &graph.blocks[block], index)
    cdef Sum known, value = result_sum(graph.program, instruction)
    cdef RegisterSet inputs = instruction.uses
    cdef int64_t registers[MAX_UNITS]
    cdef int unit, bits = graph.target.bits
    if (
        value.bits == bits or trace.depth == DEEPEST
        or not is_computable(graph.program, instruction)
    ):
        return value
    while not is_empty(inputs):
        unit = pop_unit(&inputs)
        known = find_number(
            graph, register_sum(graph.program, unit), block, index, trace.steps, trace.depth + 1
        )
        if known.bits != bits:
            return value
        registers[unit] = known.constant
    return constant_sum(
        compute(graph.program, instruction, graph.target.rows[instruction.row].result, registers),
        bits
    )


cdef Sum use_equality(
    Graph graph, Sum total, const Block *block, const Instruction *jump, int way
) noexcept nogil:
    """After a loop, its counter is its limit, which is easier to follow."""
    if not jump.flags & t.CONDITIONAL or jump.flags & t.CALLS or jump.part_count:
        return total
    cdef const t.Term *test = &graph.target.terms[graph.target.rows[jump.row].condition]
    cdef RegisterSet units, written = no_registers()
    cdef Sum one, other
    cdef int index
    if test.operator != (t.EQ if way == TAKEN else t.NE):
        return total
    for index in range(block.count):
        written = unite(written, instruction_in(graph, block, index).defs)
    for index in range(2):
        one = operand_sum(graph.program, jump, test.right if index else test.left)
        other = operand_sum(graph.program, jump, test.left if index else test.right)
        units = common(registers_in(&one), written)
        if (
            t.VARIABLE == graph.target.terms[test.right if index else test.left].operator
            and not is_empty(units)
        ):
            if other.bits and not overlap(registers_in(&other), written):
                return substitute(total, pop_unit(&units), other)
    return total


cdef bint is_extended(Graph graph, int unit, int32_t block, int32_t index) noexcept nogil:
    """Whether a register surely holds a sign-extended 32-bit value."""
    cdef int32_t visited[MOST_VISITS + 1]
    cdef Sum known = number_at(graph, register_sum(graph.program, unit), block, index)
    if known.bits == graph.target.bits:
        return known.constant == t.sign_extend(known.constant, NARROW)
    visited[0] = 0
    return writers_extend(graph, unit, block, index, visited)


cdef bint writers_extend(
    Graph graph, int unit, int32_t number, int32_t index, int32_t *visited
) noexcept nogil:
    cdef const Block *block = &graph.blocks[number]
    cdef const Instruction *instruction
    cdef RegisterSet lost
    cdef int32_t position, edge = block.first_edge
    for position in range(index - 1, -1, -1):
        instruction = instruction_in(graph, block, position)
        lost = written_by(graph, instruction)
        if has(&lost, unit):
            return extends(graph, instruction)
    for position in range(visited[0]):
        if visited[1 + position] == number:
            return True
    if block.flags & (g.ENTRY_POINT | g.TABLE_TARGET) or visited[0] == MOST_VISITS:
        return False
    visited[0] += 1
    visited[visited[0]] = number
    while edge != NONE:
        lost = lost_in_call(graph, &graph.blocks[edge >> 1])
        if (
            has(&lost, unit)
            or not writers_extend(graph, unit, edge >> 1, graph.blocks[edge >> 1].count, visited)
        ):
            return False
        edge = following_edge(graph, edge)
    return True


cdef bint extends(Graph graph, const Instruction *instruction) noexcept nogil:
    cdef int32_t result = graph.target.rows[instruction.row].result
    cdef Sum value = result_sum(graph.program, instruction)
    if is_number(&value) and value.bits == graph.target.bits:
        return value.constant == t.sign_extend(value.constant, NARROW)
    if (
        result == NONE or instruction.flags & t.BARRIER
        or graph.target.terms[result].operator != t.SEXT
    ):
        return False
    cdef const t.Term *width = &graph.target.terms[graph.target.terms[result].right]
    return width.operator == t.NUMBER and width.value <= NARROW

"""Trip counts; see trip_counts.pxd."""

from libc.stdint cimport INT64_MAX, uint64_t

from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, add_unit, common, count_trailing_zeros, has, is_empty,
    no_registers, overlap, pop_unit, unite, within, without,
)
from pysched.flow.graph cimport (
    TAKEN, Block, Graph, instruction_in, jump_index, lost_in_call, written_by,
)
from pysched.flow.sums cimport (
    address_on_entry, combine, compute, constant_sum, have_same_terms, is_computable, is_extended,
    number_at, number_on_entry, operand_sum, register_sum, registers_in, sum_after_trip,
    sum_at_header,
)
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t
from pysched.tables.target cimport Term, sign_extend


cdef enum:
    MOST_BLOCKS = 256
    SIMULATED = 1 << 21  # instructions


cdef Sum step_of(Loop loop, Sum value) noexcept nogil:
    """Return the number by which a sum at the header grows on each trip."""
    cdef Sum step = combine(sum_after_trip(loop.graph, value, loop.header), value, -1)
    return step if step.count == 0 else number_at(loop.graph, step, loop.header, 0)


cdef inline Operator negation(Operator relation) noexcept nogil:
    return <Operator>(t.EQ + ((relation - t.EQ) ^ 1))


cdef bint compares(Graph graph, int32_t term) noexcept nogil:
    """Whether the term is a relation between two operands or numbers."""
    cdef const Term *terms = graph.target.terms
    return term != NONE and t.EQ <= terms[term].operator <= t.GEU and (
        terms[terms[term].left].operator <= t.VARIABLE
        and terms[terms[term].right].operator <= t.VARIABLE
    )


cdef bint read_test(Loop loop, int32_t number, ExitTest *test) noexcept nogil:
    """Describe a block's way out of the loop, if both sides of its test count steadily."""
    cdef const Block *block = &loop.graph.blocks[number]
    test.block, test.index, test.way_out = number, jump_index(block), loop.way_out(number)
    if block.jump == NONE or test.way_out == NONE:
        return False
    cdef const Instruction *instruction = instruction_in(loop.graph, block, test.index)
    cdef int32_t term = loop.graph.target.rows[instruction.row].condition
    if instruction.part_count or instruction.flags & t.CALLS or not compares(loop.graph, term):
        return False
    test.relation = loop.graph.target.terms[term].operator
    if test.way_out == TAKEN:
        test.relation = negation(test.relation)
    term = look_through_flag(loop.graph, test, term)
    test.bits = loop.graph.target.bits
    return (
        read_side(loop, test, loop.graph.target.terms[term].left, &test.left)
        and read_side(loop, test, loop.graph.target.terms[term].right, &test.right)
    )


cdef int32_t look_through_flag(Graph graph, ExitTest *test, int32_t term) noexcept nogil:
    """If the jump only asks whether an earlier comparison held, make that one the test."""
    cdef const Block *block = &graph.blocks[test.block]
    cdef const Instruction *instruction = instruction_in(graph, block, test.index)
    cdef Sum flag = operand_sum(graph.program, instruction, graph.target.terms[term].left)
    cdef Sum zero = operand_sum(graph.program, instruction, graph.target.terms[term].right)
    cdef int32_t index, result
    if test.relation > t.NE or flag.count != 1 or zero.count or zero.constant:
        return term
    for index in range(test.index - 1, -1, -1):
        instruction = instruction_in(graph, block, index)
        if has(&instruction.defs, flag.atom[0]) or instruction.flags & t.BARRIER:
            result = graph.target.rows[instruction.row].result
            if not is_computable(graph.program, instruction) or not compares(graph, result):
                break
            test.index = index
            if test.relation == t.NE:
                test.relation = graph.target.terms[result].operator
            else:
                test.relation = negation(graph.target.terms[result].operator)
            return result
    return term


cdef bint read_side(Loop loop, ExitTest *test, int32_t term, Side *side) noexcept nogil:
    cdef Sum value = operand_sum(
        loop.graph.program, instruction_in(loop.graph, &loop.graph.blocks[test.block], test.index),
        term
    )
    cdef RegisterSet units = registers_in(&value)
    side.unit = pop_unit(&units)
    side.value = sum_at_header(loop.graph, value, test.block, test.index, loop.header)
    cdef Sum step = step_of(loop, side.value)
    side.step, test.bits = step.constant, min(test.bits, step.bits)
    return test.bits != 0


cdef bint has_full_width(Loop loop, const ExitTest *test) noexcept nogil:
    """Whether the low 32 bits of the two sides decide how they compare."""
    cdef int unit, side
    for side in range(2):
        unit = test.right.unit if side else test.left.unit
        if unit != NONE and not is_extended(loop.graph, unit, test.block, test.index):
            return False
    return True


cdef inline uint64_t all_ones(int bits) noexcept nogil:
    return ~<uint64_t>0 >> (64 - bits)


cdef int64_t trips_to_equality(int64_t distance, int64_t step, int bits) noexcept nogil:
    """Solve `distance + k * step = 0` modulo 2**bits for the least k, and return k + 1."""
    cdef uint64_t stride = step & all_ones(bits), wanted = -distance & all_ones(bits)
    if wanted == 0 or stride == 0:
        return wanted == 0
    cdef int shift = count_trailing_zeros(stride)
    cdef uint64_t inverse = stride >> shift
    if count_trailing_zeros(wanted) < shift:
        return 0
    for _ in range(5):  # Newton's method doubles the bits that are right
        inverse *= 2 - (stride >> shift) * inverse
    wanted = (wanted >> shift) * inverse & all_ones(bits - shift)
    return wanted + 1 if wanted < <uint64_t>INT64_MAX else 0


cdef int64_t trips_to_limit(
    const ExitTest *test, int64_t left, int64_t right, int bits
) noexcept nogil:
    """Bring every case to an unsigned counter that rises, and give up if it would wrap."""
    cdef bint is_strict = test.relation == t.LT or test.relation == t.LTU
    cdef bint left_moves = test.left.step != 0
    cdef uint64_t ones = all_ones(bits), flip = 0 if test.relation >= t.LTU else ones ^ ones >> 1
    cdef int64_t step = sign_extend(test.left.step + test.right.step, bits)
    if left_moves != is_strict:
        flip, step = flip ^ ones, -step
    cdef uint64_t counter = ((left if left_moves else right) ^ flip) & ones
    cdef uint64_t limit = ((right if left_moves else left) ^ flip) & ones
    if counter > limit or (is_strict and counter == limit):
        return 1
    if step <= 0 or (left_moves and test.right.step):
        return 0
    cdef uint64_t passed = (limit - is_strict - counter) // <uint64_t>step
    if passed >= <uint64_t>INT64_MAX - 2 or ones - (counter + passed * step) < <uint64_t>step:
        return 0
    return passed + 2


cdef void place_in_object(Loop loop, const ExitTest *test, Sum *left, Sum *right) noexcept nogil:
    """Addresses near one symbol compare as their offsets do, if no object ends the address space.

    Nothing promises that, so it is only for a report.
    """
    cdef Sum first = address_on_entry(loop.graph, test.left.value, loop.header)
    cdef Sum second = address_on_entry(loop.graph, test.right.value, loop.header)
    cdef int bits = loop.graph.target.bits
    if (
        first.count != 1 or first.weight[0] != 1 or first.bits != bits
        or not have_same_terms(&first, &second)
    ):
        return
    if loop.graph.trusts_compiler and min(first.constant, second.constant) >= 0:
        left[0] = constant_sum(first.constant + (<int64_t>1 << bits - 2), bits)
        right[0] = constant_sum(second.constant + (<int64_t>1 << bits - 2), bits)


cdef int64_t trips_by(Loop loop, const ExitTest *test) noexcept nogil:
    """Return the trip in which the test leaves the loop, or 0."""
    cdef Sum left, right
    if test.relation == t.EQ:
        return 0
    if test.relation == t.NE:
        left = right = number_on_entry(
            loop.graph, combine(test.left.value, test.right.value, -1), loop.header
        )
    else:
        left = number_on_entry(loop.graph, test.left.value, loop.header)
        right = number_on_entry(loop.graph, test.right.value, loop.header) if left.bits else left
        if not right.bits and test.relation >= t.LTU:
            place_in_object(loop, test, &left, &right)
    cdef int bits = min(test.bits, left.bits, right.bits)
    if (
        bits == 0
        or (bits < loop.graph.target.bits and not (bits == 32 and has_full_width(loop, test)))
    ):
        return 0
    if test.relation == t.NE:
        return trips_to_equality(left.constant, test.left.step - test.right.step, bits)
    return trips_to_limit(test, left.constant, right.constant, bits)


cdef Trips count_trips(Loop loop, bint may_simulate) noexcept nogil:
    cdef Trips found, trips = Trips(0, True, NONE)
    cdef ExitTest test
    cdef int64_t count
    cdef int32_t index, block
    if not loop.is_regular or loop.count > MOST_BLOCKS:
        return Trips(0, False, NONE)
    for index in range(loop.count):
        block = loop.members[index]
        if loop.way_out(block) == NONE:
            continue
        count = (
            trips_by(loop, &test) if loop.runs_every_trip(block) and read_test(loop, block, &test)
            else 0
        )
        trips.is_exact &= count != 0
        if count and (trips.most == 0 or count < trips.most):
            trips.most, trips.block = count, block
    trips.is_exact &= trips.most != 0
    if may_simulate and not trips.is_exact:
        found = simulate(loop, trips.most == 0)
        if found.is_exact or trips.most == 0:
            return found
    return trips


cdef Trips simulate(Loop loop, bint wants_bound) noexcept nogil:
    """Run the blocks that every trip runs, on the registers whose values are known."""
    cdef int64_t registers[MAX_UNITS]
    cdef int32_t spine[MOST_BLOCKS]
    cdef bint may_have_left[MOST_BLOCKS]  # in an earlier trip
    cdef RegisterSet known = no_registers(), unsteady = no_registers(), units, deciding, before
    cdef int64_t earlier[MAX_UNITS]
    cdef int64_t most_trips = (SIMULATED - 1) // max(loop.size, 1) + 1
    cdef Trips trips = Trips(0, True, NONE)
    cdef int32_t index, position, unit, length = 0, decided = 1
    cdef const Block *block
    cdef Sum value
    for index in range(loop.count):
        block = &loop.graph.blocks[loop.members[index]]
        unsteady = unite(unsteady, lost_in_call(loop.graph, block))
        if loop.runs_every_trip(loop.members[index]):
            spine[length], may_have_left[length], length = loop.members[index], False, length + 1
            continue
        trips.is_exact &= loop.way_out(loop.members[index]) == NONE
        for position in range(block.count):
            unsteady = unite(
                unsteady, written_by(loop.graph, instruction_in(loop.graph, block, position))
            )
    if not (trips.is_exact or wants_bound):
        return Trips(0, False, NONE)
    units = deciding = deciding_registers(loop, spine, length)
    while not is_empty(units):
        unit = pop_unit(&units)
        value = number_on_entry(loop.graph, register_sum(loop.graph.program, unit), loop.header)
        if value.bits == loop.graph.target.bits:
            registers[unit] = value.constant
            add_unit(&known, unit)
    while decided and (trips.is_exact or wants_bound) and trips.most < most_trips:
        trips.most, decided = trips.most + 1, 0
        units = before = common(known, deciding)
        while not is_empty(units):
            unit = pop_unit(&units)
            earlier[unit] = registers[unit]
        for index in range(length):
            known = without(known, unsteady)
            position = run_block(loop.graph, &loop.graph.blocks[spine[index]], registers, &known)
            if loop.way_out(spine[index]) == NONE:
                continue
            decided += position != NONE
            trips.is_exact &= position != NONE
            may_have_left[index] |= position == NONE
            if position == loop.way_out(spine[index]):
                trips.block = spine[index]
                return Trips(0, False, NONE) if may_have_left[index] else trips
        if within(before, known) and within(common(known, deciding), before):
            if agree(before, earlier, registers):
                break  # every trip from here on is the same
    return Trips(0, False, NONE)


cdef RegisterSet deciding_registers(Loop loop, const int32_t *spine, int length) noexcept nogil:
    """Return those whose values may flow into the test of one of these blocks that can leave."""
    cdef RegisterSet found = no_registers()
    cdef const Instruction *instruction
    cdef const Block *block
    cdef int index, position
    cdef bint has_grown = True, leaves
    while has_grown:
        has_grown = False
        for index in range(length - 1, -1, -1):
            block, leaves = &loop.graph.blocks[spine[index]], loop.way_out(spine[index]) != NONE
            for position in range(block.count - 1, -1, -1):
                instruction = instruction_in(loop.graph, block, position)
                if (leaves and loop.graph.target.rows[instruction.row].condition != NONE) or (
                    overlap(instruction.defs, found)
                    and is_computable(loop.graph.program, instruction)
                ):
                    has_grown |= not within(instruction.uses, found)
                    found = unite(found, instruction.uses)
    return found


cdef inline bint agree(RegisterSet units, const int64_t *one, const int64_t *other) noexcept nogil:
    cdef int unit
    while not is_empty(units):
        unit = pop_unit(&units)
        if one[unit] != other[unit]:
            return False
    return True


cdef int run_block(
    Graph graph, const Block *block, int64_t *registers, RegisterSet *known
) noexcept nogil:
    """Return the way that its jump takes, or NONE if that is not known."""
    cdef const Instruction *instruction
    cdef const t.Row *row
    cdef RegisterSet output
    cdef int index, way = NONE
    for index in range(block.count):
        instruction = instruction_in(graph, block, index)
        row, output = &graph.target.rows[instruction.row], written_by(graph, instruction)
        if within(instruction.uses, known[0]) and is_computable(graph.program, instruction):
            known[0] = unite(known[0], output)
            registers[pop_unit(&output)] = compute(
                graph.program, instruction, row.result, registers
            )
            continue
        if (
            within(instruction.uses, known[0]) and compares(graph, row.condition)
            and not instruction.part_count
        ):
            way = not compute(graph.program, instruction, row.condition, registers)
        known[0] = without(known[0], output)
    return way

"""Sums of registers and addresses, and what instructions compute in those terms; see sums.pxd."""

from libc.string cimport memset

from pysched.base.registers cimport (
    MAX_UNITS, NONE, add_unit, common, count_ones, has, is_empty, no_registers, overlap, pop_unit,
    unite, within,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport TAKEN, following_edge, instruction_in, lost_in_call, written_by
from pysched.flow.loops cimport is_inside
from pysched.flow.values cimport Writers, find_writers
from pysched.program cimport program as p
from pysched.tables cimport target as t
from pysched.tables.target cimport Term, apply, evaluate, sign_extend


cdef enum AddressPart:
    WHOLE_ADDRESS, LOW_PART, MACRO_RESULT


cdef Sum constant_sum(int64_t constant, int bits) noexcept nogil:
    cdef Sum total
    memset(&total, 0, sizeof(Sum))
    total.bits = bits
    total.constant = sign_extend(constant, bits) if bits else 0
    return total


cdef Sum atom_sum(int64_t atom, int64_t constant, int bits) noexcept nogil:
    cdef Sum total = constant_sum(constant, bits)
    total.atom[0], total.weight[0], total.count = atom, 1, 1
    return total


cdef Sum register_sum(Program program, int unit) noexcept nogil:
    if has(&program.target.abi.zeros, unit):
        return constant_sum(0, program.target.bits)
    return atom_sum(unit, 0, program.target.bits)


cdef Sum combine(Sum first, Sum second, int64_t weight) noexcept nogil:
    """Return `first + weight * second`."""
    cdef Sum total = constant_sum(
        first.constant + weight * second.constant, min(first.bits, second.bits)
    )
    cdef int a = 0, b = 0
    cdef int64_t atom, joint
    while total.bits and (a < first.count or b < second.count):
        if b == second.count or (a < first.count and first.atom[a] < second.atom[b]):
            atom = first.atom[a]
        else:
            atom = second.atom[b]
        joint = 0
        if a < first.count and first.atom[a] == atom:
            joint, a = first.weight[a], a + 1
        if b < second.count and second.atom[b] == atom:
            joint, b = joint + weight * second.weight[b], b + 1
        joint = sign_extend(joint, total.bits)
        if joint and total.count == MOST_TERMS:
            return unknown_sum()
        if joint:
            total.atom[total.count], total.weight[total.count] = atom, joint
            total.count += 1
    return total


cdef Sum substitute(Sum total, int unit, Sum value) noexcept nogil:
    cdef int index
    cdef int64_t weight
    for index in range(total.count):
        if total.atom[index] == unit:
            weight = total.weight[index]
            return combine(combine(total, atom_sum(unit, 0, total.bits), -weight), value, weight)
    return total


cdef RegisterSet registers_in(const Sum *total) noexcept nogil:
    cdef RegisterSet units = no_registers()
    cdef int index
    for index in range(total.count):
        if 0 <= total.atom[index] < FIRST_ADDRESS:
            add_unit(&units, total.atom[index])
    return units


cdef bint have_same_terms(const Sum *first, const Sum *second) noexcept nogil:
    cdef int index
    if first.count != second.count or first.bits != second.bits:
        return False
    for index in range(first.count):
        if first.atom[index] != second.atom[index] or first.weight[index] != second.weight[index]:
            return False
    return True


cdef Sum address_sum(
    Program program, const Instruction *instruction, AddressPart part
) noexcept nogil:
    """A low part depends on the constant in no simple way, so each is an atom of its own."""
    cdef int32_t symbol = program.symbol_of(instruction)
    cdef int64_t constant = program.references[instruction.reference].value.constant
    cdef int64_t variant = (
        constant if part == LOW_PART else instruction.form if part == MACRO_RESULT else 0
    )
    if not 0 <= symbol < 1 << 21 or constant != sign_extend(constant, 32):
        return unknown_sum()
    if program.symbols[symbol].flags & (p.REASSIGNED | p.NUMBERED):
        return unknown_sum()
    cdef int64_t atom = variant * (<int64_t>1 << 32) + ((symbol * 4 + <int>part + 1) << 8)
    return atom_sum(atom, 0 if part == LOW_PART else constant, program.target.bits)


cdef Sum symbolic_result(Program program, const Instruction *instruction) noexcept nogil:
    cdef const t.Row *row = &program.target.rows[instruction.row]
    cdef int index, modifier = program.references[instruction.reference].modifier
    if instruction.part_count:
        if modifier or row.addend == NONE or not is_empty(instruction.uses):
            return unknown_sum()
        return address_sum(program, instruction, MACRO_RESULT)
    if modifier and row.addend != NONE and program.target.modifiers[modifier].completes > 0:
        return combine(
            register_sum(program, instruction.operand[row.augend]),
            address_sum(program, instruction, LOW_PART), 1,
        )
    for index in range(1, program.target.modifier_count if modifier and not row.inputs else 0):
        if program.target.modifiers[index].completes == modifier and not row.flags:
            return combine(
                address_sum(program, instruction, WHOLE_ADDRESS),
                address_sum(program, instruction, LOW_PART), -1,
            )
    return unknown_sum()


cdef Sum operand_sum(Program program, const Instruction *instruction, int32_t term) noexcept nogil:
    """Return one term of the instruction's row, over the registers before it."""
    cdef const Term *node = &program.target.terms[term]
    cdef int bits = program.target.bits
    if node.operator == t.NUMBER:
        return constant_sum(node.value, bits)
    if node.operator == t.VARIABLE:
        if program.target.rows[instruction.row].inputs >> node.value & 1:
            return register_sum(program, instruction.operand[node.value])
        return constant_sum(instruction.operand[node.value], bits)
    if node.operator < t.ADD or node.right == NONE:
        return unknown_sum()
    cdef Sum left = operand_sum(program, instruction, node.left)
    cdef Sum right = operand_sum(program, instruction, node.right)
    cdef bint by_number = right.count == 0 and right.bits == bits
    if by_number and left.count == 0 and left.bits == bits:
        return constant_sum(apply(node.operator, left.constant, right.constant, bits), bits)
    if node.operator == t.ADD or node.operator == t.SUB:
        return combine(left, right, 1 if node.operator == t.ADD else -1)
    if by_number and node.operator == t.SLL and 0 <= right.constant < bits:
        return combine(constant_sum(0, bits), left, <int64_t>1 << right.constant)
    if by_number and node.operator == t.SEXT and right.constant >= 32:
        return combine(constant_sum(0, min(right.constant, bits)), left, 1)
    if node.operator == t.OR or node.operator == t.XOR:
        if (
            (by_number and right.constant == 0)
            or (is_number(&left) and left.bits == bits and left.constant == 0)
        ):
            return combine(left, right, 1)
    return unknown_sum()


cdef inline bint has_one_result(const Instruction *instruction) noexcept nogil:
    cdef const RegisterSet *defs = &instruction.defs
    return not instruction.flags & (t.LOADS | t.BARRIER | t.READS_PC | t.JUMPS | p.UNRESOLVED) and (
        count_ones(defs.word[0]) + count_ones(defs.word[1]) + count_ones(defs.word[2]) == 1
    )


cdef Sum result_sum(Program program, const Instruction *instruction) noexcept nogil:
    """Return what the instruction writes to its one register, over the registers before it."""
    cdef const Instruction *part
    cdef Sum total
    cdef RegisterSet output
    cdef int index
    cdef int64_t registers[FIRST_ADDRESS]
    if not has_one_result(instruction) or program.target.rows[instruction.row].result == NONE:
        return unknown_sum()
    if instruction.reference != NONE:
        return symbolic_result(program, instruction)
    if not instruction.part_count:
        return operand_sum(program, instruction, program.target.rows[instruction.row].result)
    total = unknown_sum()
    for index in range(instruction.part_count if is_empty(instruction.uses) else 0):
        part = &program.parts[instruction.first_part + index]  # a constant, built in one register
        if not is_computable(program, part) or not within(part.defs, instruction.defs):
            return unknown_sum()
        total = constant_sum(
            compute(program, part, program.target.rows[part.row].result, registers),
            program.target.bits
        )
        output = part.defs
        registers[pop_unit(&output)] = total.constant
    return total


cdef bint is_plain(const Term *terms, int32_t term) noexcept nogil:
    if term == NONE or terms[term].operator == t.NUMBER or terms[term].operator == t.VARIABLE:
        return True
    if terms[term].operator < t.ADD or terms[term].operator >= t.DIV:  # targets differ on x / 0
        return False
    return is_plain(terms, terms[term].left) and is_plain(terms, terms[term].right)


cdef bint is_computable(Program program, const Instruction *instruction) noexcept nogil:
    """Whether `compute` can give its result."""
    cdef int32_t result = program.target.rows[instruction.row].result
    if result == NONE or instruction.part_count or instruction.reference != NONE:
        return False
    return has_one_result(instruction) and is_plain(program.target.terms, result)


cdef int64_t compute(
    Program program, const Instruction *instruction, int32_t term, const int64_t *registers
) noexcept nogil:
    """Evaluate one of the row's terms. `registers` holds, by unit, those that it reads."""
    cdef int64_t values[t.VARIABLE_SLOTS]
    cdef int position
    for position in range(t.MAX_OPERANDS):
        values[position] = instruction.operand[position]
        if program.target.rows[instruction.row].inputs >> position & 1:
            values[position] = (
                0 if has(&program.target.abi.zeros, values[position])
                else registers[values[position]]
            )
    return evaluate(program.target.terms, term, values, program.target.bits)


# Following a sum backwards along every path.

cdef enum:
    STEPS = 3000  # that one question may take, with those that it asks
    MOST_VISITS = 96
    DEEPEST = 4
    NARROW = 32

cdef enum Edges:
    ENTRIES, BACK_EDGES

cdef struct Backtrack:
    int32_t stop  # the block at whose start it ends; NONE to go on until a number is left
    int32_t depth, count
    int32_t *steps
    bint takes_addresses  # as a result, besides numbers
    bint uses_branches  # which tell that two registers are equal
    Sum result          # on which all paths so far agree
    int32_t block[MOST_VISITS]
    Sum seen[MOST_VISITS]


cdef inline void start(
    Backtrack *trace, int32_t stop, int32_t *steps, int32_t depth
) noexcept nogil:
    trace.stop, trace.steps, trace.depth, trace.count = stop, steps, depth, 0
    trace.uses_branches = trace.takes_addresses = False
    trace.result = unknown_sum()


cdef Sum sum_at_header(
    Graph graph, Sum total, int32_t block, int32_t index, int32_t header
) noexcept nogil:
    """Express a sum before an instruction by the registers at the start of that trip."""
    cdef Backtrack trace
    cdef int32_t steps = STEPS
    start(&trace, header, &steps, 0)
    return trace.result if walk(graph, &trace, total, block, index, NONE) else unknown_sum()


cdef Sum sum_after_trip(Graph graph, Sum total, int32_t header) noexcept nogil:
    """Express a sum at the start of a trip by the registers at the start of the trip before."""
    cdef Backtrack trace
    cdef int32_t steps = STEPS
    start(&trace, header, &steps, 0)
    return trace.result if walk_edges(graph, &trace, total, header, BACK_EDGES) else unknown_sum()


cdef Sum number_at(Graph graph, Sum total, int32_t block, int32_t index) noexcept nogil:
    cdef int32_t steps = STEPS
    return find_number(graph, total, block, index, &steps, 0)


cdef Sum number_on_entry(Graph graph, Sum total, int32_t header) noexcept nogil:
    """Return the number that a sum is whenever the loop is entered."""
    cdef Backtrack trace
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
    cdef Backtrack trace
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
    cdef Backtrack trace
    start(&trace, NONE, steps, depth)
    return trace.result if walk(graph, &trace, total, block, index, NONE) else unknown_sum()


cdef bint walk_edges(
    Graph graph, Backtrack *trace, Sum total, int32_t header, Edges which
) noexcept nogil:
    cdef int32_t edge = graph.blocks[header].first_edge
    while edge != NONE:
        if is_inside(graph, edge >> 1, header) == (which == BACK_EDGES):
            if not walk_from_end(graph, trace, total, edge):
                return False
        edge = following_edge(graph, edge)
    return True


cdef inline bint walk_from_end(
    Graph graph, Backtrack *trace, Sum total, int32_t edge
) noexcept nogil:
    cdef const Block *block = &graph.blocks[edge >> 1]
    if overlap(registers_in(&total), lost_in_call(graph, block)):
        return False
    return walk(graph, trace, total, edge >> 1, block.count, edge & 1)


cdef bint walk(
    Graph graph, Backtrack *trace, Sum total, int32_t number, int32_t index, int way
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


cdef Sum value_of(Graph graph, Backtrack *trace, int32_t block, int32_t index) noexcept nogil:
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
    cdef Writers writers
    cdef int32_t steps = STEPS
    cdef Sum known = number_at(graph, register_sum(graph.program, unit), block, index)
    if known.bits == graph.target.bits:
        return known.constant == t.sign_extend(known.constant, NARROW)
    if not find_writers(graph, block, index, unit, False, &steps, &writers):
        return False
    for index in range(writers.count):
        block = writers.block[index]
        if not extends(graph, instruction_in(graph, &graph.blocks[block], writers.index[index])):
            return False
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

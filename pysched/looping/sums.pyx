"""Sums of registers and addresses, and what instructions compute in those terms; see sums.pxd."""

from libc.string cimport memset

from pysched.program cimport program as p
from pysched.tables cimport target as t
from pysched.tables.registers cimport (
    NONE, add_unit, count_ones, has, is_empty, no_registers, pop_unit, within,
)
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

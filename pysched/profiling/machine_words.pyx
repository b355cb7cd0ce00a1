"""Decoded instructions as Python objects, for following values through linked code."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from pysched.base.registers cimport NONE, RegisterSet, is_empty, pop_unit
from pysched.program.instructions cimport copied_register, rule_of
from pysched.program.program cimport IS_NOP, RETURNS, Instruction
from pysched.reader.decoder cimport Decoder, destination_of
from pysched.tables cimport target as t
from pysched.tables.target cimport Row, Target, Term


@cython.final
cdef class MachineWord:
    """Registers are units, and NONE where there is none."""

    cdef Target target
    cdef Instruction instruction
    cdef readonly uint64_t address, end
    cdef readonly int row, base, output, copied
    cdef readonly int64_t offset  # from `base`, `copied`, or the register that it jumps to
    cdef readonly tuple inputs, outputs
    cdef readonly bint is_nop, is_unknown, loads, stores, adds, subtracts, may_trap
    cdef readonly bint jumps, calls, returns, is_conditional
    cdef readonly object destination  # of a direct jump

    def fold(self, list values):
        """Return what it writes to `output` if its `inputs` hold `values`, or None."""
        cdef const Row *row = &self.target.rows[self.row]
        cdef int64_t variables[t.VARIABLE_SLOTS]
        cdef int position, taken = 0
        cdef int32_t root = row.result
        cdef uint64_t value = 0
        if root == NONE:
            return None
        for position in range(t.MAX_OPERANDS):
            variables[position] = self.instruction.operand[position]
            if row.inputs >> position & 1:
                variables[position] = <uint64_t>values[taken]
                taken += 1
        cdef const Term *term = &self.target.terms[root]
        if row.flags & t.READS_PC and term.operator == t.ADD:
            if self.target.terms[term.left].operator == t.OPAQUE:
                value, root = self.address, term.right
        if not is_plain(self.target.terms, root):
            return None
        value += t.evaluate(self.target.terms, root, variables, self.target.bits)
        return value & address_mask(self.target)


def machine_words(Decoder decoder, bytes code, uint64_t address):
    """Decode all of `code`, which lies at `address`."""
    cdef const uint8_t *start = code
    cdef Py_ssize_t offset = 0
    cdef MachineWord word
    words = []
    while offset < len(code):
        word = MachineWord()
        word.target, word.address = decoder.target, address + offset
        offset += max(
            decoder.decode(start + offset, len(code) - offset, &word.instruction), decoder.shortest
        )
        word.end = address + offset
        describe(word)
        words.append(word)
    return words


def stack_registers(Target target):
    """Return the stack pointer, and the registers that are zero, preserved, and arguments."""
    return (
        target.abi.stack_pointer, units_in(target.abi.zeros), units_in(target.abi.preserved),
        units_in(target.abi.arguments),
    )


cdef int describe(MachineWord word) except -1:
    cdef Target target = word.target
    cdef const Instruction *instruction = &word.instruction
    cdef const Row *row = &target.rows[instruction.row]
    cdef unsigned flags = instruction.flags
    cdef int position
    word.row, word.base, word.output, word.copied = instruction.row, NONE, NONE, NONE
    word.is_unknown, word.is_nop = flags & t.LACKED != 0, flags & IS_NOP != 0
    word.loads, word.stores = flags & t.LOADS != 0, flags & t.STORES != 0
    word.jumps, word.calls = flags & t.JUMPS != 0, flags & t.CALLS != 0
    word.returns = flags & RETURNS or word.jumps and flags & t.BARRIER and not row.inputs
    word.is_conditional, word.may_trap = flags & t.CONDITIONAL != 0, flags & t.BARRIER != 0
    word.inputs = tuple([
        instruction.operand[position] for position in range(t.MAX_OPERANDS)
        if row.inputs >> position & 1
    ])
    word.outputs = units_in(instruction.defs)
    if word.is_unknown:
        return 0
    if row.result != NONE and len(word.outputs) == 1 and is_empty(row.fixed_defs):
        word.output = word.outputs[0]
        word.copied = copied_register(target, instruction, &word.offset)
        if len(word.inputs) == 2:
            word.adds = target.terms[row.result].operator == t.ADD
            word.subtracts = target.terms[row.result].operator == t.SUB
    if (word.loads or word.stores) and row.base != NONE:
        word.base = instruction.operand[row.base]
        word.offset = 0 if row.offset == NONE else instruction.operand[row.offset]
    elif word.jumps and not flags & t.INDIRECT:
        word.destination = destination_of(target, instruction, word.address) & address_mask(target)
    elif word.jumps:
        for position in range(target.forms[row.form].operand_count):
            if rule_of(target, word.row, position).kind == t.IMMEDIATE_OPERAND:
                word.offset = instruction.operand[position]
    return 0


cdef bint is_plain(const Term *terms, int32_t root) noexcept:
    if root == NONE or terms[root].operator in (t.NUMBER, t.VARIABLE):
        return True
    return (
        terms[root].operator not in (t.FIXED, t.LOAD, t.OPAQUE, t.SELECT)
        and is_plain(terms, terms[root].left) and is_plain(terms, terms[root].right)
    )


cdef inline uint64_t address_mask(Target target) noexcept:
    return ~<uint64_t>0 >> (64 - target.bits)


cdef tuple units_in(RegisterSet registers):
    units = []
    while not is_empty(registers):
        units.append(pop_unit(&registers))
    return tuple(units)

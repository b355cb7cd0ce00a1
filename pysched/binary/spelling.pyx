"""The text of decoded instructions; see spelling.pxd."""

cimport cython

from pysched.asm.spelling cimport keyword_for
from pysched.asm.decoder cimport decoder_for, destination_of
from pysched.program.instructions cimport match_pattern
from pysched.program.program cimport IS_NOP
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport text_of
from pysched.tables.target cimport (
    IMMEDIATE_OPERAND, INDIRECT, JUMPS, KEYWORD_OPERAND, MAX_SPELLINGS, REGISTER_OPERAND,
    UNKNOWN_ROW, VARIABLE_SLOTS, OperandRule, Target,
)


def text_at(Target target, bytes code, address=0, bint big_endian=False):
    """Return the first instruction in `code`, for a message. A jump names an address."""
    cdef Speller speller = Speller(decoder_for(target, big_endian))
    cdef Instruction instruction
    cdef bytes place = b""
    if not code:
        return ""
    speller.decoder.decode(code, len(code), &instruction)
    if instruction.flags & (JUMPS | INDIRECT) == JUMPS:
        goal = destination_of(target, &instruction, <int64_t><uint64_t>address)
        place = b"%#x" % (<object>goal % 2 ** <object>target.bits)
    speller.instruction(&instruction, code, text_of(place))
    return speller.out.contents().decode().replace("\t", " ")


@cython.final
cdef class Speller:
    def __init__(self, Decoder decoder):
        cdef Target target = decoder.target
        cdef int unit, spelling
        self.decoder, self.out = decoder, Buffer()
        encoded = target.model.isa.syntax.nop.encode()
        cdef int32_t nop = target.mnemonics.find(text_of(encoded))
        self.nop = NULL if nop == NONE else &target.forms[target.first_form[nop]]
        for file, first in target.catalog.first_unit.items():
            # Names read better than numbers.
            digits = [sum(map(str.isdigit, "".join(names))) for names in file.spellings]
            spelling = digits.index(min(digits))
            for unit in range(first, first + len(file)):
                self.register_words[unit] = target.unit_words[unit * MAX_SPELLINGS + spelling]

    cdef int instruction(
        self, const Instruction *instruction, const uint8_t *code, Text symbol
    ) except -1 nogil:
        """Write what was decoded from `code`. A `symbol` replaces the operand that takes one."""
        cdef int64_t values[VARIABLE_SLOTS]
        cdef const OperandRule *rule
        cdef int position
        cdef bint is_base, follows_offset = False
        if instruction.row == UNKNOWN_ROW:
            return self.data(code, instruction.size)
        cdef const Form *form = &self.decoder.target.forms[instruction.form]
        self.decoder.read_operands(instruction.form, self.decoder.word_at(code, form.size), values)
        if form.row != NONE and not symbol.length and self.is_plain_nop(instruction):
            return self.out.add(self.decoder.target.mnemonic_names[self.nop.mnemonic])
        self.out.add(self.decoder.target.mnemonic_names[form.mnemonic])
        for position in range(written_operands(self.decoder.target, form, values)):
            rule = &self.decoder.target.rules[form.rule[position]]
            is_base = form.bases >> position & 1
            if not (is_base and follows_offset):
                self.out.add_string(", " if position else "\t")
            if is_base:
                self.out.add_byte(c"(")
            if symbol.length and rule.modifiers:
                self.out.add(symbol)
            else:
                write_operand(self, rule, values[position])
            if is_base:
                self.out.add_byte(c")")
            follows_offset = rule.kind == IMMEDIATE_OPERAND
        return 0

    cdef bint is_plain_nop(self, const Instruction *instruction) noexcept nogil:
        """Whether it is the very instruction that the target's nop stands for."""
        cdef int64_t values[VARIABLE_SLOTS]
        return instruction.flags & IS_NOP and self.nop != NULL and self.nop.pattern != NONE and (
            match_pattern(self.decoder.target, self.nop.pattern, instruction, NONE, values)
        )

    cdef int data(self, const uint8_t *code, int size) except -1 nogil:
        cdef int index
        if size in (2, 4, 8):
            self.out.add_byte(c".")
            self.out.add_number(size)
            self.out.add_string("byte\t0x")
            return self.hexadecimal(self.decoder.word_at(code, size), 2 * size)
        for index in range(size):
            self.out.add_string(", 0x" if index else ".byte\t0x")
            self.hexadecimal(code[index], 2)
        return 0

    cdef int hexadecimal(self, uint64_t number, int digits) except -1 nogil:
        """Write at least `digits` digits."""
        cdef const char *alphabet = "0123456789abcdef"
        if number > 15 or digits > 1:
            self.hexadecimal(number >> 4, digits - 1)
        return self.out.add_byte(alphabet[number & 15])

    cdef int number(self, int64_t number) except -1 nogil:
        """Write an unsigned field, which is likely a mask or a code once it is large."""
        if number < 256:
            return self.out.add_number(number)
        self.out.add_string("0x")
        return self.hexadecimal(number, 1)


cdef int write_operand(Speller speller, const OperandRule *rule, int64_t value) except -1 nogil:
    cdef int32_t word = NONE
    if rule.kind == REGISTER_OPERAND:
        word = speller.register_words[value]
    elif rule.kind == KEYWORD_OPERAND:
        word = keyword_for(speller.decoder.target, rule, value)
    if word != NONE:
        return speller.out.add(speller.decoder.target.word_names[word])
    return speller.out.add_number(value) if rule.is_signed else speller.number(value)


cdef int written_operands(Target target, const Form *form, const int64_t *values) noexcept nogil:
    """Optional operands at the end are left out while they have their usual values."""
    cdef int count = form.operand_count
    while count and target.rules[form.rule[count - 1]].optional:
        if values[count - 1] != target.rules[form.rule[count - 1]].fallback:
            break
        count -= 1
    return count

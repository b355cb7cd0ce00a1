"""Machine code as lines of assembly, each with its address in a comment."""

cimport cython

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Arena, text_between, text_of
from pysched.disassembler.discover cimport NOTED, START, Discovery
from pysched.program.instructions cimport match_pattern, short_form
from pysched.program.program cimport IS_NOP
from pysched.program.spelling cimport keyword_for
from pysched.reader.decoder cimport decoder_for, destination_of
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


# Writing a surveyed section as lines of assembly, each with its address in a comment.

cdef enum:
    COMMENT_COLUMN = 48
    TAB_WIDTH = 8
    DATA_WIDTH = 4
    FEWEST_ZEROS = 16  # that are written as `.space`


@cython.final
cdef class Writer:
    """`compress` holds the lines that switch short encodings off and on, and `remarks` a comment
    for each row. With `for_reader`, data is skipped and an unknown word is an unknown mnemonic.
    """

    cdef Target target
    cdef Speller speller
    cdef Buffer out
    cdef Discovery discovery
    cdef Arena arena
    cdef Text comment
    cdef Text switches[2]
    cdef Text *remarks
    cdef bint for_reader, compresses
    cdef int32_t line_start

    def __init__(self, decoder, tuple compress, list remarks, bint for_reader):
        cdef int index
        self.speller, self.for_reader = Speller(decoder), for_reader
        self.out, self.target = self.speller.out, self.speller.decoder.target
        self.arena = Arena()
        self.comment = self.keep(self.target.model.isa.syntax.comment)
        self.switches[0], self.switches[1] = self.keep(compress[0]), self.keep(compress[1])
        self.remarks = <Text *>self.arena.take(len(remarks) * sizeof(Text))
        for index in range(len(remarks)):
            self.remarks[index] = self.keep(remarks[index])

    cdef Text keep(self, str text) except *:
        cdef Text kept
        encoded = text.encode()
        self.arena.copy(text_of(encoded), &kept)
        return kept

    def write(self, Discovery discovery, dict labels, dict operands, dict statements):
        """Return the section's lines. By offset: `labels` are lines that go first, `operands`
        replace a number, and `statements`, each with its size, replace all.
        """
        cdef int32_t offset = 0, size
        cdef Text symbol
        self.discovery, self.out.length = discovery, 0
        for offset in (*labels, *operands, *statements):
            discovery.marks[offset] |= NOTED
        offset = 0
        with nogil:
            while offset < discovery.size:
                symbol, size = text_between(NULL, NULL), 0
                if discovery.marks[offset] & NOTED:
                    with gil:
                        encoded = labels.get(offset, "").encode()
                        self.out.add(text_of(encoded))
                        operand = operands.get(offset, "").encode()
                        symbol = text_of(operand)
                        if offset in statements:
                            size = self.write_statement(offset, statements[offset])
                if size == 0 and discovery.marks[offset] & START:
                    size = self.write_instruction(offset, symbol)
                offset += size or self.write_data(offset)
        encoded = labels.get(discovery.size, "").encode()
        self.out.add(text_of(encoded))
        return self.out.contents()

    cdef int write_statement(self, int32_t offset, tuple statement) except -1:
        self.start_line()
        encoded = statement[0].encode()
        self.out.add(text_of(encoded))
        self.end_line(offset, 0, UNKNOWN_ROW)
        return statement[1]

    cdef int write_instruction(self, int32_t offset, Text symbol) except -1 nogil:
        cdef Instruction instruction
        cdef int64_t values[VARIABLE_SLOTS]
        cdef int size = self.discovery.decode(offset, &instruction)
        # An assembler must be let to take a short form, and kept from shortening a long one.
        if instruction.form != self.target.rows[instruction.row].form:
            self.switch_compression(True)
        elif self.compresses and short_form(self.target, &instruction, values) != NONE:
            self.switch_compression(False)
        self.start_line()
        if instruction.row == UNKNOWN_ROW and self.for_reader:
            self.out.add_string("word_0x")
            self.write_word(offset, size)
        else:
            self.speller.instruction(&instruction, self.discovery.code + offset, symbol)
        self.end_line(offset, size, instruction.row)
        return size

    cdef int switch_compression(self, bint is_on) except -1 nogil:
        if is_on != self.compresses:
            self.compresses = is_on
            self.out.add(self.switches[is_on])
        return 0

    cdef int write_data(self, int32_t offset) except -1 nogil:
        cdef int32_t end = offset
        while (self.for_reader or self.discovery.code[end] == 0) and self.is_more_data(offset, end):
            end += 1
        self.start_line()
        if self.for_reader or end - offset >= FEWEST_ZEROS:
            end -= 0 if self.for_reader else end % DATA_WIDTH
            self.out.add_string(".space\t")
            self.out.add_number(end - offset)
        else:
            end = offset + 1
            while end % DATA_WIDTH and self.is_more_data(offset, end):
                end += 1
            self.speller.data(self.discovery.code + offset, end - offset)
        self.end_line(offset, 0, UNKNOWN_ROW)
        return end - offset

    cdef bint is_more_data(self, int32_t start, int32_t offset) noexcept nogil:
        return offset == start or (
            offset < self.discovery.size and not self.discovery.marks[offset] & (START | NOTED)
        )

    cdef int write_word(self, int32_t offset, int size) except -1 nogil:
        cdef uint64_t word = self.speller.decoder.word_at(self.discovery.code + offset, size)
        return self.speller.hexadecimal(word, 2 * size)

    cdef int start_line(self) except -1 nogil:
        self.line_start = self.out.length
        return self.out.add_byte(c"\t")

    cdef int end_line(self, int32_t offset, int size, int row) except -1 nogil:
        cdef int32_t index, column = 0
        for index in range(self.line_start, self.out.length):
            column += TAB_WIDTH - column % TAB_WIDTH if self.out.data[index] == c"\t" else 1
        for _ in range(max(COMMENT_COLUMN - column, 1)):
            self.out.add_byte(c" ")
        self.out.add(self.comment)
        self.out.add_byte(c" ")
        self.speller.hexadecimal(self.discovery.address + offset, 8)
        self.out.add_byte(c":")
        if size:
            self.out.add_byte(c" ")
            self.write_word(offset, size)
        self.out.add(self.remarks[row])
        return self.out.add_byte(c"\n")

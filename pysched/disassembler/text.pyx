"""Machine code as lines of assembly, each with its address in a comment."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from pysched.base.registers cimport MAX_UNITS, NONE
from pysched.base.storage cimport Arena, Buffer, Text, text_between, text_of
from pysched.disassembler.discover cimport NOTED, START, Discovery
from pysched.program.instructions cimport match_pattern, short_form
from pysched.program.program cimport IS_NOP, Instruction
from pysched.program.spelling cimport Notation, is_implied, spell_form
from pysched.reader.decoder cimport Decoder, decoder_for, destination_of
from pysched.reader.scanner cimport starts_with
from pysched.tables.target cimport (
    INDIRECT, JUMPS, MAX_SPELLINGS, SYMBOLIC_SLOT, UNKNOWN_ROW, VARIABLE_SLOTS, Form, Target,
)


def text_at(Target target, bytes code, address=0, bint big_endian=False, decoder=None):
    """Return the first instruction in `code`, for a message. A jump names an address."""
    cdef Speller speller = Speller(decoder or decoder_for(target, big_endian))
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


def named_registers(Target target):
    """Return each file's first unit, its size, and its spelling with the fewest digits."""
    found = []
    for file, first in target.catalog.first_unit.items():
        digits = [sum(map(str.isdigit, "".join(names))) for names in file.spellings]
        found.append((first, len(file), digits.index(min(digits))))
    return found


@cython.final
cdef class Speller:
    cdef Decoder decoder
    cdef Buffer out
    cdef const Form *nop
    cdef Notation notation
    cdef int32_t words[MAX_UNITS * MAX_SPELLINGS]

    def __init__(self, Decoder decoder):
        cdef Target target = decoder.target
        cdef int unit, spelling, index
        self.decoder, self.out = decoder, Buffer()
        self.notation = Notation(text_of(b"\t"), text_of(b", "), &self.words[0], True)
        encoded = target.model.isa.syntax.nop.encode()
        cdef int32_t nop = target.mnemonics.find(text_of(encoded))
        self.nop = NULL if nop == NONE else &target.forms[target.first_form[nop]]
        if "named registers" not in target.derived:
            target.derived["named registers"] = named_registers(target)
        for first, count, spelling in target.derived["named registers"]:
            for unit in range(first, first + count):
                index = unit * MAX_SPELLINGS
                self.words[index] = target.unit_words[index + spelling]

    cdef int instruction(
        self, const Instruction *instruction, const uint8_t *code, Text symbol
    ) except -1 nogil:
        """Write what was decoded from `code`. A `symbol` replaces the operand that takes one."""
        cdef int64_t values[VARIABLE_SLOTS]
        if instruction.row == UNKNOWN_ROW:
            return self.data(code, instruction.size)
        cdef const Form *form = &self.decoder.target.forms[instruction.form]
        self.decoder.read_operands(instruction.form, self.decoder.word_at(code, form.size), values)
        if form.row != NONE and not symbol.length and self.is_plain_nop(instruction):
            return self.out.add(self.decoder.target.mnemonic_names[self.nop.mnemonic])
        cdef int position, count = form.operand_count
        while count and is_implied(self.decoder.target, form, values, count - 1):
            count -= 1
        cdef const Form *longer = self.form_with_mark(form, symbol) if symbol.length else NULL
        if longer != NULL:
            form, count = longer, longer.operand_count
            values[SYMBOLIC_SLOT] = 1 << count - 1
        for position in range(count if symbol.length and longer == NULL else 0):
            if self.decoder.target.rules[form.rule[position]].modifiers:
                values[SYMBOLIC_SLOT] |= 1 << position
        return spell_form(
            self.decoder.target, form, values, count, symbol, &self.notation, self.out
        )

    cdef const Form *form_with_mark(self, const Form *form, Text symbol) noexcept nogil:
        """Return the same instruction with one more operand, which has no bits, for `symbol`."""
        cdef int32_t modifier, index = self.decoder.target.first_form[form.mnemonic]
        cdef const Form *other
        cdef uint64_t accepted
        cdef Text name
        while index != NONE:
            other = &self.decoder.target.forms[index]
            index = other.next
            if other.bits != form.bits or other.operand_count != form.operand_count + 1:
                continue
            accepted = self.decoder.target.rules[other.rule[form.operand_count]].modifiers
            for modifier in range(1, self.decoder.target.modifier_count):
                name = self.decoder.target.word_names[self.decoder.target.modifiers[modifier].word]
                if other.row != NONE and accepted >> modifier & 1:
                    if starts_with(symbol, name.start):
                        return other
        return NULL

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
            return self.out.add_hexadecimal(self.decoder.word_at(code, size), 2 * size)
        for index in range(size):
            self.out.add_string(", 0x" if index else ".byte\t0x")
            self.out.add_hexadecimal(code[index], 2)
        return 0


# Writing a surveyed section as lines of assembly, each with its address in a comment.

cdef enum:
    COMMENT_COLUMN = 48
    TAB_WIDTH = 8
    DATA_WIDTH = 4
    FEWEST_ZEROS = 16  # that are written as `.space`

cdef bytes PADDING = b" " * <int>COMMENT_COLUMN
cdef const char *SPACES = PADDING


@cython.final
cdef class Writer:
    """`compress` holds the lines that switch short encodings off and on, and `remarks` a comment
    by row. With `for_reader`, data is skipped and an unknown word is an unknown mnemonic.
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

    def __init__(self, decoder, tuple compress, dict remarks, bint for_reader):
        cdef int index
        self.speller, self.for_reader = Speller(decoder), for_reader
        self.out, self.target = self.speller.out, self.speller.decoder.target
        self.arena = Arena()
        self.comment = self.arena.keep(self.target.model.isa.syntax.comment.encode())
        for index in range(2):
            self.switches[index] = self.arena.keep(compress[index].encode())
        self.remarks = <Text *>self.arena.take(len(self.target.catalog.ops) * sizeof(Text))
        for index in remarks:
            self.remarks[index] = self.arena.keep(remarks[index].encode())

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
        return self.out.add_hexadecimal(word, 2 * size)

    cdef int start_line(self) except -1 nogil:
        self.line_start = self.out.length
        return self.out.add_byte(c"\t")

    cdef int end_line(self, int32_t offset, int size, int row) except -1 nogil:
        cdef int32_t index, column = 0
        for index in range(self.line_start, self.out.length):
            column += TAB_WIDTH - column % TAB_WIDTH if self.out.data[index] == c"\t" else 1
        self.out.add(Text(SPACES, max(COMMENT_COLUMN - column, 1)))
        self.out.add(self.comment)
        self.out.add_byte(c" ")
        self.out.add_hexadecimal(self.discovery.address + offset, 8)
        self.out.add_byte(c":")
        if size:
            self.out.add_byte(c" ")
            self.write_word(offset, size)
        self.out.add(self.remarks[row])
        return self.out.add_byte(c"\n")

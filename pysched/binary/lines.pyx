"""Writing a surveyed section as lines of assembly, each with its address in a comment."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.binary.spelling cimport Speller
from pysched.binary.survey cimport NOTED, START, Survey
from pysched.program.instructions cimport short_form
from pysched.program.program cimport Instruction
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport Arena, Buffer, Text, text_between, text_of
from pysched.tables.target cimport UNKNOWN_ROW, VARIABLE_SLOTS, Target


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
    cdef Survey survey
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

    def write(self, Survey survey, dict labels, dict operands, dict statements):
        """Return the section's lines. By offset: `labels` are lines that go first, `operands`
        replace a number, and `statements`, each with its size, replace all.
        """
        cdef int32_t offset = 0, size
        cdef Text symbol
        self.survey, self.out.length = survey, 0
        for offset in (*labels, *operands, *statements):
            survey.marks[offset] |= NOTED
        offset = 0
        with nogil:
            while offset < survey.size:
                symbol, size = text_between(NULL, NULL), 0
                if survey.marks[offset] & NOTED:
                    with gil:
                        encoded = labels.get(offset, "").encode()
                        self.out.add(text_of(encoded))
                        operand = operands.get(offset, "").encode()
                        symbol = text_of(operand)
                        if offset in statements:
                            size = self.write_statement(offset, statements[offset])
                if size == 0 and survey.marks[offset] & START:
                    size = self.write_instruction(offset, symbol)
                offset += size or self.write_data(offset)
        encoded = labels.get(survey.size, "").encode()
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
        cdef int size = self.survey.decode(offset, &instruction)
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
            self.speller.instruction(&instruction, self.survey.code + offset, symbol)
        self.end_line(offset, size, instruction.row)
        return size

    cdef int switch_compression(self, bint is_on) except -1 nogil:
        if is_on != self.compresses:
            self.compresses = is_on
            self.out.add(self.switches[is_on])
        return 0

    cdef int write_data(self, int32_t offset) except -1 nogil:
        cdef int32_t end = offset
        while (self.for_reader or self.survey.code[end] == 0) and self.is_more_data(offset, end):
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
            self.speller.data(self.survey.code + offset, end - offset)
        self.end_line(offset, 0, UNKNOWN_ROW)
        return end - offset

    cdef bint is_more_data(self, int32_t start, int32_t offset) noexcept nogil:
        return offset == start or (
            offset < self.survey.size and not self.survey.marks[offset] & (START | NOTED)
        )

    cdef int write_word(self, int32_t offset, int size) except -1 nogil:
        cdef uint64_t word = self.speller.decoder.word_at(self.survey.code + offset, size)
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
        self.speller.hexadecimal(self.survey.address + offset, 8)
        self.out.add_byte(c":")
        if size:
            self.out.add_byte(c" ")
            self.write_word(offset, size)
        self.out.add(self.remarks[row])
        return self.out.add_byte(c"\n")

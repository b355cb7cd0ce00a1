"""The bytes of the debug sections, as their statements give them."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Buffer, Text, decoded
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Program, Statement
from pysched.reader.dialect cimport Dialect, dialect_of
from pysched.reader.expressions cimport Parser
from pysched.reader.scanner cimport after, equals, first_word, starts_with
from pysched.tables.target cimport SUB


@cython.final
cdef class DebugSection:
    """Each number is little-endian. One that depends on a symbol is zero, and as a LEB one byte."""

    cdef readonly str name
    cdef readonly bytearray data
    cdef readonly dict fields   # by offset: (symbol, constant), leaving out what is subtracted
    cdef readonly dict labels   # their offsets, by symbol
    cdef readonly list statements, offsets  # of those that give bytes
    cdef readonly bint is_readable

    def __init__(self, str name):
        self.name, self.data, self.is_readable = name, bytearray(), True
        self.fields, self.labels, self.statements, self.offsets = {}, {}, [], []


def read_sections(Program program):
    cdef Parser parser = Parser(program)
    cdef Dialect dialect = dialect_of(program.target)
    cdef const Statement *statement
    cdef DebugSection section
    cdef int32_t index, position
    cdef list sections = [
        DebugSection(decoded(program.sections[index].name))
        if starts_with(program.sections[index].name, ".debug_") else None
        for index in range(program.section_count)
    ]
    for index in range(program.statement_count):
        statement = &program.statements[index]
        section = sections[statement.section]
        if section is None:
            continue
        if statement.kind == p.LABEL:
            section.labels[statement.subject] = len(section.data)
        elif statement.kind in (p.VALUES, p.BYTES, p.OTHER_DIRECTIVE):
            section.statements.append(index)
            section.offsets.append(len(section.data))
            if statement.kind != p.VALUES:
                add_bytes(section, parser, statement)
            for position in range(statement.count if statement.kind == p.VALUES else 0):
                add_value(
                    section, program, program.values[statement.subject + position],
                    dialect.find(first_word(statement.text)).width,
                )
    return [section for section in sections if section is not None]


def symbol_name(Program program, int32_t symbol):
    return exact(program.symbols[symbol].name)


def statement_text(Program program, int32_t statement):
    return exact(program.statements[statement].text)


cdef inline str exact(Text text):
    return text.start[:text.length].decode("latin-1")


cdef int add_value(DebugSection section, Program program, Expr value, int width) except -1:
    cdef int64_t number = value.constant
    cdef bint is_last = False
    if not p.is_constant(&value):
        while value.symbol == NONE and program.nodes[value.node].operator == SUB:
            number -= program.nodes[value.node].right.constant
            value = program.nodes[value.node].left
            number += value.constant
            if value.node == NONE:
                break
        label = program.label_behind(value.symbol)
        section.fields[len(section.data)] = value.symbol if label == NONE else label, number
        number = 0
    for _ in range(width):
        section.data.append(number & 0xFF)
        number >>= 8
    while width <= 0 and not is_last:  # unsigned if it is 0
        is_last = -64 <= number < 64 if width else <uint64_t>number < 128
        section.data.append(number & 0x7F | (0 if is_last else 0x80))
        number = number >> 7 if width else <int64_t>(<uint64_t>number >> 7)
    return 0


cdef int add_bytes(DebugSection section, Parser parser, const Statement *statement) except -1:
    cdef Text name = first_word(statement.text)
    cdef Buffer letters = Buffer()
    parser.statement = statement[0]
    parser.start(after(statement.text, name))
    if parser.peek() != c'"':
        section.is_readable = False
        return 0
    parser.string(letters)
    section.data.extend(letters.contents())
    if not equals(name, ".ascii"):
        section.data.append(0)
    section.is_readable &= parser.peek() == 0
    return 0

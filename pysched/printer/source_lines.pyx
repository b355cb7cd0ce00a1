"""Writing `.loc` lines; see source_lines.pxd."""

cimport cython
from libc.string cimport memcmp

from pysched.base.registers cimport NONE
from pysched.base.storage cimport text_between, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Statement
from pysched.reader.markers cimport follow_marker, source_line
from pysched.reader.scanner cimport after, end_of, equals, first_word, is_digit, starts_with

import os


@cython.final
cdef class LineTable:
    def __init__(self, Program program, Lines lines):
        self.program = program
        self.lines = lines
        self.latest = TableRow(NONE, text_of(b"1"), text_of(b"0"))
        cdef int32_t index
        for index in range(program.statement_count):
            if program.statements[index].kind == p.SOURCE_LINE:
                find_rows(self)
                break

    cdef int list_source(self) except -1:
        """Point the table at the source itself."""
        cdef SourceLine shift = SourceLine(0, 0)
        cdef int32_t index, count = self.program.statement_count
        self.origins = <SourceLine *>self.program.arena.take(count * sizeof(SourceLine))
        for index in range(count):
            follow_marker(self.program, &self.program.statements[index], &shift)
            self.origins[index] = source_line(&self.program.statements[index], shift)
        for number, name in enumerate(self.program.files, 1):
            letters = [
                b"\\%03o" % each if each < 32 or each in b'"\\' else b"%c" % each
                for each in os.fsencode(name)
            ]
            line = b'\t.file %d "%b"' % (number, b"".join(letters))
            self.lines.out.add(text_of(line))
            self.lines.end_line()
        return 0

    cdef int write(self, int32_t index) except -1 nogil:
        """Write a statement as it came, as far as the table allows."""
        cdef const Statement *statement = &self.program.statements[index]
        if statement.kind == p.SOURCE_LINE:
            return write_row(self, index)
        if statement.kind == p.INSTRUCTION:
            list_line(self, index)
        elif index < self.next_file and numbers_file(statement):
            return 0
        elif numbers_file(statement):
            self.next_file = index + 1
        return self.lines.statement(index)

    cdef int locate(self, const Instruction *instruction) except -1 nogil:
        """Repeat the instruction's `.loc`, if it has moved from under it."""
        list_line(self, instruction.statement)
        if self.rows == NULL:
            return 0
        cdef int32_t index = self.rows[instruction.statement].statement
        if index == NONE or index == self.in_force[self.program.statements[index].section]:
            return 0
        cdef Text text = self.program.statements[index].text
        cdef Text rest = after(text, first_word(text))
        cdef Text discriminator = option(text, "discriminator")
        cdef const char *end = rest.start
        # Views, and marks such as `prologue_end`, stand once.
        while rest.length and is_digit(rest.start[0]):
            end = end_of(first_word(rest))
            rest = after(rest, first_word(rest))
        text = text_between(text.start, end)
        begin_row(self, index, text)
        if discriminator.length:
            self.lines.out.add_string(" discriminator ")
            self.lines.out.add(discriminator)
        return end_row(self, index, text)


cdef bint brings_own_lines(Program program) noexcept nogil:
    cdef int32_t index
    for index in range(program.statement_count):
        if numbers_file(&program.statements[index]):
            return True
    return False


cdef int find_rows(LineTable table) except -1 nogil:
    cdef int32_t index, sections = table.program.section_count
    cdef const Statement *statement
    cdef TableRow row = table.latest
    table.rows = <TableRow *>table.program.arena.take(
        table.program.statement_count * sizeof(TableRow)
    )
    table.in_force = <int32_t *>table.program.arena.take(2 * sections * sizeof(int32_t))
    cdef int32_t *in_source = table.in_force + sections
    for index in range(2 * sections):
        table.in_force[index] = NONE
    for index in range(table.program.statement_count):
        statement = &table.program.statements[index]
        if statement.kind == p.SOURCE_LINE:
            in_source[statement.section] = index
            if option(statement.text, "is_stmt").length:
                row.is_stmt = option(statement.text, "is_stmt")
            if option(statement.text, "isa").length:
                row.isa = option(statement.text, "isa")
        row.statement = in_source[statement.section]
        table.rows[index] = row
    return 0


cdef Text option(Text text, const char *name) noexcept nogil:
    """Return the word that follows `name` in a `.loc`; it is empty if there is none."""
    cdef Text word
    while text.length:
        word = first_word(text)
        word.length = max(word.length, 1)
        text = after(text, word)
        if equals(word, name):
            break
    return first_word(text)


cdef inline bint same(Text first, Text second) noexcept nogil:
    return first.length == second.length and memcmp(first.start, second.start, first.length) == 0


cdef inline bint numbers_file(const Statement *statement) noexcept nogil:
    return (
        statement.kind == p.NOTE and starts_with(statement.text, ".file")
        and not starts_with(after(statement.text, first_word(statement.text)), '"')
    )


cdef int write_row(LineTable table, int32_t index) except -1 nogil:
    cdef Text text = table.program.statements[index].text, view = option(text, "view")
    cdef const TableRow *row = &table.rows[index]
    if equals(view, "0"):  # it asserts that the address is new, where `-0` starts afresh anyway
        begin_row(table, index, text_between(text.start, view.start))
        table.lines.out.add_byte(c"-")
        table.lines.out.add(text_between(view.start, end_of(text)))
    elif (
        (same(row.is_stmt, table.latest.is_stmt) or option(text, "is_stmt").length)
        and (same(row.isa, table.latest.isa) or option(text, "isa").length)
    ):
        enter_row(table, index)
        table.latest = row[0]
        return table.lines.statement(index)
    else:
        begin_row(table, index, text)
    return end_row(table, index, text)


cdef int enter_row(LineTable table, int32_t index) except -1 nogil:
    """Note that this `.loc` comes next, and write each `.file` that it has overtaken."""
    table.in_force[table.program.statements[index].section] = index
    while table.next_file < index:
        if numbers_file(&table.program.statements[table.next_file]):
            table.lines.statement(table.next_file)
        table.next_file += 1
    return 0


cdef int begin_row(LineTable table, int32_t index, Text text) except -1 nogil:
    enter_row(table, index)
    table.lines.begin_line()
    table.lines.out.add_byte(c"\t")
    return table.lines.out.add(text)


cdef int end_row(LineTable table, int32_t index, Text written) except -1 nogil:
    cdef const TableRow *row = &table.rows[index]
    if not same(row.is_stmt, table.latest.is_stmt) and not option(written, "is_stmt").length:
        table.lines.out.add_string(" is_stmt ")
        table.lines.out.add(row.is_stmt)
    # LLVM's assembler forgets `isa` after each row.
    if not (same(row.isa, table.latest.isa) and equals(row.isa, "0")):
        if not option(written, "isa").length:
            table.lines.out.add_string(" isa ")
            table.lines.out.add(row.isa)
    table.latest = row[0]
    return table.lines.end_line()


cdef int list_line(LineTable table, int32_t index) except -1 nogil:
    if table.origins == NULL:
        return 0
    if memcmp(&table.origins[index], &table.listed, sizeof(SourceLine)) == 0:
        return 0
    table.listed = table.origins[index]
    table.lines.begin_line()
    table.lines.out.add_string("\t.loc ")
    table.lines.out.add_number(table.listed.file + 1)
    table.lines.out.add_byte(c" ")
    table.lines.out.add_number(table.listed.line)
    return table.lines.end_line()

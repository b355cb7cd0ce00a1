"""Sizes that are known while the file is read: of earlier data, and of the fields of a `.struct`.

A *run* is data with no instruction or padding inside. Two labels in one run are a constant apart.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Buffer, Text, decoded, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Program, Statement, constant_value, is_constant
from pysched.reader.dialect cimport dialect_of
from pysched.reader.directives cimport read_strings
from pysched.reader.expressions cimport Parser
from pysched.reader.scanner cimport after, end_of, first_word
from pysched.tables.target cimport ADD, DIV, REM, SUB, apply

from pysched.isa.encodings import FLOAT_WIDTHS, base64_bytes
from pysched.reader.included import embedded_part
from pysched.tables.formats import object_format

cdef dict ITEM_WIDTHS = {**FLOAT_WIDTHS, ".octa": 16}


cdef enum:
    MOST_STEPS = 2000  # for one expression


@cython.final
cdef class Stretch:
    """The end of one section's latest run. `pending` are the labels there that padding moves."""

    cdef object run
    cdef int32_t section
    cdef int64_t offset, alignment  # which the run's start has
    cdef bint may_be_padded         # it ends in an instruction, whose hazards may need nops
    cdef list pending

    def __init__(self, int section):
        self.section, self.pending = section, []
        self.restart(1)

    cdef restart(self, int64_t alignment):
        self.run, self.offset, self.alignment = object(), 0, alignment


@cython.final
cdef class Ruler:
    cdef Parser reader, parser  # the first is in the middle of a statement
    cdef Program program
    cdef list include_paths, fields
    cdef object self_aligning
    cdef dict stretches         # by section's name and subsection
    cdef list places            # the run and offset at which each statement starts
    cdef bint is_unsure         # `.align 0` may have stopped values from aligning themselves
    cdef int steps

    def __init__(self, Parser reader, list include_paths):
        self.reader, self.program, self.include_paths = reader, reader.program, include_paths
        self.parser = Parser(self.program)
        self.stretches, self.places, self.fields = {}, [], []
        has_format = self.program.target.model.isa.object_format
        self.self_aligning = object_format(self.program.target).aligned_data if has_format else ()

    def measure(self, int symbol):
        """Return the value of a symbol if it is a constant by now, or else None."""
        while len(self.places) < self.program.statement_count:
            self.follow(len(self.places))
        self.steps = MOST_STEPS
        run, number = self.place_of(&self.program.symbols[symbol].value)
        return number if run is None else None

    cdef tuple place_of(self, const Expr *value):
        """Return a run, or None for a plain number, and an offset. An unknown has no offset."""
        cdef const p.Symbol *symbol
        cdef object run = None, number = 0
        self.steps -= 1
        if self.steps < 0:
            return False, None
        if value.node != NONE:
            run, number = self.result_of(&self.program.nodes[value.node])
        elif value.symbol >= 0:
            symbol = &self.program.symbols[value.symbol]
            is_defined = symbol.statement != NONE or symbol.flags & p.ASSIGNED
            if symbol.flags & p.WEAK or not is_defined:
                return False, None
            if symbol.flags & p.ASSIGNED:
                run, number = self.place_of(&symbol.value)
            elif symbol.statement < len(self.places):
                run, number = self.places[symbol.statement]
            else:
                stretch = self.stretch_of(self.reader.statement.section)
                run, number = stretch.run, stretch.offset
        return (False, None) if number is None else (run, apply(ADD, number, value.constant, 64))

    cdef tuple result_of(self, const p.Node *node):
        cdef object run, other, left, right, number
        run, left = self.place_of(&node.left)
        other, right = self.place_of(&node.right)
        if left is None or right is None or (node.operator in (DIV, REM) and right == 0):
            return False, None
        number = apply(node.operator, left, right, 64)
        if run is other and (run is None or node.operator == SUB):
            return None, number
        if node.operator == ADD and run is None or node.operator in (ADD, SUB) and other is None:
            return run or other, number
        return False, None

    cdef Stretch stretch_of(self, int32_t section):
        cdef const p.Section *entry = &self.program.sections[section]
        cdef tuple key = (decoded(entry.name), entry.subsection)
        # Two spellings of a section's flags may still mean one section.
        if key not in self.stretches or (<Stretch>self.stretches[key]).section != section:
            self.stretches[key] = Stretch(section)
        return self.stretches[key]

    cdef follow(self, int32_t index):
        cdef const Statement *statement = &self.program.statements[index]
        cdef Stretch stretch = self.stretch_of(statement.section)
        cdef int kind = statement.kind
        self.places.append((stretch.run, stretch.offset))
        if kind == p.LABEL and end_of(statement.text)[-1] == c":":
            stretch.pending.append(index)
        elif kind in (p.VALUES, p.BYTES, p.ALIGNMENT):
            width = self.own_alignment(statement)
            is_flush = stretch.alignment >= width and stretch.offset % width == 0
            if kind == p.ALIGNMENT or stretch.may_be_padded or not is_flush:
                stretch.restart(1 if self.is_unsure else width)
                for label in stretch.pending if kind != p.ALIGNMENT or width > 1 else ():
                    self.places[label] = stretch.run, 0
            size = self.size_of(statement)
            if size is None:
                stretch.restart(1)
            stretch.offset += size or 0
            stretch.pending, stretch.may_be_padded = [], False
        elif kind in (p.INSTRUCTION, p.ORIGIN, p.OTHER_DIRECTIVE, p.SECTION_CHANGE):
            stretch.pending = []
            if kind != p.SECTION_CHANGE:
                stretch.restart(1)
                stretch.may_be_padded = self.program.target.costs.hazard_count > 0

    cdef own_alignment(self, const Statement *statement):
        """Return that to which a directive moves its labels."""
        name = decoded(first_word(statement.text))
        if name not in self.self_aligning:
            return 1
        if statement.kind == p.ALIGNMENT:
            self.is_unsure |= statement.subject <= 1 or statement.count != 0
            return max(statement.subject, 1)
        return self.width_of(statement) or ITEM_WIDTHS.get(name, 1)

    cdef int width_of(self, const Statement *statement):
        return max(dialect_of(self.program.target).find(first_word(statement.text)).width, 0)

    cdef size_of(self, const Statement *statement):
        """Return the bytes that a data statement stores, or None."""
        cdef Text word = first_word(statement.text)
        cdef const Expr *values
        if statement.kind == p.ALIGNMENT:
            return 0
        if statement.kind == p.VALUES:
            return self.width_of(statement) * statement.count or None
        if statement.subject != NONE:
            values = &self.program.values[statement.subject]
            if not (is_constant(&values[0]) and is_constant(&values[1])):
                return None
            is_small = 0 <= values[0].constant < 1 << 32 and 0 <= values[1].constant <= 8
            return values[0].constant * values[1].constant if is_small else None
        name, operands = decoded(word), decoded(after(statement.text, word))
        self.parser.statement = statement[0]
        self.parser.start(after(statement.text, word))
        try:
            if name == ".incbin":
                includer = self.program.files[statement.file]
                return embedded_part(operands, self.include_paths, includer, plain_number)[2]
            if name == ".base64":
                return len(base64_bytes(operands))
        except ValueError:
            return None
        if name in ITEM_WIDTHS:
            return ITEM_WIDTHS[name] * (operands.count(",") + bool(operands))
        if not name.startswith((".asci", ".string")):
            return None
        spelling = name.encode()
        count = read_strings(self.parser, text_of(spelling), Buffer())
        width = int(name.removeprefix(".string") or 8) // 8 if name[1] == "s" else 1
        return None if count == NONE else count * width

    def take_field(self):
        """Obey the statement being read under `.struct`, where labels are numbers."""
        cdef Statement *statement = &self.reader.statement
        cdef int64_t offset
        if statement.kind == p.LABEL:
            statement.kind = p.ASSIGNMENT
            self.program.flag_symbol(statement.subject, p.ASSIGNED)
            self.program.symbols[statement.subject].value = constant_value(self.reader.offset)
            self.fields += [statement.subject] * (end_of(statement.text)[-1] == c":")
        elif statement.kind == p.SECTION_CHANGE:
            self.fields = []
        elif statement.kind == p.ORIGIN:
            self.reader.take(c"=")
            self.reader.constant(&offset)
            self.reader.offset, self.fields, statement.kind = offset, [], p.DEFINITION
        elif statement.kind in (p.VALUES, p.BYTES, p.ALIGNMENT, p.INSTRUCTION):
            size = None if statement.kind == p.INSTRUCTION else self.size_of(statement)
            width = self.own_alignment(statement)
            padding = -self.reader.offset & (width - 1)
            if statement.kind == p.ALIGNMENT:
                padding = -self.reader.offset & (statement.subject - 1)
                size = None if statement.subject == NONE or statement.count else 0
            if size is None or (padding and self.is_unsure and statement.kind != p.ALIGNMENT):
                self.reader.fail(NULL, "`{}` has no fixed size in a structure", statement.text)
            for field in self.fields if width > 1 else ():
                self.program.symbols[<int32_t>field].value.constant += <int64_t>padding
            self.reader.offset += <int64_t>(padding + size)
            self.fields, statement.kind = [], p.DEFINITION


def plain_number(str text):
    """A symbol may have had another value when the statement was read."""
    return int(text, 0)

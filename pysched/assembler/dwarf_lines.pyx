"""The rows of the DWARF line table: reading `.loc`, and writing their program."""

cimport cython
from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport free

from pysched.assembler cimport state as u
from pysched.assembler.state cimport address_of, difference, here, put, put_leb, symbol_plus
from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text, append
from pysched.program.program cimport Expr
from pysched.reader.scanner cimport equals, is_digit


cdef enum:  # a row's flags
    IS_STATEMENT = 1
    BASIC_BLOCK = 2
    PROLOGUE_END = 4
    EPILOGUE_BEGIN = 8
    RESETS_VIEW = 16

cdef enum LineOpcode:
    EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STATEMENT, SET_BLOCK,
    CONSTANT_ADVANCE, FIXED_ADVANCE, SET_PROLOGUE_END, SET_EPILOGUE_BEGIN, SET_ISA, FIRST_SPECIAL

cdef enum:
    END_SEQUENCE = 1
    SET_ADDRESS = 2
    SET_DISCRIMINATOR = 4
    LINE_BASE = -5
    LINE_RANGE = 14
    LONGEST_SPECIAL = 17    # the advance of CONSTANT_ADVANCE
    LONGEST_FIXED = 50_000  # leaves room in 16 bits for the linker's padding

SPECIAL_OPCODES = LINE_BASE, LINE_RANGE, FIRST_SPECIAL


@cython.final
cdef class LineProgram:
    def __init__(self, Assembly unit):
        self.unit = unit
        self.current.flags, self.current.view = IS_STATEMENT, NONE

    def __dealloc__(self):
        free(self.rows)

    def write_program(self):
        """Add a sequence for each section with rows to the current section."""
        cdef int32_t start = 0, end
        with nogil:
            for end in range(1, self.count + 1):
                if end == self.count or section_of(self, end) != section_of(self, start):
                    write_sequence(self, start, end)
                    start = end

    def ranges(self):
        """Return labels for the start and the end of each section with rows."""
        sections = dict.fromkeys([section_of(self, index) for index in range(self.count)])
        return [
            (self.unit.start_of(each), self.unit.label_at(end_of_section(self.unit, each)))
            for each in sections
        ]

    cdef int read(self) except -1 nogil:
        """Obey a `.loc`, whose operands the parser is at."""
        cdef LineRow *row = &self.current
        cdef Text word
        if self.is_waiting:
            self.add_row()
        row.file = read_number(self.unit)
        row.line = read_number(self.unit)
        self.highest_file = max(self.highest_file, row.file)
        if is_digit(self.unit.parser.peek()):
            row.column = read_number(self.unit)
        while self.unit.parser.peek():
            word = self.unit.parser.name()
            if equals(word, "view"):
                read_view(self.unit, row)
            elif equals(word, "is_stmt"):
                row.flags = row.flags & ~IS_STATEMENT | (read_number(self.unit) != 0)
            elif equals(word, "discriminator"):
                row.discriminator = read_number(self.unit)
            elif equals(word, "isa"):
                row.isa = read_number(self.unit)
            elif equals(word, "basic_block"):
                row.flags |= BASIC_BLOCK
            elif equals(word, "prologue_end"):
                row.flags |= PROLOGUE_END
            elif equals(word, "epilogue_begin"):
                row.flags |= EPILOGUE_BEGIN
            else:
                self.unit.fail("`.loc` has no option `{}`", word)
        self.is_waiting = True
        return self.add_row() if row.view != NONE else 0

    cdef void expect(self, int32_t file, int32_t line) noexcept nogil:
        """Give the next instruction a row, unless it is on the same line as the last."""
        self.is_waiting = file != self.current.file or line != self.current.line
        self.current.file, self.current.line = file, line

    cdef int add_row(self) except -1 nogil:
        self.current.place = here(self.unit)
        if self.current.line and u.current_section(self.unit).flags & u.EXECUTABLE:
            append(&self.rows, &self.count, &self.room, &self.current, sizeof(LineRow))
        self.current.flags &= IS_STATEMENT
        self.current.discriminator, self.current.view, self.is_waiting = 0, NONE, False
        return 0

    cdef void move_back(self, int distance) noexcept nogil:
        """Let the rows of the next instruction follow it, as it trades places with the last."""
        cdef Position place = here(self.unit)
        cdef int32_t index
        for index in range(self.settled, self.count):
            if self.rows[index].place.stream == place.stream:
                if self.rows[index].place.offset == place.offset:
                    self.rows[index].place.offset -= distance

    cdef int number_views(self) except -1 nogil:
        """Order the rows, and count those at each address for the symbols that ask."""
        cdef int32_t index, view = 0
        cdef const LineRow *row
        sort_rows(self)
        for index in range(self.count):
            row = &self.rows[self.order[index]]
            view += 1
            if (
                index == 0 or row.flags & RESETS_VIEW
                or section_of(self, index) != section_of(self, index - 1)
                or address_of(self.unit, row.place)
                > address_of(self.unit, self.rows[self.order[index - 1]].place)
            ):
                view = 0
            if row.view >= 0:
                self.unit.entries[row.view].value = view
        return 0


cdef int32_t read_number(Assembly unit) except -1 nogil:
    cdef int64_t number
    unit.parser.constant(&number)
    if not 0 <= number <= INT32_MAX:
        unit.fail_with("{} is out of range in `.loc`", number)
    return number


cdef int read_view(Assembly unit, LineRow *row) except -1 nogil:
    if unit.parser.take(c"-"):
        row.flags |= RESETS_VIEW
    cdef Text name = unit.parser.name()
    row.view = NONE - 1
    if name.length and not is_digit(name.start[0]):
        row.view = unit.program.symbol_named(name)
        unit.entry(row.view).section = u.ABSOLUTE
    return 0


cdef int sort_rows(LineProgram self) except -1 nogil:
    """Set `order`: sections as they first got a row, and the streams of each as they lie."""
    cdef int32_t index, stream, total = 0, streams = self.unit.stream_count
    cdef int32_t *counts = <int32_t *>self.unit.program.arena.take(2 * streams * sizeof(int32_t))
    cdef int32_t *ends = counts + streams
    self.order = <int32_t *>self.unit.program.arena.take(self.count * sizeof(int32_t))
    for index in range(self.count):
        counts[self.rows[index].place.stream] += 1
    for index in range(self.count):
        stream = self.rows[index].place.stream
        if counts[stream]:
            stream = self.unit.sections[self.unit.streams[stream].section].first_stream
            while stream != NONE:
                ends[stream], total = total, total + counts[stream]
                counts[stream] = 0
                stream = self.unit.streams[stream].next
            stream = self.rows[index].place.stream
        self.order[ends[stream]] = index
        ends[stream] += 1
    return 0


cdef inline int32_t section_of(LineProgram self, int32_t position) noexcept nogil:
    return self.unit.streams[self.rows[self.order[position]].place.stream].section


cdef int write_sequence(LineProgram self, int32_t start, int32_t end) except -1 nogil:
    cdef LineRow state = LineRow(here(self.unit), 1, 1, 0, 0, 0, NONE, IS_STATEMENT)
    cdef const LineRow *row
    cdef int32_t index, label, previous = NONE
    for index in range(start, end):
        row = &self.rows[self.order[index]]
        write_changes(self.unit, &state, row)
        label = self.unit.label_at(row.place)
        if previous == NONE or row.flags & RESETS_VIEW and not distance(self.unit, label, previous):
            set_address(self.unit, label)
            advance(self.unit, row.line - state.line, 0)
        elif self.unit.linker_relaxes:
            put(self.unit, ADVANCE_LINE, 1)
            put_leb(self.unit, row.line - state.line, True)
            advance_by_linker(self.unit, label, previous)
            put(self.unit, COPY, 1)
        else:
            advance(self.unit, row.line - state.line, distance(self.unit, label, previous))
        state, previous = row[0], label
    label = self.unit.label_at(end_of_section(self.unit, section_of(self, start)))
    if self.unit.linker_relaxes:
        advance_by_linker(self.unit, label, previous)
    elif distance(self.unit, label, previous) == LONGEST_SPECIAL:
        put(self.unit, CONSTANT_ADVANCE, 1)
    elif distance(self.unit, label, previous):
        put(self.unit, ADVANCE_PC, 1)
        put_leb(self.unit, distance(self.unit, label, previous), False)
    return extended(self.unit, END_SEQUENCE, 0)


cdef Position end_of_section(Assembly unit, int32_t section) noexcept nogil:
    cdef int32_t stream = unit.sections[section].first_stream
    while unit.streams[stream].next != NONE:
        stream = unit.streams[stream].next
    return Position(stream, unit.streams[stream].length, unit.streams[stream].last_gap)


cdef inline int64_t distance(Assembly unit, int32_t label, int32_t earlier) noexcept nogil:
    cdef const u.SymbolEntry *entries = unit.entries
    return address_of(unit, entries[label].place) - address_of(unit, entries[earlier].place)


cdef int write_changes(Assembly unit, const LineRow *state, const LineRow *row) except -1 nogil:
    cdef char scratch[10]
    if row.file != state.file:
        with_operand(unit, SET_FILE, row.file)
    if row.column != state.column:
        with_operand(unit, SET_COLUMN, row.column)
    if row.discriminator:
        extended(unit, SET_DISCRIMINATOR, u.write_leb(scratch, row.discriminator, False))
        put_leb(unit, row.discriminator, False)
    if row.isa != state.isa:
        with_operand(unit, SET_ISA, row.isa)
    if (row.flags ^ state.flags) & IS_STATEMENT:
        put(unit, NEGATE_STATEMENT, 1)
    if row.flags & BASIC_BLOCK:
        put(unit, SET_BLOCK, 1)
    if row.flags & PROLOGUE_END:
        put(unit, SET_PROLOGUE_END, 1)
    if row.flags & EPILOGUE_BEGIN:
        put(unit, SET_EPILOGUE_BEGIN, 1)
    return 0


cdef inline int with_operand(Assembly unit, LineOpcode opcode, int64_t operand) except -1 nogil:
    put(unit, opcode, 1)
    return put_leb(unit, operand, False)


cdef inline int extended(Assembly unit, int opcode, int operand_size) except -1 nogil:
    with_operand(unit, EXTENDED, 1 + operand_size)
    return put(unit, opcode, 1)


cdef int set_address(Assembly unit, int32_t label) except -1 nogil:
    cdef int width = unit.target.bits // 8
    extended(unit, SET_ADDRESS, width)
    unit.add_fixup(symbol_plus(label, 0), NONE, width)
    return put(unit, 0, width)


cdef int advance_by_linker(Assembly unit, int32_t label, int32_t previous) except -1 nogil:
    if distance(unit, label, previous) > LONGEST_FIXED:
        return set_address(unit, label)
    put(unit, FIXED_ADVANCE, 1)
    unit.add_fixup(Expr(0, NONE, difference(unit, label, previous)), NONE, 2)
    return put(unit, 0, 2)


cdef int advance(Assembly unit, int64_t lines, int64_t span) except -1 nogil:
    """Add a row that far on, with the shortest opcodes."""
    cdef bint is_far = not 0 <= lines - LINE_BASE < LINE_RANGE
    if is_far:
        put(unit, ADVANCE_LINE, 1)
        put_leb(unit, lines, True)
        lines = 0
    cdef int64_t special = lines - LINE_BASE + FIRST_SPECIAL
    if lines == 0 and span == 0:
        return put(unit, COPY, 1)
    if special + span * LINE_RANGE > 255:
        if special + (span - LONGEST_SPECIAL) * LINE_RANGE > 255:
            with_operand(unit, ADVANCE_PC, span)
            return put(unit, COPY if is_far else special, 1)
        put(unit, CONSTANT_ADVANCE, 1)
        span -= LONGEST_SPECIAL
    return put(unit, special + span * LINE_RANGE, 1)

"""The output, line by line; see writer.pxd."""

cimport cython

from pysched.base.registers cimport NONE
from pysched.base.storage cimport reserve, text_between, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Passage, Statement
from pysched.program.spelling cimport is_inserted, spell
from pysched.reader.dialect cimport KEEP_STACK, Switch, dialect_of
from pysched.reader.scanner cimport after, contains, end_of, first_word

cdef bytes UNIX = b"\n", WINDOWS = b"\r\n"


@cython.final
cdef class Lines:
    def __init__(self, Program program, bint keeps_passages):
        self.program = program
        self.dialect = dialect_of(program.target)
        self.out = Buffer()
        self.keeps_passages = keeps_passages
        self.modes = program.target.initial_modes
        first_line = program.source[: program.source.find(UNIX) + 1]
        self.ending = text_of(WINDOWS if first_line.endswith(WINDOWS) else UNIX)
        reserve(&self.out.data, &self.out.capacity, len(program.source) * 9 // 8, 1)

    cdef int statement(self, int32_t index) except -1 nogil:
        """Write a statement as it came."""
        cdef const Statement *statement = &self.program.statements[index]
        cdef const Passage *passage
        if statement.kind == p.MODE_CHANGE:
            if statement.subject == NONE:
                self.modes = statement.modes
            self.modes = self.modes & ~statement.subject | statement.modes & statement.subject
        if statement.passage == NONE or not self.keeps_passages:
            self.begin_line()
            return write_raw(self, statement)
        passage = &self.program.passages[statement.passage]
        if (
            self.run_count == 0 or index != self.run_first + self.run_count
            or index == passage.first
        ):
            self.begin_line()
            self.run_first = index
        self.run_count += 1
        if self.run_count == passage.count and self.run_first == passage.first:
            self.run_count = 0
            self.out.add(passage.raw)
            if end_of(passage.raw)[-1] != c"\n":
                self.end_line()
        elif index + 1 == passage.first + passage.count:
            self.begin_line()
        return 0

    cdef int begin_line(self) except -1 nogil:
        """Write what is held back, statement by statement, since something else comes next."""
        cdef int32_t index
        for index in range(self.run_first, self.run_first + self.run_count):
            write_raw(self, &self.program.statements[index])
        self.run_count = 0
        return 0

    cdef int end_line(self) except -1 nogil:
        if self.out.length and self.out.data[self.out.length - 1] == c"\r":
            return self.out.add_byte(c"\n")
        return self.out.add(self.ending)

    cdef int instruction(self, const Instruction *instruction) except -1 nogil:
        cdef const Statement *statement = &self.program.statements[instruction.statement]
        if not instruction.flags & (p.REWRITTEN | p.IS_COPY):
            return self.statement(instruction.statement)
        if is_inserted(self.program, instruction):
            self.begin_line()
            self.out.add_byte(c"\t")
            self.out.add(self.program.references[instruction.reference].text)
            return self.end_line()
        cdef Text name = first_word(statement.text)
        cdef Text operands = after(statement.text, name)
        cdef Text gap = text_between(end_of(name), operands.start)
        cdef const char *separators = ", \t"
        cdef bint is_in_place = statement.raw.start <= name.start < end_of(statement.raw)
        self.begin_line()
        if is_in_place:
            self.out.add(text_between(statement.raw.start, name.start))
        else:
            self.out.add_byte(c"\t")
        if instruction.flags & p.REWRITTEN:
            spell(
                self.program, instruction,
                gap if gap.length else text_between(separators + 2, separators + 3),
                text_between(separators, separators + 1 + contains(operands, ", ")), self.out,
            )
        else:
            self.out.add(statement.text)
        if is_in_place:
            self.out.add(text_between(end_of(statement.text), end_of(statement.raw)))
        return self.end_line()

    cdef int nop(self) except -1 nogil:
        self.begin_line()
        self.out.add_byte(c"\t")
        self.out.add(self.dialect.nop)
        return self.end_line()

    cdef int label(self, int32_t symbol) except -1 nogil:
        self.begin_line()
        self.out.add(self.program.symbols[symbol].name)
        self.out.add_byte(c":")
        return self.end_line()

    cdef int set_modes(self, uint32_t modes, uint32_t which) except -1 nogil:
        """Write the directives that bring the bits `which` to their values in `modes`."""
        cdef const Switch *switch
        cdef uint32_t wrong = (self.modes ^ modes) & which
        cdef int32_t index
        for index in range(self.dialect.switch_count if wrong else 0):
            switch = &self.dialect.switches[index]
            if (
                switch.stack == KEEP_STACK
                and (switch.sets & modes | switch.clears & ~modes) & wrong
            ):
                wrong &= ~(switch.sets | switch.clears)
                self.modes = self.modes & ~switch.clears | switch.sets
                self.begin_line()
                self.out.add_byte(c"\t")
                self.out.add(switch.text)
                self.end_line()
        return 0

    cdef bytes finish(self):
        self.begin_line()
        return self.out.contents()


cdef inline int write_raw(Lines lines, const Statement *statement) except -1 nogil:
    lines.out.add(statement.raw)
    return lines.end_line()

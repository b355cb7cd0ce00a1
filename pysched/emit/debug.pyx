"""Line tables and variable locations; see debug.pxd."""

cimport cython

from pysched.asm.scanner cimport after, end_of, first_word, is_digit, starts_with
from pysched.program cimport program as p
from pysched.program.program cimport Statement, Value
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport Text, text_between


@cython.final
cdef class DebugData:
    def __init__(self, Graph graph, Lines lines):
        self.graph = graph
        self.program = graph.program
        self.lines = lines
        self.current_line = self.range_start = NONE

    cdef int start(self) except -1 nogil:
        """Call this once each function's `is_changed` is set."""
        cdef int32_t index, line = NONE
        cdef bint has_lists = False
        self.lists_locations = <char *>self.graph.arena.take(self.program.section_count)
        for index in range(self.program.section_count):
            if starts_with(self.program.sections[index].name, ".debug_loc"):
                self.lists_locations[index] = has_lists = True
        if has_lists:
            find_stale_labels(self)
        for index in range(self.program.statement_count):
            if self.program.statements[index].kind == p.SOURCE_LINE:
                if self.line_of == NULL:
                    self.line_of = <int32_t *>self.graph.arena.take(
                        self.program.statement_count * sizeof(int32_t)
                    )
                line = index
            if line != NONE:
                self.line_of[index] = line + 1
        return 0

    cdef int write(self, int32_t index) except -1 nogil:
        """Write a statement that is no instruction."""
        cdef const Statement *statement = &self.program.statements[index]
        if statement.kind == p.SOURCE_LINE:
            self.current_line = index
        elif statement.kind == p.VALUES and self.lists_locations[statement.section]:
            return write_list_item(self, index)
        return self.lines.statement(index)

    cdef int locate(self, const Instruction *instruction) except -1 nogil:
        """Repeat the instruction's `.loc`, if it has moved from under it."""
        cdef int32_t line = (
            NONE if self.line_of == NULL else self.line_of[instruction.statement] - 1
        )
        if line == NONE or line == self.current_line:
            return 0
        cdef Text text = self.program.statements[line].text
        cdef Text rest = after(text, first_word(text))
        cdef const char *end = rest.start
        # Its file, line and column alone: views and marks such as `prologue_end` stand once.
        while rest.length and is_digit(rest.start[0]):
            end = end_of(first_word(rest))
            rest = after(rest, first_word(rest))
        self.current_line = line
        self.lines.begin_line()
        self.lines.out.add_byte(c"\t")
        self.lines.out.add(text_between(text.start, end))
        return self.lines.end_line()


cdef int find_stale_labels(DebugData debug) except -1 nogil:
    """A label belongs to the function of the next instruction, or else of the last one."""
    cdef const Statement *statement
    cdef int32_t index, direction, step, block, function
    cdef char *changed = <char *>debug.graph.arena.take(debug.program.section_count)
    debug.is_stale = <char *>debug.graph.arena.take(debug.program.symbol_count)
    for direction in range(2):
        for step in range(debug.program.statement_count):
            index = step if direction else debug.program.statement_count - 1 - step
            statement, block = &debug.program.statements[index], debug.graph.block_at[index]
            if block != NONE:
                function = debug.graph.blocks[block].function
                changed[statement.section] = debug.graph.functions[function].is_changed
            if statement.kind == p.LABEL and changed[statement.section]:
                debug.is_stale[statement.subject] = True
    return 0


cdef int32_t base_of(Program program, const Statement *statement, int32_t *label) noexcept nogil:
    """For a lone value `label - base` or `label`, set `label` and return the base."""
    label[0] = NONE
    if statement.kind != p.VALUES or statement.count != 1:
        return NONE
    cdef const Value *value = &program.values[statement.subject]
    if value.node == NONE:
        label[0] = value.symbol
        return NONE
    label[0] = program.nodes[value.node].left.symbol
    return program.nodes[value.node].right.symbol


cdef int write_list_item(DebugData debug, int32_t index) except -1 nogil:
    """Make a range over changed code empty: its end becomes its start, or its length zero."""
    cdef const Statement *statement = &debug.program.statements[index]
    cdef int32_t label, other, start = debug.range_start
    cdef int32_t base = base_of(debug.program, statement, &label)
    cdef Text name = first_word(statement.text)
    debug.range_start = NONE
    if start == NONE and label >= 0 and is_code_label(debug, label):
        if (
            index + 1 < debug.program.statement_count
            and same_kind(debug, statement, statement + 1, base)
        ):
            debug.range_start = index
            return debug.lines.statement(index)
        if base == NONE or not debug.is_stale[label] or not debug.is_stale[base]:
            return debug.lines.statement(index)
    elif start == NONE:
        return debug.lines.statement(index)
    else:
        base_of(debug.program, &debug.program.statements[start], &other)
        if not (debug.is_stale[other] and (label < 0 or debug.is_stale[label])):
            return debug.lines.statement(index)
    debug.lines.begin_line()
    debug.lines.out.add_byte(c"\t")
    if start == NONE:
        debug.lines.out.add(name)
        debug.lines.out.add_string("\t0")
    else:
        debug.lines.out.add(debug.program.statements[start].text)
    return debug.lines.end_line()


cdef inline bint is_code_label(DebugData debug, int32_t symbol) noexcept nogil:
    cdef int32_t statement = debug.program.symbols[symbol].statement
    return statement != NONE and (
        debug.program.sections[debug.program.statements[statement].section].flags & p.CODE_SECTION
    )


cdef bint same_kind(
    DebugData debug, const Statement *first, const Statement *second, int32_t base
) noexcept nogil:
    """Whether the two statements are a range's start and end, counted from one base."""
    cdef int32_t label, start
    cdef int32_t other_base = base_of(debug.program, second, &label)
    base_of(debug.program, first, &start)
    if first_word(first.text).length != first_word(second.text).length:
        return False
    # `base - base` has been folded to zero.
    return label >= 0 and other_base == base and is_code_label(debug, label)

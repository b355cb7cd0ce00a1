"""Reading GNU assembly into a Program: the statement loop, conditionals and expansion."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport (
    Arena, Buffer, NameTable, Text, as_bytes, decoded, reserve, text_between, text_of,
)
from pysched.program cimport program as p
from pysched.program.program cimport Passage, Program, Statement
from pysched.reader cimport dialect as d
from pysched.reader.dialect cimport Dialect, Directive, dialect_of
from pysched.reader.directives cimport Directives
from pysched.reader.expressions cimport Parser
from pysched.reader.matcher cimport Matcher
from pysched.reader.scanner cimport (
    Scanned, Scanner, after, contains, end_of, equals, first_word, is_digit, scan, skip_blanks,
    start_scanner, starts_with,
)
from pysched.tables.target cimport PINNED, Target

import os

from pysched.errors import AssemblyError, Location
from pysched.reader.whole_file import finish_reading, symbol_facts

cdef bytes BYTE_ORDER_MARK = b"\xef\xbb\xbf"


cdef enum:
    DEEPEST_EXPANSION = 100  # of macros, repetitions and includes together
    DEEPEST_CONDITION = 1000
    MOST_EXPANDED_STATEMENTS = 1_000_000
    MOST_EXPANDED_BYTES = 1 << 27
    MOST_SUBSTITUTIONS = 100_000  # macro calls, and turns of `.irp` and `.irpc`
    MOST_INCLUDES = 10_000
    LARGEST_FILE = 1 << 30

cdef enum Branch:  # of an open `.if`
    TAKING, WAITING, FINISHED

cdef enum Reading:
    GO_ON, LEAVE_MACRO, STOP_READING

cdef struct Source:
    Scanner scanner
    int32_t file
    int32_t depth
    bint in_macro  # then its statements have the place of the call, which follows
    int32_t line, column


def read(
    Target target, bytes source, str name, include_paths=(), symbols=None, str modes="",
    int small_data=0, expander=None,
):
    """Return the Program in `source`. `symbols` maps names to values, like `--defsym`.

    `modes` changes those at the top of the file, as in `"+compress"`. Objects of up to
    `small_data` bytes are reached through the global pointer. `expander` may give the text that an
    unknown instruction stands for; see `ObjectFormat.expand`.
    """
    if len(source) > LARGEST_FILE:
        raise AssemblyError("the file is larger than 1 GiB", Location(name))
    settings = target, text_in(source, name), name, list(include_paths), symbols
    cdef Reader reader = Reader(*settings, modes, small_data, expander)
    cdef Program draft = reader.run()
    if not reader.matcher.wants_facts:
        return draft
    # Some macro depends on what its symbol is, which the file may tell only later.
    reader = Reader(*settings, modes, small_data, expander)
    reader.matcher.facts = symbol_facts(draft, small_data)
    return reader.run()


cdef bytes text_in(bytes contents, str name):
    # As one line, a file that starts with a comment would silently give nothing.
    if b"\n" not in contents and b"\r" in contents.rstrip():
        hint = "save it with LF or CRLF"
        raise AssemblyError("its lines end with a carriage return alone", Location(name), help=hint)
    return contents.removeprefix(BYTE_ORDER_MARK)


cdef predefine(Program program, str name, int flags, int64_t value):
    cdef int32_t symbol = program.symbol_named(program.arena.keep(name.encode()))
    program.symbols[symbol].flags |= flags
    program.symbols[symbol].value.constant = value


@cython.final
cdef class Reader:
    cdef Program program
    cdef Arena arena  # the program's
    cdef Dialect dialect
    cdef Parser parser
    cdef Matcher matcher
    cdef Directives directives
    cdef NameTable macro_names
    cdef Buffer key
    cdef object expander, _macro_syntax
    cdef int unmoved  # the bit of that mode, or 0
    cdef list macros, include_paths
    cdef set tested  # the names that `.ifdef` has asked about
    cdef Branch branches[DEEPEST_CONDITION]
    cdef Statement openings[DEEPEST_CONDITION]
    cdef int condition_depth
    cdef int64_t expanded_bytes, expanded_statements, macro_calls, substitutions
    cdef bint is_plain  # the current line of the main file is just one statement

    def __init__(
        self, Target target, source, name, include_paths, symbols, modes, small_data, expander
    ):
        self.expander = expander
        self.program = Program(target, source, name)
        self.arena = self.program.arena
        for symbol in target.model.isa.abi.pinned_symbols:
            predefine(self.program, symbol, p.PINS, 0)
        for symbol, value in (symbols or {}).items():
            predefine(self.program, symbol, p.ASSIGNED, value)
        self.include_paths = include_paths
        self.dialect = dialect_of(target)
        self.parser = Parser(self.program)
        self.parser.include_paths = include_paths
        if "unmoved" in target.catalog.modes:
            self.unmoved = 1 << <int>target.catalog.modes["unmoved"]
        self.parser.statement.modes = target.initial_modes
        self.matcher = Matcher(self.parser)
        self.matcher.allows_small = small_data > 0
        self.directives = Directives(self.parser, self.dialect)
        self.directives.change_modes(modes)
        self.macro_names = NameTable()
        self.key = Buffer()
        self.macros, self.tested = [], set()

    cdef Program run(self):
        cdef Source main = self.source_of(text_of(self.program.source), 0, 1, 0)
        try:
            with nogil:
                make_room(self.program, main.scanner.end - main.scanner.cursor)
                self.read_all(&main)
        finally:  # each would keep the program alive, in a cycle
            self.parser._ruler = self._macro_syntax = self.macros = None
        finish_reading(self.program)
        # Code may cross a label, so an `.ifdef` on one depends on its place as `\@` does.
        for name in self.tested:
            self.program.must_expand |= is_address(self.program, text_of(name))
        return self.program

    cdef Source source_of(self, Text text, int file, int line, int depth) noexcept nogil:
        return Source(start_scanner(text, line, self.dialect.comment), file, depth, False, 0, 0)

    cdef int read_all(self, Source *source) except -1 nogil:
        """Read `source` to its end, and return a Reading."""
        cdef Scanned found
        cdef const char *passage_start = source.scanner.cursor
        cdef int32_t first = self.program.statement_count
        cdef int outcome = GO_ON, open_conditions = self.condition_depth
        if source.depth == 0:
            self.is_plain = True
        while outcome == GO_ON and scan(&source.scanner, self.arena, &found):
            self.locate(source, &found)
            outcome = self.read_statement(source, &found)
            if source.depth:
                continue
            if outcome == STOP_READING:
                source.scanner.cursor = source.scanner.end
            elif self.condition_depth or not at_line_start(&source.scanner):
                self.is_plain = False
                continue
            if not self.is_plain or self.program.statement_count != first + 1:
                self.close_passage(text_between(passage_start, source.scanner.cursor), first)
            passage_start, first = source.scanner.cursor, self.program.statement_count
            self.is_plain = True
        if outcome != GO_ON:
            self.condition_depth = min(self.condition_depth, open_conditions)
        elif self.condition_depth > open_conditions:
            self.parser.statement = self.openings[self.condition_depth - 1]
            self.fail("this `{}` has no `.endif`", first_word(self.parser.statement.text))
        return outcome

    cdef int close_passage(self, Text raw, int32_t first) except -1 nogil:
        cdef int32_t index
        if first == self.program.statement_count:  # the printer finds passages by their statements
            self.parser.statement.raw.length = self.parser.statement.text.length = 0
            self.add(p.COMMENT)
        cdef int32_t passage = self.program.add_passage(
            Passage(raw, first, self.program.statement_count - first)
        )
        for index in range(first, self.program.statement_count):
            self.program.statements[index].passage = passage
        return 0

    cdef int locate(self, const Source *source, const Scanned *found) except -1 nogil:
        cdef Statement *statement = &self.parser.statement
        statement.raw, statement.text, statement.file = found.raw, found.text, source.file
        statement.line = source.line if source.in_macro else found.line
        statement.column = source.column if source.in_macro else found.column
        statement.passage = statement.subject = NONE
        statement.count = 0
        self.parser.in_macro = source.in_macro
        if found.problem != NULL:
            self.fail(found.problem, found.text)
        self.expanded_statements += source.depth > 0
        if self.expanded_statements > MOST_EXPANDED_STATEMENTS:
            self.fail("macros and repetitions give over 1,000,000 statements", found.text)
        return 0

    cdef int fail(self, const char *message, Text subject) except -1 nogil:
        return self.parser.fail(self.parser.statement.text.start, message, subject)

    cdef int add(self, int kind) except -1 nogil:
        self.parser.statement.kind = kind
        if self.parser.statement.section == self.parser.structure:
            with gil:
                self.parser.ruler().take_field()
        self.program.add_statement(&self.parser.statement)
        return GO_ON

    cdef int read_statement(self, Source *source, const Scanned *found) except -1 nogil:
        cdef Text name = first_word(found.text)
        cdef Text operands = after(found.text, name)
        cdef const Directive *directive = &self.dialect.unlisted
        cdef bint is_dotted = name.length and name.start[0] == c"." and not found.label.length
        if is_dotted:
            directive = self.dialect.find(name)
            if directive.action <= d.END_IF:
                return self.read_condition(directive.action, operands)
        if self.condition_depth and self.branches[self.condition_depth - 1] != TAKING:
            return GO_ON
        if found.text.length == 0:
            return self.read_comment(found.raw)
        if found.label.length:
            self.directives.label(found.label)
        elif name.length == 0 or is_digit(name.start[0]):
            self.fail("expected an instruction, a directive or a label, not `{}`", found.text)
        elif operands.length and operands.start[0] == c"=":
            self.directives.assign(name, text_between(
                operands.start + 1 + (operands.start[1] == c"="), end_of(operands)
            ))
        elif directive.action < d.ENTER_SECTION:
            return self.read_expansion(source, directive.action, name, operands)
        elif directive != &self.dialect.unlisted:
            self.directives.read(directive, operands)
        elif self.macro_names.find_any_case(name) != NONE:
            return self.call_macro(source, self.macro_names.find_any_case(name), operands)
        else:
            return self.read_instruction(source, name, operands, is_dotted)
        return self.add(self.parser.statement.kind)

    cdef int read_instruction(
        self, const Source *source, Text name, Text operands, bint is_dotted
    ) except -1 nogil:
        cdef Statement *statement = &self.parser.statement
        cdef int32_t mnemonic = self.program.target.mnemonics.find_any_case(name)
        cdef Text second
        cdef p.Instruction *instruction
        if is_dotted and mnemonic != NONE:  # its next word may be part of its name
            if self.expander is not None and operands.length and is_digit(operands.start[0]):
                if self.expand_unknown(source, name, operands):
                    return GO_ON
            second = first_word(operands)
            self.key.length = 0
            self.key.add(name)
            self.key.add_byte(c" ")
            self.key.add(second)
            name = text_between(self.key.data, self.key.data + self.key.length)
            if self.program.target.mnemonics.find(name) != NONE:
                mnemonic = self.program.target.mnemonics.find(name)
                operands = after(operands, second)
        if mnemonic != NONE:
            self.matcher.forms = self.directives.forms
            statement.subject = self.matcher.read(mnemonic, operands)
        elif is_dotted:
            self.directives.read(&self.dialect.unlisted, operands)
            return self.add(statement.kind)
        elif self.expander is not None and self.expand_unknown(source, name, operands):
            return GO_ON
        else:
            statement.subject = self.matcher.read_unknown(operands)
        statement.kind = p.NOTE if statement.subject == NONE else p.INSTRUCTION
        if statement.modes & self.unmoved and statement.subject != NONE:
            instruction = &self.program.instructions[statement.subject]
            if not instruction.flags & p.IS_NOP:
                instruction.flags |= PINNED | p.FIXED_OPERANDS
        return self.add(statement.kind)

    cdef int expand_unknown(
        self, const Source *source, Text name, Text operands
    ) except -1 with gil:
        place = self.program.statement_count, self.parser.statement.modes
        text = self.attempt(self.expander, (decoded(name).lower(), decoded(operands), *place))
        if text:
            self.read_body(source, self.arena.keep(text.encode()))
        return bool(text)

    cdef int read_comment(self, Text raw) except -1 nogil:
        cdef Text comment = text_between(skip_blanks(raw.start, end_of(raw)), end_of(raw))
        cdef Text word
        if not starts_with(comment, "#"):
            return self.add(p.COMMENT)
        word = first_word(text_between(comment.start + 1, end_of(comment)))
        if equals(word, "APP") or starts_with(comment, "# Start of file scope inline"):
            self.parser.statement.is_inline = True
        elif equals(word, "NO_APP") or starts_with(comment, "# End of file scope inline"):
            self.parser.statement.is_inline = False
        elif needs_preprocessor(word, after(comment, word)) and not self.parser.statement.is_inline:
            self.parser.fail(
                comment.start, "`#{}` needs the C preprocessor; run `cc -E` on it first", word
            )
        return self.add(p.COMMENT)

    cdef int read_condition(self, d.Action action, Text operands) except -1 nogil:
        cdef Branch *branch = &self.branches[max(self.condition_depth - 1, 0)]
        self.is_plain = False
        if action < d.ELSE_IF:
            if self.condition_depth == DEEPEST_CONDITION:
                self.fail("conditions are nested over 1000 deep", operands)
            self.branches[self.condition_depth] = (
                FINISHED if self.condition_depth and branch[0] != TAKING
                else TAKING if self.holds(action, operands) else WAITING
            )
            self.openings[self.condition_depth] = self.parser.statement
            self.condition_depth += 1
        elif self.condition_depth == 0:
            self.fail("this `{}` has no `.if`", first_word(self.parser.statement.text))
        elif action == d.END_IF:
            self.condition_depth -= 1
        elif branch[0] != WAITING:
            branch[0] = FINISHED
        elif action == d.OTHERWISE or self.holds(d.IF_NONZERO, operands):
            branch[0] = TAKING
        return GO_ON

    cdef int holds(self, d.Action action, Text operands) except -1 nogil:
        cdef int64_t number
        cdef bint answer
        cdef Text name
        self.parser.start(operands)
        if action == d.IF_BLANK or action == d.IF_NOT_BLANK:
            return (operands.length == 0) == (action == d.IF_BLANK)
        if action == d.IF_DEFINED or action == d.IF_UNDEFINED:
            name = self.parser.name()
            with gil:
                self.tested.add(as_bytes(name))
            number = self.program.symbol_names.find(name)
            return (number != NONE and is_defined(self.program, number)) == (action == d.IF_DEFINED)
        if action == d.IF_SAME or action == d.IF_DIFFERENT:
            with gil:
                answer = self.attempt(text_tools().same_text, (as_bytes(operands),))
            return answer == (action == d.IF_SAME)
        self.parser.constant(&number)
        self.parser.finish()
        return (
            number != 0 if action == d.IF_NONZERO
            else number == 0 if action == d.IF_ZERO
            else number < 0 if action == d.IF_NEGATIVE
            else number <= 0 if action == d.IF_NOT_POSITIVE
            else number > 0 if action == d.IF_POSITIVE
            else number >= 0
        )

    cdef int read_expansion(
        self, Source *source, d.Action action, Text name, Text operands
    ) except -1 nogil:
        self.is_plain = False
        self.parser.start(operands)
        if action == d.MACRO:
            return self.define_macro(source, operands)
        if action == d.PURGE_MACRO:
            with gil:
                self.macro_names.put(self.arena.keep(as_bytes(self.parser.name()).lower()), NONE)
            return self.add(p.DEFINITION)
        if action == d.ALTERNATE_SYNTAX or action == d.USUAL_SYNTAX:
            with gil:
                self.macro_syntax().is_alternate = action == d.ALTERNATE_SYNTAX
            return self.add(p.DEFINITION)
        if action == d.PUT_NOPS:
            return self.put_nops(source)
        if d.REPEAT <= action <= d.REPEAT_LETTERS:
            return self.repeat(source, action, operands)
        if action == d.INCLUDE:
            return self.read_file(source, self.parser.name())
        if action == d.END_OF_FILE:
            return STOP_READING
        if action == d.EXIT_MACRO and source.in_macro:
            return LEAVE_MACRO
        if action == d.RAISE_ERROR:
            self.fail("{}", self.parser.name() if operands.length else name)
        return self.fail("this `{}` closes nothing", name)

    cdef int put_nops(self, const Source *source) except -1 nogil:
        """Give one, or as many as fill a size."""
        cdef int64_t size = 1
        cdef int32_t count
        if self.parser.peek():
            self.parser.constant(&size)
        self.parser.finish()
        size = max(size, 1)
        self.settle(source)
        while size > 0:
            count = self.program.instruction_count
            self.read_body(source, self.dialect.nop)
            size -= self.program.instructions[count].size if (
                count < self.program.instruction_count
            ) else size
        return self.settle(source)

    cdef int settle(self, const Source *source) except -1 nogil:
        """As data does, make the assembler pad open hazards, and swap nothing across."""
        return self.read_body(source, Text(".space 0", 8)) if self.program.target.delay_slots else 0

    cdef macro_syntax(self):
        if self._macro_syntax is None:
            self._macro_syntax = text_tools().MacroSyntax(self.evaluate)
        return self._macro_syntax

    def evaluate(self, bytes expression):
        cdef int64_t number
        self.parser.start(self.arena.keep(expression))
        self.parser.constant(&number)
        self.parser.finish()
        return number

    cdef int collect(self, Source *source, bint is_macro, Text *body) except -1 nogil:
        """Skip to the directive that closes the one just read. `body` is what lies between."""
        cdef Scanned found
        cdef int depth = 1
        cdef d.Action action
        cdef const char *start = source.scanner.cursor
        while scan(&source.scanner, self.arena, &found):
            action = self.dialect.find(first_word(found.text)).action
            if is_macro:
                depth += (action == d.MACRO) - (action == d.END_MACRO)
            else:
                depth += (d.REPEAT <= action <= d.REPEAT_LETTERS) - (action == d.END_REPEAT)
            if depth == 0:
                body[0] = text_between(start, found.raw.start)
                start = self.parser.statement.raw.start
                self.parser.statement.raw = text_between(start, end_of(found.raw))
                return 0
        return self.fail("this `{}` is never closed", first_word(self.parser.statement.text))

    cdef int define_macro(self, Source *source, Text header) except -1 with gil:
        cdef Text body
        self.collect(source, True, &body)
        macro = self.attempt(
            text_tools().TextMacro, (self.macro_syntax(), as_bytes(header), as_bytes(body))
        )
        cdef Text name = self.arena.keep(macro.name)
        if self.macro_names.find(name) != NONE:
            self.fail("the macro {} is already defined", name)
        self.macro_names.put(name, len(self.macros))
        self.macros.append(macro)
        return self.add(p.DEFINITION)

    cdef int call_macro(self, const Source *source, int32_t macro, Text operands) except -1 nogil:
        cdef Text body
        self.count_substitution()
        with gil:
            body = self.arena.keep(
                self.attempt(self.macros[macro].expand, (as_bytes(operands), self.macro_calls))
            )
            self.program.must_expand |= self.macros[macro].counts_expansions
        self.macro_calls += 1
        return self.read_body(source, body)

    cdef int count_substitution(self) except -1 nogil:
        self.substitutions += 1
        if self.substitutions > MOST_SUBSTITUTIONS:
            self.fail("macros and lists are expanded over 100,000 times", self.dialect.nop)
        return 0

    cdef int read_body(self, const Source *source, Text body) except -1 nogil:
        self.is_plain = False
        cdef Source inner = self.source_of(body, source.file, 1, source.depth + 1)
        inner.in_macro = True
        inner.line, inner.column = self.parser.statement.line, self.parser.statement.column
        return STOP_READING if self.descend(&inner) == STOP_READING else GO_ON

    cdef int repeat(self, Source *source, d.Action action, Text header) except -1 nogil:
        cdef Source inner = source[0]
        cdef Text body
        cdef int64_t count = 0
        cdef int outcome = GO_ON, line = source.scanner.line
        if action == d.REPEAT:
            self.parser.constant(&count)
            self.parser.finish()
        self.collect(source, False, &body)
        inner.depth += 1
        if count > MOST_EXPANDED_STATEMENTS:
            self.fail("`{}` is over the limit of 1,000,000 repetitions", header)
        while count > 0 and outcome == GO_ON:
            inner.scanner = start_scanner(body, line, self.dialect.comment)
            outcome = self.descend(&inner)
            count -= 1
        if action != d.REPEAT:
            with gil:
                return self.repeat_each(&inner, header, body, line, action == d.REPEAT_LETTERS)
        return outcome

    cdef int repeat_each(
        self, Source *inner, Text header, Text body, int line, bint by_letter
    ) except -1:
        cdef int outcome = GO_ON
        texts = self.macro_syntax().repetitions(as_bytes(header), as_bytes(body), by_letter)
        while outcome == GO_ON and (text := self.attempt(next, (texts, None))) is not None:
            self.count_substitution()
            inner.scanner = start_scanner(self.arena.keep(text), line, self.dialect.comment)
            outcome = self.descend(inner)
        return outcome

    cdef int read_file(self, const Source *source, Text name) except -1 with gil:
        if len(self.program.files) > MOST_INCLUDES:
            self.fail("files are included over 10,000 times", name)
        from pysched.reader.included import find_file
        wanted, includer = os.fsdecode(as_bytes(name)), self.program.files[source.file]
        path = self.attempt(find_file, (wanted, self.include_paths, includer))
        try:
            with open(path, "rb") as file:
                size = min(os.path.getsize(path), MOST_EXPANDED_BYTES + 1)
                text = text_in(file.read(size), path)
        except OSError as error:
            raise self.parser.error(name.start, f"cannot read {path}: {error.strerror}") from None
        self.program.files.append(path)
        cdef int number = len(self.program.files) - 1
        cdef Source inner = self.source_of(self.arena.keep(text), number, 1, source.depth + 1)
        return self.descend(&inner)

    cdef int descend(self, Source *inner) except -1 nogil:
        self.expanded_bytes += inner.scanner.end - inner.scanner.cursor + 16
        if inner.depth > DEEPEST_EXPANSION:
            self.fail("macros, repetitions and includes are nested over 100 deep", self.dialect.nop)
        if self.expanded_bytes > MOST_EXPANDED_BYTES:
            self.fail("macros, repetitions and includes give over 128 MiB", self.dialect.nop)
        return self.read_all(inner)

    cdef attempt(self, function, tuple arguments):
        try:
            return function(*arguments)
        except ValueError as error:
            raise self.parser.error(self.parser.statement.text.start, str(error)) from None


cdef int make_room(Program program, Py_ssize_t size) except -1 nogil:
    """Spare the large arrays their moves. Pages that stay unused cost nothing."""
    cdef Py_ssize_t lines = min(size // 12, 1_000_000)
    reserve(&program.statements, &program.statement_room, lines, sizeof(Statement))
    return reserve(&program.instructions, &program.instruction_room, lines, sizeof(p.Instruction))


cdef text_tools():
    """Compiler output has no macros, so it does not pay for this import."""
    from pysched.reader import macros
    return macros


cdef inline bint at_line_start(const Scanner *scanner) noexcept nogil:
    return scanner.cursor == scanner.line_start or scanner.cursor == scanner.end


cdef inline bint is_defined(Program program, int32_t symbol) noexcept nogil:
    return program.symbols[symbol].statement != NONE or program.symbols[symbol].flags & p.ASSIGNED


cdef bint is_address(Program program, Text name) noexcept:
    cdef int32_t index = program.symbol_names.find(name)
    if index == NONE or program.symbols[index].statement == NONE:
        return False
    cdef const p.Symbol *symbol = &program.symbols[index]
    return not (symbol.flags & p.ASSIGNED and p.is_constant(&symbol.value))


cdef bint needs_preprocessor(Text word, Text rest) noexcept nogil:
    if equals(word, "include"):
        return starts_with(rest, "<") or starts_with(rest, '"')
    return equals(word, "define") or equals(word, "ifdef") or equals(word, "ifndef") or (
        equals(word, "endif") and (rest.length <= 1 or contains(rest, "/"))
    )

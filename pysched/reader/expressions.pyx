"""GNU expressions, and the symbols in them."""

cimport cython
from libc.stdint cimport UINT64_MAX, uint64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport decoded, text_between
from pysched.program.program cimport (
    ASSIGNED, NUMBERED, TAKEN_WITH_OFFSET, TEMPORARY, Node, Symbol, constant_value, is_constant,
)
from pysched.reader.scanner cimport (
    end_of, is_digit, is_name_part, skip_blanks, skip_name, skip_string, starts_with,
)
from pysched.tables.target cimport (
    ADD, AND, BOTH, DIV, EITHER, EQ, GE, LT, MUL, NE, OR, REM, SLL, SRL, SUB, XOR, Operator, apply,
)

from pysched.errors import AssemblyError, Location


cdef enum:
    DEEPEST_NESTING = 200
    MOST_OPERATIONS = 1000  # that one expression may leave unfolded

cdef struct Infix:
    Operator operator
    int rank, length  # rank 0 is no operator
    bint mirrored, inverts_right


@cython.final
cdef class Parser:
    def __init__(self, Program program):
        self.program = program
        self.temporary = program.target.abi.temporary
        self.latest = NameTable()
        self.upcoming = NameTable()
        self.scope = self.structure = NONE

    cdef void start(self, Text operands) noexcept nogil:
        self.at, self.end = operands.start, end_of(operands)
        self.depth = 0

    cdef char peek(self) noexcept nogil:
        """Skip blanks, and return the next character, or 0 at the end."""
        self.at = skip_blanks(self.at, self.end)
        return self.at[0] if self.at < self.end else 0

    cdef bint take(self, char wanted) noexcept nogil:
        cdef bint found = self.peek() == wanted
        self.at += found
        return found

    cdef Text name(self) noexcept nogil:
        """Read a plain or quoted name. It is empty if there is none."""
        cdef const char *start
        cdef const char *closed = skip_string(self.at, self.end) if self.peek() == c'"' else NULL
        start = self.at
        if closed != NULL:
            self.at = closed
            return text_between(start + 1, closed - 1)
        self.at = skip_name(start, self.end)
        return text_between(start, self.at)

    cdef int expression(self, Expr *value) except -1 nogil:
        cdef const char *start = self.at
        cdef int32_t nodes = self.program.node_count
        binary(self, value, 0)
        if self.program.node_count - nodes > MOST_OPERATIONS:
            self.fail(start, "this expression has over 1000 operations on symbols", nothing())
        return 0

    cdef int fold_distances(self, Expr *value) except -1 nogil:
        """Make `value` a constant, if it is one given the sizes of the data read so far."""
        cdef const Expr *inner = value
        for _ in range(DEEPEST_NESTING):
            if inner.symbol < 0 or not self.program.symbols[inner.symbol].flags & ASSIGNED:
                break
            inner = &self.program.symbols[inner.symbol].value
        if inner.node == NONE or self.include_paths is None:
            return 0
        return measure(self, value)

    cdef ruler(self):
        """Compiler output seldom needs it, and so does not pay for this import."""
        if self._ruler is None:
            from pysched.reader.ruler import Ruler
            self._ruler = Ruler(self, self.include_paths)
        return self._ruler

    cdef int constant(self, int64_t *number) except -1 nogil:
        cdef Expr value
        self.peek()
        cdef const char *start = self.at
        self.expression(&value)
        self.fold_distances(&value)
        if not is_constant(&value):
            self.fail(start, "`{}` must be a constant here", text_between(start, self.at))
        number[0] = value.constant
        return 0

    cdef int string(self, Buffer letters) except -1 nogil:
        """Add the letters of the next string to `letters`."""
        if self.peek() != c'"':
            self.fail(self.at, "expected a string, not `{}`", text_between(self.at, self.end))
        cdef const char *closing = skip_string(self.at, self.end) - 1
        self.at += 1
        while self.at < closing:
            letters.add_byte(next_letter(self, closing))
        self.at += 1
        return 0

    cdef int finish(self) except -1 nogil:
        if self.peek():
            self.fail(self.at, "unexpected `{}`", text_between(self.at, self.end))
        return 0

    cdef int symbol_value(self, Text name, Expr *value) except -1 nogil:
        value[0], self.saw_symbol = constant_value(0), True
        if name.length == 1 and name.start[0] == c".":
            if self.statement.section == self.structure:
                value.constant = self.offset
                return 0
            value.symbol = self.program.add_symbol(name, NUMBERED | TEMPORARY)
            self.program.symbols[value.symbol].statement = self.program.statement_count
            return 0
        value.symbol = self.program.symbol_named(name)
        cdef const Symbol *symbol = &self.program.symbols[value.symbol]
        if symbol.flags & ASSIGNED and is_constant(&symbol.value):
            value[0] = symbol.value
        elif symbol.flags & DEFERRED:
            read_again(self, self.program.statements[symbol.statement].text, value)
        return 0

    cdef int32_t register_word(self, Text name) noexcept nogil:
        """Return the target's word that `name` is, or is another name for; or NONE."""
        cdef int32_t symbol, word = self.program.target.words.find_any_case(name)
        if word != NONE or not self.has_aliases:
            return word
        symbol, self.saw_symbol = self.program.symbol_names.find(name), True
        if symbol == NONE or self.program.symbols[symbol].value.symbol < 0:
            return NONE
        name = self.program.symbols[self.program.symbols[symbol].value.symbol].name
        return self.program.target.words.find(name) if name.start[0] == c"$" else NONE

    cdef int32_t register_named(self, Text name) noexcept nogil:
        cdef int32_t word = self.register_word(name)
        return NONE if word == NONE else self.program.target.word_units[word]

    cdef int32_t define_label(self, Text name) except -1 nogil:
        """Define `name` at the statement being read, and return its symbol."""
        cdef int32_t symbol
        cdef bint is_scoped = end_of(name)[-1] == c"$"
        cdef const char *end = end_of(name) - is_scoped
        if is_digit(name.start[0]) and skip_digits(name.start, end) == end:
            if is_scoped and in_scope(self, name) != NONE:
                self.fail(self.statement.text.start, "`{}` is already defined", name)
            symbol = upcoming_label(self, name)
            self.latest.put(name, symbol)
            self.upcoming.put(name, NONE)
        else:
            symbol = self.program.symbol_named(name)
        if self.program.symbols[symbol].statement != NONE:
            self.fail(self.statement.text.start, "`{}` is already defined", name)
        self.program.symbols[symbol].statement = self.program.statement_count
        return symbol

    cdef void mark(self, const Expr *value, uint32_t flags) noexcept nogil:
        """Give `flags` to every symbol in `value`."""
        if value.symbol >= 0:
            self.program.flag_symbol(value.symbol, flags)
            if value.constant:
                self.program.flag_symbol(value.symbol, TAKEN_WITH_OFFSET)
        if value.node != NONE:
            self.mark(&self.program.nodes[value.node].left, flags)
            self.mark(&self.program.nodes[value.node].right, flags)

    cdef int fail(self, const char *at, const char *message, Text subject) except -1 nogil:
        """Raise an error at `at`. `subject` goes where `message` has braces."""
        with gil:
            raise self.error(at, message.decode().format(decoded(subject)[:80]))

    cdef error(self, const char *at, str message, str hint=""):
        cdef Text text = self.statement.text
        cdef int column = self.statement.column
        # What a macro gave has its caller's place, in which `at` means nothing.
        if not self.in_macro and text.start <= at <= end_of(text):
            column += at - text.start
        place = Location(self.program.files[self.statement.file], self.statement.line, column)
        return AssemblyError(message, place, help=hint)


cdef int measure(Parser parser, Expr *value) except -1 with gil:
    cdef int32_t witness = parser.program.add_symbol(text_between(parser.at, parser.at), TEMPORARY)
    parser.program.symbols[witness].value = value[0]
    number = parser.ruler().measure(witness)
    if number is None:
        parser.program.symbols[witness].value = constant_value(0)
    else:
        parser.program.flag_symbol(witness, MEASURED)
        value[0] = constant_value(number)
    return 0


cdef int read_again(Parser parser, Text definition, Expr *value) except -1 nogil:
    cdef Text rest = text_between(parser.at, parser.end)
    parser.at, parser.end = definition.start, end_of(definition)
    parser.depth += 1
    if parser.depth > DEEPEST_NESTING:
        parser.fail(NULL, "`{}` is defined by itself", definition)
    while parser.at < parser.end and not parser.take(c","):
        parser.at += 1
    binary(parser, value, 0)
    parser.depth -= 1
    parser.at, parser.end = rest.start, end_of(rest)
    return 0


cdef inline Text nothing() noexcept nogil:
    return text_between(NULL, NULL)


cdef inline const char *skip_digits(const char *at, const char *end) noexcept nogil:
    while at < end and is_digit(at[0]):
        at += 1
    return at


cdef int32_t upcoming_label(Parser parser, Text name) except -1 nogil:
    cdef int32_t symbol = parser.upcoming.find(name)
    if symbol == NONE:
        symbol = parser.program.add_symbol(name, NUMBERED | TEMPORARY)
        parser.upcoming.put(name, symbol)
    return symbol


cdef int32_t in_scope(Parser parser, Text name) noexcept nogil:
    """Return the label `N$` if it has been defined since the last ordinary label, or NONE."""
    cdef int32_t symbol = parser.latest.find(name)
    if symbol == NONE or parser.program.symbols[symbol].statement < parser.scope:
        return NONE
    return symbol


cdef Infix next_infix(Parser parser) noexcept nogil:
    """Recognise an operator, with the precedence of GNU as, which is not C's."""
    cdef char first = parser.peek()
    cdef char second = parser.at[1] if parser.at + 1 < parser.end else 0
    if first == c"+" or first == c"-":
        return Infix(ADD if first == c"+" else SUB, 4, 1, False, False)
    if first == c"*" or first == c"/" or first == c"%":
        return Infix(MUL if first == c"*" else DIV if first == c"/" else REM, 6, 1, False, False)
    if first == c"&":
        return Infix(BOTH, 2, 2, False, False) if second == c"&" else Infix(AND, 5, 1, False, False)
    if first == c"|":
        if second == c"|":
            return Infix(EITHER, 1, 2, False, False)
        return Infix(OR, 5, 1, False, False)
    if first == c"^":
        return Infix(XOR, 5, 1, False, False)
    if first == c"!":
        return Infix(NE, 3, 2, False, False) if second == c"=" else Infix(OR, 5, 1, False, True)
    if first == c"=" and second == c"=":
        return Infix(EQ, 3, 2, False, False)
    if first == c"<" or first == c">":
        if second == first:
            return Infix(SLL if first == c"<" else SRL, 6, 2, False, False)
        if second == c">":
            return Infix(NE, 3, 2, False, False)
        if second == c"=":
            return Infix(GE, 3, 2, first == c"<", False)
        return Infix(LT, 3, 1, first == c">", False)
    return Infix(ADD, 0, 0, False, False)


cdef int binary(Parser parser, Expr *left, int above) except -1 nogil:
    cdef Expr right
    cdef const char *place
    unary(parser, left)
    cdef Infix infix = next_infix(parser)
    while infix.rank > above:
        place = parser.at
        parser.at += infix.length
        binary(parser, &right, infix.rank)
        if infix.inverts_right:
            combine(parser, XOR, &right, constant_value(-1))
        if infix.mirrored:
            left[0], right = right, left[0]
        if (infix.operator == DIV or infix.operator == REM) and is_constant(&right):
            if right.constant == 0:
                parser.fail(place, "division by zero", nothing())
        combine(parser, infix.operator, left, right)
        if infix.rank == 3:  # a true comparison is -1
            combine(parser, MUL, left, constant_value(-1))
        infix = next_infix(parser)
    return 0


cdef int combine(Parser parser, Operator operator, Expr *left, Expr right) except -1 nogil:
    cdef bint is_sum = operator == ADD or operator == SUB
    if operator == ADD and is_constant(left):
        left[0], right = right, left[0]
    if operator == SUB and left.symbol == right.symbol and left.node == right.node:
        left.symbol = left.node = right.symbol = right.node = NONE
    if is_constant(&right) and (is_sum or is_constant(left)):
        left.constant = apply(operator, left.constant, right.constant, 64)
    else:
        left[0] = Expr(0, NONE, parser.program.add_node(Node(operator, left[0], right)))
    return 0


cdef int unary(Parser parser, Expr *value) except -1 nogil:
    cdef char first = parser.peek()
    cdef const char *start = parser.at
    cdef Expr operand
    if is_digit(first):
        return number(parser, value)
    if is_name_part(first) or first == c'"':
        parser.symbol_value(parser.name(), value)
        if parser.peek() == c"@" and starts_with(text_between(parser.at, parser.end), "@plt"):
            parser.at += 4  # every call may go through the table
        return 0
    if first == c"'":
        return character(parser, value)
    parser.depth += 1
    if parser.depth > DEEPEST_NESTING:
        parser.fail(start, "this expression is nested over 200 deep", nothing())
    parser.at += first != 0
    if first == c"(" or first == c"[":
        binary(parser, value, 0)
        if not parser.take(c")" if first == c"(" else c"]"):
            parser.fail(start, "this `{}` is never closed", text_between(start, start + 1))
    elif first == c"+":
        unary(parser, value)
    elif first == c"-" or first == c"~" or first == c"!":
        unary(parser, &operand)
        value[0] = constant_value(-1 if first == c"~" else 0)
        combine(parser, SUB if first == c"-" else XOR if first == c"~" else EQ, value, operand)
    elif first:
        parser.fail(start, "expected a value, not `{}`", text_between(start, parser.end))
    else:
        parser.fail(start, "a value is missing", nothing())
    parser.depth -= 1
    return 0


cdef int number(Parser parser, Expr *value) except -1 nogil:
    cdef Text word = parser.name()
    cdef const char *at = word.start
    cdef const char *end = end_of(word)
    cdef uint64_t total = 0, base = 10, digit
    value[0] = constant_value(0)
    parser.saw_symbol |= not is_digit(end[-1]) and skip_digits(at, end) == end - 1
    if end[-1] == c"$" and skip_digits(at, end) == end - 1:
        value.symbol = in_scope(parser, word)
        if value.symbol == NONE:
            value.symbol = upcoming_label(parser, word)
        return 0
    if (end[-1] == c"f" or end[-1] == c"b") and skip_digits(at, end) == end - 1:
        word.length -= 1
        value.symbol = upcoming_label(parser, word) if end[-1] == c"f" else parser.latest.find(word)
        if value.symbol == NONE:
            parser.fail(at, "no label `{}:` comes before this", word)
        return 0
    while (end[-1] | 32) == c"l" or (end[-1] | 32) == c"u":  # as C headers write them
        end -= 1
    if at[0] == c"0" and end - at > 1:
        base = 16 if (at[1] | 32) == c"x" else 2 if (at[1] | 32) == c"b" else 8
        at += 1 if base == 8 else 2
    while at < end:
        digit = at[0] - c"0" if is_digit(at[0]) else 99 if at[0] < c"A" else (at[0] | 32) - 87
        if digit >= base:
            parser.fail(word.start, "`{}` is not a number", word)
        if total >> 59 and total > (UINT64_MAX - digit) // base:
            parser.fail(word.start, "`{}` does not fit in 64 bits", word)
        total = total * base + digit
        at += 1
    value.constant = <int64_t>total
    return 0


cdef int character(Parser parser, Expr *value) except -1 nogil:
    cdef const char *letters = "b\bf\fn\nr\rt\t0\0"
    cdef int index
    cdef bint escaped = parser.at + 1 < parser.end and parser.at[1] == c"\\"
    parser.at += 2 + escaped
    if parser.at > parser.end:
        parser.fail(parser.end, "a character is missing after `'`", nothing())
    value[0] = constant_value(<unsigned char>parser.at[-1])
    for index in range(0, 12 if escaped else 0, 2):
        if parser.at[-1] == letters[index]:
            value.constant = letters[index + 1]
    parser.at += parser.at < parser.end and parser.at[0] == c"'"
    return 0


cdef int next_letter(Parser parser, const char *end) noexcept nogil:
    cdef const char *at = parser.at + 1
    cdef const char *named = "b\bf\fn\nr\rt\tv\v"
    cdef int index, letter = <unsigned char>at[-1]
    if letter == c"\\":
        letter, at = <unsigned char>at[0], at + 1
        if is_digit(letter):
            letter -= c"0"
            for _ in range(2):
                if at < end and is_digit(at[0]):
                    letter, at = letter * 8 + at[0] - c"0", at + 1
        elif (letter | 32) == c"x":
            letter = 0
            while at < end and (is_digit(at[0]) or c"a" <= (at[0] | 32) <= c"f"):
                letter = (letter & 15) * 16 + (at[0] & 15) + (0 if is_digit(at[0]) else 9)
                at += 1
        else:
            for index in range(0, 12, 2):
                if at[-1] == named[index]:
                    letter = named[index + 1]
    parser.at = at
    return letter & 255

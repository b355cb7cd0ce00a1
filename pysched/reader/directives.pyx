"""What directives tell about sections, symbols and modes."""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, decoded, text_between, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Section, Statement, constant_value, is_constant
from pysched.reader cimport dialect as d
from pysched.reader.expressions cimport DEFERRED
from pysched.reader.operands cimport mark_names
from pysched.reader.scanner cimport (
    contains, end_of, equals, first_word, is_blank, is_digit, starts_with,
)
from pysched.tables.target cimport TEMPORARY_MODE

from pysched.tables.variants import variant_of


cdef enum:
    FOLLOWED = -3          # a change of modes that is no listed switch
    OTHER_MODES = 1 << 16  # in a statement's subject: it changes more than its `modes` show


@cython.final
cdef class Directives:
    def __init__(self, Parser parser, Dialect dialect):
        self.parser = parser
        self.program = parser.program
        self.dialect = dialect
        self.section_keys = NameTable()
        self.key = Buffer()
        self.variants = [None]
        self.has_extensions = bool(self.program.target.model.isa.syntax.extensions)
        enter(self, section_named(self, text_of(b".text"), text_of(b"")), 0)

    def __dealloc__(self):
        free(self.section_stack)
        free(self.mode_stack)

    cdef int read(self, const Directive *directive, Text operands) except -1 nogil:
        cdef Statement *statement = &self.parser.statement
        cdef d.Action action = directive.action
        cdef Text name
        self.parser.start(operands)
        statement.kind = p.NOTE
        if directive.may_switch and switch_modes(self, operands):
            statement.kind = p.MODE_CHANGE
        elif action == d.STORE_VALUES:
            read_values(self)
        elif d.ENTER_SECTION <= action <= d.SUBSECTION:
            statement.kind = p.SECTION_CHANGE
            change_section(self, directive)
        elif action == d.ASSIGN:
            name = self.parser.name()
            if self.parser.take(c","):
                self.assign(name, text_between(self.parser.at, self.parser.end))
                if statement.kind == p.ASSIGNMENT and starts_with(statement.text, ".eqv"):
                    self.program.flag_symbol(statement.subject, DEFERRED)
                elif statement.kind == p.ASSIGNMENT and starts_with(statement.text, ".weakref"):
                    self.program.flag_symbol(statement.subject, p.WEAK)
            else:
                statement.kind = p.OTHER_DIRECTIVE
        elif action == d.EXPORT or action == d.EXPORT_WEAKLY:
            read_symbol(self, p.GLOBAL | (p.WEAK if action == d.EXPORT_WEAKLY else 0))
            while self.parser.take(c",") and self.parser.peek():
                read_symbol(self, p.GLOBAL | (p.WEAK if action == d.EXPORT_WEAKLY else 0))
        elif action == d.START_FUNCTION:
            read_symbol(self, p.FUNCTION)
        elif action == d.SET_TYPE:
            read_symbol(self, 0)
            operands = text_between(self.parser.at, self.parser.end)
            if contains(operands, "function") or contains(operands, "FUNC"):
                self.program.flag_symbol(statement.subject, p.FUNCTION)
            elif contains(operands, "object") or contains(operands, "OBJECT"):
                self.program.flag_symbol(statement.subject, p.OBJECT)
        elif action == d.IDENTIFY:
            self.program.is_compiler_output |= (
                starts_with(operands, '"GCC: ') or contains(operands, "clang version")
                or starts_with(operands, '"rustc version')
            )
        elif action == d.RELOCATE:
            read_relocation(self)
        elif action == d.UNLISTED:
            statement.kind = p.OTHER_DIRECTIVE
            mark_names(self.parser, operands, p.TAKEN_BY_DATA)
        elif action == d.STORE_BYTES:
            read_bytes(self.parser, self.key)
        elif action == d.ALIGN:
            read_alignment(self.parser)
        elif action != d.DESCRIBE:
            statement.kind = (
                p.SOURCE_LINE if action == d.LOCATE
                else p.CALL_FRAME if action == d.DESCRIBE_FRAME
                else p.ORIGIN
            )
            if action == d.DESCRIBE_FRAME and gives_address(statement.text):
                mark_names(self.parser, operands, p.TAKEN_BY_DATA)
        return 0

    cdef int assign(self, Text name, Text operands) except -1 nogil:
        cdef Expr value
        cdef Statement *statement = &self.parser.statement
        self.parser.start(operands)
        if equals(name, "."):
            statement.kind = p.ORIGIN
            return 0
        cdef int32_t symbol = self.program.symbol_named(name)
        cdef bint is_new = self.program.symbols[symbol].statement == NONE
        if is_new and self.parser.peek() == c"." and self.parser.at + 1 == self.parser.end:
            if self.dialect.is_local(name):
                return self.label(name)
        self.parser.expression(&value)
        self.parser.finish()
        self.parser.fold_distances(&value)
        if not is_new:
            symbol = redefine(self, symbol)
        if value.symbol >= 0 and starts_with(self.program.symbols[value.symbol].name, "$"):
            self.parser.has_aliases = True
        if value.constant or value.node != NONE:  # a plain alias is marked by how it is used
            self.parser.mark(&value, p.TAKEN_BY_DATA)
        self.program.symbols[symbol].value = value
        self.program.symbols[symbol].statement = self.program.statement_count
        self.program.flag_symbol(symbol, p.ASSIGNED)
        statement.kind, statement.subject = p.ASSIGNMENT, symbol
        return 0

    cdef int change_modes(self, str change) except -1:
        """Follow `"+a -b"`, which may name extensions too, or a push or a pop of those."""
        cdef Statement *statement = &self.parser.statement
        if change == "push":
            self.variants.append(self.variants[-1])
        elif change == "pop":
            self.variants.pop()
        else:
            sets, clears = self.program.target.catalog.mode_change(change)
            variant = self.variants[-1] = variant_of(self.program.target, change, self.variants[-1])
            statement.modes = (statement.modes & ~clears | sets) & ~variant.clears | variant.sets
            statement.subject = sets | clears | variant.sets | variant.clears
        table = self.variants[-1].forms
        self.forms = table
        return 0

    cdef int label(self, Text name) except -1 nogil:
        cdef int32_t symbol = self.parser.define_label(name)
        if self.dialect.is_local(name):
            self.program.flag_symbol(symbol, p.TEMPORARY)
        elif not self.program.symbols[symbol].flags & p.NUMBERED:
            self.parser.scope = self.program.statement_count
        self.parser.statement.kind, self.parser.statement.subject = p.LABEL, symbol
        return 0


cdef int32_t redefine(Directives self, int32_t symbol) except -1 nogil:
    """Give the name to a new symbol, so that what used the old one keeps its value."""
    cdef p.Symbol old = self.program.symbols[symbol]
    cdef Text text = self.parser.statement.text
    if not old.flags & p.ASSIGNED or old.flags & DEFERRED or starts_with(text, ".equiv"):
        self.parser.fail(text.start, "`{}` is already defined", old.name)
    self.program.flag_symbol(symbol, p.REASSIGNED)
    symbol = self.program.add_symbol(old.name, old.flags | p.REASSIGNED)
    self.program.symbol_names.put(old.name, symbol)
    return symbol


cdef int read_symbol(Directives self, uint32_t flags) except -1 nogil:
    cdef Text name = self.parser.name()
    if name.length == 0:
        self.parser.fail(name.start, "expected the name of a symbol", name)
    self.parser.statement.subject = self.program.symbol_named(name)
    self.program.flag_symbol(self.parser.statement.subject, flags)
    return 0


cdef int read_values(Directives self) except -1 nogil:
    cdef Statement *statement = &self.parser.statement
    cdef Expr value
    cdef bint is_debug = self.program.sections[statement.section].flags & p.DEBUG_SECTION
    statement.kind, statement.subject = p.VALUES, self.program.value_count
    while self.parser.peek():
        if self.parser.take(c"%"):  # as in `%dtprel(x)`
            self.parser.name()
        self.parser.expression(&value)
        if not is_debug:
            self.parser.mark(&value, p.TAKEN_BY_DATA)
        self.program.add_value(value)
        statement.count += 1
        if not self.parser.take(c","):
            self.parser.finish()
    return 0


cdef int read_bytes(Parser parser, Buffer letters) except -1 nogil:
    cdef Statement *statement = &parser.statement
    cdef Text name = first_word(statement.text)
    cdef Expr times, width = constant_value(1), filling = constant_value(0)
    statement.kind, statement.count = p.BYTES, NONE
    cdef uint32_t flags = parser.program.sections[statement.section].flags
    if starts_with(name, ".asci") or equals(name, ".string") or equals(name, ".string8"):
        # The size of constants matters only where it may be zero, so that two labels meet.
        if not flags & (p.READ_ONLY_SECTION | p.DEBUG_SECTION) or (
            equals(name, ".ascii") and not flags & p.DEBUG_SECTION
        ):
            statement.count = read_strings(parser, name, letters)
    elif parser.peek() and (
        equals(name, ".space") or equals(name, ".skip") or equals(name, ".zero")
        or equals(name, ".fill")
    ):
        parser.expression(&times)
        parser.fold_distances(&times)
        if equals(name, ".fill"):
            read_optional(parser, &width)
        read_optional(parser, &filling)
        statement.subject = parser.program.add_value(times)
        parser.program.add_value(width)
        parser.program.add_value(filling)
    return 0


cdef int read_strings(Parser parser, Text directive, Buffer letters) except -2 nogil:
    """Fill `letters`, and return their number, or NONE if an operand is no string."""
    letters.length = 0
    while parser.peek() == c'"':
        parser.string(letters)
        if parser.peek() != c'"' and not equals(directive, ".ascii"):
            letters.add_byte(0)
        parser.take(c",")
    return NONE if parser.peek() else letters.length


cdef int read_alignment(Parser parser) except -1 nogil:
    cdef Expr size = constant_value(0), filling, limit = constant_value(0)
    if parser.peek():
        parser.expression(&size)
    read_optional(parser, &filling)
    read_optional(parser, &limit)
    parser.statement.kind = p.ALIGNMENT
    if (parser.statement.text.start[1] | 32) != c"b":
        size.constant = 1 << size.constant if 0 <= size.constant <= 30 else 0
    if is_constant(&size) and is_constant(&limit) and 0 < size.constant <= 1 << 30:
        parser.statement.subject, parser.statement.count = size.constant, limit.constant
    return 0


cdef int read_optional(Parser parser, Expr *value) except -1 nogil:
    return parser.expression(value) if parser.take(c",") and parser.peek() not in (c",", 0) else 0


cdef int read_relocation(Directives self) except -1 nogil:
    cdef Expr value
    self.parser.expression(&value)
    self.parser.mark(&value, p.ANCHOR)
    self.parser.statement.kind, self.parser.statement.subject = p.RELOCATION, value.symbol
    if self.parser.take(c",") and self.parser.name().length and self.parser.take(c","):
        self.parser.expression(&value)
        self.parser.mark(&value, p.TAKEN_BY_CODE)
    return 0


cdef int switch_modes(Directives self, Text operands) except -1 nogil:
    cdef Statement *statement = &self.parser.statement
    cdef SavedModes saved = SavedModes(statement.modes, self.parser.temporary)
    cdef int32_t index = self.dialect.find_switch(statement.text)
    if index == NONE and not (starts_with(statement.text, ".set") and contains(operands, ",")):
        index = interpret(self, operands)
    if index < 0:
        return index == FOLLOWED
    cdef const d.Switch *switch = &self.dialect.switches[index]
    if switch.stack == d.PUSH_MODES:
        append(&self.mode_stack, &self.mode_depth, &self.mode_room, &saved, sizeof(saved))
    elif switch.stack == d.POP_MODES:
        if self.mode_depth == 0:
            self.parser.fail(statement.text.start, "`{}` has no matching push", switch.text)
        self.mode_depth -= 1
        saved = self.mode_stack[self.mode_depth]
        statement.modes, self.parser.temporary = saved.modes, saved.temporary
    else:
        statement.modes = statement.modes & ~switch.clears | switch.sets
        statement.subject = switch.sets | switch.clears
        if switch.sets & TEMPORARY_MODE:
            choose_temporary(self.parser)
            if not saved.temporary == self.parser.temporary == self.program.target.abi.temporary:
                statement.subject |= OTHER_MODES
    if self.has_extensions:
        with gil:
            self.change_modes(self.program.target.model.isa.syntax.switches[decoded(switch.text)])
    return True


cdef int32_t interpret(Directives self, Text operands) except -2 with gil:
    """Return the listed switch that the target takes this statement for, FOLLOWED or NONE."""
    cdef Text text = self.parser.statement.text
    if self.dialect.interpret is None:
        return NONE
    try:
        listed = self.dialect.interpret(f"{decoded(first_word(text))} {decoded(operands)}")
    except ValueError as error:
        raise self.parser.error(text.start, str(error)) from None
    if listed.startswith(("+", "-")):
        self.change_modes(listed)
        self.parser.statement.subject |= OTHER_MODES
        return FOLLOWED
    encoded = listed.encode()
    return self.dialect.switch_names.find(text_of(encoded))


cdef int choose_temporary(Parser parser) except -1 nogil:
    """Read `name` or `name=register`."""
    parser.temporary = parser.program.target.abi.temporary
    parser.name()
    if parser.take(c"="):
        parser.temporary = parser.register_named(parser.name())
        if parser.temporary == NONE:
            parser.fail(parser.at, "expected a register after `=`", parser.statement.text)
    return 0


cdef int change_section(Directives self, const Directive *directive) except -1 nogil:
    cdef Statement *statement = &self.parser.statement
    cdef SectionPair pair = SectionPair(statement.section, self.previous_section)
    cdef Text name = directive.section
    cdef int64_t subsection = 0
    if directive.action == d.PREVIOUS_SECTION:
        statement.section, self.previous_section = pair.previous, pair.current
        return 0
    if directive.action == d.POP_SECTION:
        if self.section_depth == 0:
            self.parser.fail(statement.text.start, "`{}` has no matching push", statement.text)
        self.section_depth -= 1
        pair = self.section_stack[self.section_depth]
        statement.section, self.previous_section = pair.current, pair.previous
        return 0
    if directive.action == d.STRUCTURE:
        self.parser.constant(&subsection)
        self.parser.finish()
        self.parser.offset = subsection
        with gil:
            self.parser.structure = section_named(self, text_of(b"*ABS*"), text_of(b""))
        return enter(self, self.parser.structure, 0)
    if directive.action == d.PUSH_SECTION:
        append(&self.section_stack, &self.section_depth, &self.section_room, &pair, sizeof(pair))
    if name.length == 0 and directive.action != d.SUBSECTION:
        name = section_name(self.parser)
        self.parser.take(c",")
        if directive.action == d.PUSH_SECTION and is_digit(self.parser.peek()):
            self.parser.constant(&subsection)
    elif self.parser.peek():
        self.parser.constant(&subsection)
    if directive.action == d.SUBSECTION:
        return enter(self, self.program.sections[statement.section].whole, subsection)
    self.parser.take(c",")
    self.parser.peek()
    cdef Text details = text_between(self.parser.at, self.parser.end)
    return enter(self, section_named(self, name, details), subsection)


cdef Text section_name(Parser parser) noexcept nogil:
    cdef bint is_quoted = parser.peek() == c'"'
    cdef Text name = parser.name()
    while not is_quoted and parser.at < parser.end:
        if parser.at[0] == c"," or is_blank(parser.at[0]):
            break
        parser.at += 1
        name.length += 1
    return name


cdef int32_t section_named(Directives self, Text name, Text details) except -1 nogil:
    """`details` is all that follows its name, such as `"ax",@progbits`."""
    cdef Text letters = text_between(details.start, details.start)
    if starts_with(details, '"'):
        letters.length = 1
        while letters.length < details.length and end_of(letters)[0] != c'"':
            letters.length += 1
    self.key.length = 0
    self.key.add(name)
    self.key.add_byte(0)
    if contains(letters, "G") or contains(letters, "o") or contains(details, "unique"):
        self.key.add(details)  # these share names
    return keyed(self, Section(name, section_flags(name, letters), self.program.section_count, 0))


cdef int enter(Directives self, int32_t whole, int32_t subsection) except -1 nogil:
    cdef Section part = self.program.sections[whole]
    part.subsection = subsection
    self.key.length = 0
    self.key.add_number(whole)
    self.key.add_byte(c" ")
    self.key.add_number(subsection)
    self.previous_section = self.parser.statement.section
    self.parser.statement.section = keyed(self, part) if subsection else whole
    return 0


cdef int32_t keyed(Directives self, Section new) except -1 nogil:
    """Return the section that `self.key` stands for, which is `new` if there is none yet."""
    cdef Text key = text_between(self.key.data, self.key.data + self.key.length)
    cdef int32_t section = self.section_keys.find(key)
    if section == NONE:
        section = self.program.add_section(new)
        self.program.arena.copy(key, &key)
        self.section_keys.put(key, section)
    return section


cdef uint32_t section_flags(Text name, Text letters) noexcept nogil:
    if starts_with(name, ".debug") or starts_with(name, ".zdebug") or starts_with(name, ".stab"):
        if not contains(letters, "a"):  # else it is loaded, and its name is a coincidence
            return p.DEBUG_SECTION
    if contains(letters, "x") or starts_with(name, ".text"):
        return p.CODE_SECTION
    if starts_with(name, ".rodata") or starts_with(name, ".srodata"):
        return 0 if contains(letters, "w") else p.READ_ONLY_SECTION
    return 0


cdef inline bint gives_address(Text unwind_rule) noexcept nogil:
    cdef Text name = first_word(unwind_rule)
    return (
        equals(name, ".cfi_personality") or equals(name, ".cfi_lsda")
        or equals(name, ".cfi_val_encoded_addr")
    )

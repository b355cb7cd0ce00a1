"""What can be known only once the whole file is read, since a symbol may be defined late."""

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport NameTable, Text, decoded, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Program, Statement
from pysched.reader.dialect cimport Dialect, dialect_of
from pysched.reader.expressions cimport Parser
from pysched.reader.matcher cimport FACT_BITS, IS_LOCAL, IS_SMALL
from pysched.reader.scanner cimport after, equals, first_word
from pysched.tables.target cimport UNKNOWN_ROW

from pysched.errors import AssemblyError


cdef enum:
    MOST_REPEATS = 1 << 27  # whose size in bytes still fits a statement's `count`
    USES = p.JUMPED_TO | p.CALLED | p.TAKEN_BY_CODE | p.TAKEN_BY_DATA | p.TAKEN_WITH_OFFSET


def finish_reading(Program program):
    cdef Dialect dialect = dialect_of(program.target)
    cdef int32_t index
    cdef p.Symbol *symbol
    with nogil:
        check_symbols(program)
        for index in range(program.symbol_count):  # a `.` in the last `.if` has no statement
            symbol = &program.symbols[index]
            symbol.statement = min(symbol.statement, program.statement_count - 1)
        mark_aliases(program, dialect)
        measure_repeats(program)


cdef int check_symbols(Program program) except -1 nogil:
    """Refuse what had to be taken on trust, and has turned out wrong."""
    cdef int32_t index, symbol
    cdef const p.Instruction *instruction
    for index in range(program.instruction_count):
        instruction = &program.instructions[index]
        symbol = program.symbol_of(instruction)
        if symbol == NONE or program.symbols[symbol].flags & p.ASSIGNED:
            continue
        if instruction.flags & p.UNRESOLVED:
            refuse(program, index, "`{}` is not a register or a constant", symbol)
        if program.symbols[symbol].flags & p.NUMBERED and program.symbols[symbol].statement == NONE:
            refuse(program, index, "no label `{}:` follows this", symbol)
    return 0


cdef int refuse(
    Program program, int32_t instruction, const char *message, int32_t symbol
) except -1 with gil:
    name = decoded(program.symbols[symbol].name)
    raise AssemblyError(message.decode().format(name), program.location(instruction))


cdef void mark_aliases(Program program, Dialect dialect) noexcept nogil:
    """What is done with an alias is done with its label. One that is not followed takes it."""
    cdef const p.Symbol *alias
    cdef int32_t index, label, section
    cdef bint is_named
    for index in range(program.symbol_count):
        alias = &program.symbols[index]
        if alias.value.symbol >= 0 and (
            alias.flags & (p.GLOBAL | p.WEAK | p.ANCHOR | p.FUNCTION)
            or label_of(program, index) == NONE
        ):
            program.flag_symbol(alias.value.symbol, p.TAKEN_BY_DATA)
    for index in range(program.symbol_count):
        label = label_of(program, index) if program.symbols[index].flags & p.ASSIGNED else NONE
        if label != NONE:
            program.flag_symbol(label, program.symbols[index].flags & USES)
            section = program.statements[program.symbols[label].statement].section
            if program.sections[section].flags & p.READ_ONLY_SECTION:  # a literal has no name
                is_named = not dialect.is_local(program.symbols[index].name)
                program.flag_symbol(label, p.TAKEN_BY_DATA * is_named)


cdef int32_t label_of(Program program, int32_t symbol) noexcept nogil:
    symbol = program.label_behind(symbol)
    if symbol == NONE or program.statements[program.symbols[symbol].statement].kind != p.LABEL:
        return NONE
    return symbol


cdef void measure_repeats(Program program) noexcept nogil:
    """Find the size of each `.space` and `.fill`, which a later assignment may give."""
    cdef Statement *statement
    cdef p.Expr *values
    cdef int32_t index
    for index in range(program.statement_count):
        statement = &program.statements[index]
        if statement.kind == p.BYTES and statement.subject != NONE:
            values = &program.values[statement.subject]
            if (
                program.resolve(&values[0]) and program.resolve(&values[1])
                and 0 <= values[0].constant < MOST_REPEATS and 0 <= values[1].constant <= 8
            ):
                statement.count = values[0].constant * values[1].constant


def has_raw_words(Program program):
    """Whether `pysched.reader.raw_words` may find something. Compiler output seldom needs it."""
    cdef char *has_code = <char *>program.arena.take(program.section_count)
    cdef const Statement *statement
    cdef const p.Section *section
    cdef int32_t index
    for index in range(program.instruction_count):
        if program.instructions[index].row == UNKNOWN_ROW:
            return True
        statement = &program.statements[program.instructions[index].statement]
        has_code[program.sections[statement.section].whole] = True
    for index in range(program.statement_count):
        statement = &program.statements[index]
        section = &program.sections[statement.section]
        if statement.kind in (p.VALUES, p.BYTES):
            if has_code[section.whole] or section.flags & p.CODE_SECTION:
                return True
    return False


def symbol_facts(Program program, int small_data):
    """Return `Matcher.facts`, on which some macros depend. It borrows its names from `program`."""
    cdef NameTable facts = NameTable()
    cdef Parser parser = Parser(program)
    cdef int32_t index, symbol, label, fact
    prefixes = tuple([f"{name}." for name in program.target.model.isa.syntax.small_sections])
    is_small = [
        small_data > 0 and f"{decoded(program.sections[index].name)}.".startswith(prefixes)
        for index in range(program.section_count)
    ]
    for symbol in range(program.symbol_count):
        label = label_near(program, symbol)
        if label != NONE and not program.symbols[symbol].flags & p.NUMBERED:
            index = program.symbols[label].statement
            fact = IS_SMALL if is_small[program.statements[index].section] else 0
            fact |= 0 if program.symbols[symbol].flags & p.GLOBAL else IS_LOCAL
            facts.put(program.symbols[symbol].name, fact | index << FACT_BITS)
    for index in range(program.statement_count):
        if program.statements[index].kind == p.NOTE:
            read_declaration(parser, facts, index, small_data)
    for name in program.target.model.isa.syntax.large_symbols:
        encoded = name.encode()
        symbol = program.symbol_names.find(text_of(encoded))
        if symbol != NONE:
            fact = max(facts.find(program.symbols[symbol].name), 0)
            facts.put(program.symbols[symbol].name, fact & IS_LOCAL)
    return facts


cdef int32_t label_near(Program program, int32_t symbol) noexcept:
    for _ in range(16):
        if symbol < 0 or program.symbols[symbol].statement == NONE:
            break
        if not program.symbols[symbol].flags & p.ASSIGNED:
            return symbol
        symbol = program.symbols[symbol].value.symbol
    return NONE


cdef read_declaration(Parser parser, NameTable facts, int32_t index, int64_t small_data):
    cdef const Statement *statement = &parser.program.statements[index]
    cdef Text word = first_word(statement.text)
    cdef Expr size
    cdef bint is_local = equals(word, ".lcomm") or equals(word, ".local")
    if not (is_local or equals(word, ".comm") or equals(word, ".extern")):
        return
    parser.statement = statement[0]
    parser.start(after(statement.text, word))
    cdef Text name = parser.name()
    cdef int32_t symbol = parser.program.symbol_named(name), fact = facts.find(name)
    if parser.program.symbols[symbol].statement != NONE:
        return
    fact = 0 if fact == NONE else fact & IS_LOCAL
    if is_local and not parser.program.symbols[symbol].flags & p.GLOBAL:
        fact = IS_LOCAL
    parser.take(c",")
    if parser.peek() and not equals(word, ".local"):
        parser.expression(&size)
        fact |= IS_SMALL if 0 < size.constant <= small_data else 0
    elif not is_local:
        return
    facts.put(name, fact | index << FACT_BITS)

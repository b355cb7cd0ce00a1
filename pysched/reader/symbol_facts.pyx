"""What a whole file tells about its symbols, for the macros whose expansion depends on it."""

from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.base.storage cimport NameTable, Text, decoded, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Program, Statement, Expr
from pysched.reader.expressions cimport Parser
from pysched.reader.matcher cimport FACT_BITS, IS_LOCAL, IS_SMALL
from pysched.reader.scanner cimport after, equals, first_word


def symbol_facts(Program program, int small_data):
    """Return the table for `Matcher.facts`. It borrows its names from `program`."""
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

"""Directives that describe symbols, and the symbol table."""

from libc.stdint cimport int64_t, uint8_t

from pysched.assembler cimport state as u
from pysched.assembler.addresses cimport constant_of, evaluate, locate, require_fixed
from pysched.assembler.data cimport align
from pysched.assembler.state cimport SymbolEntry, SymbolSum, address_of
from pysched.base.registers cimport NONE
from pysched.base.storage cimport Buffer, NameTable, store, text_between, text_of
from pysched.program cimport program as p
from pysched.program.program cimport Expr, Symbol, constant_value
from pysched.reader.dialect cimport Dialect, dialect_of
from pysched.reader.scanner cimport equals

cdef dict DECLARATION_NAMES = {
    EXPORT: b".globl .global .weak", SET_TYPE: b".type", SET_SIZE: b".size", MAKE_LOCAL: b".local",
    MAKE_INTERNAL: b".internal", MAKE_HIDDEN: b".hidden", MAKE_PROTECTED: b".protected",
    MAKE_COMMON: b".comm", MAKE_LOCAL_COMMON: b".lcomm",
    IGNORE: b".addrsig .addrsig_sym .cg_profile .list .nolist .title .sbttl .psize .eject .extern"
    b" .func .endfunc",
}
cdef dict TYPE_NAMES = {
    u.UNTYPED: b"notype STT_NOTYPE", u.OBJECT: b"object STT_OBJECT common STT_COMMON",
    u.FUNCTION: b"function STT_FUNC", u.THREAD_OBJECT: b"tls_object STT_TLS",
    u.INDIRECT_FUNCTION: b"gnu_indirect_function STT_GNU_IFUNC", UNIQUE: b"gnu_unique_object",
}
cdef list kept_names = []
cdef NameTable DECLARATIONS = table_of(DECLARATION_NAMES), TYPES = table_of(TYPE_NAMES)


cdef enum:
    UNIQUE = 99
    LARGEST_IMPLIED_ALIGNMENT = 16
    MOST_SECTIONS = 0xFF00

cdef struct Listed:
    Text name
    int64_t value, size
    int32_t section
    uint8_t type, binding, other


cdef NameTable table_of(dict names):
    cdef NameTable table = NameTable()
    for value, words in names.items():
        for word in words.split():
            kept_names.append(word)
            table.put(text_of(word), value)
    return table


cdef Declaration declaration_named(Text name) noexcept nogil:
    return <Declaration>max(DECLARATIONS.find_any_case(name), <int>NO_DECLARATION)


cdef int32_t read_symbol(Assembly unit) except -1 nogil:
    cdef Text name = unit.parser.name()
    if name.length == 0:
        unit.fail("expected the name of a symbol", name)
    cdef int32_t symbol = unit.program.symbol_named(name)
    unit.entry(symbol).is_declared = True
    unit.parser.take(c",")
    return symbol


cdef int declare(Assembly unit, Declaration declaration) except -1 nogil:
    """Obey a directive whose operands the parser is at."""
    cdef Expr size
    cdef int32_t symbol
    if declaration == IGNORE or declaration == EXPORT:  # the reader has flagged those
        return 0
    symbol = read_symbol(unit)
    if declaration == SET_TYPE:
        read_type(unit, symbol)
    elif declaration == SET_SIZE:
        unit.parser.expression(&size)
        unit.bind_dots(&size)
        unit.entries[symbol].size, unit.entries[symbol].size_statement = size, unit.statement
    elif declaration >= MAKE_COMMON:
        read_common(unit, symbol, declaration == MAKE_LOCAL_COMMON)
    else:
        if declaration == MAKE_LOCAL:
            unit.entries[symbol].is_local = True
        else:
            unit.entries[symbol].other = unit.entries[symbol].other & ~3 | declaration - MAKE_LOCAL
        if unit.parser.peek():
            declare(unit, declaration)
    return unit.parser.finish()


cdef int read_type(Assembly unit, int32_t symbol) except -1 nogil:
    if not unit.parser.take(c"@"):
        unit.parser.take(c"%")
    cdef Text name = unit.parser.name()
    cdef int32_t type = TYPES.find(name)
    if type == NONE:
        unit.fail("unknown symbol type `{}`", name)
    unit.entries[symbol].is_unique |= type == UNIQUE
    unit.entries[symbol].type = u.OBJECT if type == UNIQUE else type
    return 0


cdef int read_common(Assembly unit, int32_t symbol, bint is_local) except -1 nogil:
    cdef int64_t size, alignment = 0
    cdef int32_t stream = unit.stream
    unit.parser.constant(&size)
    if unit.parser.take(c","):
        unit.parser.constant(&alignment)
    elif is_local:
        alignment = 8 if size >= 8 else 4 if size >= 4 else 2 if size >= 2 else 1
    if size < 0 or alignment & (alignment - 1) or not 0 <= alignment <= 1 << 30:
        unit.fail_with("this needs a size, and a power of two as its alignment", 0)
    cdef SymbolEntry *entry = unit.entry(symbol)
    if (
        entry.place.stream != NONE or entry.is_weak_alias
        or unit.program.symbols[symbol].statement != NONE
    ):
        unit.fail("`{}` is already defined", unit.program.symbols[symbol].name)
    entry.type = entry.type or u.OBJECT
    if entry.section == u.COMMON:
        return 0
    entry.size, entry.size_statement = constant_value(size), unit.statement
    if not is_local and not entry.is_local:
        entry.section, entry.value = u.COMMON, alignment or 1
        while not alignment and entry.value < min(size, <int64_t>LARGEST_IMPLIED_ALIGNMENT):
            entry.value *= 2
        return 0
    with gil:
        unit.enter(unit.zeros_for(size), 1)
    if alignment > 1:
        align(unit, alignment)
    unit.bind(symbol)
    unit.add_gap(u.SPACE, constant_value(size))
    unit.stream = stream
    return 0


cdef bint is_global(Assembly unit, int32_t symbol) noexcept nogil:
    return unit.program.symbols[symbol].flags & p.GLOBAL or unit.entries[symbol].is_unique


cdef tuple symbol_table(Assembly unit, list files, list numbers):
    """Return the bytes of the symbols, of their names and of their large section numbers, and how
    many are local. `numbers` has the ELF number of each section. Sets each SymbolEntry's `index`.
    """
    cdef Table table = Table(unit, numbers)
    cdef Dialect dialect = dialect_of(unit.target)
    cdef int32_t symbol, local_count
    cdef Listed listed = Listed(text_of(b""), 0, 0, u.UNDEFINED, 0, 0, 0)
    table.add(&listed, 0)
    for name in files:
        listed = Listed(text_of(name), 0, 0, u.ABSOLUTE, u.FILE, 0, 0)
        table.add(&listed, 0)
    with nogil:
        unit.entry(unit.program.symbol_count - 1)
        keep_markers(unit)
        for symbol in range(unit.program.symbol_count):
            if describe(unit, dialect, symbol, &listed):
                unit.entries[symbol].index = NONE if listed.binding else table.add(&listed, symbol)
        local_count = table.count
        for symbol in range(unit.program.symbol_count):
            if unit.entries[symbol].index == NONE and describe(unit, dialect, symbol, &listed):
                unit.entries[symbol].index = table.add(&listed, symbol)
    return table.entries.contents(), table.names.contents(), table.large.contents(), local_count


cdef void keep_markers(Assembly unit) noexcept nogil:
    """List the markers that some bytes follow. One that names a dialect outlives a plain one."""
    cdef int32_t index, marker, kept
    cdef int64_t address, following
    cdef Symbol *symbols = unit.program.symbols
    for index in range(unit.section_count):
        marker, following = unit.sections[index].last_marker, unit.sections[index].padded_size
        kept = NONE
        while marker != NONE:
            address = address_of(unit, unit.entries[marker].place)
            if address != following:
                symbols[marker].flags &= ~p.TEMPORARY
                kept = marker
            elif kept != NONE and symbols[kept].name.start == unit.code_marker.start:
                if unit.entries[marker].value:
                    symbols[kept].name = symbols[marker].name
            marker, following = unit.entries[marker].previous, address


cdef int describe(Assembly unit, Dialect dialect, int32_t symbol, Listed *listed) except -1 nogil:
    """Fill in `listed`, and return whether the symbol belongs in the table."""
    cdef const Symbol *source = &unit.program.symbols[symbol]
    cdef const SymbolEntry *entry = &unit.entries[symbol]
    cdef Expr value = u.symbol_plus(symbol, 0)
    cdef SymbolSum total
    cdef bint is_named_local = dialect.is_local(source.name) and entry.previous == 0
    if not entry.is_relocated:
        if entry.is_weak_alias:
            return False
        if (source.flags & p.TEMPORARY or is_named_local) and not source.flags & p.GLOBAL:
            if not (unit.keeps_locals and is_named_local and not equals(source.name, ".L0 ")):
                return False
        if source.flags & p.REASSIGNED and unit.program.symbol_names.find(source.name) != symbol:
            return False
    unit.statement = source.statement
    listed[0] = Listed(source.name, 0, 0, u.ABSOLUTE, entry.type, 0, entry.other)
    unit.ignores_cuts = not source.flags & (p.GLOBAL | p.WEAK)  # no other file sees its value
    if source.flags & p.ASSIGNED:
        evaluate(unit, &value, &total)
        require_fixed(unit, &total)
        if total.plus not in (NONE, symbol) or total.minus != NONE:
            if source.flags & p.GLOBAL:
                unit.fail("the global `{}` stands for a symbol of another file", source.name)
            return False
    unit.steps = 1 << 20
    listed.section = locate(unit, symbol, &listed.value)
    if listed.section == u.UNDEFINED and not entry.is_relocated:
        if source.flags & p.WEAK or not (entry.is_declared or source.flags & p.GLOBAL):
            return False
    if listed.section == u.ABSOLUTE and unit.strips_absolute and not entry.is_relocated:
        if not source.flags & p.GLOBAL:
            return False
    unit.ignores_cuts = True  # the linker corrects sizes
    inherit(unit, symbol, listed)
    if listed.section >= 0 and unit.sections[listed.section].flags & u.THREAD_LOCAL:
        listed.type = u.SECTION if listed.type == u.SECTION else u.THREAD_OBJECT
    if source.flags & p.WEAK or entry.is_weakly_used and not entry.is_declared:
        listed.binding = 2 if source.flags & p.WEAK or listed.section == u.UNDEFINED else 0
    if entry.is_unique:
        listed.binding = 10
    elif source.flags & p.GLOBAL or listed.section in (u.UNDEFINED, u.COMMON):
        listed.binding = listed.binding or 1
    return True


cdef int inherit(Assembly unit, int32_t symbol, Listed *listed) except -1 nogil:
    """Set the size. An alias takes the size and type of what it names, unless it has its own."""
    cdef const SymbolEntry *entry
    while symbol >= 0:
        entry = &unit.entries[symbol]
        listed.type = listed.type or entry.type
        if entry.size_statement != NONE and listed.size == 0:
            unit.statement = entry.size_statement
            constant_of(unit, &entry.size, &listed.size)
        if not unit.program.symbols[symbol].flags & p.ASSIGNED:
            break
        symbol = unit.program.symbols[symbol].value.symbol
    return 0


cdef class Table:
    cdef Assembly unit
    cdef Buffer entries, names, large
    cdef int32_t *numbers
    cdef int32_t count
    cdef bint has_large

    def __init__(self, Assembly unit, list numbers):
        self.unit, self.entries, self.names, self.large = unit, Buffer(), Buffer(), Buffer()
        self.names.add_byte(0)
        self.numbers = <int32_t *>unit.program.arena.take(len(numbers) * sizeof(int32_t))
        for index, number in enumerate(numbers):
            self.numbers[index] = number
        self.has_large = max(numbers) >= MOST_SECTIONS

    cdef int32_t add(self, const Listed *listed, int32_t symbol) except -1 nogil:
        cdef char record[24]
        cdef bint is_big = self.unit.is_big_endian, is_wide = self.unit.target.bits == 64
        cdef int info = 4 if is_wide else 12, word = 8 if is_wide else 4
        cdef int32_t number = self.numbers[listed.section] if listed.section >= 0 else 0
        cdef int32_t written = (
            0xFFF1 if listed.section == u.ABSOLUTE else 0xFFF2 if listed.section == u.COMMON
            else 0xFFFF if number >= MOST_SECTIONS else number
        )
        store(record, self.names.length if listed.name.length else 0, 4, is_big)
        store(record + word, listed.value, word, is_big)
        store(record + 2 * word, listed.size, word, is_big)
        record[info], record[info + 1] = listed.binding << 4 | listed.type, listed.other
        store(record + info + 2, written, 2, is_big)
        self.entries.add(text_between(record, record + 8 + 2 * word))
        if self.has_large:
            store(record, number if written == 0xFFFF else 0, 4, is_big)
            self.large.add(text_between(record, record + 4))
        if listed.name.length:
            self.add_name(listed.name, symbol if listed.type != u.FILE else NONE)
        self.count += 1
        return self.count - 1

    cdef int add_name(self, Text name, int32_t symbol) except -1 nogil:
        cdef bint is_scoped
        if symbol == NONE or not self.unit.program.symbols[symbol].flags & p.NUMBERED:
            self.names.add(name)
        elif equals(name, "."):
            self.names.add_string(".L0 ")
        else:
            self.names.add_string(".L")
            is_scoped = name.start[name.length - 1] == c"$"
            self.names.add(text_between(name.start, name.start + name.length - is_scoped))
            self.names.add_byte(1 if is_scoped else 2)
            self.names.add_number(self.unit.entries[symbol].instance)
        return self.names.add_byte(0)

"""An ELF file's symbols and relocations; see elf_tables.pxd."""

from pysched.base.registers cimport NONE
from pysched.base.storage cimport fetch

import re
from bisect import bisect_left

MAPPING = re.compile(r"\$(d|x|xrv\w+)(\..*)?")  # marks where data or code starts

cdef enum:
    STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE
cdef enum:
    STB_LOCAL, STB_GLOBAL, STB_WEAK

UNTYPED, OBJECT, FUNCTION, FILE, LOCAL = STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FILE, STB_LOCAL


cdef class ElfSymbol:
    pass


cdef class ImageSymbol:
    pass


cdef class ImageRelocation:
    pass


cpdef str string_at(bytes table, uint64_t offset):
    # A bytes object ends in a zero of its own.
    if offset >= <size_t>len(table):
        return ""
    return (<const char *>table + offset).decode("utf-8", "replace")


def read_symbols(bytes table, bytes names, int width, bint big):
    """`width` is that of an address, in bytes."""
    cdef Py_ssize_t index, size = 8 + 2 * width
    cdef const char *at
    cdef ElfSymbol symbol
    symbols = []
    for index in range(len(table) // size):
        at, symbol = <const char *>table + index * size, ElfSymbol.__new__(ElfSymbol)
        symbol.name = string_at(names, fetch(at, 4, big))
        symbol.value = fetch(at + width, width, big)
        symbol.size = fetch(at + 2 * width, width, big)
        at += 12 if width == 4 else 4
        symbol.type, symbol.binding = at[0] & 15, at[0] >> 4 & 15
        symbol.section = fetch(at + 2, 2, big)
        symbols.append(symbol)
    return symbols


def by_section(list symbols):
    """Return those that name a place, by the index of their section."""
    cdef ElfSymbol symbol
    cdef dict members = {}
    for symbol in symbols:
        if symbol.name and symbol.type <= STT_FUNC:
            members.setdefault(symbol.section, []).append(symbol)
    return members


def place_symbols(list members, uint64_t address, int32_t size, bint is_linked):
    """Return the symbols of one section, and the ranges that they declare to be data."""
    cdef ElfSymbol each
    cdef ImageSymbol symbol
    symbols, mappings, functions, objects = [], [], [size], []
    for each in members:
        if each.value < address or each.value - address > <uint64_t>size:
            continue
        symbol = ImageSymbol.__new__(ImageSymbol)
        symbol.name, symbol.offset = each.name, each.value - address
        if each.name.startswith("$") and (mapping := MAPPING.fullmatch(each.name)):
            mappings.append((symbol.offset, mapping[1] == "d"))
            continue
        symbol.size = min(each.size, <uint64_t>(size - symbol.offset))
        symbol.kind = ("", "object", "function")[each.type]
        symbol.is_global = each.binding != STB_LOCAL
        symbol.is_weak = each.binding == STB_WEAK and not is_linked
        symbols.append(symbol)
        if each.type == STT_FUNC:
            functions.append(symbol.offset)
        elif each.type == STT_OBJECT:
            objects.append(symbol)
    mappings.sort()
    functions.sort()
    ends = [offset for offset, _ in mappings[1:]] + [size]
    ranges = [(start, end) for (start, is_data), end in zip(mappings, ends) if is_data]
    for symbol in objects:  # a function outweighs an object, which may be a mere marker
        following = functions[bisect_left(functions, symbol.offset)]
        ranges.append((symbol.offset, min(symbol.offset + symbol.size, following)))
    return symbols, ranges


def read_relocations(
    bytes table, bint has_addends, int width, bint big, list symbols, list sections, dict code,
    uint64_t limit,
):
    """Return those below the offset `limit`. `code` numbers the sections of code by their index."""
    cdef Py_ssize_t index, size = (2 + has_addends) * width
    cdef int shift = 8 if width == 4 else 32, unused = 64 - 8 * width
    cdef const char *at
    cdef uint64_t info
    cdef ElfSymbol symbol
    cdef ImageRelocation each
    found = []
    for index in range(len(table) // size):
        at, each = <const char *>table + index * size, ImageRelocation.__new__(ImageRelocation)
        each.offset, info = fetch(at, width, big), fetch(at + width, width, big)
        if info >> shift >= <size_t>len(symbols):
            raise ValueError("a relocation names a symbol that is not there")
        symbol = symbols[info >> shift]
        each.type = info & ((<uint64_t>1 << shift) - 1)
        each.is_section, each.is_global = symbol.type == STT_SECTION, symbol.binding != STB_LOCAL
        if each.is_section and symbol.section >= len(sections):
            raise ValueError("a relocation names a section that is not there")
        each.name = sections[symbol.section].name if each.is_section else symbol.name
        each.section, each.value = code.get(symbol.section, NONE), symbol.value
        each.has_addend = has_addends
        if has_addends:
            each.addend = <int64_t>(fetch(at + 2 * width, width, big) << unused) >> unused
        if each.offset < limit:
            found.append(each)
    return found

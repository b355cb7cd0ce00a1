"""The entries of a compile unit: reading them, and changing their attributes.

Entries change their size, so each literal offset of one becomes a difference of labels.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pysched.dwarf.debug_sections import DebugSection
from pysched.dwarf.edits import NO_SYMBOL, Cursor, Edits, Field, data
from pysched.dwarf.original import UnsupportedError

# Forms, by the numbers of the DWARF standard.
ADDRESS, DATA4, STRING, SECTION_OFFSET, EXPRESSION = 0x01, 0x06, 0x08, 0x17, 0x18
REFERENCE_ADDRESS, IMPLICIT_CONSTANT, LOCATION_INDEX, RANGE_INDEX = 0x10, 0x21, 0x22, 0x23
ADDRESS_INDICES = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
REFERENCES = (0x11, 0x12, 0x13, 0x14)
BLOCKS = {0x03: 2, 0x04: 4, 0x09: 0, 0x0A: 1, EXPRESSION: 0}  # the size of their length
_SIZES = {  # 0 is a LEB
    form: size
    for size, forms in {
        0: (0x0D, 0x0F, 0x1A, 0x1B, 0x22, 0x23),
        1: (0x0B, 0x0C, 0x11, 0x25, 0x29),
        2: (0x05, 0x12, 0x26, 0x2A),
        3: (0x27, 0x2B),
        4: (0x06, 0x0E, 0x10, 0x13, 0x17, 0x1F, 0x28, 0x2C),
        8: (0x07, 0x14, 0x20),
        16: (0x1E,),
    }.items()
    for form in forms
}
_FLAG_PRESENT = 0x19
_COMPILE_UNIT, _TYPE_UNIT = 1, 2
_ADDRESS_BASE = 0x73


class Abbreviation(NamedTuple):
    tag: int
    has_children: int
    attributes: tuple[tuple[int, int, int], ...]  # name, form, implicit constant


class Attribute(NamedTuple):
    form: int
    start: int
    end: int
    value: Field  # for a block, the constant is where its contents start


class DebugEntry(NamedTuple):
    tag: int
    abbreviation: Abbreviation
    start: int
    attributes: dict[int, Attribute]
    children: list["DebugEntry"]


def read_units(sections: list[DebugSection], edits: Edits) -> Iterator["Unit"]:
    for section in sections:
        cursor = Cursor(section) if section.name == ".debug_info" else None
        while cursor and cursor.at < len(section.data):
            unit = Unit(cursor, sections, edits)
            if unit.entries:
                yield unit


class Unit:
    def __init__(self, cursor: Cursor, sections: list[DebugSection], edits: Edits) -> None:
        self.section, self.start, self.edits = cursor.section, cursor.at, edits
        self.sections = {section.name: section for section in reversed(sections)}
        self.entries: dict[int, DebugEntry] = {}  # by offset
        symbol, length = cursor.field(4)
        self.end = cursor.at + length if symbol == NO_SYMBOL else self.section.labels[symbol]
        self.version = cursor.number(2)
        kind, self.address_size = cursor.data[cursor.at : cursor.at + 2]
        if self.version == 5 and kind == _TYPE_UNIT:
            cursor.at = self.end
            return
        if not 2 <= self.version <= 5 or (self.version == 5 and kind != _COMPILE_UNIT):
            raise UnsupportedError("it is not a plain unit of 32-bit DWARF 2 to 5")
        cursor.at += 2 * (self.version == 5)
        self._read_abbreviations(self.cursor(".debug_abbrev", cursor.field(4)))
        if self.version < 5:
            self.address_size = cursor.byte()
        self.pointer_size = self.address_size if self.version == 2 else 4  # of another entry
        self.list_form = SECTION_OFFSET if self.version >= 4 else DATA4
        self._sizes = _SIZES | {ADDRESS: self.address_size, REFERENCE_ADDRESS: self.pointer_size}
        self.root = self._read_entries(cursor)[0]
        cursor.at = self.end
        if symbol == NO_SYMBOL:
            start = edits.label(self.section, self.start + 4)
            edits.replace(self.section, self.start, self.start + 4, data(4, f"{start}.end-{start}"))
            edits.append(self.section, self.end, f"{start}.end:")

    def cursor(self, name: str, field: Field) -> Cursor:
        """Return a cursor at the place in that section which `field` points to."""
        section = self.sections[name]
        return Cursor(section, section.labels.get(field[0], 0) + field[1])

    def indexed_address(self, index: int) -> Field:
        cursor = self.cursor(".debug_addr", self.root.attributes[_ADDRESS_BASE].value)
        cursor.at += index * self.address_size
        return cursor.field(self.address_size)

    def address(self, attribute: Attribute) -> Field:
        is_index = attribute.form in ADDRESS_INDICES
        return self.indexed_address(attribute.value[1]) if is_index else attribute.value

    def referent(self, attribute: Attribute) -> DebugEntry | None:
        symbol, offset = attribute.value
        if attribute.form not in REFERENCES:
            return None
        return self.entries.get(self.section.labels.get(symbol, self.start) + offset)

    def pin_reference(self, cursor: Cursor, size: int, is_absolute: bool) -> Field:
        """Read the offset of an entry, and make it follow that entry."""
        symbol, offset = field = cursor.field(size)
        if is_absolute and offset and (symbol in self.section.labels or self._starts_info(symbol)):
            text = self.edits.label(self.section, self.section.labels.get(symbol, 0) + offset)
        elif not is_absolute and symbol == NO_SYMBOL:
            text = self.edits.label(self.section, self.start + offset)
            text += "-" + self.edits.label(self.section, self.start)
        else:
            return field
        self.edits.replace(cursor.section, cursor.at - size, cursor.at, data(size, text))
        return field

    def change(self, entry: DebugEntry, changes: Mapping[int, tuple[int, int, str] | None]) -> None:
        """Put a (name, form, text), or nothing, in place of each attribute that `changes` names."""
        attributes = []
        for name, form, constant in entry.abbreviation.attributes:
            if name not in changes:
                attributes.append((name, form, constant))
                continue
            new, old = changes[name], entry.attributes[name]
            self.edits.replace(self.section, old.start, old.end, new[2] if new else "")
            attributes += [(new[0], new[1], 0)] if new else []
        code = self._code_for(entry.abbreviation._replace(attributes=tuple(attributes)))
        end = next(iter(entry.attributes.values())).start
        self.edits.replace(self.section, entry.start, end, data(0, code))

    def delete(self, entry: DebugEntry) -> None:
        self.edits.replace(self.section, entry.start, self._end_of(entry), "")

    def _end_of(self, entry: DebugEntry) -> int:
        end = next(reversed(entry.attributes.values())).end
        end = self._end_of(entry.children[-1]) if entry.children else end
        return end + entry.abbreviation.has_children

    def _starts_info(self, symbol: int) -> bool:
        return symbol != NO_SYMBOL and self.edits.spell((symbol, 0)) == self.section.name

    def _read_abbreviations(self, cursor: Cursor) -> None:
        self._abbreviations: dict[int, Abbreviation] = {}
        while code := cursor.number():
            tag, has_children, attributes = cursor.number(), cursor.byte(), []
            while any(pair := (cursor.number(), cursor.number())):
                attributes.append((*pair, cursor.signed() if pair[1] == IMPLICIT_CONSTANT else 0))
            self._abbreviations[code] = Abbreviation(tag, has_children, tuple(attributes))
        self._codes = {each: code for code, each in self._abbreviations.items()}
        self._table_end = cursor.at - 1

    def _code_for(self, abbreviation: Abbreviation) -> int:
        if abbreviation not in self._codes:
            code = max(self._abbreviations) + next(self.edits.new_codes)
            self._codes[abbreviation] = code
            lines = [data(0, code), data(0, abbreviation.tag), data(1, abbreviation.has_children)]
            for name, form, constant in (*abbreviation.attributes, (0, 0, 0)):
                lines += [data(0, name), data(0, form)]
                lines += [f"\t.sleb128\t{constant}"] * (form == IMPLICIT_CONSTANT)
            self.edits.append(self.sections[".debug_abbrev"], self._table_end, "\n".join(lines))
        return self._codes[abbreviation]

    def _read_entries(self, cursor: Cursor) -> list[DebugEntry]:
        entries = []
        while (start := cursor.at) < self.end and (code := cursor.number()):
            abbreviation, attributes = self._abbreviations[code], {}
            for name, form, constant in abbreviation.attributes:
                at, value = cursor.at, self._read_value(cursor, form, constant)
                attributes[name] = Attribute(form, at, cursor.at, value)
            children = self._read_entries(cursor) if abbreviation.has_children else []
            self.entries[start] = DebugEntry(
                abbreviation.tag, abbreviation, start, attributes, children
            )
            entries.append(self.entries[start])
        return entries

    def _read_value(self, cursor: Cursor, form: int, constant: int) -> Field:
        if form in REFERENCES or form == REFERENCE_ADDRESS:
            return self.pin_reference(cursor, self._sizes[form], form == REFERENCE_ADDRESS)
        if form in self._sizes:
            return cursor.field(self._sizes[form])
        if form in BLOCKS:
            length = cursor.number(BLOCKS[form])
            constant, cursor.at = cursor.at, cursor.at + length
        elif form == STRING:
            cursor.at = cursor.data.index(0, cursor.at) + 1
        elif form not in (IMPLICIT_CONSTANT, _FLAG_PRESENT):
            raise UnsupportedError(f"it has the form {form:#x}")
        return NO_SYMBOL, constant

"""Range lists and location lists: reading them, and writing new ones."""

from typing import NamedTuple

from pysched.dwarf.edits import NO_SYMBOL, Cursor, Field, data
from pysched.dwarf.locations import Expression, LocationReader
from pysched.dwarf.original import UnsupportedError
from pysched.dwarf.units import LOCATION_INDEX, RANGE_INDEX, Attribute, Unit

LOW_PC = 0x11
# The kinds of item in a location list of DWARF 5. A range list has no kind 5.
_END, _BASE_INDEX, _INDICES, _INDEX_LENGTH, _OFFSETS, _, _BASE, _ADDRESSES, _LENGTH = range(9)


class ListItem(NamedTuple):
    start: Field
    end: Field
    expression: Expression = ()


Written = tuple[str, str, Expression]  # an item whose addresses are text


def relative(base: Field, offset: Field) -> Field:
    """A difference of labels is read as its first label, so only a number needs its base."""
    return (base[0], base[1] + offset[1]) if offset[0] == NO_SYMBOL else offset


class ListTable:
    """A unit's location lists if there is a `reader` for their expressions, or else its ranges."""

    def __init__(self, unit: Unit, reader: LocationReader | None = None) -> None:
        self.unit, self.reader = unit, reader
        names = (
            (".debug_loc", ".debug_loclists") if reader else (".debug_ranges", ".debug_rnglists")
        )
        self.name = names[unit.version == 5]
        self._added: dict[str, str] = {}  # the label of each text

    def find(self, attribute: Attribute) -> Cursor:
        if attribute.form not in (LOCATION_INDEX, RANGE_INDEX):
            return self.unit.cursor(self.name, attribute.value)
        table = self.unit.root.attributes[0x8C if self.reader else 0x74].value
        cursor = self.unit.cursor(self.name, table)
        cursor.at += 4 * attribute.value[1]
        return self.unit.cursor(self.name, relative(table, cursor.field(4)))

    def read(self, cursor: Cursor) -> list[ListItem]:
        low_pc = self.unit.root.attributes.get(LOW_PC)
        base, items = self.unit.address(low_pc) if low_pc else (NO_SYMBOL, 0), []
        while bounds := (self._bounds if self.unit.version == 5 else self._pair)(cursor, base):
            if len(bounds) == 1:
                base = bounds[0]
            elif self.reader:
                length = cursor.number(0 if self.unit.version == 5 else 2)
                items.append(
                    ListItem(bounds[0], bounds[1], self.reader.read(cursor, cursor.at + length))
                )
            else:
                items.append(ListItem(bounds[0], bounds[1]))
        return items

    def text(self, items: list[Written]) -> str:
        """Whole addresses, unlike distances, stay right however the linker relaxes the code."""
        address, is_new = data(self.unit.address_size, ""), self.unit.version == 5
        kind = data(1, _ADDRESSES - (not self.reader)) + "\n" if is_new else ""
        lines = [] if is_new or not items else [f"{address}-1", f"{address}0"]
        for start, end, expression in items:
            lines.append(f"{kind}{address}{start}\n{address}{end}")
            if self.reader:
                lines.append(data(0 if is_new else 2, sum(each.size for each in expression)))
                lines += [each.text for each in expression]
        return "\n".join(lines + ([data(1, _END)] if is_new else [f"{address}0"] * 2))

    def add(self, items: list[Written]) -> str:
        """Return the directive that points to a new list."""
        label = f"{self.unit.edits.label(self.unit.section, self.unit.start)}{self.name}"
        return data(4, self._added.setdefault(self.text(items), f"{label}{len(self._added)}"))

    def finish(self) -> None:
        unit, section = self.unit, self.unit.sections.get(self.name)
        lines = [f"{label}:\n{text}" for text, label in self._added.items()]
        if not lines:
            return
        if section and section.data and (unit.version < 5 or 0 in section.fields):
            unit.edits.append(section, len(section.data), "\n".join(lines))
            return
        if unit.version == 5:
            start = next(iter(self._added.values())) + ".table"
            head = [data(4, f"{start}.end-{start}"), f"{start}:", data(2, 5)]
            head += [data(1, unit.address_size), data(1, 0), data(4, 0)]
            lines = [*head, *lines, f"{start}.end:"]
        lines = [f"\t.pushsection\t{self.name}", *lines, "\t.popsection"]
        unit.edits.append(unit.section, unit.end, "\n".join(lines))

    def _pair(self, cursor: Cursor, base: Field) -> tuple[Field, ...]:
        """Return an item's start and end, or a new base, or nothing at the list's end."""
        start, end = cursor.field(self.unit.address_size), cursor.field(self.unit.address_size)
        if start == (NO_SYMBOL, 256**self.unit.address_size - 1):
            return (end,)
        return (
            () if start == end == (NO_SYMBOL, 0) else (relative(base, start), relative(base, end))
        )

    def _bounds(self, cursor: Cursor, base: Field) -> tuple[Field, ...]:
        """The same for DWARF 5."""
        kind = cursor.byte()
        kind += not self.reader and kind > _OFFSETS

        def address() -> Field:
            if kind < _OFFSETS:
                return self.unit.indexed_address(cursor.number())
            return cursor.field(self.unit.address_size)

        if kind in (_BASE_INDEX, _BASE):
            return (address(),)
        if kind in (_INDICES, _ADDRESSES):
            return address(), address()
        if kind in (_INDEX_LENGTH, _LENGTH):
            return (start := address()), relative(start, cursor.field())
        if kind == _OFFSETS:
            return relative(base, cursor.field()), relative(base, cursor.field())
        if kind != _END:
            raise UnsupportedError(f"a list has an item of the kind {kind}")
        return ()

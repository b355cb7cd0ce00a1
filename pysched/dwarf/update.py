"""Bringing up to date whatever the debug data says of code that has changed."""

from collections import defaultdict
from typing import NamedTuple

from pysched.dwarf.address_map import AddressMap, Scope
from pysched.dwarf.debug_sections import DebugSection, read_sections
from pysched.dwarf.edits import Cursor, Edits, data
from pysched.dwarf.lists import LOW_PC, ListItem, ListTable, Written, relative
from pysched.dwarf.locations import Expression, LocationReader, Translator, names_register
from pysched.dwarf.original import Original, UnsupportedError
from pysched.dwarf.units import (
    ADDRESS,
    BLOCKS,
    LOCATION_INDEX,
    Attribute,
    DebugEntry,
    Unit,
    read_units,
)
from pysched.errors import Diagnostic, Location
from pysched.flow.graph import Graph

# Tags and attributes, by the numbers of the DWARF standard and of GNU's extensions.
_ARRAY, _SUBPROGRAM, _CALL_SITES, _POINTERS = 0x01, 0x2E, (0x48, 0x4109), (0x0F, 0x10, 0x42)
_LOCATION, _BYTE_SIZE, _HIGH_PC, _ORIGIN, _FRAME_BASE, _TYPE = 0x02, 0x0B, 0x12, 0x31, 0x40, 0x49
_ENTRY_PC, _RANGES, _RETURN_PC, _CALL_PC, _VIEWS, _ENTRY_VIEW = (
    0x52,
    0x55,
    0x7D,
    0x81,
    0x2137,
    0x2138,
)
_CALL_VALUES = (0x7E, 0x83, 0x84, 0x86, 0x2111, 0x2112, 0x2113, 0x2114)
_BOUNDS = (0x0B, 0x19, 0x22, 0x2F, 0x37, 0x50, 0x51)  # the size of a type, which may be computed
_LONGEST_TYPE = 32  # in qualifiers and typedefs

# These give the offsets of entries as numbers. A debugger does without them.
_INDICES = (".debug_names", ".debug_pub", ".debug_gnu_pub")
_ALWAYS_KEPT = (
    ".debug_line",
    ".debug_line_str",
    ".debug_str",
    ".debug_frame",
    ".debug_gdb_scripts",
)

Changes = dict[int, tuple[int, int, str] | None]


class Revision:
    """What the printer writes in place of the debug data. Make it before any pass runs."""

    def __init__(self, graph: Graph) -> None:
        self._original = Original(graph)
        self.statements: dict[int, bytes] = {}  # their new text
        self.labels: dict[tuple[int, int], bytes] = {}  # by instruction and side
        self.warnings: list[Diagnostic] = []

    def update(self) -> None:
        """Call this once each function knows whether it has changed."""
        program = self._original.graph.program
        sections, edits = read_sections(program), Edits(program)
        dropped = [each for each in sections if each.name.startswith(_INDICES)]
        try:
            self._update_units(sections, edits)
        except (UnsupportedError, LookupError, ValueError, RecursionError) as error:
            cause = error if isinstance(error, UnsupportedError) else "it is malformed"
            message = f"only the line table is kept of the debug data, since {cause}"
            self.warnings.append(Diagnostic("warning", message, Location(program.files[0])))
            dropped = [each for each in sections if each.name not in _ALWAYS_KEPT]
            edits = Edits(program)
        for section in dropped:
            edits.replace(section, 0, len(section.data), "")
        self.statements = edits.finish()

    def _update_units(self, sections: list[DebugSection], edits: Edits) -> None:
        if any(section.name.endswith(".dwo") for section in sections):
            raise UnsupportedError("it is split")
        code = AddressMap(self._original, edits)
        for unit in read_units(sections, edits):
            code.address_size = unit.address_size
            _Updater(unit, code).run()
        self.labels = {key: f"{label}:".encode() for key, label in code.labels.items()}


class _Context(NamedTuple):
    scope: Scope
    kept: list[ListItem]  # the scope's ranges in functions that have not changed
    frame_base: Expression


class _Updater:
    def __init__(self, unit: Unit, code: AddressMap) -> None:
        self.unit, self.code, self.reader = unit, code, LocationReader(unit)
        self.ranges, self.locations = ListTable(unit), ListTable(unit, self.reader)
        self.is_rewritten: dict[int, bool] = {}  # by the offset of a location list
        self.first_change = unit.end

    def run(self) -> None:
        for entry in self.unit.root.children:
            self._visit(entry, _Context({}, [], ()))
        if self.unit.start + self.reader.last_type > self.first_change:
            raise UnsupportedError("its expressions name types that would move")
        self.ranges.finish()
        self.locations.finish()

    def _visit(self, entry: DebugEntry, context: _Context) -> None:
        if entry.tag in _CALL_SITES:
            return self._call_site(entry, context.frame_base)
        changes: Changes = {}
        attributes = entry.attributes
        if _HIGH_PC in attributes or _RANGES in attributes:
            context = self._scope(entry, context, changes)
        for name, attribute in attributes.items():
            if attribute.form in BLOCKS and name == _LOCATION:
                self._single_location(entry, context, changes)
            elif attribute.form in BLOCKS and name == _FRAME_BASE:
                for function in context.scope:
                    tracking = self.code.tracking(function)
                    if new := Translator(
                        tracking, self.code.units, context.frame_base, None
                    ).new_base():
                        changes[name] = name, attribute.form, _block(attribute.form, new)
            elif attribute.form in BLOCKS and name in _BOUNDS:
                is_in_doubt = context.scope or not context.kept
                if names_register(self._expression(attribute)) and is_in_doubt:
                    changes[name] = None
            elif attribute.form in (self.unit.list_form, LOCATION_INDEX) and (
                name in (_LOCATION, _FRAME_BASE) or (name in _BOUNDS and self.unit.version >= 4)
            ):
                self._location_list(entry, name, context.frame_base, changes)
        self._change(entry, changes)
        for child in entry.children:
            self._visit(child, context)

    def _change(self, entry: DebugEntry, changes: Changes) -> None:
        if changes := {name: new for name, new in changes.items() if name in entry.attributes}:
            self.first_change = min(self.first_change, entry.start)
            self.unit.change(entry, changes)

    def _expression(self, attribute: Attribute) -> Expression:
        return self.reader.read(Cursor(self.unit.section, attribute.value[1]), attribute.end)

    def _scope(self, entry: DebugEntry, context: _Context, changes: Changes) -> _Context:
        attributes, unit = entry.attributes, self.unit
        if _RANGES in attributes:
            items = self.ranges.read(self.ranges.find(attributes[_RANGES]))
        else:
            start = unit.address(attributes[LOW_PC])
            items = [ListItem(start, relative(start, unit.address(attributes[_HIGH_PC])))]
        scope, kept = self.code.scope(items)
        if entry.tag == _SUBPROGRAM:  # its instructions stay between its labels
            base = attributes.get(_FRAME_BASE)
            return _Context(
                scope, kept, self._expression(base) if base and base.form in BLOCKS else ()
            )
        if scope:
            ranges = _RANGES, unit.list_form, self.ranges.add(self.code.ranges(scope, kept))
            changes |= dict.fromkeys((LOW_PC, _HIGH_PC, _ENTRY_PC, _ENTRY_VIEW))
            changes[_RANGES if _RANGES in attributes else LOW_PC] = ranges
            function, points = next(iter(scope.items()))
            if _ENTRY_PC in attributes and points and not kept:
                address = self.code.start_of(function, (points & -points).bit_length() - 1)
                changes[_ENTRY_PC] = _ENTRY_PC, ADDRESS, data(unit.address_size, address)
        return _Context(scope, kept, context.frame_base)

    def _size_of(self, entry: DebugEntry | None) -> int | None:
        for _ in range(_LONGEST_TYPE):
            if entry is None or entry.tag == _ARRAY:
                break
            if _BYTE_SIZE in entry.attributes:
                return entry.attributes[_BYTE_SIZE].value[1]
            if entry.tag in _POINTERS:
                return self.unit.address_size
            link = entry.attributes.get(_TYPE) or entry.attributes.get(_ORIGIN)
            entry = self.unit.referent(link) if link else None
        return None

    def _single_location(self, entry: DebugEntry, context: _Context, changes: Changes) -> None:
        """It becomes a list, unless it is still true throughout its scope."""
        expression, size = self._expression(entry.attributes[_LOCATION]), self._size_of(entry)
        found = {}
        for function, scope in context.scope.items():
            everywhere = (1 << len(self.code.tracking(function).instructions)) - 1
            true = self.code.locations(
                function, [(everywhere, expression)], context.frame_base, size
            )
            found[function] = {each: points & scope for each, points in true.items()}
        if any(found[each].get(expression, 0) != scope for each, scope in context.scope.items()):
            items = self.code.as_written(
                [each._replace(expression=expression) for each in context.kept]
            )
            for function, locations in found.items():
                items += self.code.location_items(function, locations)
            changes[_LOCATION] = _LOCATION, self.unit.list_form, self.locations.add(items)

    def _location_list(
        self, entry: DebugEntry, name: int, base: Expression, changes: Changes
    ) -> None:
        cursor = self.locations.find(entry.attributes[name])
        start = cursor.at
        if start not in self.is_rewritten:
            size = None if name == _FRAME_BASE else self._size_of(entry)
            items = self._translated(self.locations.read(cursor), base, size)
            self.is_rewritten[start] = items is not None
            if items is not None:
                self.unit.edits.replace(
                    cursor.section, start, cursor.at, self.locations.text(items)
                )
        if self.is_rewritten[start] and _VIEWS in entry.attributes:  # they lie just before the list
            views = self.locations.find(entry.attributes[_VIEWS])
            self.unit.edits.replace(cursor.section, views.at, start, "")
            changes[_VIEWS] = None

    def _translated(
        self, items: list[ListItem], base: Expression, size: int | None
    ) -> list[Written] | None:
        kept, parts = [], defaultdict(list)
        for item in items:
            found = self.code.points(item)
            kept += [] if found else [item]
            for function, points in found.items():
                parts[function].append((points, item.expression))
        written = self.code.as_written(kept)
        for function, each in parts.items():
            written += self.code.location_items(
                function, self.code.locations(function, each, base, size)
            )
        return written if parts else None

    def _call_site(self, entry: DebugEntry, base: Expression) -> None:
        """Its values are worked out while the callee runs."""
        attributes, code, changes = entry.attributes, self.code, Changes()
        name = next((each for each in (_RETURN_PC, LOW_PC, _CALL_PC) if each in attributes), None)
        values = [
            (
                each,
                {
                    key: self._expression(value)
                    for key, value in each.attributes.items()
                    if key in _CALL_VALUES
                },
            )
            for each in (entry, *entry.children)
        ]
        if name is None:
            return
        place = code.place(self.unit.address(attributes[name])) - 2 * (name != _CALL_PC)
        if (function := code.changed_function(place)) is None:
            return
        tracking = code.tracking(function)
        self.first_change = min(self.first_change, entry.start)
        if (jump := code.original.jump_near(place)) not in tracking.jumps:
            return self.unit.delete(entry)
        first, last = tracking.jumps[jump]
        for name in attributes.keys() & {_RETURN_PC, LOW_PC, _CALL_PC}:
            label = (
                code.label(tracking.instructions[first])
                if name == _CALL_PC
                else code.start_of(function, last + 1)
            )
            changes[name] = name, ADDRESS, data(self.unit.address_size, label)
        translator = Translator(tracking, code.units, base, None)
        for each, expressions in values:
            for name, expression in expressions.items():
                form, changes[name] = each.attributes[name].form, None
                for _, new in translator.translate(expression, 1 << last, None):
                    changes[name] = name, form, _block(form, new)
            if each is not entry and None in changes.values():
                self.unit.delete(each)
            else:
                self._change(each, changes)
            changes = {}


def _block(form: int, expression: Expression) -> str:
    size = data(BLOCKS[form], sum(each.size for each in expression))
    return "\n".join([size, *(each.text for each in expression)])

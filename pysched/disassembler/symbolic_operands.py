"""An object's relocations, as the symbolic operands that an assembler made them from."""

import re
from collections.abc import Iterator
from typing import Literal

from pysched.disassembler.discover import Discovery
from pysched.disassembler.image import Image, ImageRelocation, format_of
from pysched.disassembler.labels import Labels, symbol_text
from pysched.disassembler.text import text_at
from pysched.isa import Macro
from pysched.isa.objects import Relocation as Kind
from pysched.tables.target import Target

_DATA_USES = ("data", "distance", "add", "sub", "set")


class Relocations:
    def __init__(self, target: Target, image: Image) -> None:
        format = format_of(target)
        self.target, self.image, self.low_bits = target, image, format.low_bits
        self.kinds: dict[int, Kind] = {}
        for kind in format.relocations:
            if kind.use is not None:
                self.kinds.setdefault(kind.number, kind)

    def declare(self, number: int, discovery: Discovery) -> None:
        """Tell `discovery` which words of a section are data, and which are not final."""
        for each in self.image.sections[number].relocations:
            kind = self.kinds.get(each.type)
            if kind and _is_data(kind):
                discovery.declare_data(each.offset, each.offset + max(kind.width, 1))
            elif each.name:
                discovery.declare_relocated(each.offset)

    def texts(
        self, number: int, discovery: Discovery, labels: Labels
    ) -> tuple[dict[int, str], dict[int, tuple[str, int]]]:
        """Return by offset the operands, and the whole statements with their sizes."""
        operands, statements = {}, {}
        for each, addend in self._with_addends(number, discovery):
            kind, value = self.kinds.get(each.type), _expression(each, addend, labels)
            if kind and kind.use == "data":
                statements[each.offset] = f".{kind.width}byte\t{value}", kind.width
            elif kind and kind.use and kind.use.startswith("%"):
                operands[each.offset] = f"{kind.use}({value})"
                if kind.part == "both" and (macro := self._macro(number, each, kind, value)):
                    statements[each.offset] = macro
            else:
                operands[each.offset] = value
        return operands, statements

    def _with_addends(
        self, number: int, discovery: Discovery
    ) -> Iterator[tuple[ImageRelocation, int]]:
        """Yield those that can be written. An addend may lie in the word, or be split over two."""
        section = self.image.sections[number]
        waiting: dict[tuple[str, int], list[tuple[ImageRelocation, int]]] = {}
        wholes: dict[tuple[str, int, int], int] = {}
        for each in section.relocations:
            kind, key = self.kinds.get(each.type), (each.name, each.value)
            stored = self._stored(section.data, each, kind, discovery)
            if stored is None:
                continue
            if each.addend is not None:
                yield each, each.addend
            elif kind and (kind.part == "high" or (kind.paired and not each.is_global)):
                waiting.setdefault(key, []).append((each, stored << self.low_bits))
            elif kind and kind.part == "low":
                for high, part in waiting.pop(key, []):
                    wholes[*key, stored] = part + stored
                    yield high, part + stored
                yield each, wholes.get((*key, stored), stored)
            else:
                yield each, stored
        for orphans in waiting.values():
            yield from orphans

    def _stored(
        self, data: bytes, each: ImageRelocation, kind: Kind | None, discovery: Discovery
    ) -> int | None:
        """Return the number in the relocated field, or None if no operand can stand for it."""
        if not each.name:
            return None
        if kind and _is_data(kind):
            field = data[each.offset : each.offset + kind.width]
            order: Literal["big", "little"] = "big" if self.image.big_endian else "little"
            is_plain = kind.use == "data" and len(field) == kind.width > 1
            return int.from_bytes(field, order, signed=True) if is_plain else None
        is_jump, value = discovery.field_at(each.offset) or (False, None)
        if value is None or is_jump:
            return value
        half = 1 << self.low_bits >> 1
        return (value + half) % (2 * half) - half if kind and kind.use and half else None

    def _macro(
        self, number: int, each: ImageRelocation, kind: Kind, value: str
    ) -> tuple[str, int] | None:
        """Return the macro that gives the two instructions that one relocation covers."""
        code, size = self.image.sections[number].data, kind.width
        words = [code[at : at + size] for at in (each.offset, each.offset + size)]
        decoded = "; ".join(text_at(self.target, w, 0, self.image.big_endian) for w in words)
        for macro in self._macros(kind.use or ""):
            names = re.findall(r"\w+", macro.syntax)
            pattern = re.escape("; ".join(macro.steps))
            pattern = re.sub(rf"{kind.use}\\\((\w+)\\\)", r"\\w+", pattern)
            for name in names:
                first, *rest = re.split(rf"\b{name}\b", pattern)
                if rest:
                    pattern = f"{first}(?P<{name}>\\w+)" + f"(?P={name})".join(rest)
            if found := re.fullmatch(pattern, decoded):
                operands = ", ".join(found.groupdict().get(name, value) for name in names)
                return f"{macro.mnemonic}\t{operands}", 2 * size
        return None

    def _macros(self, modifier: str) -> list[Macro]:
        key = f"macros with {modifier}"
        if key not in self.target.derived:
            rows = (row for row in self.target.model.isa.rows if isinstance(row, Macro))
            self.target.derived[key] = [row for row in rows if f"{modifier}(" in "".join(row.steps)]
        macros: list[Macro] = self.target.derived[key]
        return macros


def _is_data(kind: Kind) -> bool:
    return kind.use in _DATA_USES or (kind.use or "").startswith(".")


def _expression(relocation: ImageRelocation, addend: int, labels: Labels) -> str:
    if relocation.section is not None and not relocation.is_global:
        label = labels.at(relocation.section, relocation.value + addend)
        if label:
            return label
    return symbol_text(relocation.name) + (f"{addend:+#x}" if addend else "")

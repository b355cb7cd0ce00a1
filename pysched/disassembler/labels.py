"""Names for places in an image's code: its own symbols, and labels made for jumps."""

import re

from pysched.disassembler.discover import Discovery
from pysched.disassembler.image import Image
from pysched.tables.target import Target

_UNSAFE = re.compile(r"[^\w.$]|^(?=[\d$]|$)|^\.$", re.ASCII)


def symbol_text(name: str) -> str:
    """Return `name`, changed as little as it takes for an assembler to read it as a symbol."""
    return _UNSAFE.sub("_", f".{name[1:]}" if name.startswith("$L") else name)


class Labels:
    """`lines[section][offset]` holds the lines that define the labels of a place."""

    def __init__(self, target: Target, image: Image, surveys: list[Discovery]) -> None:
        self.image, self.surveys = image, surveys
        self.prefix = target.model.isa.syntax.local_prefixes[-1]
        self.lines: list[dict[int, str]] = [{} for _ in image.sections]
        self._names: dict[tuple[int, int], str] = {}
        self._locals: dict[tuple[int, int], str] = {}
        self._taken = {
            symbol_text(each.name)
            for section in image.sections
            for each in section.relocations
            if each.section is None
        }
        symbols = [
            (n, each) for n, section in enumerate(image.sections) for each in section.symbols
        ]
        # Exported names are never the ones to give way.
        for number, symbol in sorted(symbols, key=lambda pair: not pair[1].is_global):
            if not surveys[number].is_inside_instruction(symbol.offset):
                export = ".weak" if symbol.is_weak else ".globl" if symbol.is_global else ""
                self._define(number, symbol.offset, symbol.name, symbol.kind, export)

    def at(self, section: int, offset: int, is_called: bool = False) -> str | None:
        """Return a label for the place, or None if there can be none."""
        size = len(self.image.sections[section].data)
        if not 0 <= offset <= size or self.surveys[section].is_inside_instruction(offset):
            return None
        # In an object, a jump to an exported name would be left to the linker.
        names = self._names if self.image.is_linked else self._locals
        if (section, offset) not in names:
            address = self.image.sections[section].address + offset
            if is_called and self.image.is_linked:
                self._define(section, offset, f"function_{address:x}", "function", "")
            else:
                owner = f"{section}_" if section and not self.image.is_linked else ""
                self._define(section, offset, f"{self.prefix}{owner}{address:x}", "", "")
        return names[section, offset]

    def _define(self, section: int, offset: int, name: str, kind: str, export: str) -> None:
        name = symbol_text(name)
        if name in self._taken:
            name += f".{section}.{offset:x}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._names.setdefault((section, offset), name)
        if not export:
            self._locals.setdefault((section, offset), name)
        text = "\n" if kind else ""
        text += f"\t{export}\t{name}\n" if export else ""
        text += f"\t.type\t{name}, @{kind}\n" if kind else ""
        self.lines[section][offset] = f"{self.lines[section].get(offset, '')}{text}{name}:\n"

"""Reading the bytes of a debug section, and replacing the statements that give them."""

from bisect import bisect_left
from collections import defaultdict
from itertools import count

from pysched.dwarf.debug_sections import DebugSection, statement_text, symbol_name
from pysched.dwarf.original import UnsupportedError
from pysched.program.program import Program

NO_SYMBOL = -1
Field = tuple[int, int]  # a symbol and a constant


class Cursor:
    def __init__(self, section: DebugSection, at: int = 0) -> None:
        self.section, self.data, self.at = section, section.data, at
        if not section.is_readable:
            raise UnsupportedError(f"{section.name} has an unusual directive")

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def number(self, size: int = 0) -> int:
        """Read so many bytes, or else an unsigned LEB."""
        if size:
            self.at += size
            return int.from_bytes(self.data[self.at - size : self.at], "little")
        byte = self.byte()
        return byte if byte < 128 else byte - 128 + (self.number() << 7)

    def signed(self) -> int:
        start, number = self.at, self.number()
        bits = 7 * (self.at - start)
        return number - (number >> bits - 1 << bits)

    def field(self, size: int = 0) -> Field:
        found = self.section.fields.get(self.at)
        number = self.number(size)
        return found or (NO_SYMBOL, number)


def data(size: int, value: object) -> str:
    """Return the directive for so many bytes, or else for an unsigned LEB."""
    return f"\t.{'uleb128' if size == 0 else 'byte' if size == 1 else f'{size}byte'}\t{value}"


class Edits:
    """New text for statements. Offsets are those of the source throughout."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.stem = f"{program.target.model.isa.syntax.local_prefixes[0]}debug"
        while f"{self.stem}.".encode() in program.source:
            self.stem += "_"
        self.new_codes = count(1)  # of abbreviations, whose table units may share
        self._texts: dict[int, str] = {}
        self._labels: dict[int, str] = {}
        self._sequels: dict[int, list[str]] = defaultdict(list)

    def spell(self, field: Field) -> str:
        return symbol_name(self.program, field[0]) + (f"{field[1]:+}" if field[1] else "")

    def source(self, section: DebugSection, start: int, end: int) -> str:
        statements = section.statements[_index(section, start) : _index(section, end)]
        return "\n".join(
            self._texts.get(each) or "\t" + statement_text(self.program, each)
            for each in statements
        )

    def replace(self, section: DebugSection, start: int, end: int, text: str) -> None:
        statements = section.statements[_index(section, start) : _index(section, end)]
        for statement in statements:
            self._texts[statement] = ""
        if text:
            self._texts[statements[0]] = text

    def label(self, section: DebugSection, offset: int) -> str:
        """Return a label that stays in front of what is now at `offset`."""
        statement = section.statements[_index(section, offset)]
        return self._labels.setdefault(statement, f"{self.stem}.{statement}")

    def append(self, section: DebugSection, end: int, text: str) -> None:
        """Add text after the statement that ends at `end`, ahead of any label there."""
        self._sequels[section.statements[_index(section, end) - 1]].append(text)

    def finish(self) -> dict[int, bytes]:
        texts = self._texts
        for statement in (self._labels.keys() | self._sequels.keys()) - texts.keys():
            texts[statement] = "\t" + statement_text(self.program, statement)
        for statement, label in self._labels.items():
            texts[statement] = f"{label}:\n{texts[statement]}"
        for statement, sequels in self._sequels.items():
            texts[statement] = "\n".join([texts[statement], *sequels])
        return {statement: text.encode("latin-1") for statement, text in texts.items()}


def _index(section: DebugSection, offset: int) -> int:
    offsets = section.offsets
    index = bisect_left(offsets, offset)
    if offset != (offsets[index] if index < len(offsets) else len(section.data)):
        raise UnsupportedError(f"one directive in {section.name} gives several fields")
    return index

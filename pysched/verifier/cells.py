"""The words of a file's data that may hold a code address."""

from collections.abc import Hashable

from pysched.verifier.terms import Symbolic
from pysched.verifier.words import Version

Cell = tuple[Hashable, int]  # a stretch of data of known sizes, or else a symbol; and an offset


class Cells:
    """A set of addresses, in which two names for one word of data are the same."""

    def __init__(self, code: Version) -> None:
        self.terms = code.terms
        self.labels: dict[str, Cell] = {}
        self.cells: set[tuple[Cell, int]] = set()  # each with its size
        ends: dict[tuple[int, int], Cell] = {}
        for number, line in enumerate(code.lines):
            part = line.section, line.subsection
            stretch, offset = ends.get(part, (part, 0))
            self.labels |= dict.fromkeys(code.labels_at.get(number, ()), (stretch, offset))
            name, kind = code.sections[line.section]
            is_data = kind != "debug" and not name.startswith((".eh_frame", ".gcc_except_table"))
            for index, value in enumerate(line.values if is_data else ()):
                base = self.terms.split(code.value(value))[0] if value[1] >= 0 else None
                if base and base.op == "symbol" and code.code_named(base):
                    size = line.size // len(line.values)
                    self.cells.add(((stretch, offset + index * size), size))
            if line.kind == "alignment" and line.symbol > 0 and stretch == part:
                ends[part] = stretch, offset + -offset % line.symbol
            elif line.size < 0 or line.parts or line.kind in ("alignment", "origin"):
                ends[part] = number, 0
            else:
                ends[part] = stretch, offset + line.size

    def add(self, address: Symbolic, size: int) -> None:
        self.cells.add((self._cell(address), size))

    def holds_code(self, address: Symbolic, size: int) -> bool:
        return (self._cell(address), size) in self.cells

    def _cell(self, address: Symbolic) -> Cell:
        base, offset = self.terms.split(address)
        stretch, start = self.labels.get(base.detail, (base, 0))
        return stretch, start + offset

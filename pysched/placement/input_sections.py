"""Which functions and objects a linker script can move: those with a section of their own.

An executable does not list its input sections. A link map does; without one, debug data and mapping
symbols can show that functions share a section, and otherwise each is taken to have its own.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pysched.disassembler.executable import Executable, FunctionExtent
from pysched.disassembler.linked_names import DataObject, LinkedNames, compiled_ranges
from pysched.errors import Location, PyschedError
from pysched.profiling.survey import is_cold_part

CODE_PREFIXES = (".text", ".text.startup", ".text.hot")
DATA_PREFIXES = (
    ".data", ".rodata", ".bss", ".sdata", ".srodata", ".sbss",
    ".data.rel", ".data.rel.local", ".data.rel.ro", ".data.rel.ro.local",
)  # fmt: skip
SLACK = 64  # bytes: a function without a size is taken to reach the next one
_PLAIN_NAME = re.compile(r"[A-Za-z_$.][\w$.]*", re.ASCII)  # one that means itself in a script
_MAP_LINES = (
    re.compile(r"^ (?P<name>\.\S+)\s+0x(?P<at>[\da-f]+) +0x(?P<size>[\da-f]+) +\S", re.M),  # GNU ld
    re.compile(r"^ *(?P<at>[\da-f]+) +[\da-f]+ +(?P<size>[\da-f]+) +\d+ .*:\((?P<name>.+)\)", re.M),
)


class InputSection(NamedTuple):
    address: int
    size: int
    name: str


class InputSections:
    def __init__(self, image: Executable, names: LinkedNames, data: bytes) -> None:
        self.image, self.names, self.data = image, names, data
        self.listed: list[InputSection] = []
        self.shared: set[int] = set()  # the addresses of functions that are known to share one
        self.is_certain = False

    def read_map(self, text: str, name: str) -> None:
        text = text.rpartition("Linker script and memory map")[2]
        found = (
            InputSection(int(each["at"], 16), int(each["size"], 16), each["name"])
            for pattern in _MAP_LINES
            for each in pattern.finditer(text)
        )
        self.listed = sorted(
            each for each in found if each.size and not each.name.startswith((".debug", ".comment"))
        )
        if not self.listed or any(each.address >> 64 or each.size >> 32 for each in self.listed):
            advice = "GNU ld and lld write one with -Map=FILE"
            raise PyschedError("this is not a link map", Location(name), help=advice)
        for start, end, names in self.image.functions:
            section = self._holder(start)
            # A label that a script defines may lie in no input section, but the entry cannot.
            if (
                end > section.address + section.size + SLACK
                if section
                else start == self.image.entry
            ):
                cause = f"this is not the map of {self.image.name}: it has no room for {names[0]}"
                raise PyschedError(cause, Location(name))
        self.is_certain = True

    def look_for_sharing(self) -> None:
        starts, marks = [each.address for each in self.image.functions], self.names.code_marks
        for start, end in compiled_ranges(self.data, self.image.name):
            inside = starts[bisect_left(starts, start) : bisect_left(starts, end)]
            self.shared.update(inside if len(inside) > 1 else ())
        for earlier, start in pairwise(starts) if marks else ():
            self.shared.update(() if start in marks else (earlier, start))
        self.is_certain = bool(marks)

    def of_function(self, function: FunctionExtent) -> InputSection | None:
        """Return its section, if that is named after it."""
        if function.address in self.shared or is_cold_part(function):
            return None
        size = function.end - function.address
        return self._own(function.address, size, function.names, CODE_PREFIXES)

    def of_object(self, data: DataObject) -> InputSection | None:
        return self._own(data.address, data.size, data.names, DATA_PREFIXES)

    def _own(
        self, address: int, size: int, names: Sequence[str], prefixes: Sequence[str]
    ) -> InputSection | None:
        if not (choices := section_names(names, prefixes)):
            return None
        section = self._holder(address) if self.listed else InputSection(address, size, choices[0])
        return section if section and section.name in choices else None

    def _holder(self, address: int) -> InputSection | None:
        index = bisect_right(self.listed, address, key=lambda each: each.address) - 1
        is_inside = index >= 0 and address < self.listed[index].address + self.listed[index].size
        return self.listed[index] if is_inside else None


def plain_names(names: Iterable[str]) -> list[str]:
    return list(filter(_PLAIN_NAME.fullmatch, names))


def section_names(names: Iterable[str], prefixes: Sequence[str]) -> list[str]:
    """Return what a compiler may call the section of a thing with these names."""
    return [f"{prefix}.{name}" for name in plain_names(names) for prefix in prefixes]

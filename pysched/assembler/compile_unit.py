"""The least `.debug_info` through which a debugger finds the line table of hand-written code."""

import os
import struct

from pysched import __version__
from pysched.assembler.dwarf_files import FileTable
from pysched.assembler.sections import Sections

# One entry without children: its line table, ranges, name, folder, producer and language.
_ABBREVIATIONS = bytes.fromhex("011100 1006 5506 0308 1b08 2508 1305 0000 00")
_ASSEMBLY = 0x8001


def write_compile_unit(sections: Sections, files: FileTable, ranges: list[tuple[int, int]]) -> None:
    """`ranges` has the first and last label of each section with lines."""
    unit = sections.unit
    word, order = unit.format.bits // 8, ">" if unit.format.is_big_endian else "<"
    sections.add(sections.named(".debug_abbrev"), _ABBREVIATIONS)
    abbreviations = unit.label(len(_ABBREVIATIONS))
    sections.add(sections.named(".debug_ranges", alignment=2 * word), b"")
    range_list = unit.label()
    unit.write(b"\xff" * word + bytes(word))  # the addresses that follow count from zero
    for label in (label for pair in ranges for label in pair):
        unit.write(bytes(word))
        unit.refer(word, word, label)
    unit.write(bytes(2 * word))
    sections.add(sections.named(".debug_info"), bytes(4))
    start = unit.label()
    unit.write(struct.pack(order + "H4xBB8x", 3, word, 1))
    unit.refer(14, 4, abbreviations)
    unit.refer(8, 4, unit.start_of(sections.named(".debug_line").index))
    unit.refer(4, 4, range_list)
    first = files.entries[min(files.entries)]
    name = os.path.join(files.folders[first.folder], first.name)
    unit.write(b"\0".join((name, os.getcwdb(), f"pysched {__version__}".encode(), b"")))
    unit.write(struct.pack(order + "H", _ASSEMBLY))
    unit.store_length(start)

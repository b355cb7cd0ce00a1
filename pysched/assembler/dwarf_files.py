"""The DWARF that names source files: the line table's head, and a unit for hand-written code."""

import os
import struct
from typing import NamedTuple

from pysched import __version__
from pysched.assembler.dwarf_lines import SPECIAL_OPCODES, LineProgram
from pysched.assembler.sections import Sections
from pysched.isa.encodings import leb

_OPERAND_COUNTS = bytes((0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1))
_PATH, _FOLDER, _CHECKSUM = b"\1\x1f", b"\2\x0f", b"\5\x1e"  # each content with its form
_MOST_FILES = 1 << 20
# One entry without children: its line table, ranges, name, folder, producer and language.
_ABBREVIATIONS = bytes.fromhex("011100 1006 5506 0308 1b08 2508 1305 0000 00")
_ASSEMBLY = 0x8001


class File(NamedTuple):
    name: bytes
    folder: int
    checksum: bytes


class FileTable:
    def __init__(self) -> None:
        self.version = 3
        self.entries: dict[int, File] = {}
        self.folders: list[bytes] = [b""]  # the first is where the compiler ran

    def add(self, number: int, names: list[bytes], checksum: str) -> None:
        """Obey `.file number "folder" "name" md5 checksum`. Raises ValueError."""
        if not 0 <= number < _MOST_FILES:
            raise ValueError(f"the file number {number} is out of range")
        folder, name = names if len(names) == 2 else os.path.split(names[0])
        if number == 0:
            self.version = 5
            self.folders[0] = names[0] if len(names) == 2 else os.getcwdb()
            inner, name = os.path.split(names[-1])
            folder = inner or folder
        folder = folder.rstrip(b"/") or folder
        if folder and folder not in self.folders:
            self.folders.append(folder)
        digest = int(checksum, 0).to_bytes(16, "big") if 0 < len(checksum) <= 34 else b""
        entry = File(name, self.folders.index(folder) if folder else 0, digest)
        if self.entries.setdefault(number, entry).name != name:
            raise ValueError(f"the file number {number} is already taken")


def write_line_table(sections: Sections, files: FileTable, lines: LineProgram) -> None:
    unit = sections.unit
    highest = max(lines.highest_file, *files.entries, 0)
    for number in range(1, highest + 1):
        if number not in files.entries:
            raise unit.error(f"no `.file` gives the file number {number}")
    order = ">" if unit.format.is_big_endian else "<"
    table = sections.named(".debug_line")
    sections.add(table, bytes(4))
    start = unit.label()
    unit.write(struct.pack(order + "H", files.version))
    unit.write(bytes((unit.format.bits // 8, 0)) if files.version >= 5 else b"")
    unit.write(bytes(4))
    head = unit.label()
    unit.write(b"\1\1\1" if files.version >= 4 else b"\1\1")
    unit.write(struct.pack("bBB", *SPECIAL_OPCODES) + _OPERAND_COUNTS)
    entries = [files.entries[number] for number in range(1, highest + 1)]
    if files.version >= 5:
        first = files.entries.get(0, entries[0] if entries else File(b"", 0, b""))
        _write_lists(sections, files.folders, [first, *entries])
    else:
        unit.write(b"".join(_mapped(sections, each) + b"\0" for each in files.folders[1:]) + b"\0")
        unit.write(b"".join(each.name + b"\0" + leb(each.folder) + b"\0\0" for each in entries))
        unit.write(b"\0")
    unit.store_length(head)
    lines.write_program()
    unit.store_length(start)


def _mapped(sections: Sections, folder: bytes) -> bytes:
    for old, new in sections.unit.format.prefix_maps:
        if folder.startswith(old):
            return new + folder[len(old) :] or b"."  # an empty name would end its list
    return folder


def _write_lists(sections: Sections, folders: list[bytes], entries: list[File]) -> None:
    unit = sections.unit
    table = sections.all[unit.section]
    strings = sections.named(".debug_line_str", flags=0x30, entry_size=1)

    def write_string(text: bytes) -> None:
        sections.add(strings, text + b"\0")
        label = unit.label(len(text) + 1)
        sections.add(table, bytes(4))
        unit.refer(4, 4, label)

    unit.write(b"\1" + _PATH + leb(len(folders)))
    for folder in folders:
        write_string(_mapped(sections, folder or os.getcwdb()))
    has_checksums = any(each.checksum for each in entries)
    columns = [_PATH, _FOLDER, _CHECKSUM][: 2 + has_checksums]
    unit.write(leb(len(columns)) + b"".join(columns) + leb(len(entries)))
    for each in entries:
        write_string(each.name)
        unit.write(leb(each.folder) + each.checksum.ljust(16 * has_checksums, b"\0"))


def write_compile_unit(sections: Sections, files: FileTable, ranges: list[tuple[int, int]]) -> None:
    """Write the least `.debug_info` through which a debugger finds the line table.

    `ranges` has the first and last label of each section with lines.
    """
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
    name = os.path.join(_mapped(sections, files.folders[first.folder]), first.name)
    unit.write(
        b"\0".join((name, _mapped(sections, os.getcwdb()), f"pysched {__version__}".encode(), b""))
    )
    unit.write(struct.pack(order + "H", _ASSEMBLY))
    unit.store_length(start)

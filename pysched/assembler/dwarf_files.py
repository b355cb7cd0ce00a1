"""The DWARF that names source files: the line table's head, and a unit for hand-written code."""

import os
import struct

from pysched import __version__
from pysched.assembler.dwarf_lines import SPECIAL_OPCODES, LineProgram
from pysched.assembler.sections import Sections
from pysched.hints import NamedTuple
from pysched.isa.encodings import leb

_OPERAND_COUNTS = bytes((0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1))
_PATH, _FOLDER, _CHECKSUM = b"\1\x1f", b"\2\x0f", b"\5\x1e"  # each content with its form
_MOST_FILES = 1 << 20
PRODUCER = f"pysched {__version__}"
_ASSEMBLY = 0x8001
_UNIT, _FUNCTION, _UNKNOWN_TYPE = 1, 2, 3  # abbreviation codes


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
    """Write the `.debug_info` through which a debugger finds the line table and the functions.

    `ranges` has the first and last label of each section with lines. The version is always 3, since
    later ones hold sizes as LEB128, which older linkers cannot correct.
    """
    unit, functions = sections.unit, sections.unit.functions()
    word, order = unit.format.bits // 8, ">" if unit.format.is_big_endian else "<"
    info, abbreviations = sections.named(".debug_info"), sections.named(".debug_abbrev")
    has_globals = any(is_global for _, is_global, *_ in functions)

    def refer(width: int, label: int, addend: int = 0) -> None:
        sections.add(info, bytes(width))
        unit.refer(width, width, label, addend=addend)

    def write_string(text: bytes) -> None:
        sections.add(sections.named(".debug_str", flags=0x30, entry_size=1), text + b"\0")
        refer(4, unit.label(len(text) + 1))

    sections.add(abbreviations, b"")
    layout = unit.label()
    unit.write(_abbreviations(len(ranges) > 1, bool(functions), has_globals))
    _write_address_table(sections, ranges, unit.start_of(info.index))
    sections.add(info, bytes(4))
    start = unit.label()
    unit.write(struct.pack(order + "H", 3))
    refer(4, layout)
    unit.write(bytes((word, _UNIT)))
    refer(4, unit.start_of(sections.named(".debug_line").index))
    if len(ranges) > 1:
        refer(4, _write_range_list(sections, ranges))
    for label in ranges[0] if len(ranges) == 1 else ():
        refer(word, label)
    first = files.entries[min(files.entries)]
    write_string(os.path.join(_mapped(sections, files.folders[first.folder]), first.name))
    write_string(_mapped(sections, os.getcwdb()))
    write_string(PRODUCER.encode())
    unit.write(struct.pack(order + "H", _ASSEMBLY))
    # Each function names the entry after them all, for a result of unknown type.
    fixed = (
        30 + (4 if len(ranges) > 1 else 2 * word) + len(functions) * (5 + has_globals + 2 * word)
    )
    places = (leb(fixed + len(functions) * size) for size in range(1, 10))
    unknown_type = next(place for size, place in enumerate(places, 1) if len(place) == size)
    for name, is_global, label, end, offset in functions:
        unit.write(bytes((_FUNCTION,)))
        write_string(name.encode())
        unit.write(bytes((is_global,)) * has_globals + unknown_type)
        refer(word, label)
        refer(word, end, offset)
    unit.write(bytes((_UNKNOWN_TYPE, 0)) if functions else b"")
    unit.store_length(start)


def _abbreviations(is_scattered: bool, has_functions: bool, has_globals: bool) -> bytes:
    """Each has a code, a tag, whether it has children, and pairs of an attribute and a form."""
    bounds = "1101 1201"
    code = "5506" if is_scattered else bounds
    text = f"{_UNIT:02} 11 {has_functions:02} 1006 {code} 030e 1b0e 250e 1305 0000"
    if has_functions:
        text += f"{_FUNCTION:02} 2e 00 030e {'3f0c' * has_globals} 4915 {bounds} 0000"
        text += f"{_UNKNOWN_TYPE:02} 3b 00 0000"
    return bytes.fromhex(text + "00")


def _write_address_table(sections: Sections, ranges: list[tuple[int, int]], info: int) -> None:
    unit = sections.unit
    word, order = unit.format.bits // 8, ">" if unit.format.is_big_endian else "<"
    sections.add(sections.named(".debug_aranges", alignment=2 * word), bytes(4))
    start = unit.label()
    unit.write(struct.pack(order + "H4xB5x", 2, word))
    unit.refer(10, 4, info)
    for first, last in ranges:
        unit.write(bytes(2 * word))
        unit.refer(2 * word, word, first)
        unit.refer(word, word, last, first)
    unit.write(bytes(2 * word))
    unit.store_length(start)


def _write_range_list(sections: Sections, ranges: list[tuple[int, int]]) -> int:
    unit, word = sections.unit, sections.unit.format.bits // 8
    sections.add(sections.named(".debug_ranges", alignment=2 * word), b"")
    start = unit.label()
    unit.write(b"\xff" * word + bytes(word))  # the addresses that follow count from zero
    for label in (label for pair in ranges for label in pair):
        unit.write(bytes(word))
        unit.refer(word, word, label)
    unit.write(bytes(2 * word))
    return start

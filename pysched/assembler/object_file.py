"""What `pysched.assemble` returns."""

import struct
from functools import cached_property

from pysched.assembler.elf_writer import ElfFile
from pysched.errors import Diagnostic
from pysched.hints import NamedTuple

_KINDS = {0: "none", 1: "object", 2: "function", 3: "section", 4: "file", 6: "thread", 10: "ifunc"}
_BINDINGS = {0: "local", 1: "global", 2: "weak", 10: "unique"}
ABSOLUTE, COMMON = "*ABS*", "*COM*"


class ObjectSection(NamedTuple):
    name: str
    data: bytes  # empty for one like .bss, which holds only zeros
    size: int
    alignment: int
    type: int  # these two as in ELF
    flags: int
    address: int = 0  # in an image


class ObjectSymbol(NamedTuple):
    name: str
    section: str | None  # None if it is undefined; `*ABS*` or `*COM*` if it is in none
    value: int  # its offset in the section, or its address in an image
    size: int
    kind: str
    binding: str


class ObjectRelocation(NamedTuple):
    section: str
    offset: int
    type: str
    symbol: str  # a section's name stands for its start
    addend: int  # in full, even where the file keeps it in the instruction


class ObjectFile:
    """An assembled file. `data`, or `bytes(it)`, is what goes to disk."""

    def __init__(self, elf: ElfFile, warnings: list[Diagnostic]) -> None:
        self._elf = elf
        self.warnings = warnings
        self.data = b""
        self.placed: tuple[list[ObjectSection], list[ObjectSymbol]] | None = None  # of an image

    def __bytes__(self) -> bytes:
        return self.data

    def __repr__(self) -> str:
        return f"<ObjectFile of {len(self.data)} bytes>"

    def __getstate__(self) -> dict[str, object]:
        lists = {name: getattr(self, name) for name in ("sections", "symbols", "relocations")}
        return {**vars(self), **lists, "_elf": None}

    @cached_property
    def sections(self) -> dict[str, ObjectSection]:
        """By name; of several with one name, the first."""
        listed = self.placed[0] if self.placed else list_sections(self._elf)
        found: dict[str, ObjectSection] = {}
        for section in listed:
            found.setdefault(section.name, section)
        return found

    @cached_property
    def symbols(self) -> dict[str, ObjectSymbol]:
        """By name, without those of sections and files."""
        listed = self.placed[1] if self.placed else [each for each, _ in list_symbols(self._elf)]
        return {each.name: each for each in listed[1:] if each.kind not in ("section", "file")}

    @cached_property
    def relocations(self) -> list[ObjectRelocation]:
        """In the file's order. An image has none left."""
        elf, symbols = self._elf, list_symbols(self._elf)
        return [
            ObjectRelocation(
                elf.sections[section].name, offset, elf.format.relocations[kind].name,
                symbols[symbol][0].name, addend,
            )
            for section, offset, kind, symbol, addend, _ in elf.relocator.listed()
            if not self.placed
        ]  # fmt: skip


def list_sections(elf: ElfFile) -> list[ObjectSection]:
    return [
        ObjectSection(each.name, data, *elf.unit.measure(each.index), each.type, each.flags)
        for each, data in zip(elf.sections, elf.contents, strict=True)
    ]


def list_symbols(elf: ElfFile) -> list[tuple[ObjectSymbol, int | None]]:
    """Return the symbol table, each entry with the index of its section if it has one."""
    indices = {number: index for index, number in enumerate(elf.numbers)}
    listed = []
    layout = elf.order + ("IBBHQQ" if elf.word == 8 else "IIIBBH")
    for position, (start, *fields) in enumerate(struct.iter_unpack(layout, elf.symbols)):
        info, _, number, value, size = fields if elf.word == 8 else fields[2:] + fields[:2]
        section = {0xFFF1: ABSOLUTE, 0xFFF2: COMMON}.get(number)
        if number == 0xFFFF:
            (number,) = struct.unpack_from(elf.order + "I", elf.large_numbers, 4 * position)
        index = None if section else indices.get(number)
        section = section if index is None else elf.sections[index].name
        name = elf.names[start : elf.names.index(0, start)].decode(errors="surrogateescape")
        name = section or "" if info & 15 == 3 else name
        symbol = ObjectSymbol(name, section, value, size, _KINDS[info & 15], _BINDINGS[info >> 4])
        listed.append((symbol, index))
    return listed

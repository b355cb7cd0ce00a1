"""An ELF file's headers. pyelftools takes as long to import as a large file takes to read here."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from typing import Any, Literal, NamedTuple

from pysched.disassembler import ELF
from pysched.disassembler.elf_tables import ElfSymbol, read_symbols, string_at
from pysched.errors import Location, PyschedError

ET_REL, ET_EXEC = 1, 2
SHT_PROGBITS, SHT_SYMTAB, SHT_RELA, SHT_REL, SHT_DYNSYM = 1, 2, 4, 9, 11
SHF_ALLOC, SHF_EXECINSTR = 2, 4
SHN_UNDEF, SHN_ABS, SHN_COMMON, SHN_XINDEX = 0, 0xFFF1, 0xFFF2, 0xFFFF
PT_LOAD, PT_INTERP = 1, 3
PF_X, PF_W = 1, 2


class SectionEntry(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int


class SegmentEntry(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    load_address: int
    file_size: int
    size: int


class ElfHeaders:
    """Where the file is damaged, it raises ValueError."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(ELF) or data[4:6] not in (b"\1\1", b"\1\2", b"\2\1", b"\2\2"):
            raise ValueError("its header gives no word size and byte order")
        self.data, self.bits, self.is_big_endian = data, 32 * data[4], data[5] == 2
        self.order: Literal["big", "little"] = "big" if self.is_big_endian else "little"
        (header,) = self._records("HH4xAAAI2xHHHHH", 16, 1, 0)
        self.type, self.machine, self.entry, segments, sections, self.flags, *rest = header
        self._segment_table = segments, rest[1], rest[0]
        self._section_table = sections, rest[3], rest[2], rest[4]

    @cached_property
    def sections(self) -> list[SectionEntry]:
        offset, count, stride, names_at = self._section_table
        if not offset:
            return []
        layout = "IIAAAAII"
        (first,) = self._records(layout, offset, 1, stride)  # it holds numbers that are too large
        records = self._records(layout, offset, count or first[5], stride)
        names_at = first[6] if names_at == SHN_XINDEX else names_at
        if records and names_at >= len(records):
            raise ValueError("its sections have no names")
        names = self.contents(*records[names_at][4:6]) if records else b""
        make = tuple.__new__  # there may be two sections for each function
        return [make(SectionEntry, (string_at(names, each[0]), *each[1:])) for each in records]

    @cached_property
    def segments(self) -> list[SegmentEntry]:
        if self.bits == 64:
            return [SegmentEntry(*each) for each in self._records("IIAAAAA", *self._segment_table)]
        records = self._records("IAAAAAI", *self._segment_table)
        return [SegmentEntry(kind, flags, *rest) for kind, *rest, flags in records]

    @cached_property
    def symbols(self) -> list[ElfSymbol]:
        return self.read_table(SHT_SYMTAB)

    def read_table(self, kind: int) -> list[ElfSymbol]:
        for table in self.sections:
            if table.type == kind:
                entries = self.contents(table.offset, table.size)
                return read_symbols(
                    entries, self.names_in(table), self.bits // 8, self.is_big_endian
                )
        return []

    def names_in(self, table: SectionEntry) -> bytes:
        names = self.section(table.link)
        return self.contents(names.offset, names.size)

    def section(self, index: int) -> SectionEntry:
        if index >= len(self.sections):
            raise ValueError(f"it has no section {index}")
        return self.sections[index]

    def contents(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise ValueError("its contents run past its end")
        return self.data[offset : offset + size]

    def machine_name(self) -> str:
        """Return the likes of `EM_MIPS`."""
        from elftools.elf.enums import ENUM_E_MACHINE

        names = (name for name, number in ENUM_E_MACHINE.items() if number == self.machine)
        return next(names, f"machine {self.machine}")

    def _records(self, layout: str, offset: int, count: int, stride: int) -> list[Any]:
        """In `layout`, `A` is an address. With no `stride`, the records are packed."""
        layout = "<>"[self.is_big_endian] + layout.replace("A", "Q" if self.bits == 64 else "I")
        size = struct.calcsize(layout)
        if count and 0 < stride < size:
            raise ValueError("its headers are too short")
        table = self.contents(offset, count * (stride or size)) if count else b""
        return list(struct.iter_unpack(f"{layout}{max(stride - size, 0)}x", table))


@contextmanager
def opened(data: bytes, name: str) -> Iterator[ElfHeaders]:
    try:
        yield ElfHeaders(data)
    except ValueError as error:
        raise _damaged(name, error) from None


@contextmanager
def opened_in_full(data: bytes, name: str) -> Iterator[Any]:
    """Give pyelftools' view, which has the debug data too."""
    from elftools.elf.elffile import ELFFile

    try:
        yield ELFFile(BytesIO(data))
    except Exception as error:  # it lets all kinds through when an offset or an index is wrong
        raise _damaged(name, error) from None


def _damaged(name: str, error: Exception) -> PyschedError:
    return PyschedError(f"the ELF file is damaged: {error}", Location(name))

"""Writing a relocatable ELF file."""

import struct
from collections.abc import Iterator

from pysched.assembler.encode import Walker
from pysched.assembler.relocations import Relocator
from pysched.assembler.sections import ALLOCATED, GROUPED, NO_BITS, SectionHeader, Sections
from pysched.hints import NamedTuple

_SYMBOLS, _STRINGS, _RELA, _REL, _GROUP, _LARGE_NUMBERS = 2, 3, 4, 9, 17, 18
_NAMES_SECTION = 0x40  # the flag for a section whose `info` is another
_COMPRESSED, _ZLIB = 0x800, 1
_MOST_SECTIONS = 0xFF00


class _Listed(NamedTuple):
    """A section as the file has it. `size` counts only where there are no bytes."""

    name: str
    type: int
    data: bytes
    alignment: int = 1
    entry_size: int = 0
    link: int = 0
    info: int = 0
    flags: int = 0
    size: int = 0


class ElfFile:
    """Numbers the sections and symbols when it is made."""

    def __init__(self, sections: Sections, walker: Walker, source_names: list[bytes]) -> None:
        self.sections, self.walker, self.format = sections.all, walker, sections.unit.format
        self.unit = unit = sections.unit
        self.groups: dict[str, list[SectionHeader]] = {}
        for section in self.sections:
            if section.group:
                self.groups.setdefault(section.group, []).append(section)
        self.signatures = [
            unit.signature(name, members[0].index) for name, members in self.groups.items()
        ]
        self.contents = walker.settle()
        self.relocator = Relocator(unit, self.contents)
        self.numbers, self.end = [], len(self.groups) + 1
        for section in self.sections:
            self.numbers.append(self.end)
            self.end += 2 if self.relocator.count_in(section.index) else 1
        tables = walker.symbol_table(source_names, self.numbers)
        self.symbols, self.names, self.large_numbers, self.local_count = tables
        self.relocations = self.relocator.tables()
        self.order = ">" if self.format.is_big_endian else "<"
        self.word = self.format.bits // 8

    def __bytes__(self) -> bytes:
        word, letter = self.word, "Q" if self.word == 8 else "I"
        layout = struct.Struct(self.order + f"II4{letter}II2{letter}")
        head = struct.Struct(self.order + f"16sHHI3{letter}I6H")
        listed = list(self._listed())
        names = "".join([each.name + "\0" for each in listed]).encode(errors="surrogateescape")
        listed.append(_Listed(".shstrtab", _STRINGS, b"\0" + names + b".shstrtab\0"))
        count = len(listed) + 1
        is_large = count >= _MOST_SECTIONS
        headers = [layout.pack(0, 0, 0, 0, 0, count * is_large, (count - 1) * is_large, 0, 0, 0)]
        pieces, offset, name_at = [b""], head.size, 1
        for _, type, data, alignment, entry_size, link, info, flags, size in listed:
            padding = -offset % min(alignment, 64)
            offset += padding
            pieces += bytes(padding), data
            size = size if type == NO_BITS else len(data)
            if size >> 8 * word:
                raise self.unit.error(
                    f"a section of {size} bytes does not fit in the address space"
                )
            fields = type, flags, 0, offset, size, link, info, alignment, entry_size
            headers.append(layout.pack(name_at, *fields))
            offset += len(data)
            name_at = names.find(b"\0", name_at - 1) + 2
        pieces.append(bytes(-offset % word))
        identity = b"\x7fELF" + bytes((word // 4, 1 + self.format.is_big_endian, 1))
        pieces[0] = head.pack(
            identity, 1, self.format.machine, 1, 0, 0, offset + len(pieces[-1]),
            self.format.elf_flags, head.size, 0, 0, layout.size,
            0 if is_large else count, 0xFFFF if is_large else count - 1,
        )  # fmt: skip
        return b"".join(pieces + headers)

    def _listed(self) -> Iterator[_Listed]:
        word, table = self.word, self.end
        for members, signature in zip(self.groups.values(), self.signatures, strict=True):
            symbol = self.walker.symbol_index(signature)
            yield _Listed(".group", _GROUP, self._members(members), 4, 4, table, symbol)
        prefix, kind, entry = (".rela", _RELA, 3) if self.format.has_addends else (".rel", _REL, 2)
        for section, data in zip(self.sections, self.contents, strict=True):
            name, flags, number = section.name, section.flags, self.numbers[section.index]
            size, alignment = self.unit.measure(section.index)
            link = 0 if section.link is None else self.numbers[self.unit.section_of(section.link)]
            listed = _Listed(
                name, section.type, data, alignment, section.entry_size, link, 0, flags, size
            )
            is_debug = name.startswith(".debug_") and not flags & ALLOCATED
            yield self._compressed(listed) if is_debug and self.format.compresses_debug else listed
            if records := self.relocations[section.index]:
                name, flags = prefix + name, _NAMES_SECTION | flags & GROUPED
                yield _Listed(name, kind, records, word, entry * word, table, number, flags)
        yield _Listed(
            ".symtab", _SYMBOLS, self.symbols, word, 8 + 2 * word, table + 1, self.local_count
        )
        yield _Listed(".strtab", _STRINGS, self.names)
        if self.large_numbers:
            yield _Listed(".symtab_shndx", _LARGE_NUMBERS, self.large_numbers, 4, 4, table)

    def _compressed(self, section: _Listed) -> _Listed:
        import zlib

        layout = self.order + ("I4xQQ" if self.word == 8 else "III")
        data = struct.pack(layout, _ZLIB, len(section.data), section.alignment)
        data += zlib.compress(section.data)
        if len(data) >= len(section.data):
            return section
        return section._replace(data=data, alignment=self.word, flags=section.flags | _COMPRESSED)

    def _members(self, members: list[SectionHeader]) -> bytes:
        words = [int(members[0].is_comdat)]
        for member in members:
            number = self.numbers[member.index]
            words += [number, number + 1] if self.relocations[member.index] else [number]
        return struct.pack(f"{self.order}{len(words)}I", *words)

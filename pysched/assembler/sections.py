"""The sections of the output, and the directives that name them."""

from functools import lru_cache

from pysched.assembler.state import Assembly

PROGRAM_BITS, NOTE, NO_BITS = 1, 7, 8
WRITABLE, ALLOCATED, EXECUTABLE, MERGED, LINK_ORDER, GROUPED = 1, 2, 4, 0x10, 0x80, 0x200

_LETTERS = {
    "w": WRITABLE, "a": ALLOCATED, "x": EXECUTABLE, "M": MERGED, "S": 0x20, "o": LINK_ORDER,
    "G": GROUPED, "T": 0x400, "R": 0x200000, "e": 0x80000000, "?": 0,
}  # fmt: skip
_TYPES = {
    "progbits": PROGRAM_BITS, "note": NOTE, "nobits": NO_BITS, "init_array": 14, "fini_array": 15,
    "preinit_array": 16,
}  # fmt: skip
_DATA, _CODE = WRITABLE | ALLOCATED, EXECUTABLE | ALLOCATED
_KINDS = {
    "text": (PROGRAM_BITS, _CODE), "init": (PROGRAM_BITS, _CODE), "fini": (PROGRAM_BITS, _CODE),
    "data": (PROGRAM_BITS, _DATA), "data1": (PROGRAM_BITS, _DATA), "bss": (NO_BITS, _DATA),
    "rodata": (PROGRAM_BITS, ALLOCATED), "rodata1": (PROGRAM_BITS, ALLOCATED),
    "tdata": (PROGRAM_BITS, _DATA | 0x400), "tbss": (NO_BITS, _DATA | 0x400),
    "init_array": (14, _DATA), "fini_array": (15, _DATA), "preinit_array": (16, _DATA),
    "noinit": (NO_BITS, _DATA), "persistent": (PROGRAM_BITS, _DATA), "note": (NOTE, 0),
}  # fmt: skip


@lru_cache(maxsize=64)  # a section for each function repeats the same few letters
def _read_flags(letters: str) -> tuple[int, int] | None:
    """Return the flags that quoted `letters` stand for, and how many operands they need."""
    if not letters.startswith('"') or not set(letters.strip('"')) <= _LETTERS.keys():
        return None
    flags = sum({_LETTERS.get(letter, 0) for letter in letters})
    return flags, sum(letter in letters for letter in "MoG")


class SectionHeader:
    __slots__ = ("entry_size", "flags", "group", "index", "is_comdat", "link", "name", "type")

    def __init__(self, name: str, type: int, flags: int, index: int) -> None:
        self.name, self.type, self.flags, self.index = name, type, flags, index
        self.entry_size = 0
        self.group = ""
        self.is_comdat = False
        self.link: int | None = None  # the symbol in the section that it follows


class Sections:
    """What an `ObjectFormat` works with; `unit` has the symbols and the bytes."""

    def __init__(self, unit: Assembly) -> None:
        self.unit = unit
        self.all: list[SectionHeader] = []
        self._by_key: dict[tuple[str, str, str], SectionHeader] = {}
        self._kinds = {**_KINDS, **unit.format.section_kinds}
        self._entered = {".text": ".text", ".data": ".data", ".bss": ".bss"}
        for name in self._entered:
            self.named(name)
        self._entered |= unit.program.target.model.isa.syntax.sections
        unit.enter(0)
        unit.zeros_for = self._zeros_for

    def __contains__(self, name: str) -> bool:
        return (name, "", "") in self._by_key

    def named(
        self, name: str, type: int = 0, flags: int = 0, alignment: int = 1, entry_size: int = 0,
        group: str = "", unique: str = "",
    ) -> SectionHeader:  # fmt: skip
        """Find a section, or add it. Its name may imply a type and flags."""
        section = self._by_key.get((name, group, unique))
        if section is None:
            usual_type, usual_flags = self._usual(name)
            is_family = "." in name[1:]  # such as .data.rel.ro, whose own flags count
            if not (is_family and flags & ~usual_flags & (_DATA | _CODE)):
                flags |= usual_flags
            type = usual_type if usual_type >= 14 and type == PROGRAM_BITS else type or usual_type
            section = SectionHeader(name, type, flags, self.unit.add_section(type, flags))
            section.group = group
            section.entry_size = entry_size or (self.unit.format.bits // 8) * (14 <= type <= 16)
            self._by_key[name, group, unique] = section
            self.all.append(section)
            self.unit.name_section(name, section.index)
            if name == ".eh_frame":
                self.unit.frame_section = section.index
        self.unit.align_section(section.index, alignment)
        return section

    def add(self, section: SectionHeader, data: bytes) -> None:
        """Enter `section`, and add `data` to it."""
        self.unit.enter(section.index)
        self.unit.write(data)

    def change(self, directive: str, operands: str) -> None:
        """Obey a directive that enters a section."""
        unit = self.unit
        if directive == ".subsection":
            unit.enter(unit.section, self._small(operands))
        elif directive in self._entered:
            alignment = unit.format.directive_alignments.get(directive, 1)
            section = self.named(self._entered[directive], alignment=alignment)
            unit.enter(section.index, self._small(operands) if operands else 0)
        elif directive not in (".struct", ".offset"):  # nothing is stored under those
            unit.enter(self._described(operands).index)

    def _described(self, operands: str) -> SectionHeader:
        name, *words = map(str.strip, operands.split(","))
        name = name.strip('"')
        if not name:
            raise self.unit.error("expected the name of a section")
        if not words:
            return self.named(name)
        letters = words.pop(0)
        meaning = _read_flags(letters)
        if meaning is None:
            raise self.unit.error(f'expected flags in quotes, of "{"".join(_LETTERS)}": {letters}')
        flags, needed = meaning
        type = self._type(words.pop(0)[1:].rstrip('"')) if words and words[0][:1] in '@%"' else 0
        if len(words) < needed:
            raise self.unit.error(f"the flags {letters} need more operands")
        entry_size = self._small(words.pop(0)) if flags & MERGED else 0
        link = words.pop(0) if flags & LINK_ORDER else ""
        group = words.pop(0).strip('"') if flags & GROUPED else ""
        is_comdat = words[:1] == ["comdat"]
        if "?" in letters and (current := self.all[self.unit.section]).group:
            flags, group, is_comdat = flags | GROUPED, current.group, current.is_comdat
        unique = words[-1] if "unique" in words else link
        section = self.named(name, type, flags, 1, entry_size, group, unique)
        section.is_comdat = is_comdat
        section.link = self.unit.symbol(link) if link and not link.isdigit() else None
        return section

    def _small(self, text: str) -> int:
        number = self.unit.number(text)
        if not 0 <= number < 1 << 31:
            raise self.unit.error(f"{number} is out of range")
        return number

    def _type(self, word: str) -> int:
        if word[:1].isdigit():
            return self.unit.number(word) & 0xFFFFFFFF
        if word not in _TYPES:
            raise self.unit.error(f"unknown section type `{word}`")
        return _TYPES[word]

    def _usual(self, name: str) -> tuple[int, int]:
        if name.startswith((".debug_", ".zdebug_")):
            return self.unit.format.debug_section_type, 0
        family = name[1:].partition(".")[0]
        is_listed = name[0] == "." and name != ".note.GNU-stack" and family in self._kinds
        return self._kinds[family] if is_listed else (PROGRAM_BITS, 0)

    def _zeros_for(self, size: int) -> int:
        format = self.unit.format
        is_small = format.small_bss and size <= format.small_data > 0
        return self.named(format.small_bss if is_small else ".bss").index

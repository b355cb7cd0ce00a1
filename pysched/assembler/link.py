"""Linking one object by itself, into a flat image."""

from typing import Literal

from pysched.assembler.elf_writer import ElfFile
from pysched.assembler.object_file import (
    ABSOLUTE,
    COMMON,
    ObjectSection,
    list_sections,
    list_symbols,
)
from pysched.assembler.sections import ALLOCATED, EXECUTABLE, NO_BITS, PROGRAM_BITS, WRITABLE
from pysched.errors import AssemblyError, PyschedError
from pysched.isa.objects import FlatImage, Relocation
from pysched.isa.operand_kinds import Immediate

_LARGEST_IMAGE = 1 << 28
_LOADED_TYPES = (PROGRAM_BITS, NO_BITS, 14, 15, 16)


class Linker:
    """Code comes first, then constants, data, small data and zeros."""

    def __init__(self, elf: ElfFile, base: int) -> None:
        self.elf, self.format, self.base = elf, elf.format, base
        self.order: Literal["big", "little"] = "big" if elf.format.is_big_endian else "little"
        self.addresses: dict[int, int] = {}
        self.sections = list_sections(elf)
        self.end = self.zeros_end = base
        self.small_start: int | None = None
        self._place_sections()
        self._place_symbols()
        if not 0 <= base <= self.zeros_end <= 1 << self.format.bits:
            raise PyschedError(f"an image at {base:#x} does not fit in the address space")
        if self.end - base > _LARGEST_IMAGE:
            raise PyschedError("the image is over the limit of 256 MiB")
        self.data = bytearray(self.end - base)
        for index, address in self.addresses.items():
            data = self.sections[index].data
            self.data[address - base : address - base + len(data)] = data
        self._relocate()
        self.sections = [
            self.sections[index]._replace(
                address=at, data=bytes(self.data[at - base :][: len(self.sections[index].data)])
            )
            for index, at in self.addresses.items()
        ]

    def flat(self) -> FlatImage:
        return FlatImage(
            bytes(self.data), self.base, self.zeros_end, self.defined, self.global_pointer
        )

    def _place_sections(self) -> None:
        small = tuple(self.elf.unit.program.target.model.isa.syntax.small_sections)

        def rank(pair: tuple[int, ObjectSection]) -> tuple[bool, ...]:
            section = pair[1]
            is_zeros = section.type == NO_BITS
            is_late = section.name.startswith(small) != is_zeros
            return is_zeros, not section.flags & EXECUTABLE, is_late, section.flags & WRITABLE > 0

        for index, section in sorted(enumerate(self.sections), key=rank):
            if section.flags & ALLOCATED and section.type in _LOADED_TYPES:
                is_first = self.zeros_end == self.base and section.size
                if is_first and self.base % min(section.alignment, 4):
                    message = f"the address {self.base:#x} is not aligned for {section.name}"
                    raise PyschedError(message)
                address = self._take(section.size, section.alignment if section.size else 1)
                self.addresses[index] = address
                self.end = self.zeros_end if section.data else self.end
                if self.small_start is None and section.name.startswith(small):
                    self.small_start = address

    def _take(self, size: int, alignment: int) -> int:
        self.zeros_end += -self.zeros_end % alignment + size
        return self.zeros_end - size

    def _place_symbols(self) -> None:
        self.symbols = []
        for symbol, index in list_symbols(self.elf):
            if symbol.section == COMMON:
                symbol = symbol._replace(
                    section=".bss", value=self._take(symbol.size, symbol.value)
                )
            elif index is not None:
                symbol = symbol._replace(value=self.addresses.get(index, 0) + symbol.value)
            elif symbol.name == self.format.global_pointer and not symbol.section:
                start = self.end if self.small_start is None else self.small_start
                symbol = symbol._replace(section=ABSOLUTE, value=start + self.format.global_bias)
            self.symbols.append(symbol)

    def _relocate(self) -> None:
        records = [each for each in self.elf.relocator.listed() if each[0] in self.addresses]
        self.defined = {each.name: each.value for each in self.symbols if each.section}
        self.global_pointer = self.defined.get(self.format.global_pointer)
        if self.global_pointer is None and self.small_start is not None:
            self.global_pointer = self.small_start + self.format.global_bias
        self.distances: dict[int, int] = {}  # that high parts hold, by their address
        kinds = self.format.relocations
        for section, offset, kind, number, addend, statement in sorted(
            records, key=lambda record: kinds[record[2]].base == "anchor"
        ):
            symbol = self.symbols[number]
            try:
                if number and not symbol.section and symbol.binding != "weak":
                    raise ValueError(f"`{symbol.name}` is not defined, and an image has no linker")
                self._apply(kinds[kind], self.addresses[section] + offset, symbol.value, addend)
            except ValueError as error:
                program = self.elf.unit.program
                place = program.statement_location(statement) if statement >= 0 else None
                raise AssemblyError(str(error), place) from None

    def _apply(self, kind: Relocation, place: int, address: int, addend: int) -> None:
        value = address + addend
        if kind.base == "pc":
            value = self.distances[place] = value - place
        elif kind.base == "anchor" and address in self.distances:
            value = self.distances[address] + addend
        elif kind.base == "gp" and self.global_pointer is not None:
            value -= self.global_pointer
        elif kind.base or kind.use in ("set_leb", "sub_leb"):
            raise ValueError(f"{kind.name} needs a linker")
        if kind.use is None:
            return
        if isinstance(kind.operand, Immediate):
            self._insert(kind, kind.operand, kind.part, place, value)
            if kind.second:
                self._insert(kind, kind.second, "low", place + kind.width, value)
            return
        old, bits = self._read(place, kind.width or 1), 8 * kind.width or 6
        if kind.use in ("add", "sub"):
            value = old + value if kind.use == "add" else old - value
        elif not -1 << bits <= value < 1 << bits and kind.use != "set":
            raise ValueError(f"{value:#x} does not fit in {kind.width} bytes")
        self._write(place, kind.width or 1, old >> bits << bits | value & (1 << bits) - 1)

    def _insert(
        self, kind: Relocation, operand: Immediate, part: str, place: int, value: int
    ) -> None:
        half, size = 1 << self.format.bits - 1, 1 << operand.width
        signed = (value + half) % (2 * half) - half
        if part in ("high", "both"):
            value = (signed + (1 << self.format.low_bits - 1)) >> self.format.low_bits
            reaches = (
                self.format.bits <= operand.width + self.format.low_bits
                or -size <= 2 * value < size
            )
        elif part == "low":
            reaches = True
        elif kind.base:
            reaches = operand.limits[0] <= signed <= operand.limits[1]
        else:  # a jump within the region of the next instruction
            reaches = value % (2 * half) // size == (place + kind.width) // size
        if not reaches or value % operand.multiple:
            raise ValueError(f"the address is out of reach of {kind.name}, or not aligned")
        word = self._read(place, kind.width)
        for source, width, position in operand.pieces:
            mask = (1 << width) - 1
            word = word & ~(mask << position) | (value >> source & mask) << position
        self._write(place, kind.width, word)

    def _read(self, place: int, width: int) -> int:
        return int.from_bytes(self.data[place - self.base : place - self.base + width], self.order)

    def _write(self, place: int, width: int, value: int) -> None:
        self.data[place - self.base : place - self.base + width] = value.to_bytes(width, self.order)

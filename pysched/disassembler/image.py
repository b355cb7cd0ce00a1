"""The code in one object or executable, whatever its file format."""

from collections.abc import Sequence
from typing import NamedTuple

from pysched.disassembler.elf_tables import ImageRelocation, ImageSymbol
from pysched.isa.objects import ObjectFormat
from pysched.tables.formats import object_format
from pysched.tables.target import Target


class CodeSection(NamedTuple):
    name: str  # empty if the file has no sections
    address: int
    data: bytes
    symbols: Sequence[ImageSymbol] = ()
    relocations: Sequence[ImageRelocation] = ()
    entries: Sequence[int] = ()  # offsets at which execution can start
    data_ranges: Sequence[tuple[int, int]] = ()


class Image(NamedTuple):
    name: str
    big_endian: bool
    is_linked: bool  # then its sections have addresses
    sections: Sequence[CodeSection]
    mixes_data: bool = False  # nothing in the format tells code from data
    taken: Sequence[tuple[int, int]] = ()  # each section and offset whose address data holds
    extensions: str = ""  # a directive that switches on those that it names


def format_of(target: Target) -> ObjectFormat:
    """An instruction set that declares none has no relocations, and fits any machine number."""
    return object_format(target) if target.model.isa.object_format else ObjectFormat(target)

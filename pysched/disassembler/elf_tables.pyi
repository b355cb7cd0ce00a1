import re
from collections.abc import Sequence
from typing import Any

MAPPING: re.Pattern[str]
UNTYPED: int
OBJECT: int
FUNCTION: int
FILE: int
LOCAL: int

class ElfSymbol:
    name: str
    value: int
    size: int
    type: int
    binding: int
    section: int

class ImageSymbol:
    name: str
    offset: int
    size: int
    kind: str
    is_global: bool
    is_weak: bool

class ImageRelocation:
    offset: int
    value: int
    type: int
    name: str
    section: int
    addend: int
    has_addend: bool
    is_section: bool
    is_global: bool

def string_at(table: bytes, offset: int) -> str: ...
def read_symbols(table: bytes, names: bytes, width: int, big: bool) -> list[ElfSymbol]: ...
def by_section(symbols: list[ElfSymbol]) -> dict[int, list[ElfSymbol]]: ...
def place_symbols(
    members: list[ElfSymbol], address: int, size: int, is_linked: bool
) -> tuple[list[ImageSymbol], list[tuple[int, int]]]: ...
def read_relocations(
    table: bytes,
    has_addends: bool,
    width: int,
    big: bool,
    symbols: list[ElfSymbol],
    sections: Sequence[Any],
    code: dict[int, int],
    limit: int,
) -> list[ImageRelocation]: ...

"""The files that `.include` and `.incbin` name. Misuse raises ValueError."""

import os
from collections.abc import Callable, Iterable

_LARGEST_FILE = 1 << 28


def find_file(name: str, include_paths: Iterable[str], includer: str) -> str:
    for folder in ("", *include_paths, os.path.dirname(includer)):
        if os.path.isfile(path := os.path.join(folder, name)):
            return path
    raise ValueError(f"cannot find `{name[:80]}`; add its folder with -I")


def embedded_part(
    operands: str, include_paths: Iterable[str], includer: str, number: Callable[[str], int]
) -> tuple[str, int, int]:
    """Return the path, offset and length that `.incbin` takes. `number` reads an expression."""
    if operands.count('"') != 2 or not operands.startswith('"'):
        raise ValueError("expected a file's name in quotes")
    _, name, rest = operands.split('"')
    skip, count = [*map(number, rest.split(",")[1:]), 0, 0][:2]
    path = find_file(name, include_paths, includer)
    size = os.path.getsize(path)
    if skip < 0 or count < 0 or skip + count > size:
        raise ValueError(f"{path} has only {size} bytes")
    if (count or size - skip) > _LARGEST_FILE:
        raise ValueError(f"{path} is over the limit of 256 MiB")
    return path, skip, count or size - skip

"""The rarer directives that store bytes: floating-point numbers, wide integers and files."""

import os
from typing import Literal

from pysched.assembler.state import Assembly
from pysched.isa.encodings import float_bits

_LARGEST_FILE = 1 << 28


def literal_bytes(unit: Assembly, directive: str, operands: str) -> bytes:
    order: Literal["big", "little"] = "big" if unit.format.is_big_endian else "little"
    words = [word.strip() for word in operands.split(",")] if operands else []
    try:
        if directive in (".float", ".single", ".double"):
            width = 8 if directive == ".double" else 4
            return b"".join(float_bits(word, width).to_bytes(width, order) for word in words)
        if directive == ".octa":
            numbers = [int(word, 0) if len(word) > 16 else unit.number(word) for word in words]
            return b"".join(each.to_bytes(16, order, signed=each < 0) for each in numbers)
    except (ValueError, OverflowError):
        raise unit.error(f"`{operands}` does not fit {directive}") from None
    if directive == ".incbin":
        return _file_bytes(unit, operands)
    raise unit.error(f"`{directive}` is not supported")


def _file_bytes(unit: Assembly, operands: str) -> bytes:
    if operands.count('"') != 2 or not operands.startswith('"'):
        raise unit.error("expected a file's name in quotes")
    _, name, rest = operands.split('"')
    skip, count = [*(unit.number(word) for word in rest.split(",")[1:]), 0, 0][:2]
    folders = "", *unit.include_paths, os.path.dirname(unit.location().file)
    path = next(filter(os.path.isfile, (os.path.join(each, name) for each in folders)), None)
    if path is None:
        raise unit.error(f"cannot find `{name}`; add its folder with -I")
    unit.embedded.append(path)
    size = os.path.getsize(path)
    if skip < 0 or count < 0 or skip + count > size:
        raise unit.error(f"{path} has only {size} bytes")
    if (count or size - skip) > _LARGEST_FILE:
        raise unit.error(f"{path} is over the limit of 256 MiB")
    try:
        with open(path, "rb") as file:
            file.seek(skip)
            return file.read(count or size)
    except OSError as error:
        raise unit.error(f"cannot read {path}: {error.strerror}") from None

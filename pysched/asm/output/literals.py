"""The rarer directives that store bytes: floating-point numbers, wide integers and files."""

import os
import struct
from typing import Literal

from pysched.asm.output.unit import Unit

_LARGEST_FILE = 1 << 28


def literal_bytes(unit: Unit, directive: str, operands: str) -> bytes:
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


def float_bits(text: str, width: int) -> int:
    """Return the IEEE 754 bits nearest to `text`. Raises ValueError or OverflowError."""
    from fractions import Fraction

    text = text[2:] if text[:2].lower() in ("0f", "0d", "0e", "0r") else text
    if text.startswith(":"):
        return int(text[1:].ljust(2 * width, "0"), 16)
    sign = text.startswith("-") << 8 * width - 1
    if text.lstrip("+-").lower() in ("nan", "qnan"):
        return sign | (1 << 8 * width - 1) - 1
    number = abs(float(text))
    if number == float("inf") and "inf" not in text.lower():
        raise OverflowError(text)
    if width == 8:
        return sign | int.from_bytes(struct.pack(">d", number), "big")
    bits = int.from_bytes(struct.pack(">f", number), "big")
    if 0 < number < float("inf"):
        # Going through a double may round twice, so the neighbours get a chance.
        exact = abs(Fraction(text))
        nearby = [each for each in (bits, bits - 1, bits + 1) if 0 <= each < 0x7F800000]
        bits = min(nearby, key=lambda each: abs(Fraction(_single(each)) - exact))
    return sign | bits


def _single(bits: int) -> float:
    number: float = struct.unpack(">f", bits.to_bytes(4, "big"))[0]
    return number


def _file_bytes(unit: Unit, operands: str) -> bytes:
    if operands.count('"') != 2 or not operands.startswith('"'):
        raise unit.error("expected a file's name in quotes")
    _, name, rest = operands.split('"')
    skip, count = [*(unit.number(word) for word in rest.split(",")[1:]), 0, 0][:2]
    folders = "", *unit.include_paths, os.path.dirname(unit.location().file)
    path = next(filter(os.path.isfile, (os.path.join(each, name) for each in folders)), None)
    if path is None:
        raise unit.error(f"cannot find `{name}`; add its folder with -I")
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

"""LEB128 numbers, and the sections of build attributes that are made of them."""

from collections.abc import Mapping
from typing import Literal


def leb(number: int, signed: bool = False) -> bytes:
    if 0 <= number < 64:
        return bytes((number,))
    number = number if signed else number & (1 << 64) - 1
    count = (max(number, ~number).bit_length() + signed + 6) // 7 or 1
    return bytes(number >> 7 * n & 127 | (128 if n + 1 < count else 0) for n in range(count))


def attribute_bytes(vendor: str, tags: Mapping[int, int | str], is_big_endian: bool) -> bytes:
    """Return the contents of an attributes section, or nothing if all `tags` are zero."""
    order: Literal["big", "little"] = "big" if is_big_endian else "little"
    body = b"".join(
        leb(tag) + (value.encode() + b"\0" if isinstance(value, str) else leb(value))
        for tag, value in sorted(tags.items())
        if value
    )
    whole = vendor.encode() + b"\0\1" + (len(body) + 5).to_bytes(4, order) + body
    return b"A" + (len(whole) + 4).to_bytes(4, order) + whole if body else b""

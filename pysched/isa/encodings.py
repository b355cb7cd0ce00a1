"""Numbers as object files hold them: LEB128, build attributes and IEEE 754."""

import struct
from collections.abc import Mapping

from pysched.hints import Literal

FLOAT_WIDTHS = {".float16": 2, ".float": 4, ".single": 4, ".double": 8}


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


def base64_bytes(operands: str) -> bytes:
    """Decode a list of quoted strings. Raises ValueError."""
    from base64 import b64decode

    words = [word.strip() for word in operands.split(",")]
    if not all(len(word) > 2 and word[0] == word[-1] == '"' for word in words):
        raise ValueError(operands)
    return b"".join(b64decode(word[1:-1], validate=True) for word in words)


def float_bits(text: str, width: int) -> int:
    """Return the IEEE 754 bits nearest to `text`. Raises ValueError or OverflowError."""
    from fractions import Fraction

    text = text[2:] if text[:2].lower() in ("0f", "0d", "0e", "0r", "0h") else text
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
    layout, infinity = (">f", 0x7F800000) if width == 4 else (">e", 0x7C00)

    def value_of(bits: int) -> Fraction:
        return Fraction(struct.unpack(layout, bits.to_bytes(width, "big"))[0])

    bits = int.from_bytes(struct.pack(layout, number), "big")
    if 0 < number < float("inf"):
        # Going through a double may round twice, so the neighbours get a chance.
        exact = abs(Fraction(text))
        nearby = [each for each in (bits, bits - 1, bits + 1) if 0 <= each < infinity]
        bits = min(nearby, key=lambda each: abs(value_of(each) - exact))
    return sign | bits

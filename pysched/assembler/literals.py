"""The rarer directives that store bytes: floating-point numbers, wide integers and files."""

from typing import Literal

from pysched.assembler.state import Assembly
from pysched.isa.encodings import FLOAT_WIDTHS, base64_bytes, float_bits
from pysched.reader.included import embedded_part


def literal_bytes(unit: Assembly, directive: str, operands: str) -> bytes:
    order: Literal["big", "little"] = "big" if unit.format.is_big_endian else "little"
    words = [word.strip() for word in operands.split(",")] if operands else []
    try:
        if directive == ".base64":
            return base64_bytes(operands)
        if width := FLOAT_WIDTHS.get(directive):
            return b"".join(float_bits(word, width).to_bytes(width, order) for word in words)
        if directive == ".octa":
            numbers = [int(word, 0) if len(word) > 16 else unit.number(word) for word in words]
            return b"".join(each.to_bytes(16, order, signed=each < 0) for each in numbers)
    except (ValueError, OverflowError):
        raise unit.error(f"`{operands[:80]}` does not fit {directive}") from None
    if directive == ".incbin":
        return _file_bytes(unit, operands)
    raise unit.error(f"`{directive}` is not supported")


def _file_bytes(unit: Assembly, operands: str) -> bytes:
    try:
        path, skip, count = embedded_part(
            operands, unit.include_paths, unit.location().file, unit.number
        )
        unit.embedded.append(path)
        with open(path, "rb") as file:
            file.seek(skip)
            return file.read(count)
    except ValueError as error:
        raise unit.error(str(error)) from None
    except OSError as error:
        raise unit.error(f"cannot read {error.filename}: {error.strerror}") from None

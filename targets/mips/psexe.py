"""PlayStation executables."""

import struct

from pysched import PyschedError
from pysched.isa.objects import FlatImage

NAME = "PlayStation executable"
BASE = 0x80010000
_SECTOR, _STACK_TOP = 2048, 0x801FFFF0


def write(image: FlatImage, entry: str | None) -> bytes:
    """The BIOS clears the zeros that follow the image."""
    if entry and entry not in image.symbols:
        raise PyschedError(f"the entry point `{entry}` is not defined")
    names = [entry] if entry else ["_start", "__start", "start", "main"]
    start = next((image.symbols[name] for name in names if name in image.symbols), 0)
    body = image.data + bytes(-len(image.data) % _SECTOR)
    end = image.base + len(body)
    zeros = max(image.end - end + 3, 0) & ~3
    fields = start or image.base, image.global_pointer or 0, image.base, len(body), 0, 0
    header = struct.pack(
        "<8s8x10I", b"PS-X EXE", *fields, end if zeros else 0, zeros, _STACK_TOP, 0
    )
    return header.ljust(_SECTOR, b"\0") + body


def read(data: bytes) -> tuple[int, bytes, int]:
    """Return the base address, the image and the entry point's offset. Raises ValueError."""
    entry, base, size = (int.from_bytes(data[at : at + 4], "little") for at in (0x10, 0x18, 0x1C))
    if len(data) < _SECTOR + size:
        raise ValueError("the file is shorter than its header says")
    # The top three bits choose among views of the same memory.
    return base, data[_SECTOR : _SECTOR + size], (entry - base) % (1 << 29)

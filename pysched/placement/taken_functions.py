"""The functions of a linked program that a pointer may lead to. There may be too many."""

import struct
from collections.abc import Iterator

from pysched.disassembler import ELF
from pysched.disassembler.executable import Executable, FunctionExtent
from pysched.profiling.survey import REACH, Surveyor

LONGEST_HEADER = 64
WORD = 4  # bytes of an address in data, or of the lower half of a longer one


def taken_functions(surveyor: Surveyor) -> list[FunctionExtent]:
    """Return those whose address is in the data, at any alignment, or is made by the code."""
    image, mask = surveyor.image, (1 << surveyor.target.bits) - 1
    made: set[int] = set()
    addends: set[int] = set()
    for survey in map(surveyor.survey, image.functions):
        # The upper part of an address may have waited in memory for its lower.
        made |= survey.numbers | {a + b & mask for a in survey.origins for b in survey.addends}
        addends |= survey.addends
    pieces = list(_between_functions(image))
    data = b"\0".join(piece for _, piece in pieces)
    words = {
        piece[at : at + WORD]
        for address, piece in pieces
        for at in range(-address % WORD, len(piece), WORD)
    }

    def is_taken(address: int) -> bool:
        page = address + REACH // 2 & -REACH  # as a global offset table holds it
        is_paged = address - page in addends and _stored(page) in words
        return address in made or is_paged or _stored(address) in data

    return [function for function in image.functions if is_taken(function.address)]


def _stored(address: int) -> bytes:
    return (address % (1 << 8 * WORD)).to_bytes(WORD, "little")


def _headers_end(data: bytes) -> int:
    """A linker may load the file's own headers, which name its entry and its segments."""
    if not data.startswith(ELF) or len(data) < LONGEST_HEADER:
        return 0
    table, size, count = struct.unpack_from("<28xI10xHH" if data[4] == 1 else "<32xQ14xHH", data)
    return int(table + size * count)


def _between_functions(image: Executable) -> Iterator[tuple[int, bytes]]:
    for start, _, data, _, _ in image.segments:
        done = _headers_end(data)
        for function in image.functions:
            if 0 <= function.address - start < len(data):
                yield start + done, data[done : function.address - start]
                done = function.end - start
        yield start + done, data[done:]

"""A static executable: what to put in memory, and where its functions lie."""

from typing import NamedTuple


class Segment(NamedTuple):
    address: int
    size: int
    data: bytes  # zeros follow
    writable: bool
    executable: bool


class FunctionExtent(NamedTuple):
    address: int
    end: int
    names: tuple[str, ...]


class Executable(NamedTuple):
    name: str
    entry: int
    segments: list[Segment]
    functions: list[FunctionExtent]  # in address order, without overlaps
    files: dict[int, str]  # by a local function's address: the source that it came from
    extensions: str  # a directive that switches on those that it names
    flags: int  # of its ELF header

    def code(self, address: int, end: int) -> bytes:
        """Return what the file holds from `address`, up to `end` or the end of its segment."""
        for start, size, data, _, _ in self.segments:
            if start <= address < start + size:
                return data[address - start : end - start]
        return b""

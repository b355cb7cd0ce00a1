"""A program's functions, blocks and loops, as runs of words."""

from typing import NamedTuple


class Block(NamedTuple):
    label: str
    words: range
    frequency: float  # estimated executions for one call
    successors: dict[int, float]  # blocks of the same function, and how often each follows


class Loop(NamedTuple):
    header: int
    blocks: frozenset[int]
    depth: int


class Function(NamedTuple):
    name: str
    blocks: list[Block]  # in the order of the text; the first is the entry
    loops: list[Loop]

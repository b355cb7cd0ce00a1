from typing import Any, NamedTuple

from pysched.program.program import Program

PlainValue = tuple[Any, ...]

class Part(NamedTuple):
    row: int
    operands: tuple[int, ...]
    position: int
    modifier: int
    value: PlainValue | None

class Line(NamedTuple):
    kind: str
    section: int
    subsection: int
    text: str
    remark: str
    symbol: int
    parts: tuple[Part, ...]
    values: tuple[PlainValue, ...]
    reorders: bool
    modes: int
    is_inline: bool
    size: int  # of data, in bytes; negative if that is not known

class Name(NamedTuple):
    text: str
    line: int
    value: PlainValue | None
    traits: frozenset[str]

def lines_of(program: Program) -> list[Line]: ...
def names_of(program: Program) -> list[Name]: ...
def sections_of(program: Program) -> list[tuple[str, str]]: ...

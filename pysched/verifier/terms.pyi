from collections.abc import Callable
from typing import Any

LEAVES: frozenset[str]
COMPARISONS: frozenset[str]

class OutOfEffort(Exception): ...

class Symbolic:
    op: str
    detail: Any
    args: tuple[Symbolic, ...]
    flags: int
    depth: int

class Terms:
    bits: int
    effort: int
    zero: Symbolic
    operators: dict[str, Callable[[int, int], int]]
    def make(self, op: str, detail: Any, args: tuple[Symbolic, ...]) -> Symbolic: ...
    def number(self, value: int) -> Symbolic: ...
    def split(self, term: Symbolic) -> tuple[Symbolic, int]: ...
    def plus(self, term: Symbolic, amount: int) -> Symbolic: ...
    def binary(self, op: str, left: Symbolic, right: Symbolic) -> Symbolic: ...

def subterms(term: Symbolic) -> list[Symbolic]: ...

from typing import Any, NamedTuple, TypeAlias

Term: TypeAlias = tuple[Any, ...]

FUNCTIONS: dict[str, int]
COMMUTATIVE: frozenset[str]
MEMORY_BYTES: dict[str, int]

class Assignment(NamedTuple):
    place: Term  # ("name", register or "pc") or ("load", address, ("number", bytes))
    value: Term
    condition: Term | None = None

def parse_term(text: str) -> Term: ...
def parse_effect(text: str) -> tuple[Assignment, ...]: ...
def subterms(term: Term) -> list[Term]: ...
def split_operands(syntax: str) -> tuple[tuple[str, bool], ...]: ...

from collections.abc import Mapping

from pysched.isa.expression import Term
from pysched.tables.catalog import Catalog

class TermTable:
    indices: dict[tuple[str, int, int, int], int]
    def __init__(self, catalog: Catalog) -> None: ...
    def formula(self, text: str, variables: Mapping[str, int]) -> int: ...
    def add(self, term: Term, variables: Mapping[str, int], registers: str = ...) -> int: ...

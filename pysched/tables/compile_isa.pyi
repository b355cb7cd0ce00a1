from collections.abc import Mapping

from pysched.isa.expression import Term
from pysched.model import Model
from pysched.tables.catalog import Catalog

def register_set(mask: int) -> dict[str, list[int]]: ...
def padded(values: list[int], limit: str, filler: int = ...) -> list[int]: ...

class TermTable:
    indices: dict[tuple[str, int, int, int], int]
    def __init__(self, catalog: Catalog, first: int = ...) -> None: ...
    def add(self, term: Term, variables: Mapping[str, int], registers: str = ...) -> int: ...
    def formula(self, text: str, variables: Mapping[str, int]) -> int: ...

class FormTable:
    rules: bytearray
    forms: bytearray
    steps: bytearray
    templates: bytearray
    aliases: bytearray
    vocabularies: list[dict[int, int]]
    first_form: list[int]
    def __init__(self, model: Model, catalog: Catalog, terms: TermTable) -> None: ...

def compile_rows(
    model: Model, catalog: Catalog, terms: TermTable, forms: FormTable
) -> bytearray: ...

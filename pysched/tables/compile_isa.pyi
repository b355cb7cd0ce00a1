from collections.abc import Iterable, Mapping, Sized

from pysched.errors import Location
from pysched.isa.expression import Term
from pysched.model import Model
from pysched.tables.catalog import Catalog, Struct

def mask_of(bits: Iterable[int]) -> int: ...
def register_set(mask: int) -> dict[str, list[int]]: ...
def padded(values: list[int], limit: str, filler: int = ...) -> list[int]: ...
def check_limit(what: str, items: Sized, location: Location | None = None) -> None: ...

class TermTable:
    indices: dict[tuple[str, int, int, int], int]
    def __init__(self, catalog: Catalog, first: int = ...) -> None: ...
    def add(self, term: Term, variables: Mapping[str, int], registers: str = ...) -> int: ...
    def formula(self, text: str, variables: Mapping[str, int]) -> int: ...

class FormTable:
    rules: list[Struct]
    forms: bytearray
    steps: bytearray
    templates: bytearray
    patterns: list[Struct]
    vocabularies: list[dict[int, int]]
    first_form: list[int]
    def __init__(self, model: Model, catalog: Catalog, terms: TermTable) -> None: ...

def compile_rows(
    model: Model, catalog: Catalog, terms: TermTable, forms: FormTable
) -> list[Struct]: ...

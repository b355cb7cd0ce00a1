from pysched.model import Model
from pysched.tables.catalog import Catalog, Struct
from pysched.tables.compile_terms import TermTable

class FormTable:
    rules: list[Struct]
    forms: bytearray
    steps: bytearray
    templates: bytearray
    patterns: list[Struct]
    vocabularies: list[dict[int, int]]
    first_form: list[int]
    def __init__(self, model: Model, catalog: Catalog, terms: TermTable) -> None: ...

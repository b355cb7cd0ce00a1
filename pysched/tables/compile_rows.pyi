from collections.abc import Mapping

from pysched.isa import Op
from pysched.model import Model
from pysched.tables.catalog import Catalog, Struct
from pysched.tables.compile_forms import FormTable
from pysched.tables.compile_terms import TermTable

def compile_rows(
    model: Model, catalog: Catalog, terms: TermTable, forms: FormTable, timing_of: Mapping[Op, int]
) -> list[Struct]: ...

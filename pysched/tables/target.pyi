from collections.abc import Iterable, Sequence, Sized
from typing import Any

from pysched.errors import Location
from pysched.model import Model
from pysched.tables.catalog import Catalog

FLAGS: dict[str, int]
LIMITS: dict[str, int]
SYMBOL_SHIFTS: dict[str, int]
SLOTS: dict[str, int]

def check_limit(what: str, items: Sized, location: Location | None = None) -> None: ...
def mask_of(bits: Iterable[int]) -> int: ...

class Target:
    model: Model
    catalog: Catalog
    derived: dict[str, Any]
    bits: int
    delay_slots: int
    def __init__(self, model: Model, catalog: Catalog, tables: dict[str, Any]) -> None: ...
    def timed(self, model: Model, catalog: Catalog, tables: dict[str, Any]) -> Target: ...
    @property
    def name(self) -> str: ...
    def row(self, index: int) -> dict[str, Any]: ...
    def timing(self, row: int) -> dict[str, Any]: ...

class Formula:
    def __init__(
        self, target: Target, terms: list[tuple[str, int, int, int]], root: int
    ) -> None: ...
    def __call__(self, values: Sequence[object]) -> int: ...

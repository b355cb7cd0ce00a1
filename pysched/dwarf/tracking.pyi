from collections.abc import Collection

from pysched.dwarf.original import Original, Values
from pysched.flow.graph import Graph

BEFORE_PADDING: int
BEFORE: int
AFTER: int
CONSTANT: int

class Tracking:
    graph: Graph
    values: Values
    columns_with: dict[int, dict[int, int]]
    joins_ahead: dict[int, dict[int, int]]
    stand_ins: dict[int | None, int]
    instructions: list[int]
    calls: int
    checks: int
    jumps: dict[int, tuple[int, int]]
    holders: list[dict[tuple[int, int, int | None], int]]
    def __init__(
        self, original: Original, function: int, registers: Collection[int], keeps_all: bool
    ) -> None: ...
    def between(self, start: int, end: int) -> int: ...
    def name_at(self, point: int, unit: int) -> int: ...
    def no_store_lost(self, offset: int | None, size: int | None) -> int: ...
    def memory_in_step(self, offset: int | None, size: int) -> int: ...

def keeps_all_registers(original: Original) -> bool: ...

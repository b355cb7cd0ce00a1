from collections.abc import Callable, Iterable

from pysched.errors import Location
from pysched.flow.graph import Graph
from pysched.program.program import Program
from pysched.timing.path import Path

class MachineCode(Path):
    instructions: list[int]
    entries: list[tuple[int, int]]
    spans: dict[int, range]
    def lines(self, place_of: Callable[[Location], str]) -> list[tuple[int, str, str]]: ...
    def unknown(self) -> list[int]: ...

def straight_line(program: Program) -> MachineCode: ...
def code_of(graph: Graph, blocks: Iterable[int]) -> MachineCode: ...

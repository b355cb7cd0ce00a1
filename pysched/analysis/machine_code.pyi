from collections.abc import Callable, Iterable

from pysched.analysis.results import Step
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

class Timeline:
    clock: int
    calls: int
    def __init__(self, path: Path, lines: list[tuple[int, str, str]], repeats: bool) -> None: ...
    def copy(self) -> Timeline: ...
    def run(self, first: int, end: int, describe: bool = True) -> list[Step]: ...

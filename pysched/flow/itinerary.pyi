from pysched.flow.graph import Graph
from pysched.tables.target import Target

IDLE: int
WORK: int
ACCESS: int
BRANCH: int
JUMP: int
EXIT: int

def source_itinerary(graph: Graph, number: int) -> list[tuple[int, int, object, int | None]]: ...
def code_itinerary(
    target: Target, code: bytes, address: int
) -> list[tuple[int, int, object, int | None]]: ...
def source_file(graph: Graph) -> str: ...

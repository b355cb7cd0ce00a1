from pysched.dwarf.update import Revision
from pysched.flow.graph import Graph

def has_debug_info(graph: Graph) -> bool: ...
def print_graph(
    graph: Graph, lists_source: bool = False, revision: Revision | None = None
) -> bytes: ...

from pysched.flow.graph import Graph

class Context:
    graph: Graph
    level: int
    nop_size: int
    def figures(self, is_open: bool = False) -> tuple[float, int, int]: ...

from pysched.flow.graph import Graph

class Context:
    graph: Graph
    level: int
    def figures(self, is_open: bool = False) -> tuple[float, int, int]: ...
    def has_short_jumps(self) -> bool: ...

from pysched.flow.graph import Graph
from pysched.program.program import Program

def build_graph(program: Program) -> Graph: ...

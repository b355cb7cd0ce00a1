from pysched.program.program import Program

class Graph:
    trusts_compiler: bool
    program: Program
    block_count: int
    function_count: int
    def function_name(self, function: int) -> str: ...
    def function_of(self, statement: int) -> int | None: ...
    def restriction(self, function: int) -> str: ...

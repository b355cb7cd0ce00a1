from pysched.errors import Location
from pysched.tables.target import Target

class Program:
    is_compiler_output: bool
    target: Target
    source: bytes
    files: list[str]
    statement_count: int
    instruction_count: int
    symbol_count: int
    def statement_location(self, statement: int) -> Location: ...
    def location(self, instruction: int) -> Location: ...
    def source_text(self, instruction: int) -> str: ...

from pysched.errors import Location
from pysched.tables.target import Target

class Program:
    target: Target
    source: bytes
    files: list[str]
    statement_count: int
    instruction_count: int
    symbol_count: int
    @property
    def is_compiler_output(self) -> bool: ...
    def statement_location(self, statement: int) -> Location: ...
    def location(self, instruction: int) -> Location: ...
    def source_text(self, instruction: int) -> str: ...

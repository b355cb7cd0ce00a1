from pysched.program.program import Program

class DebugSection:
    name: str
    data: bytearray
    fields: dict[int, tuple[int, int]]
    labels: dict[int, int]
    statements: list[int]
    offsets: list[int]
    is_readable: bool

def read_sections(program: Program) -> list[DebugSection]: ...
def symbol_name(program: Program, symbol: int) -> str: ...
def statement_text(program: Program, statement: int) -> str: ...

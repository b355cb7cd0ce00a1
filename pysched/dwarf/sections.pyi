from pysched.program.program import Program

class Section:
    name: str
    data: bytearray
    fields: dict[int, tuple[int, int]]
    labels: dict[int, int]
    statements: list[int]
    offsets: list[int]
    is_readable: bool

def read_sections(program: Program) -> list[Section]: ...
def symbol_name(program: Program, symbol: int) -> str: ...
def statement_text(program: Program, statement: int) -> str: ...

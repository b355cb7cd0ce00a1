SPECIAL_OPCODES: tuple[int, int, int]

class LineProgram:
    count: int
    highest_file: int
    def write_program(self) -> None: ...
    def ranges(self) -> list[tuple[int, int]]: ...

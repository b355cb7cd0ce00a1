from collections.abc import Collection

from pysched.program.program import Program

def open_stretches(program: Program, pragmas: Collection[int] | None) -> None: ...

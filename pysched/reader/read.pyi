from collections.abc import Callable, Iterable, Mapping

from pysched.program.program import Program
from pysched.tables.target import Target

def read(
    target: Target,
    source: bytes,
    name: str,
    include_paths: Iterable[str] = (),
    symbols: Mapping[str, int] | None = None,
    modes: str = "",
    small_data: int = 0,
    expander: Callable[[str, str, int, int], str] | None = None,
) -> Program: ...

from pysched.profiling.locality import Excerpt
from pysched.tables.target import Target

class FetchPath:
    def __init__(
        self, target: Target, ranges: list[tuple[int, int, int] | None], path: list[Excerpt]
    ) -> None: ...
    def misses(
        self, addresses: list[int]
    ) -> tuple[float, list[float], dict[tuple[int, int], float]]: ...

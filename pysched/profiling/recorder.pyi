class Recorder:
    def __init__(
        self, functions: list[tuple[int, int]], objects: list[tuple[int, int]], cache_size: int
    ) -> None: ...
    def finish(
        self,
    ) -> tuple[
        list[tuple[int, int, int, int]],
        list[tuple[int, int, int]],
        list[tuple[float, list[int], list[int]]],
        list[tuple[int, int, int, int]],
        list[tuple[int, int, int, int]],
    ]: ...

from pysched.placement.fetches import FetchPath

class Annealer:
    def __init__(
        self,
        path: FetchPath,
        pieces: list[tuple[int, int, bool]],
        hot: int,
        pinned: int,
        start: int,
    ) -> None: ...
    def best_order(self) -> list[int]: ...

from typing import Any

FLAGS: dict[str, int]
LIMITS: dict[str, int]

class Descriptor:
    text: str
    branches: bool
    def __init__(
        self,
        text: str,
        written: int = 0,
        flags: str = "",
        latency: int = 1,
        guard: int = 0,
        base: int = -1,
        bytes: int = 0,
    ) -> None: ...

class VirtualCode:
    slots: int
    def __init__(
        self,
        instructions: list[Any],
        bank_of: bytearray,
        units: int,
        labels: int,
        banks: list[tuple[list[int], list[int]]],
    ) -> None: ...
    def written(self) -> set[int]: ...
    def listing(self, names: list[str]) -> list[tuple[int | None, Any]]: ...

def tidy(code: VirtualCode) -> int | None: ...

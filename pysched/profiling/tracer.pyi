from collections.abc import Callable

from pysched.profiling.emulator import Emulator
from pysched.profiling.interpreter import Interpreter
from pysched.profiling.playback import Playback
from pysched.profiling.recorder import Recorder
from pysched.reader.decoder import Decoder
from pysched.tables.target import Target

PENALTIES: tuple[str, ...]
MEMORY: int
PATIENCE: int

class RunTracer:
    instructions: int
    failure: BaseException | None
    met_limit: bool
    recorder: Recorder | None
    met_stranger: bool
    def __init__(
        self,
        target: Target,
        machine: Emulator | Playback,
        interpreter: Interpreter | None,
        limit: int,
        report: Callable[[int, int], object] | None,
    ) -> None: ...
    @property
    def hook(self) -> int: ...
    @property
    def address(self) -> int: ...
    @property
    def last_address(self) -> int | None: ...
    def counts(self) -> list[tuple[int, int, bool, int, int, int]]: ...
    def events(self) -> tuple[list[tuple[int, int, int, int, int, int]], ...]: ...

def branch_addresses(decoder: Decoder, code: bytes, address: int) -> list[int]: ...

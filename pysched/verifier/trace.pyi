from pysched.verifier.context import Facts, Setting
from pysched.verifier.terms import Symbolic
from pysched.verifier.words import Word

FIRST_SLOT: int
Position = Word | tuple[Word, Symbolic | None, int] | None

class Trace:
    context: Setting
    side: int
    steps: int
    progress: int
    word: Word
    ending: str
    subject: Symbolic
    successors: list[Position]
    def __init__(self, context: Setting, side: int, facts: Facts) -> None: ...
    def run(self, position: Position, most_steps: int = ...) -> None: ...
    def go_on(self, way: int, most_steps: int) -> None: ...
    def read(self, unit: int) -> Symbolic: ...
    def has_written(self, unit: int) -> bool: ...
    def ordered_events(self) -> list[Symbolic | tuple[Symbolic, ...]]: ...

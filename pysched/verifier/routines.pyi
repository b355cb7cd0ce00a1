from pysched.verifier.rules import AbiUnits, Rules
from pysched.verifier.terms import Terms
from pysched.verifier.words import Version, Word

BEFORE: int
AFTER: int
SIDES: tuple[int, int]

class Routine:
    title: str
    entries: tuple[Word, Word]
    rules: Rules
    terms: Terms
    labels: list[str]
    reached: tuple[set[Word], set[Word]]
    size: int
    has_same_branches: bool

class Routines:
    codes: tuple[Version, Version]
    convention: AbiUnits
    missing: list[tuple[str, Word]]
    has_promises: bool
    by_entry: dict[Word, Routine]
    def __init__(self, before: Version, after: Version, rules: Rules) -> None: ...
    def discard(self) -> None: ...
    def switches(self) -> list[tuple[list[Routine], Routine]]: ...
    def passed(self) -> list[int]: ...
    def seen_at_exit(self, routine: Routine) -> list[int]: ...
    def function_at(self, side: int, word: Word) -> Word | None: ...

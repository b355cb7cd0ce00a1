from pysched.errors import Location
from pysched.program.program import Program
from pysched.verifier.effects import Effect

class Word:
    effect: Effect | None
    destination: Word | None
    number: int
    text: str
    link: int | None
    uses: list[int]
    defs: list[int]
    is_jump: bool
    is_conditional: bool
    is_indirect: bool

class Version:
    program: Program
    file: Location
    word_at: dict[str, Word]
    def location(self, word: Word) -> Location: ...
    def slots_of(self, jump: Word) -> tuple[list[Word], Word | None]: ...

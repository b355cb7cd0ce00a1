from pysched.verifier.routines import Routine
from pysched.verifier.words import Word

class Aligner:
    refuted: set[tuple[Word, Word] | tuple[Word, int, int, int]]
    def __init__(self, routine: Routine) -> None: ...

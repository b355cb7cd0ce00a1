from pysched.verifier.routines import Routine

class Aligner:
    refuted: set[object]
    def __init__(self, routine: Routine, is_thorough: bool, joins_afresh: bool) -> None: ...

from pysched.errors import Diagnostic
from pysched.verifier.hazard_finder import HazardFinder
from pysched.verifier.routines import Routines
from pysched.verifier.words import Word

def changed_delays(
    routines: Routines, finders: list[HazardFinder]
) -> list[tuple[Diagnostic, Word]]: ...

from pysched.errors import Diagnostic
from pysched.verifier.routines import Routines
from pysched.verifier.words import Word

def forbidden_registers(routines: Routines) -> list[tuple[Diagnostic, Word | None]]: ...

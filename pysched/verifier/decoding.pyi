from pysched.program.program import Program
from pysched.verifier.effects import Effects
from pysched.verifier.words import Version

def version_of(program: Program, effects: Effects) -> Version: ...

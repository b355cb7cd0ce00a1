from pysched.verifier.context import Facts, Setting
from pysched.verifier.terms import Symbolic
from pysched.verifier.trace import Position, Trace
from pysched.verifier.words import Word

Pair = tuple[Position, Position]
# A branch of AFTER with its twin, or with a register of each version and the bits that they share.
_Guess = tuple[Word, Word] | tuple[Word, int, int, int]

class CutPoint:
    context: Setting
    starts: Pair
    facts: tuple[Facts, ...]
    parent: CutPoint | None
    traces: tuple[Trace, ...]
    is_mismatched: bool
    is_alone: bool
    guesses: dict[_Guess, tuple[Symbolic, Symbolic]]

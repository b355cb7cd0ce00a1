from pysched.verifier.context import Facts, Setting
from pysched.verifier.terms import Symbolic
from pysched.verifier.trace import Position, Trace

Pair = tuple[Position, Position]

class CutPoint:
    context: Setting
    starts: Pair
    facts: tuple[Facts, ...]
    parent: CutPoint | None
    traces: tuple[Trace, ...]
    is_mismatched: bool
    is_alone: bool
    guesses: dict[object, tuple[Symbolic, Symbolic]]

"""The vertices of the graph in which both files run in step."""

from pysched.verifier.context import Facts, Setting
from pysched.verifier.deduction import Invariant
from pysched.verifier.routines import BEFORE
from pysched.verifier.terms import Symbolic
from pysched.verifier.trace import Position, Trace
from pysched.verifier.words import Word

Pair = tuple[Position, Position]
# A branch of AFTER with its twin, or with a register of each version and the bits that they share.
Guess = tuple[Word, Word] | tuple[Word, int, int, int]


class CutPoint:
    """A pair of places that both versions reach after the same decisions."""

    def __init__(
        self,
        context: Setting,
        starts: Pair,
        facts: tuple[Facts, ...],
        parent: "CutPoint | None",
    ) -> None:
        self.context = context
        self.starts = starts
        self.facts = facts
        self.parent = parent  # on a short path from the entry
        self.traces: tuple[Trace, ...] = ()
        self.successors: list[CutPoint] = []
        self.predecessors: list[CutPoint] = []
        self.is_exit = False
        self.is_mismatched = False  # the two end in different kinds of decision
        self.is_abandoned = False  # its successors are left out, so nothing is proved
        self.is_queued = False
        # The rest is for a product that has an Aligner.
        self.invariant: Invariant = ()
        self.changes = 0  # to the invariant
        self.waits = 0  # how many points in a row have led here without a step of BEFORE
        self.is_settled = False  # the two conditions need not be the same
        self.skipped: list[Word] = []  # the branches that BEFORE has run through
        self.guesses: dict[Guess, tuple[Symbolic, Symbolic]] = {}  # what its successors rely on

    @property
    def is_alone(self) -> bool:
        """Whether BEFORE waits while AFTER takes a branch."""
        return self.traces[BEFORE].ending == "pause"

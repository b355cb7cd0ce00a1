"""The vertices of the graph in which both files run in step."""

from collections.abc import Hashable, Mapping, Set
from typing import NamedTuple

from pysched.verifier.context import Facts, Setting
from pysched.verifier.terms import Symbolic
from pysched.verifier.trace import Position, Trace
from pysched.verifier.words import Word

Pair = tuple[Position, Position]
Guess = tuple["CutPoint", Symbolic]  # a key of that point's `guesses`


class Known(NamedTuple):
    """The number that a value has in the case being followed, provided that `guesses` hold."""

    number: int
    guesses: frozenset[Guess] = frozenset()


class Counters(NamedTuple):
    """One case of a loop that is being run through: the numbers in its controlling registers."""

    header: Word
    body: Set[Word]
    case: Hashable  # tells the entries into the loop, and their starting values, apart
    registers: tuple[Mapping[int, Known], Mapping[int, Known]]
    is_fresh: bool  # only BEFORE's have been chosen, and AFTER's are still to be worked out

    @property
    def key(self) -> Hashable:
        numbers = tuple((unit, known.number) for unit, known in self.registers[0].items())
        return self.header, self.case, numbers, self.is_fresh

    def meet(self, other: "Counters") -> "Counters":
        ours, theirs = (
            {
                unit: Known(known.number, known.guesses | more[unit].guesses)
                for unit, known in some.items()
                if unit in more and more[unit].number == known.number
            }
            for some, more in zip(self.registers, other.registers, strict=True)
        )
        return self._replace(registers=(ours, theirs))


class CutPoint:
    """A pair of places that both versions reach after the same decisions."""

    def __init__(
        self,
        context: Setting,
        starts: Pair,
        facts: tuple[Facts, ...],
        counters: Counters | None,
        parent: "CutPoint | None",
    ) -> None:
        self.context = context
        self.starts = starts
        self.facts = facts
        self.counters = counters
        self.parent = parent  # on a short path from the entry
        self.traces: tuple[Trace, ...] = ()
        self.successors: list[CutPoint] = []
        self.predecessors: list[CutPoint] = []
        self.is_exit = False
        self.is_mismatched = False  # the two end in different kinds of decision
        self.is_abandoned = False  # its successors are left out, so nothing is proved
        self.is_queued = False
        self.is_bounded = False  # it stands for only some of the values of a loop's counters
        self.guesses: dict[
            Symbolic, tuple[Symbolic, Symbolic]
        ] = {}  # equalities that hold here, it seems
        self.decided: set[tuple[Word, int]] = set()  # AFTER's branches that a case settled, and how
        self.relies_on: set[Guess] = set()

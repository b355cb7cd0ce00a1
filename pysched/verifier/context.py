"""What is known about a routine as a whole, and at the start of each trace of it."""

from collections.abc import Mapping
from typing import NamedTuple

from pysched.verifier.memory import Memory
from pysched.verifier.routines import Routine, Routines
from pysched.verifier.rules import Units
from pysched.verifier.terms import Symbolic


class Facts(NamedTuple):
    """What holds on every path to a place."""

    constants: Mapping[int, Symbolic]  # registers whose values have no leaves
    strays: frozenset[int]  # registers that point into the frame on some paths
    has_leaked: bool  # a pointer into the frame may be anywhere by now
    bases: tuple[int, ...]  # under "noalias", the base pointers that each register may come from

    def meet(self, other: "Facts", context: "Setting") -> "Facts":
        shared = {unit: t for unit, t in self.constants.items() if other.constants.get(unit) is t}
        lost = [
            unit
            for facts in (self, other)
            for unit, term in facts.constants.items()
            if unit not in shared and context.terms.frame_offset(term) is not None
        ]
        strays = self.strays.union(other.strays, lost)
        bases = tuple(ours | theirs for ours, theirs in zip(self.bases, other.bases, strict=True))
        return Facts(shared, strays, self.has_leaked or other.has_leaked, bases)


class Setting:
    """What all the traces of one routine share.

    An access is known to be in the frame only through one of the `anchors`. Any choice of them is
    sound, but the proof needs one under which both files agree on what is known.
    """

    def __init__(
        self, routines: Routines, routine: Routine, anchors: Units, is_reshaped: bool = False
    ) -> None:
        self.anchors = anchors
        self.is_reshaped = is_reshaped  # loops may have been unrolled, and their arithmetic merged
        self.routines = routines
        self.routine = routine
        self.convention = routines.convention
        self.terms = routines.codes[0].terms
        self.exposed = self.convention.stack | routine.rules.reserve  # to a handler, at any time
        self.zeros = routines.codes[0].effects.zeros
        self.memory = Memory(routines.codes[0], routine.rules.memory)
        self.saves: set[tuple[int, int]] | None = None  # the slots of saves, if the frame escapes
        # Private slots that are followed like registers, each with a number after theirs.
        self.slot_units: dict[tuple[int, int], int] = {}
        self.lasting: set[tuple[int, int]] = set()  # those that no callee sees or changes
        self.hides_saves = routine.rules.abi or not self.memory.is_ordered

    def is_private(self, offset: int, size: int) -> bool:
        if self.saves is None:
            return offset + size <= 0
        return self.hides_saves and (offset, size) in self.saves

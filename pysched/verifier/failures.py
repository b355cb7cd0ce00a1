"""Goals that were not met."""

from pysched.hints import NamedTuple
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.terms import Symbolic
from pysched.verifier.words import Word


class Claim(NamedTuple):
    """Something that can be observed, for the sake of which a goal is followed."""

    what: str
    words: tuple[Word, Word]
    values: tuple[Symbolic, Symbolic]
    unit: int | None


class Failure(NamedTuple):
    claim: Claim
    path: list[CutPoint]  # from the root, through where it failed, to the claim
    values: tuple[Symbolic, Symbolic]  # that had to be the same for the claim to hold
    sources: tuple[Word | None, Word | None]  # that computed those
    is_certain: bool  # no choice of values could make up for it

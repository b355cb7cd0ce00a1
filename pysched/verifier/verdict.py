"""What `pysched.verify` returns."""

from pysched.errors import Diagnostic
from pysched.hints import NamedTuple

PROVED, DIFFERS, NOT_PROVED = "proved", "differs", "not proved"


class Verdict(NamedTuple):
    """The outcome of `pysched.verify`. It is true only if the files were proved the same."""

    status: str  # "proved", "differs" or "not proved"
    diagnostics: tuple[Diagnostic, ...]  # differences first, each kind in the order of AFTER
    routines: int  # how many entry points were compared

    @property
    def bounded(self) -> bool:
        """No proof has a bound on the count of a loop. This is for callers that still ask."""
        return False

    def __bool__(self) -> bool:
        return self.status == PROVED

"""The options of unrolling, and the `unroll=` pragma."""

from collections.abc import Mapping

from pysched.errors import AssemblyError, PyschedError
from pysched.flow.graph import Graph
from pysched.hints import NamedTuple

MOST_COPIES = 64
MEASURED_FACTOR = 8  # the usual one with a profile, which tells the loops that can use it
MEASURED_GROWTH = 0.3  # only hot code grows then
FULL = -1  # as a factor
_WORDS = {"full": FULL, "none": 1, "unknown": 0, "auto": 0}


class Unrolling(NamedTuple):
    """Loops of up to `threshold` trips may be unrolled fully, and others by up to `factor`.

    `growth` is the share of its size by which a file may grow.
    """

    threshold: int = 16
    factor: int = 4
    growth: float = 0.15

    def checked(self) -> "Unrolling":
        for name, value, least in ("threshold", self.threshold, 0), ("factor", self.factor, 1):
            if not isinstance(value, int) or not least <= value <= MOST_COPIES:
                raise PyschedError(
                    f"the unroll {name} must be from {least} to {MOST_COPIES}, not {value!r}"
                )
        if not isinstance(self.growth, int | float) or not 0 <= self.growth <= 100:
            raise PyschedError(f"growth must be a share from 0 to 100, not {self.growth!r}")
        return self


def requested_factors(graph: Graph, pragmas: Mapping[int, str]) -> dict[int, int]:
    """Turn each pragma's value into a factor: FULL, 1 to leave the loop alone, 0 for no wish."""
    factors = {}
    for statement, value in pragmas.items():
        is_number = value.isascii() and value.isdigit() and len(value) < 4
        factor = int(value) if is_number else _WORDS.get(value.lower())
        if factor is None or (is_number and not 1 <= factor <= MOST_COPIES):
            raise AssemblyError(
                f"cannot unroll by `{value}`",
                graph.program.statement_location(statement),
                help=f"write full, none, auto or a factor from 1 to {MOST_COPIES}",
            )
        factors[statement] = factor
    return factors

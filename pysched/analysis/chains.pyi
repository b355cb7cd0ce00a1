from collections.abc import Sequence

from pysched.analysis.results import Chain, Recurrence
from pysched.timing.path import Edge

def critical_path(latencies: list[int], edges: list[Edge]) -> Chain: ...
def find_recurrences(edges: list[Edge], possible: Sequence[Edge] = ()) -> list[Recurrence]: ...

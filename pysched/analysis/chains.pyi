from collections.abc import Sequence

from pysched.analysis.loop_facts import Recurrence
from pysched.timing.path import Edge

def critical_path(latencies: list[int], edges: list[Edge]) -> tuple[int, list[int]]: ...
def find_recurrences(edges: list[Edge], possible: Sequence[Edge] = ()) -> list[Recurrence]: ...

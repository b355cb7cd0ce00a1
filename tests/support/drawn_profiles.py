"""Profiles that fit a file's branches, with counts that no run gave."""

from pysched.api.source import read_program
from pysched.flow.build import build_graph
from pysched.flow.itinerary import BRANCH, source_itinerary
from pysched.tables.lookup import load_target

COUNTS = (0, 0, 1, 30, 1000, 1000, 10**5)


def draw_profile(random, text, target, features=""):
    data = text if isinstance(text, bytes) else text.encode()
    graph = build_graph(read_program(data, load_target(target, features), "a.s", [], None))
    branches = {
        graph.function_name(number): [
            random.choices(COUNTS, k=2)
            for step in source_itinerary(graph, number)
            if step[0] == BRANCH
        ]
        for number in range(graph.function_count)
    }
    return {"branches": branches}

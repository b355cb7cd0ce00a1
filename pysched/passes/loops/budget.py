"""Sharing a budget of bytes among loops, each of which has several ways to spend some."""

from collections.abc import Mapping, Sequence

from pysched.hints import NamedTuple


class Offer(NamedTuple):
    worth: float
    size: int
    plan: object


def share_budget(offers: Mapping[int, Sequence[Offer]], budget: int) -> dict[int, object]:
    """Return at most one plan for each loop. The steps that gain most for a byte come first."""
    nothing = Offer(0, 0, None)
    steps = []
    for loop, choices in offers.items():
        held = nothing
        while better := [each for each in choices if each.worth > held.worth]:
            rate, _, best = max(
                ((each.worth - held.worth) / max(each.size - held.size, 1e-6), each.worth, index)
                for index, each in enumerate(better)
            )
            held = better[best]
            steps.append((rate, loop, held))
    taken: dict[int, Offer] = {}
    for _, loop, offer in sorted(steps, key=lambda step: -step[0]):
        held = taken.get(loop, nothing)
        if offer.worth > held.worth and offer.size - held.size <= budget:
            budget -= offer.size - held.size
            taken[loop] = offer
    return {loop: offer.plan for loop, offer in taken.items()}

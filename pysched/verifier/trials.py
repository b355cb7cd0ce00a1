"""Running each version on its own, to tell whether different branches lead to different results."""

from pysched.verifier.context import Setting
from pysched.verifier.product import Product
from pysched.verifier.routines import BEFORE, SIDES
from pysched.verifier.samples import Sample
from pysched.verifier.trace import Trace

TRIALS = 24
MOST_WORDS = 1000
LAPS = 12  # as many words as so many runs through the whole routine
SMALL_NUMBERS = (0, 0, 0, 1, -1, 2, 3, 4, 8)


class _Trial:
    """Takes each branch the way that made-up inputs say."""

    def __init__(self, product: Product, context: Setting, sample: Sample, side: int) -> None:
        self.sample = sample
        most = min(MOST_WORDS, LAPS * len(product.routine.reached[side]))
        self.trace = Trace(context, side, product.root.facts[side])
        self.trace.run(product.routine.entries[side], most)
        while self.trace.ending == "branch":
            self.trace.go_on(0 if sample.value(side, self.trace.subject) else 1, most)

    def has_left(self) -> bool:
        link = self.trace.context.convention.return_address
        ending = self.trace.ending
        return ending in ("exit", "end") or (ending == "jump" and link in self.trace.word.uses)

    def values(self, units: list[int]) -> list[int]:
        return [self.sample.value(self.trace.side, self.trace.read(unit)) for unit in units]

    def events(self) -> list[object]:
        """Return its ordered accesses and calls, the earliest first."""
        return [
            [self.sample.value(self.trace.side, arg) for arg in event]
            if isinstance(event, tuple)
            else event
            for event in self.trace.ordered_events()
        ]


def outcomes_differ(product: Product) -> bool:
    """Whether some inputs give different results, accesses or calls."""
    live, context = product.routines.seen_at_exit(product.routine), product.context
    if not product.is_complete:  # it may not have come to the restores, which prove the saves
        context = context.with_private_frame()
    for seed in range(TRIALS):
        sample = Sample(product.root, None, seed, SMALL_NUMBERS)
        trials = [_Trial(product, context, sample, side) for side in SIDES]
        old, new = (trial.events() for trial in trials)
        if old[: len(new)] != new[: len(old)]:
            return True
        if all(trial.has_left() for trial in trials):
            # Under the convention, what the original leaves alone may be undefined.
            ours, is_strict = trials[BEFORE].trace, not product.routine.rules.abi
            passed = product.routines.passed()
            units = [
                unit
                for unit in live
                if ours.read(unit).op != "after"
                and (is_strict or unit in passed or ours.has_written(unit))
            ]
            if old != new or trials[0].values(units) != trials[1].values(units):
                return True
    return False

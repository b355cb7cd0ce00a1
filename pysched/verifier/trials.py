"""Running each version on its own, to tell whether different branches lead to different results."""

from copy import copy

from pysched.verifier.context import Setting
from pysched.verifier.memory import ORDER, unstacked
from pysched.verifier.product import Product
from pysched.verifier.routines import BEFORE, SIDES
from pysched.verifier.samples import Sample
from pysched.verifier.trace import Trace
from pysched.verifier.words import Word

TRIALS = 24
MOST_WORDS = 1000
LAPS = 12  # as many words as so many runs through the whole routine
SMALL_NUMBERS = (0, 0, 0, 1, -1, 2, 3, 4, 8)


class _Trial:
    """Takes each branch the way that made-up inputs say."""

    def __init__(self, product: Product, context: Setting, sample: Sample, side: int) -> None:
        self.sample = sample
        self.words_left = min(MOST_WORDS, LAPS * len(product.routine.reached[side]))
        self.trace = Trace(context, side, product.root.facts[side])
        self.trace.run(product.routine.entries[side], self)

    def pauses_before(self, trace: Trace, word: Word) -> bool:
        self.words_left -= 1
        return self.words_left < 0

    def way(self, trace: Trace) -> int | None:
        return 0 if self.sample.value(trace.side, trace.subject) else 1

    def has_left(self) -> bool:
        link = self.trace.context.convention.return_address
        ending = self.trace.ending
        return ending in ("exit", "end") or (ending == "jump" and link in self.trace.word.uses)

    def values(self, units: list[int]) -> list[int]:
        return [self.sample.value(self.trace.side, self.trace.read(unit)) for unit in units]

    def events(self) -> list[object]:
        """Return its ordered accesses and calls, the earliest first."""
        trace, history = self.trace, self.trace.histories[ORDER]
        seen: list[object] = []
        while (history := unstacked(history)[0]).op in ("access", "call"):
            if history.op == "call":
                seen.append(history.detail.key)
                history = history.detail.histories[ORDER]
            else:
                seen.append([self.sample.value(trace.side, arg) for arg in history.args[1:3]])
                history = history.args[0]
        return seen[::-1]


def outcomes_differ(product: Product) -> bool:
    """Whether some inputs give different results, accesses or calls."""
    live = sorted(product.routines.live_at_exit(product.routine.rules))
    context = copy(product.context)
    if not product.is_complete:  # it may not have come to the restores, which prove the saves
        context.saves = None
    for seed in range(TRIALS):
        sample = Sample(product.root, None, seed, SMALL_NUMBERS)
        trials = [_Trial(product, context, sample, side) for side in SIDES]
        old, new = (trial.events() for trial in trials)
        if old[: len(new)] != new[: len(old)]:
            return True
        if all(trial.has_left() for trial in trials):
            # Under the convention, what the original leaves alone may be undefined.
            ours, is_strict = trials[BEFORE].trace, not product.routine.rules.abi
            passed = product.routines.convention.arguments
            units = [
                unit
                for unit in live
                if ours.read(unit).op != "after"
                and (is_strict or unit in passed or unit in ours.registers)
            ]
            if old != new or trials[0].values(units) != trials[1].values(units):
                return True
    return False

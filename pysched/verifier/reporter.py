"""From goals that were not met to messages, and to whether the files are known to differ."""

from itertools import chain

from pysched.errors import Diagnostic, Location
from pysched.hints import NamedTuple
from pysched.verifier.arithmetic import signed
from pysched.verifier.failures import Claim, Failure
from pysched.verifier.product import Product
from pysched.verifier.routines import AFTER, BEFORE, Routine, Routines
from pysched.verifier.samples import Sample
from pysched.verifier.structure import flaws_of
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.trials import outcomes_differ
from pysched.verifier.words import Word

TRIALS = 48

_EFFECTS = frozenset({"access", "call", "put", "write", "note"})
_SUBJECTS = {
    "condition": "the condition of `{}`",
    "destination": "the destination of `{}`",
    "exit": "{1} on leaving at `{0}`",
    "argument": "{1} at `{0}`",
    "address": "the address in `{}`",
    "stored": "the value stored by `{}`",
    "operand": "an operand of `{}`",
    "slot": "a stack slot at `{}`",
    "effects": "memory at `{}`",
    "counter": "the loop counter at `{}`",
    "floor": "the stack pointer at `{}`",
}


class Complaint(NamedTuple):
    differs: bool  # or else it is only not proved
    diagnostic: Diagnostic


class Reporter:
    def __init__(self, routines: Routines) -> None:
        self.codes = routines.codes
        self._trials: dict[Routine, bool] = {}
        catalog = self.codes[BEFORE].program.target.catalog
        # The spelling with the fewest numbers is the one that people read.
        self.register_names = [
            name
            for file in catalog.files
            for name in max(
                file.spellings, key=lambda names: len({n[:2] for n in names} - _digits(names))
            )
        ]

    def clearest(self, product: Product, failures: list[Failure]) -> Complaint:
        """Return the one thing to say about a routine: if possible, its first real difference."""
        failures = sorted(failures, key=lambda each: (each.claim.what == "exit", _line(each)))
        # Where the versions are out of step, a path that fails may be one that neither can take.
        is_credible = not (product.is_doubtful and (failures or not product.is_complete))
        endless = (each.traces for each in product.points if each.traces[BEFORE].ending == "cycle")
        is_credible &= all(ours.progress == theirs.progress for ours, theirs in endless)
        is_credible = is_credible or self._outcomes_differ(product)
        unmet = (self._failure(product.routine, each, is_credible) for each in failures)
        doubts = []
        for complaint in chain(unmet, (self._flaw(product, *each) for each in flaws_of(product))):
            if not is_credible:
                return complaint._replace(differs=False)
            if complaint.differs:
                return complaint
            doubts.append(complaint)
        return doubts[0]

    def _outcomes_differ(self, product: Product) -> bool:
        if product.routine not in self._trials:
            self._trials[product.routine] = outcomes_differ(product)
        return self._trials[product.routine]

    def _flaw(
        self, product: Product, differs: bool | None, fault: str, ours: Word | None, theirs: Word
    ) -> Complaint:
        if differs is None:
            # With as many branches as before, no loop has been unrolled: they just lead elsewhere.
            differs = product.routine.has_same_branches or self._outcomes_differ(product)
        message = f"in {product.routine.title}, {fault}"
        if ours:
            return Complaint(differs, self._pointing(message, ours, theirs))
        return Complaint(differs, Diagnostic("error", message, self.codes[AFTER].location(theirs)))

    def _failure(self, routine: Routine, failure: Failure, is_credible: bool) -> Complaint:
        claim, title = failure.claim, routine.title
        (ours, theirs), (before, after) = failure.sources, failure.values
        if before.op in _EFFECTS or after.op in _EFFECTS:
            if ours and theirs:
                message = f"`{theirs.text}` takes effect where the original has `{ours.text}`"
            elif theirs:
                message = f"`{theirs.text}` takes effect here, and not in the original"
            else:
                message = f"the effect of `{(ours or claim.words[BEFORE]).text}` is missing"
            words = ours or claim.words[BEFORE], theirs or claim.words[AFTER]
            # Past a branch, two accesses may be apart for a reason that the proof has lost.
            is_sure = routine.rules.memory == "ordered" or len(failure.path) <= 2
            diagnostic = self._pointing(f"in {title}, {message}", *words)
            return Complaint(is_sure or _has_witness(failure), diagnostic)
        differs = failure.is_certain or claim.what == "effects" or _has_witness(failure)
        differs &= is_credible and claim.what != "counter"  # that was only a guess
        jump = claim.words[BEFORE]
        if claim.what == "argument" and routine.labels and jump.is_indirect and jump.link is None:
            differs = False  # its table was not found, and it may never leave the function
        register = "" if claim.unit is None else self.register_names[claim.unit]
        subject = _SUBJECTS[claim.what].format(claim.words[AFTER].text, register)
        verdict = "differs" if differs else "could not be shown to be the same"
        notes = [
            (self.codes[side].location(word), f"{whose} comes from `{word.text}`")
            for side, word, whose in ((AFTER, theirs, "it"), (BEFORE, ours, "the original's"))
            if word and word is not claim.words[side]
        ]
        if after.op == "junk" and after.detail:
            callee = after.detail
            place = self.codes[AFTER].location(callee.entries[AFTER])
            notes.append(
                (place, f"{callee.title} now overwrites a register that is kept across it")
            )
        message = f"in {title}, {subject} {verdict}"
        return Complaint(differs, self._pointing(message, *claim.words, *notes))

    def _pointing(
        self, message: str, ours: Word, theirs: Word, *notes: tuple[Location, str]
    ) -> Diagnostic:
        original = self.codes[BEFORE].location(ours), f"the original is `{ours.text}`"
        return Diagnostic("error", message, self.codes[AFTER].location(theirs), (original, *notes))


def _line(failure: Failure) -> int:
    return failure.claim.words[AFTER].number


def _digits(names: tuple[str, ...]) -> set[str]:
    return {name[:2] for name in names if name[1:2].isdigit()}


def _has_witness(failure: Failure) -> bool:
    """Whether some inputs make the claim's two values differ on the path that the goal took."""
    claim, path = failure.claim, failure.path
    before, after = claim.values
    numbers = {0}.union(*map(_numbers, failure.values))
    pools = [sorted({n + step for n in numbers for step in (-1, 0, 1)})]
    pools.append(sorted({*pools[0], *_numbers(before), *_numbers(after)}))
    for seed in range(TRIALS):
        sample = Sample(path[0], None, seed, pools[seed & 1] if seed > 1 else ()).along(path[1:])
        if _observed(sample, BEFORE, before, claim) != _observed(sample, AFTER, after, claim):
            return True
    return False


def _observed(sample: Sample, side: int, value: Symbolic, claim: Claim) -> tuple[int, int]:
    """Made-up values are seldom equal, so a test for that also counts by how far it is off."""
    if claim.what != "condition" or any(each.op != "eq" for each in claim.values):
        return sample.value(side, value), 0
    left, right = (sample.value(side, each) for each in value.args)
    return sample.value(side, value), abs(signed(left - right, sample.point.context.terms.bits))


def _numbers(term: Symbolic) -> set[int]:
    return {each.detail for each in subterms(term) if each.op in ("number", "offset")}

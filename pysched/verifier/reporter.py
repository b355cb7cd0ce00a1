"""From goals that were not met to messages, and to whether the files are known to differ."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from pysched.errors import Diagnostic, Location
from pysched.verifier.arithmetic import signed
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.product import Product
from pysched.verifier.prover import Failure, Goal
from pysched.verifier.routines import AFTER, BEFORE, Routine, Routines
from pysched.verifier.samples import Sample, Samples, path_to
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.timing import lost_nop, peeled_delay
from pysched.verifier.trace import FrameAccess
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


class Objection(NamedTuple):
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

    def clearest(self, product: Product, failures: list[Failure]) -> Objection | None:
        """Return the one thing to say about a routine: if possible, its first real difference."""
        failures = sorted(failures, key=lambda each: (each.goal.claim.what == "exit", _line(each)))
        # Where the versions are out of step, a path that fails may be one that neither can take.
        is_credible = not (product.is_doubtful and (failures or not product.is_complete))
        is_credible = is_credible or self._outcomes_differ(product)
        findings = (self._failure(each, is_credible) for each in failures)
        doubts = []
        for finding in chain(findings, self._structure(product)):
            if not is_credible:
                return finding._replace(differs=False)
            if finding.differs:
                return finding
            doubts.append(finding)
        return doubts[0] if doubts else None

    def _outcomes_differ(self, product: Product) -> bool:
        if product.routine not in self._trials:
            self._trials[product.routine] = outcomes_differ(product)
        return self._trials[product.routine]

    def _structure(self, product: Product) -> Iterator[Objection]:
        """Report decisions that do not pair off, and accesses that only AFTER can fault on."""
        title = product.routine.title
        # With as many branches as before, no loop has been unrolled: they just lead elsewhere.
        differs = product.routine.has_same_branches
        for point in product.points:
            if point.is_mismatched and len({trace.ending for trace in point.traces}) > 1:
                differs = differs or self._outcomes_differ(product)
                ours, theirs = (trace.word for trace in point.traces)
                message = f"in {title}, control reaches `{theirs.text}` instead of `{ours.text}`"
                yield Objection(differs, self._pointing(message, ours, theirs))
                break
        if not product.is_complete:
            place = self.codes[AFTER].location(product.routine.entries[AFTER])
            message = f"in {title}, the branches do not correspond, or give too many cases"
            yield Objection(False, Diagnostic("error", message, place))
        yield from self._stray_accesses(product)
        if loop := peeled_delay(product):
            message = f"in {title}, a delay loop has been peeled"
            yield Objection(False, self._pointing(message, loop, product.routine.entries[AFTER]))
        samples = Samples()
        for point in product.points:
            if nop := lost_nop(point, samples):
                message = f"in {title}, a `{nop.text}` that no slot or hazard asked for is gone"
                yield Objection(True, self._pointing(message, nop, point.traces[AFTER].word))

    def _stray_accesses(self, product: Product) -> Iterator[Objection]:
        ours = [point.traces[BEFORE] for point in product.points]
        accesses = product.frame_accesses()
        top = max([0, *(access.offset + access.size for access in accesses)])
        below = {a.offset for a in accesses if a.floor is not None and a.offset < a.floor}
        # A slot that is only sometimes below the stack pointer is so for the same accesses.
        moved = product.frame_accesses(AFTER)
        for offset in list(below):
            exposure = _exposure(accesses, offset)
            if not all(is_below for _, is_below in exposure) and exposure != _exposure(
                moved, offset
            ):
                below.remove(offset)
        lowest = min([0, *(access.offset for access in accesses if access.floor is None)])
        memory = product.context.memory
        constants = {memory.extent(*load[1:]) for each in ours for load in each.constant_loads}
        for point in product.points:
            trace, wrong = point.traces[AFTER], []
            for word, offset, size, floor in trace.frame_accesses:
                if offset < (lowest if floor is None else floor) and offset not in below:
                    wrong.append((word, "touches memory below the stack pointer"))
                elif offset + size > top:
                    wrong.append((word, "reaches further up the stack than the original"))
            for word, address, size in trace.constant_loads:
                if memory.extent(address, size) not in constants:
                    wrong.append((word, "reads a constant that the original does not"))
            for word, fault in wrong:
                message = f"in {product.routine.title}, `{word.text}` {fault}"
                yield Objection(
                    True, Diagnostic("error", message, self.codes[AFTER].location(word))
                )

    def _failure(self, failure: Failure, is_credible: bool) -> Objection:
        goal = failure.goal
        claim, title = goal.claim, goal.point.context.routine.title
        ours, theirs = goal.sources
        if goal.before.op in _EFFECTS or goal.after.op in _EFFECTS:
            if ours and theirs:
                message = f"`{theirs.text}` takes effect where the original has `{ours.text}`"
            elif theirs:
                message = f"`{theirs.text}` takes effect here, and not in the original"
            else:
                message = f"the effect of `{(ours or claim.words[BEFORE]).text}` is missing"
            words = ours or claim.words[BEFORE], theirs or claim.words[AFTER]
            return Objection(True, self._pointing(f"in {title}, {message}", *words))
        differs = failure.is_certain or claim.what == "effects" or _has_witness(goal)
        differs &= is_credible and claim.what != "counter"  # that was only a guess
        register = "" if claim.unit is None else self.register_names[claim.unit]
        subject = _SUBJECTS[claim.what].format(claim.words[AFTER].text, register)
        verdict = "differs" if differs else "could not be shown to be the same"
        notes = [
            (self.codes[side].location(word), f"{whose} comes from `{word.text}`")
            for side, word, whose in ((AFTER, theirs, "it"), (BEFORE, ours, "the original's"))
            if word and word is not claim.words[side]
        ]
        if goal.after.op == "junk" and goal.after.detail:
            callee = goal.after.detail
            place = self.codes[AFTER].location(callee.entries[AFTER])
            notes.append(
                (place, f"{callee.title} now overwrites a register that is kept across it")
            )
        message = f"in {title}, {subject} {verdict}"
        return Objection(differs, self._pointing(message, *claim.words, *notes))

    def _pointing(
        self, message: str, ours: Word, theirs: Word, *notes: tuple[Location, str]
    ) -> Diagnostic:
        original = self.codes[BEFORE].location(ours), f"the original is `{ours.text}`"
        return Diagnostic("error", message, self.codes[AFTER].location(theirs), (original, *notes))


def _line(failure: Failure) -> int:
    return failure.goal.claim.words[AFTER].number


def _digits(names: tuple[str, ...]) -> set[str]:
    return {name[:2] for name in names if name[1:2].isdigit()}


def _has_witness(goal: Goal) -> bool:
    """Whether some inputs make the claim's two values differ on the path that the goal took."""
    path: list[CutPoint] = path_to(goal.point)
    trail = goal.trail
    while trail:
        path.append(trail[0])
        trail = trail[1]
    before, after = goal.claim.values
    numbers = {0} | _numbers(goal.before) | _numbers(goal.after)
    pools = [sorted({n + step for n in numbers for step in (-1, 0, 1)})]
    pools.append(sorted({*pools[0], *_numbers(before), *_numbers(after)}))
    for seed in range(TRIALS):
        sample = Sample(path[0], None, seed, pools[seed & 1] if seed > 1 else ()).along(path[1:])
        if _observed(sample, BEFORE, before, goal) != _observed(sample, AFTER, after, goal):
            return True
    return False


def _observed(sample: Sample, side: int, value: Symbolic, goal: Goal) -> tuple[int, int]:
    """Made-up values are seldom equal, so a test for that also counts by how far it is off."""
    if goal.claim.what != "condition" or any(each.op != "eq" for each in goal.claim.values):
        return sample.value(side, value), 0
    left, right = (sample.value(side, each) for each in value.args)
    return sample.value(side, value), abs(signed(left - right, sample.terms.bits))


def _numbers(term: Symbolic) -> set[int]:
    return {each.detail for each in subterms(term) if each.op in ("number", "offset")}


def _exposure(accesses: list[FrameAccess], offset: int) -> list[tuple[bool, bool]]:
    """Return whether each access to a byte is a load, and whether it is below the stack pointer."""
    found = {
        (each.word.index, bool(each.word.defs), each.floor is not None and offset < each.floor)
        for each in accesses
        if each.offset <= offset < each.offset + each.size
    }
    return [each[1:] for each in sorted(found)]

"""The whole check of two Programs."""

from collections.abc import Iterator
from typing import NamedTuple

from pysched.errors import Diagnostic
from pysched.program.program import Program
from pysched.verifier.barred_registers import forbidden_registers
from pysched.verifier.context import Setting
from pysched.verifier.cutpoints import Guess
from pysched.verifier.effects import Effects
from pysched.verifier.hazard_finder import HazardFinder, changed_meant_code, skipped_waits
from pysched.verifier.layout import changed_layout, unpaired_halves
from pysched.verifier.product import Product
from pysched.verifier.prover import Failure, Prover
from pysched.verifier.reporter import Objection, Reporter
from pysched.verifier.routines import AFTER, BEFORE, Routine, Routines
from pysched.verifier.rules import Rules
from pysched.verifier.surroundings import changed_directives, changed_surroundings
from pysched.verifier.terms import OutOfEffort
from pysched.verifier.timing import changed_delays
from pysched.verifier.words import Version

PROVED, DIFFERS, NOT_PROVED = "proved", "differs", "not proved"
# Terms that a proof may ask for. It is counted, not timed, so that the verdict is always the same.
LEAST_EFFORT, EFFORT_PER_WORD = 20_000_000, 500
MOST_RETRIES = 3  # without the guesses that could not be proved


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


def compare(before: Program, after: Program, rules: Rules) -> Verdict:
    effects = Effects(before.target)
    codes = Version(before, effects), Version(after, effects)
    routines = Routines(codes, rules)
    finders = [HazardFinder(code, routines.convention.return_address) for code in codes]
    for finder in finders:
        finder.mark_shadows()
    findings = list(changed_directives(routines))
    findings += [Objection(True, each) for each in finders[AFTER].find()]
    findings += [Objection(True, each) for each in changed_delays(routines, finders)]
    findings += [Objection(False, each) for each in changed_meant_code(finders)]
    checks = changed_surroundings, changed_layout, unpaired_halves, forbidden_registers
    for check in (*checks, skipped_waits):
        findings += [Objection(False, each) for each in check(routines)]
    for name, word in routines.missing:
        note = codes[BEFORE].location(word), "it starts here"
        subject = f"the code at `{name}`" if name else "a section's code"
        message = f"{subject} is missing, or has moved"
        findings.append(Objection(True, Diagnostic("error", message, codes[AFTER].file, (note,))))

    codes[BEFORE].terms.effort = LEAST_EFFORT + EFFORT_PER_WORD * after.instruction_count
    try:
        products, unmet = _prove(routines)
    except OutOfEffort:
        message = "the proof was given up, since it has too many cases"
        products, unmet = [], [Objection(False, Diagnostic("error", message, codes[AFTER].file))]
    findings += unmet
    findings.sort(key=_rank)
    status = PROVED if not findings else DIFFERS if findings[0].differs else NOT_PROVED
    diagnostics = tuple(dict.fromkeys(finding.diagnostic for finding in findings))
    return Verdict(status, diagnostics, len(products))


class _Attempts:
    """The ways of looking at one routine, the likeliest to succeed first. Each is sound."""

    def __init__(self, routines: Routines, routine: Routine) -> None:
        self.routines = routines
        self.routine = routine
        self.objection: Objection | None = None
        self._is_final = False
        self._refuted: set[Guess] = set()
        self._products = self._in_order()
        self.product = next(self._products)

    def retry(self, objection: Objection, failures: list[Failure]) -> bool:
        """Take note of a failure, and return whether there is another way."""
        product = self.product
        self.objection = self.objection or objection
        if product.is_doubtful and not self._is_final:
            # What a plain comparison says of an unrolled loop is beside the point.
            self._is_final = True
            if not (
                objection.differs and self.objection.differs and self.routine.has_same_branches
            ):
                self.objection = objection
        claims = [each.goal.claim for each in failures]
        wrong = {claim.values for claim in claims if claim.what == "counter"}
        for point in product.points:
            self._refuted.update(key for key, values in point.guesses.items() if values in wrong)
        if product.is_doubtful and not wrong:
            tests = (claim.words for claim in claims if claim.what == "condition")
            self._refuted.update((new, old) for old, new in tests if old.uses != new.uses)
        self.product = next(self._products, product)
        return self.product is not product

    def _in_order(self) -> Iterator[Product]:
        routines, routine, convention = self.routines, self.routine, self.routines.convention
        product = Product(Setting(routines, routine, convention.frame_pointers))
        yield product
        is_in_step = product.seems_in_step()
        saves, is_complete = product.context.saves, product.is_complete
        others = () if saves is None else (convention.stack, convention.everything)
        for refuted in (None, self._refuted)[not is_in_step :]:
            for anchors in (convention.frame_pointers, *others):
                for _ in range(MOST_RETRIES):
                    setting = Setting(routines, routine, anchors, is_reshaped=True)
                    if anchors == convention.frame_pointers and is_complete:
                        setting.saves = saves
                    product = Product(setting, refuted)
                    count = len(self._refuted)
                    yield product
                    if count == len(self._refuted):
                        break
                if not product.is_complete:
                    break


def _prove(routines: Routines) -> tuple[list[Product], list[Objection]]:
    """Try each routine in one way after another. Callers depend on callees, so all go again."""
    reporter = Reporter(routines)
    attempts = [_Attempts(routines, routine) for routine in routines.by_entry.values()]
    while True:
        prover = Prover(routines, {each.routine: each.product for each in attempts})
        prover.prove()
        failed, goes_on = [], False
        for each in attempts:
            failures = prover.failures[each.routine]
            if objection := reporter.clearest(each.product, failures):
                goes_on |= each.retry(objection, failures)
                failed.append(each)
        if not goes_on:
            return [n.product for n in attempts], [n.objection for n in failed if n.objection]


def _rank(finding: Objection) -> tuple[bool, int]:
    place = finding.diagnostic.location
    return not finding.differs, place.line if place else 0

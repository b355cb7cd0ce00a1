"""The whole check of two Programs."""

from collections.abc import Iterator
from typing import NamedTuple

from pysched.errors import Diagnostic
from pysched.program.program import Program
from pysched.verifier.barred_registers import forbidden_registers
from pysched.verifier.context import Setting
from pysched.verifier.counting import MOST_TRIPS
from pysched.verifier.effects import Effects
from pysched.verifier.hazard_finder import HazardFinder, changed_meant_code, skipped_waits
from pysched.verifier.layout import changed_layout, unpaired_halves
from pysched.verifier.product import Product
from pysched.verifier.prover import Prover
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


class Verdict(NamedTuple):
    """The outcome of `pysched.verify`. It is true only if the files were proved the same."""

    status: str  # "proved", "differs" or "not proved"
    bounded: bool  # some loop was proved only up to a number of iterations
    diagnostics: tuple[Diagnostic, ...]  # differences first, each kind in the order of AFTER
    routines: int  # how many entry points were compared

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
    bounded = status == PROVED and any(product.is_bounded for product in products)
    diagnostics = tuple(dict.fromkeys(finding.diagnostic for finding in findings))
    if bounded:
        diagnostics = tuple(_bound(each) for each in products if each.is_bounded)
    return Verdict(status, bounded, diagnostics, len(products))


def _attempts(routines: Routines, routine: Routine) -> Iterator[Product]:
    """Yield the ways of looking at a routine, the likeliest to succeed first. Each is sound."""
    convention = routines.convention
    product = Product(Setting(routines, routine, convention.frame_pointers))
    yield product
    may_unroll = routine.may_be_unrolled and not product.seems_in_step()
    others = () if product.context.saves is None else (convention.stack, convention.everything)
    for anchors in (convention.frame_pointers, *others):
        product = Product(Setting(routines, routine, anchors, is_reshaped=True), may_unroll)
        yield product
        if product.is_bounded or not product.is_complete:
            return


def _prove(routines: Routines) -> tuple[list[Product], list[Objection]]:
    """Try each routine in one Setting after another. Callers depend on callees, so all go again."""
    reporter = Reporter(routines)
    attempts = {routine: _attempts(routines, routine) for routine in routines.by_entry.values()}
    products = {routine: next(attempts[routine]) for routine in attempts}
    reports: dict[Routine, Objection] = {}
    unrolled: set[Routine] = set()
    while True:
        prover = Prover(routines, products)
        prover.prove()
        unmet, retries = [], {}
        for routine, product in products.items():
            finding = reporter.clearest(product, prover.failures[routine])
            if finding is None:
                continue
            # What a plain comparison says of an unrolled loop is beside the point.
            if routine not in reports or (product.is_unrolled and routine not in unrolled):
                reports[routine] = finding
            if product.is_unrolled:
                unrolled.add(routine)
            unmet.append(reports[routine])
            if retry := next(attempts[routine], None):
                retries[routine] = retry
        if not retries:
            return list(products.values()), unmet
        products.update(retries)


def _bound(product: Product) -> Diagnostic:
    place = product.routines.codes[AFTER].location(product.routine.entries[AFTER])
    message = (
        f"the proof of {product.routine.title} is bounded: its unrolled loops were followed from a "
        f"few starting values, for constant counts or up to {MOST_TRIPS} iterations"
    )
    return Diagnostic("note", message, place)


def _rank(finding: Objection) -> tuple[bool, int]:
    place = finding.diagnostic.location
    return not finding.differs, place.line if place else 0

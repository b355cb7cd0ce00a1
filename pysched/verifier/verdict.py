"""The whole check of two Programs."""

from typing import NamedTuple

from pysched.errors import Diagnostic
from pysched.program.program import Program
from pysched.verifier.code import Code
from pysched.verifier.effects import Effects
from pysched.verifier.findings import Finding, Reporter
from pysched.verifier.hazards import HazardFinder
from pysched.verifier.product import Product
from pysched.verifier.prover import Prover
from pysched.verifier.routines import AFTER, BEFORE, Routines
from pysched.verifier.rules import Rules
from pysched.verifier.statics import data_differences, unmodelled_changes

PROVED, DIFFERS, NOT_PROVED = "proved", "differs", "not proved"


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
    codes = Code(before, effects), Code(after, effects)
    routines = Routines(codes, rules)
    findings = [Finding(True, each) for each in data_differences(codes)]
    findings += [Finding(True, each) for each in HazardFinder(codes[AFTER]).find()]
    findings += [Finding(False, each) for each in unmodelled_changes(routines)]
    for name, word in routines.missing:
        note = codes[BEFORE].location(word), "it starts here"
        message = f"the code at `{name}` is missing" if name else "a section's code is missing"
        findings.append(Finding(True, Diagnostic("error", message, codes[AFTER].file, (note,))))

    products = {routine: Product(routines, routine) for routine in routines.by_entry.values()}
    prover, reporter = Prover(routines, products), Reporter(routines)
    prover.prove()
    for routine, product in products.items():
        found = [*reporter.structure(product), *map(reporter.failure, prover.failures[routine])]
        findings += sorted(found, key=_rank)[:1]

    findings.sort(key=_rank)
    status = PROVED if not findings else DIFFERS if findings[0].differs else NOT_PROVED
    diagnostics = tuple(dict.fromkeys(finding.diagnostic for finding in findings))
    return Verdict(status, False, diagnostics, len(products))


def _rank(finding: Finding) -> tuple[bool, int]:
    place = finding.diagnostic.location
    return not finding.differs, place.line if place else 0

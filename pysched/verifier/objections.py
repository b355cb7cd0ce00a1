"""The whole check of two Programs."""

import gc

from pysched.errors import Diagnostic
from pysched.hints import NamedTuple
from pysched.program.program import Program
from pysched.verifier.barred_registers import forbidden_registers
from pysched.verifier.context import Setting
from pysched.verifier.decoding import version_of
from pysched.verifier.effects import Effects
from pysched.verifier.hazard_finder import HazardFinder, changed_meant_code, skipped_waits
from pysched.verifier.layout import changed_layout, unpaired_halves
from pysched.verifier.product import Product
from pysched.verifier.prover import unmet_goals
from pysched.verifier.routines import AFTER, BEFORE, SIDES, Routine, Routines
from pysched.verifier.rules import Rules
from pysched.verifier.structure import flaws_of
from pysched.verifier.surroundings import changed_directives, changed_surroundings
from pysched.verifier.terms import OutOfEffort
from pysched.verifier.timing import changed_delays
from pysched.verifier.words import Word

# Terms that a routine's proof may ask for. Effort is counted, so the verdict is always the same.
LEAST_EFFORT, EFFORT_PER_WORD = 10_000_000, 1000


class Objection(NamedTuple):
    differs: bool  # or else it is only not proved
    diagnostic: Diagnostic
    statement: int | None  # the first of the function in BEFORE that is to blame, if one is


def find_objections(before: Program, after: Program, rules: Rules) -> tuple[list[Objection], int]:
    """Return them, differences first, each kind in the order of AFTER; and count the routines."""
    # A proof makes many objects and frees few, so collecting would only cost time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        effects = Effects(before.target)
        routines = Routines(version_of(before, effects), version_of(after, effects), rules)
        found = _without_values(routines) + _unproved(routines)
        count = len(routines.by_entry)
        routines.discard()
        del routines
    finally:
        if was_collecting:
            gc.enable()
    objections = [Objection(*each[:2], each[2].number if each[2] else None) for each in found]
    return sorted(objections, key=_rank), count


_Found = list[tuple[bool, Diagnostic, Word | None]]


def _without_values(routines: Routines) -> _Found:
    before, after = routines.codes
    finders = [HazardFinder(routines, side) for side in SIDES]
    for finder in finders:
        finder.mark_shadows()
    found: _Found = [(differs, said, None) for differs, said in changed_directives(routines)]
    found += [(True, said, routines.function_at(AFTER, at)) for said, at in finders[AFTER].find()]
    found += [(True, *each) for each in changed_delays(routines, finders)]
    checks = changed_meant_code, changed_surroundings, changed_layout, unpaired_halves
    for check in (*checks, forbidden_registers, skipped_waits):
        found += [(False, *each) for each in check(routines)]
    for name, word in routines.missing:
        subject = f"the code at `{name}`" if name else "a section's code"
        notes = ((before.location(word), "it starts here"),)
        said = Diagnostic("error", f"{subject} is missing, or has moved", after.file, notes)
        found.append((True, said, routines.function_at(BEFORE, word)))
    return found


def _unproved(routines: Routines) -> _Found:
    """Routines that rely on each other are proved together. Others go one by one, to save room."""
    groups = [list(routines.by_entry.values())]
    if not routines.has_promises:
        proved: set[Routine] = set()
        for cases, whole in routines.switches():
            products = _products(routines, [whole])
            is_proved = products and (
                _are_proved(routines, products) or _has_other_proof(*products)
            )
            proved.update(cases if is_proved else ())
            _discard(products)
        groups = [[each] for each in groups[0] if each not in proved]
    found: _Found = []
    for group in groups:
        products = _products(routines, group)
        if len(products) < len(group) or not _are_proved(routines, products):
            from pysched.verifier.attempts import try_further

            found += try_further(routines, group, products)
        _discard(products)
    return found


def _products(routines: Routines, group: list[Routine]) -> list[Product]:
    """Return the first way of looking at each routine, unless that takes too much effort."""
    products = []
    for routine in group:
        routine.terms.effort = LEAST_EFFORT + EFFORT_PER_WORD * routine.size
        try:
            products.append(Product(Setting(routines, routine)))
        except OutOfEffort:
            continue
    return products


def _are_proved(routines: Routines, products: list[Product]) -> bool:
    try:
        return not (any(map(flaws_of, products)) or unmet_goals(routines, products, explains=False))
    except OutOfEffort:
        return False


def _has_other_proof(product: Product) -> bool:
    from pysched.verifier.attempts import has_other_proof

    return has_other_proof(product)


def _discard(products: list[Product]) -> None:
    for product in products:
        product.discard()


def _rank(objection: Objection) -> tuple[bool, int]:
    place = objection.diagnostic.location
    return not objection.differs, place.line if place else 0

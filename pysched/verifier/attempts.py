"""Other ways of looking at a routine that the first has not proved. Each is sound."""

from collections.abc import Generator
from contextlib import suppress

from pysched.errors import Diagnostic
from pysched.verifier.alignment import Aligner
from pysched.verifier.context import Setting
from pysched.verifier.failures import Failure
from pysched.verifier.product import Product
from pysched.verifier.prover import unmet_goals
from pysched.verifier.routines import AFTER, BEFORE, Routine, Routines
from pysched.verifier.structure import flaws_of
from pysched.verifier.terms import OutOfEffort
from pysched.verifier.words import Word

ALIGNMENTS = (False, False), (True, False), (True, True)  # thorough, and joining afresh
MOST_RETRIES = 3  # without the guesses that could not be proved


def try_further(
    routines: Routines, group: list[Routine], products: list[Product]
) -> list[tuple[bool, Diagnostic, Word | None]]:
    """Return what stays unproved. Callers depend on callees, so all go again after a change."""
    attempts = {product.routine: _Attempts(product) for product in products}
    # Where the branches do not even pair off, there is no need to ask the prover first.
    is_proved = [each.retry(None) for each in attempts.values() if not each.product.is_complete]
    failed: list[_Attempts] = []
    goes_on = not (len(group) == 1 and any(is_proved))
    while goes_on:
        alive = [each for each in attempts.values() if each.routine.terms.effort >= 0]
        with suppress(OutOfEffort):
            unmet = unmet_goals(routines, [each.product for each in alive], explains=True)
            failed = [each for each in alive if each.routine in unmet or flaws_of(each.product)]
            goes_on = sum(each.retry(unmet.get(each.routine, [])) for each in failed) > 0
    found = []
    for routine in group:
        complaint = None
        with suppress(OutOfEffort):
            if attempts.get(routine) in failed:
                complaint = attempts[routine].complaint()
        if complaint is None and routine.terms.effort < 0:
            message = f"in {routine.title}, the proof was given up, since it has too many cases"
            place = routines.codes[AFTER].location(routine.entries[AFTER])
            complaint = False, Diagnostic("error", message, place)
        if complaint:
            found.append((*complaint, routines.function_at(BEFORE, routine.entries[BEFORE])))
    for each in attempts.values():
        each.release()
    return found


def has_other_proof(product: Product) -> bool:
    """Whether some other way proves a routine that relies on no other."""
    attempts = _Attempts(product)
    is_proved = attempts.retry(None)
    attempts.release()
    return is_proved


class _Attempts:
    """The ways of looking at one routine, the likeliest to succeed first."""

    def __init__(self, product: Product) -> None:
        self.routines, self.routine, self.product = product.routines, product.routine, product
        # The first attempt that failed, and the first that took a loop to be unrolled.
        self._first: tuple[Product, list[Failure] | None] | None = None
        self._doubtful: tuple[Product, list[Failure]] | None = None
        self._refuted: set[object] = set()  # the guesses that the latest Aligner is not to make
        self._made: list[Product] = []
        self._products = self._after(product)

    def retry(self, failures: list[Failure] | None) -> bool:
        """Go on to a way that works for this routine alone, and return whether there is one."""
        with suppress(OutOfEffort):
            self._first = self._first or (self.product, failures)
            self._learn(failures or [])
            for product in self._products:
                self._made.append(product)
                self.product = product
                alone = unmet_goals(self.routines, [product], explains=True)
                if not (alone or flaws_of(product)):
                    return True
                self._learn(alone.get(self.routine, []))
        return False

    def release(self) -> None:
        self._products.close()
        for product in self._made:
            product.release()

    def complaint(self) -> tuple[bool, Diagnostic]:
        from pysched.verifier.reporter import Reporter

        reporter = Reporter(self.routines)
        # What a plain comparison says of an unrolled loop is beside the point.
        later = reporter.clearest(*self._doubtful) if self._doubtful else None
        if later and not (later.differs and self.routine.has_same_branches):
            return later
        assert self._first
        product, failures = self._first
        if failures is None:
            failures = unmet_goals(self.routines, [product], explains=True).get(self.routine, [])
        first = reporter.clearest(product, failures)
        return later if later and not first.differs else first

    def _learn(self, failures: list[Failure]) -> None:
        product = self.product
        if not product.is_doubtful:
            return
        self._doubtful = self._doubtful or (product, failures)
        claims = [each.claim for each in failures]
        wrong = {claim.values for claim in claims if claim.what == "counter"}
        for point in product.points:
            guesses = point.guesses or {}
            self._refuted.update(key for key, values in guesses.items() if values in wrong)
        if not wrong:
            tests = (claim.words for claim in claims if claim.what == "condition")
            self._refuted.update((new, old) for old, new in tests if old.uses != new.uses)

    def _after(self, product: Product) -> Generator[Product, None, None]:
        is_in_step = product.seems_in_step()
        saves, is_complete = product.context.saves, product.is_complete
        others = () if saves is None else ("stack pointer", "any")
        for manner in (None, *ALIGNMENTS)[not is_in_step :]:
            aligner = Aligner(self.routine, *manner) if manner else None
            self._refuted = aligner.refuted if aligner else set()
            for anchors in ("frame pointer", *others):
                for _ in range(MOST_RETRIES):
                    setting = Setting(self.routines, self.routine, anchors, is_reshaped=True)
                    if anchors == "frame pointer" and is_complete:
                        setting.saves = saves
                    product = Product(setting, aligner)
                    count = len(self._refuted)
                    yield product
                    if count == len(self._refuted):
                        break
                if not product.is_complete:
                    break

from collections.abc import Collection

from pysched.verifier.failures import Failure
from pysched.verifier.product import Product
from pysched.verifier.routines import Routine, Routines

def unmet_goals(
    routines: Routines, products: Collection[Product], explains: bool
) -> dict[Routine, list[Failure]]: ...

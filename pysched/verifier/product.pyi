from pysched.verifier.alignment import Aligner
from pysched.verifier.context import Setting
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.routines import Routine, Routines

class Product:
    context: Setting
    routines: Routines
    routine: Routine
    root: CutPoint
    points: list[CutPoint]
    is_complete: bool
    is_doubtful: bool
    def __init__(self, context: Setting, aligner: Aligner | None = None) -> None: ...
    def release(self) -> None: ...
    def discard(self) -> None: ...
    def seems_in_step(self) -> bool: ...

from pysched.verifier.memory import Memory
from pysched.verifier.routines import Routine, Routines
from pysched.verifier.rules import AbiUnits
from pysched.verifier.terms import Symbolic, Terms

class Setting:
    routines: Routines
    routine: Routine
    convention: AbiUnits
    terms: Terms
    memory: Memory
    saves: set[int] | None
    def __init__(
        self, routines: Routines, routine: Routine, anchors: str = ..., is_reshaped: bool = ...
    ) -> None: ...
    def with_private_frame(self) -> Setting: ...

class Facts:
    constants: dict[int, Symbolic]

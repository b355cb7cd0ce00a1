from pysched.verifier.terms import Symbolic

class Memory:
    def whole_address(self, term: Symbolic) -> tuple[Symbolic, int] | None: ...

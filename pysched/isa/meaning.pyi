from pysched.isa.expression import Assignment, Term

PC: Term
LINK: Term

class Access:
    bytes: int
    base: str
    offset: str
    exact: bool

class Meaning:
    assignments: tuple[Assignment, ...]
    inputs: frozenset[str]
    outputs: frozenset[str]
    loads: bool
    stores: bool
    access: Access | None
    jump: Assignment | None
    link: str
    reads_pc: bool
    sum: tuple[str, str] | None
    commutes: tuple[str, str] | None

def meaning_of(effect: str) -> Meaning: ...

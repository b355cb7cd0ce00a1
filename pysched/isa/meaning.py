"""What follows from a row's effect: its inputs, outputs, memory access and control flow."""

from functools import cache
from typing import NamedTuple

from pysched.isa.expression import COMMUTATIVE, Assignment, Term, parse_effect, subterms

PC, LINK = ("name", "pc"), ("name", "link")
NOT_REGISTERS = {"pc", "link", "_"}  # a barrier assigns to `_` what goes to unmodelled state


class Access(NamedTuple):
    """A memory access at `base + offset`, or in the aligned word around it if not `exact`."""

    bytes: int
    base: str
    offset: str
    exact: bool


class Meaning(NamedTuple):
    """The facts that passes need. Names are those of operands or of fixed registers."""

    assignments: tuple[Assignment, ...]
    inputs: frozenset[str]
    outputs: frozenset[str]
    loads: bool
    stores: bool
    access: Access | None
    jump: Assignment | None
    link: str  # where the return address goes
    reads_pc: bool
    sum: tuple[str, str] | None  # the two names, if all that it does is to add them
    commutes: tuple[str, str] | None  # two names that may change places


@cache
def meaning_of(effect: str) -> Meaning:
    """Derive the facts from `effect`. Raises ValueError if it cannot be parsed."""
    assignments = parse_effect(effect)
    stores = [each.place for each in assignments if each.place[0] == "load"]
    sources = [each.value for each in assignments] + [place[1] for place in stores]
    sources += [each.condition for each in assignments if each.condition]
    sources += [each.place for each in assignments if each.condition and each.place != PC]
    terms = [term for source in sources for term in subterms(source)]
    loads = [term for term in terms if term[0] == "load"]
    values = [each.value for each in assignments]
    return Meaning(
        assignments=assignments,
        inputs=frozenset(term[1] for term in terms if term[0] == "name") - NOT_REGISTERS,
        outputs=frozenset(a.place[1] for a in assignments if a.place[0] == "name") - NOT_REGISTERS,
        loads=bool(loads),
        stores=bool(stores),
        access=_access(set(loads + stores)),
        jump=next((each for each in assignments if each.place == PC), None),
        link=next((each.place[1] for each in assignments if each.value == LINK), ""),
        reads_pc=PC in terms,
        sum=_names(values[0]) if len(values) == 1 and values[0][0] == "add" else None,
        commutes=_commuting_pair(terms),
    )


def _names(term: Term) -> tuple[str, str] | None:
    if len(term) == 3 and term[1][0] == term[2][0] == "name":
        return term[1][1], term[2][1]
    return None


def _access(places: set[Term]) -> Access | None:
    if len(places) != 1:
        return None
    _, address, (_, size) = next(iter(places))
    exact = not (address[0] == "and" and address[2] == ("number", -size))
    if not exact:
        address = address[1]
    if address[0] == "name":
        return Access(size, address[1], "", exact)
    names = _names(address) if address[0] == "add" else None
    return Access(size, *names, exact) if names else None


def _commuting_pair(terms: list[Term]) -> tuple[str, str] | None:
    """Find two names that only ever appear together, under commutative operators."""
    pairs = [pair for term in terms if term[0] in COMMUTATIVE and (pair := _names(term))]
    if len(set(pairs)) != 1:
        return None
    mentions = sum(term[0] == "name" and term[1] in pairs[0] for term in terms)
    return pairs[0] if mentions == 2 * len(pairs) else None

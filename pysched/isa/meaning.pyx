"""What follows from a row's effect: its inputs, outputs, memory access and control flow."""

from pysched.isa.expression import COMMUTATIVE, parse_effect, subterms

PC, LINK = ("name", "pc"), ("name", "link")
NOT_REGISTERS = {"pc", "link", "_"}  # a barrier assigns to `_` what goes to unmodelled state

cdef dict meanings = {}


cdef class Access:
    def __init__(self, size, base, offset, exact):
        self.bytes, self.base, self.offset, self.exact = size, base, offset, exact


cdef class Meaning:
    def __init__(self, tuple assignments):
        cdef tuple term, place, value
        cdef list terms = [], stores = [], outputs = []
        cdef tuple shared = None
        self.assignments, self.link = assignments, ""
        for assignment in reversed(assignments):  # so that the first jump and link count
            place, value, condition = assignment
            # The results of one opaque function share its arguments, which may be dozens.
            if not (value[0] == "opaque" and value[2:] == shared):
                terms += subterms(value)
            shared = value[2:] if value[0] == "opaque" else None
            if place[0] == "load":
                stores.append(place)
                terms += subterms(place[1])
            else:
                outputs.append(place[1])
            if condition:
                terms += subterms(condition)
                terms += subterms(place) if place != PC else []
            if place == PC:
                self.jump = assignment
            if value == LINK:
                self.link = place[1]
        loads = [term for term in terms if term[0] == "load"]
        names = [term[1] for term in terms if term[0] == "name"]
        self.inputs = frozenset(names) - NOT_REGISTERS
        self.outputs = frozenset(outputs) - NOT_REGISTERS
        self.loads, self.stores, self.reads_pc = bool(loads), bool(stores), "pc" in names
        self.access = access_of(set(loads + stores))
        if len(assignments) == 1 and assignments[0].value[0] == "add":
            self.sum = two_names(assignments[0].value)
        self.commutes = commuting_pair(terms, names)


cpdef Meaning meaning_of(str effect):
    """Derive the facts from `effect`. Raises ValueError if it cannot be parsed."""
    if effect not in meanings:
        meanings[effect] = Meaning(parse_effect(effect))
    return meanings[effect]


cdef tuple two_names(tuple term):
    if len(term) == 3 and term[1][0] == term[2][0] == "name":
        return term[1][1], term[2][1]
    return None


cdef Access access_of(set places):
    if len(places) != 1:
        return None
    _, address, (_, size) = places.pop()
    exact = not (address[0] == "and" and address[2] == ("number", -size))
    if not exact:
        address = address[1]
    if address[0] == "name":
        return Access(size, address[1], "", exact)
    names = two_names(address) if address[0] == "add" else None
    return Access(size, *names, exact) if names else None


cdef tuple commuting_pair(list terms, list names):
    """Find two names that only ever appear together, under commutative operators."""
    cdef tuple term
    pairs = [two_names(term) for term in terms if term[0] in COMMUTATIVE and two_names(term)]
    if len(set(pairs)) != 1:
        return None
    mentions = [name for name in names if name in pairs[0]]
    return pairs[0] if len(mentions) == 2 * len(pairs) else None

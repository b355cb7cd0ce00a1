"""Whether BEFORE may jump to a code address that it did arithmetic on.

It may if a destination is the result of arithmetic on anything, or if it does arithmetic on what is
surely a code address, wherever the result goes.
"""

from pysched.base.registers cimport RegisterSet, add_unit, has, is_empty, no_registers
from pysched.program cimport program as p
from pysched.tables.target cimport ADD, NUMBER
from pysched.verifier.cells cimport Cells
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.known_addresses cimport sums_on_code
from pysched.verifier.lineage cimport (
    Lineage, address_named, half_in, use_of, uses_of, values_stored, words_among,
)
from pysched.verifier.routines cimport Routines
from pysched.verifier.terms cimport LOW, Symbolic, subterms
from pysched.verifier.words cimport Version, Word, is_call, is_indirect, loads, stores


def sections_with_computed_jumps(Routines routines):
    """Return the sections in which an offset may lead anywhere."""
    cdef Version code = routines.before
    cdef Lineage search = Lineage(routines)
    cdef Word word
    sums = find_sums(search)
    if not sums:
        return set()
    taken = [
        word for name, word in code.word_at.items()
        if code.traits_of(name) & (p.TAKEN_BY_CODE | p.TAKEN_BY_DATA)
    ]
    sources = search.sources(uses_of(sums))
    words = words_among(sources)
    taken += [word for word in words if word.is_fragile]  # it takes its own address
    if routines.convention.return_address in sources or [word for word in words if is_call(word)]:
        taken += routines.flow.calls.values()  # a call takes the address after it
    return {word.section for word in taken if word.effect is not None}


cdef list find_sums(Lineage search):
    """Return the words that compute a destination, or add an offset as they jump."""
    cdef Word word
    cdef list words = search.code.words
    cdef Cells data = Cells(search.code)
    jumps = [word for word in words if is_indirect(word)]
    found = [word for word in jumps if word.copies is None and adds_offset(search, word)]
    origins = through_variables(search, data, uses_of(jumps))
    found += [word for word in origins if computes(search, word) or adds_other_symbol(search, word)]
    found += [
        word for word in words
        if word.effect is None and is_empty(word.read) and may_adjust(search, word)
    ]
    return found + [
        word for word in sums_on_code(search, data)
        if not (adds_table_entry(search, word) or finds_global_pointer(search, word))
    ]


cdef bint adds_offset(Lineage search, Word jump) except -1:
    if half_in(jump) != NULL:
        return not search.makes_address(jump)
    return any([each.detail for each in jump.immediates if each.op == "number"])


cdef list through_variables(Lineage search, Cells data, list uses):
    """Return the words that values come from, also by way of named variables."""
    cdef Word word
    cdef KeyTable seen = KeyTable()
    origins, writers = [], None
    while found := words_among(search.origins(uses, seen)):
        origins += found
        names = [search.variable_of(word) for word in found if loads(word)]
        if writers is None and any(names):
            writers = {}
            for word in search.code.words:
                if stores(word) and (name := search.variable_of(word)) is not None:
                    writers.setdefault(data.at(name, 0, 0), []).append(word)
        uses = values_stored([
            word for name in names if name for word in writers.pop(data.at(name, 0, 0), ())
        ])
    return origins


cdef bint may_adjust(Lineage search, Word raw) except -1:
    """Whether a code address passes a raw word, which may write any register, to a jump."""
    cdef Word word
    cdef RegisterSet held
    uses = []
    for word in search.flow.after([raw], no_registers()):
        for unit in word.uses if is_indirect(word) else ():
            held = no_registers()
            add_unit(&held, unit)
            uses += [use_of(raw, unit)] * (word in search.flow.after([raw], held))
    return any([names_code(search, word) for word in words_among(search.sources(uses))])


cdef bint adds_other_symbol(Lineage search, Word word) except -1:
    """Whether it adds half of one value to the address of some other code."""
    if word.symbol is None or loads(word):
        return False
    origins = words_among(search.origins(uses_of([word])))
    return any([names_code(search, each) and each.symbol is not word.symbol for each in origins])


cdef bint computes(Lineage search, Word word) except -1:
    if not search.is_arithmetic(word) or adds_table_entry(search, word):
        return False
    for each in search.sources(uses_of([word])):  # a long constant is made in steps
        if not isinstance(each, Word) or loads(each) or half_in(each) != NULL or each.is_jump:
            return True
    return False


cdef bint adds_table_entry(Lineage search, Word word) except -1:
    """Whether it adds what was loaded to the address of data, or to the global pointer."""
    if search.code.result(word).kind != ADD or len(word.uses) != 2:
        return False
    for entry, base in word.uses, word.uses[::-1]:
        entries = search.origins([use_of(word, entry)])
        if all([isinstance(each, Word) and loads(each) for each in entries]) and (
            has(&search.abi.reserved, base)
            or all([is_table_base(search, each) for each in search.origins([use_of(word, base)])])
        ):
            return True
    return False


cdef bint is_table_base(Lineage search, origin) except -1:
    if not isinstance(origin, Word):
        return has(&search.abi.reserved, origin)
    if loads(origin) and search.slot_of(origin) != NULL:
        return True  # what was stored there is an origin too
    if half_in(origin) == NULL:
        return finds_global_pointer(search, origin)
    cdef bint is_pointer = loads(origin) and half_in(origin).kind == LOW
    cdef bint is_number = half_in(origin).args[0].kind == NUMBER
    return not (is_pointer or is_number or search.code.code_named(half_in(origin)))


cdef bint finds_global_pointer(Lineage search, Word word) except -1:
    """Position-independent code adds a pinned symbol to its own address."""
    return not search.abi.pinned_symbols.isdisjoint([
        each.detail for source in words_among(search.origins(uses_of([word])))
        for term in source.immediates for each in subterms(term)
    ])


cdef bint names_code(Lineage search, Word word) except -1:
    """Whether it gives the address of code, or reads a table of them by its name."""
    cdef Symbolic name = address_named(word)
    if word.is_jump or name is None or is_empty(word.written):
        return False
    cdef bint reads_table = loads(word) and not search.names_entry(word)
    return bool(
        search.code.code_named(name.term) or (reads_table and search.code.tables.get(name.detail))
    )

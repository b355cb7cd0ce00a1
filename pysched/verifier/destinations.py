"""Whether BEFORE may jump to a code address that it did arithmetic on.

It may if a destination is the result of arithmetic on anything, or if it does arithmetic on what is
surely a code address, wherever the result goes.
"""

from pysched.verifier.known_addresses import KnownAddresses
from pysched.verifier.lineage import (
    Origin,
    Lineage,
    address_named,
    has_symbol,
    is_load,
    uses_of,
    values_stored,
    words_among,
)
from pysched.verifier.routines import BEFORE, Routines
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.words import Word


def sections_with_computed_jumps(routines: Routines) -> set[int]:
    """Return the sections in which an offset may lead anywhere."""
    code, finder = routines.codes[BEFORE], _Finder(routines)
    sums = finder.sums()
    if not sums:
        return set()
    taken = [word for name, word in code.word_at.items() if "taken" in code.traits[name]]
    link = routines.convention.return_address
    sources = list(finder.sources(uses_of(sums)))
    words = [each for each in sources if isinstance(each, Word)]
    taken += [word for word in words if word.is_fragile]  # it takes its own address
    if link in sources or any(word.link is not None for word in words):
        taken += routines.flow.calls.values()  # a call takes the address after it
    return {word.line.section for word in taken if word.effect}


class _Finder(Lineage):
    def sums(self) -> list[Word]:
        """Return the words that compute a destination, or add an offset as they jump."""
        code = self.code
        jumps = [word for word in code.words() if word.is_indirect]
        plain = (word for word in jumps if not word.copies)
        found = [w for w in plain if any(n.op == "number" and n.detail for n in w.immediates)]
        origins = words_among(self.origins(uses_of(jumps)))
        loads = [word for word in origins if is_load(word) and not self.slot_of(word)]
        stores = [word for word in code.words() if loads and word.effect and word.effect.stores]
        variables = {address_named(word) for word in loads if not self.names_entry(word)} - {None}
        origins += words_among(
            self.origins(values_stored(w for w in stores if address_named(w) in variables))
        )
        found += filter(self._computes, origins)
        found += filter(self._adds_other_symbol, origins)
        raw = (word for word in code.words() if not (word.effect or word.uses))
        found += [w for w in raw if w.line.section in code.code_sections and self._may_adjust(w)]
        return found + [
            word
            for word in KnownAddresses(self.routines, self).arithmetic()
            if not (self._adds_table_entry(word) or self._finds_global_pointer(word))
        ]

    def _may_adjust(self, raw: Word) -> bool:
        """Whether a code address passes a raw word, which may write any register, to a jump."""
        jumps = [word for word in self.flow.after([raw]) if word.is_indirect]
        held = [(raw, n) for w in jumps for n in w.uses if w in self.flow.while_held([raw], [n])]
        return any(map(self._names_code, words_among(self.sources(held))))

    def _adds_other_symbol(self, word: Word) -> bool:
        """Whether it adds half of one value to the address of some other code."""
        if not word.symbol or is_load(word):
            return False
        origins = words_among(self.origins(uses_of([word])))
        return any(self._names_code(each) and each.symbol is not word.symbol for each in origins)

    def _computes(self, word: Word) -> bool:
        if not self.is_arithmetic(word) or self._adds_table_entry(word):
            return False
        return not all(  # a long constant is made in steps
            isinstance(each, Word) and not (is_load(each) or has_symbol(each) or each.is_jump)
            for each in self.sources(uses_of([word]))
        )

    def _adds_table_entry(self, word: Word) -> bool:
        """Whether it adds what was loaded to the address of data, or to the global pointer."""
        if self.code.result(word).op != "add" or len(word.uses) != 2:
            return False
        return any(
            all(isinstance(each, Word) and is_load(each) for each in self.origins([(word, entry)]))
            and (
                base in self.convention.reserved
                or all(map(self._is_table_base, self.origins([(word, base)])))
            )
            for entry, base in (word.uses, word.uses[::-1])
        )

    def _is_table_base(self, origin: Origin) -> bool:
        if isinstance(origin, int):
            return origin in self.convention.reserved
        if is_load(origin) and self.slot_of(origin):
            return True  # what was stored there is an origin too
        if has_symbol(origin):
            names = _names(origin)
            is_pointer = is_load(origin) and any(n.op == "low" for n in origin.immediates)
            return not is_pointer and not any(map(self.code.code_named, names))
        return self._finds_global_pointer(origin)

    def _finds_global_pointer(self, word: Word) -> bool:
        """Position-independent code adds a pinned symbol to its own address."""
        sources = words_among(self.origins(uses_of([word])))
        return any(n.detail in self.convention.pinned_symbols for w in sources for n in _names(w))

    def _names_code(self, word: Word) -> bool:
        """Whether it gives the address of code, or reads a table of them by its name."""
        name = address_named(word)
        if word.is_jump or not name or not word.defs:
            return False
        reads_table = is_load(word) and not self.names_entry(word)
        return bool(
            self.code.code_named(name) or (reads_table and self.code.tables.get(name.detail))
        )


def _names(word: Word) -> list[Symbolic]:
    return [each for term in word.immediates for each in subterms(term) if each.op == "symbol"]

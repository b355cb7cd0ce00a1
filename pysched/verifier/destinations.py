"""Whether BEFORE may jump to a code address that it did arithmetic on.

Each destination is followed backwards to the words that may have made it: through copies and frame
slots, into callers and callees, and from memory to the stores that may have put it there. Where the
path is in doubt, as it is through memory or a barrier, arithmetic counts only if it starts from a
code address.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pysched.verifier.cells import Cells
from pysched.verifier.routines import BEFORE, Routines
from pysched.verifier.terms import Symbolic, subterms
from pysched.verifier.words import Word

Holder = int | tuple[int, tuple[Symbolic, ...]]  # a register, or a frame pointer with an offset
Use = tuple[Word, Holder]  # the value that is held just before a word runs
Origin = Word | int  # what defines a value, or the register in which it comes from unknown code

LOWEST_SLOT = 256  # bytes below the stack pointer, so that a search ends
_COMPARISONS = frozenset({"eq", "ne", "lt", "ltu", "ge", "geu"})


def sections_with_computed_jumps(routines: Routines) -> set[int]:
    """Return the sections in which an offset may lead anywhere."""
    code, finder = routines.codes[BEFORE], _Finder(routines)
    sums = finder.sums()
    if not sums:
        return set()
    taken = [word for name, word in code.word_at.items() if "taken" in code.traits[name]]
    link = routines.convention.return_address
    sources = list(finder.sources(_uses(sums)))
    words = [each for each in sources if isinstance(each, Word)]
    taken += [word for word in words if word.is_fragile]  # it takes its own address
    if link in sources or any(word.link is not None for word in words):
        taken += routines.flow.calls.values()  # a call takes the address after it
    return {word.line.section for word in taken if word.effect}


class _Finder:
    def __init__(self, routines: Routines) -> None:
        self.routines = routines
        self.code = routines.codes[BEFORE]
        self.flow = routines.flow
        self.convention = routines.convention
        self.entry_modifiers = {  # by name and by number, as a term may have either
            key
            for number, each in enumerate(self.code.program.target.model.isa.modifiers, 1)
            if each.names_entry
            for key in (each.name, number)
        }
        self.cells = Cells(self.code)
        for word in self.code.words():
            is_store = word.effect and word.effect.stores and (word.symbol or not self._slot(word))
            values = _stored([word]) if is_store else []
            if any(map(self._names_code, self._words(self.origins(values)))):
                for place in self._places(word, is_doubtful=True):
                    self.cells.add(place)

    def sums(self) -> list[Word]:
        """Return the words that compute a destination, or add an offset as they jump."""
        code = self.code
        jumps = [word for word in code.words() if word.is_indirect]
        plain = (word for word in jumps if not word.copies)
        found = [w for w in plain if any(n.op == "number" and n.detail for n in w.immediates)]
        everything = list(self.origins(_uses(jumps)))
        origins = self._words(everything)
        is_given = any(isinstance(n, int) and n in self.convention.arguments for n in everything)
        loads = [word for word in origins if _loads(word) and self._may_be_written(word)]
        stores = [w for w in code.words() if (loads or is_given) and w.effect and w.effect.stores]
        variables = {_named(word) for word in loads if not self._loads_address(word)} - {None}
        origins += self._words(self.origins(_stored(w for w in stores if _named(w) in variables)))
        found += filter(self._computes, origins)
        found += filter(self._adds_other_symbol, origins)
        found += [w for w in stores if _loads(w) and not w.copies and self._updates(w, loads)]
        if not self.cells and not any(
            self._names_code(word) or self._names_table(word) for word in code.words()
        ):
            return found
        barriers = [word for word in code.words() if word.is_barrier]
        unknown = [word for word in barriers if word.effect is None]
        found += [word for word in unknown if not word.uses and self._may_adjust(word)]
        uses = _uses(jumps + barriers) + _stored(stores)
        link = self.convention.return_address
        may_come_back = loads or any(link not in word.uses for word in jumps)
        handed = list(self._handed_over(uses)) if may_come_back else []
        for is_doubtful in (False, True):
            sums = self._words([*handed, *self.origins(uses, is_doubtful)])
            sums = [w for w in sums if self._is_arithmetic(w) and not self._adds_table_entry(w)]
            found += sums + unknown if self._start_from_code(sums + unknown, is_doubtful) else ()
        return found

    def _handed_over(self, uses: list[Use]) -> Iterator[Word]:
        """Go back over the last word before each jump to unknown code, for each argument."""
        for word in self.code.words():
            is_return = word.link is None and self.convention.return_address in word.uses
            if word.is_jump and not (word.destination or is_return):
                last = [word, *self.code.slots_of(word)[0]][-1]
                for unit in sorted(self.convention.arguments):
                    yield from self._step(last, unit, uses)

    def _may_adjust(self, raw: Word) -> bool:
        """Whether a code address passes a raw word, which may write any register, to a jump."""
        jumps = [word for word in self.flow.after([raw]) if word.is_indirect]
        held = [(raw, n) for w in jumps for n in w.uses if w in self.flow.while_held([raw], [n])]
        return any(map(self._names_code, self._words(self.sources(held))))

    def _adds_other_symbol(self, word: Word) -> bool:
        """Whether it adds half of one value to the address of some other code."""
        if not word.symbol or _loads(word):
            return False
        origins = self._words(self.origins(_uses([word])))
        return any(self._names_code(each) and each.symbol is not word.symbol for each in origins)

    def _updates(self, atomic: Word, loads: list[Word]) -> bool:
        """Whether it computes in memory that goes by the same name as what one of `loads` reads."""
        if atomic.effect is None or atomic.effect.base is None:
            return bool(loads)
        ours = self._words(self.sources([(atomic, atomic.operands[atomic.effect.base])]))
        theirs = loads + self._words(self.sources(_uses(loads)))
        names = {name for word in ours for name in _names(word)}
        return any(name in names for word in theirs for name in _names(word))

    def _start_from_code(self, sums: list[Word], is_doubtful: bool) -> bool:
        sources = self._words(self.sources(_uses(sums), is_doubtful))
        loads = [word for word in sources if _loads(word) and not self._slot(word)]
        places = {load: list(self._places(load, is_doubtful)) for load in loads}
        read = (place for each in places.values() for place in each if place in self.cells)
        # A doubtful edge takes the entries of a jump table to every case of the function.
        if any(self.code.terms.split(place)[0].detail not in self.code.literals for place in read):
            return True
        # Where the word that is read is not known, any word of its table may be.
        return any(map(self._names_code, sources)) or any(
            self._names_table(word)
            and (name := _named(word))
            and name.detail not in self.code.literals
            for word in self._words(
                self.sources(_uses(n for n in loads if not places[n]), is_doubtful)
            )
        )

    def _places(self, access: Word, is_doubtful: bool) -> Iterator[Symbolic]:
        """Yield what it names, or what its pointer does with an index and at most one constant."""
        if self._loads_address(access):
            return
        if name := _named(access):
            yield name
            return
        if access.effect is None or access.effect.base is None:
            return
        offset = sum(each.detail for each in access.immediates if each.op == "number")
        seen: dict[int, set[Use]] = defaultdict(set)
        pending: list[tuple[list[Use], int]] = [
            ([(access, access.operands[access.effect.base])], 0)
        ]
        for uses, step in pending:
            for word in self._words(self.origins(uses, is_doubtful, seen[step])):
                result = self.code.result(word)
                if (name := _named(word)) and (not _loads(word) or self._loads_address(word)):
                    yield self.code.terms.plus(name, offset + step)
                elif result.op == "add":
                    pending.append((_uses([word]), step))
                elif result.op == "offset" and not step:
                    pending.append((_uses([word]), result.detail))

    def _loads_address(self, word: Word) -> bool:
        """Whether it reads its symbol's entry in the global offset table."""
        halves = (each for each in word.immediates if each.op in ("part", "low"))
        return any(not self.entry_modifiers.isdisjoint(half.detail[:2]) for half in halves)

    def origins(
        self, uses: Iterable[Use], is_doubtful: bool = False, seen: set[Use] | None = None
    ) -> Iterator[Origin]:
        """With `is_doubtful`, follow every edge of a function, but into no other function."""
        seen = set() if seen is None else seen
        pending = list(uses)
        while pending:
            use = word, holder = pending.pop()
            if use in seen:
                continue
            seen.add(use)
            earlier = [
                each
                for each in self.flow.predecessors[word]
                if is_doubtful or not self.flow.is_doubtful(each, word)
            ]
            if word in self.routines.functions and isinstance(holder, int):
                yield holder
                if not is_doubtful and holder != self.convention.return_address:
                    earlier = [*earlier, *self.flow.callers.get(word, ())]
            elif word.routine and not is_doubtful and self._stack_offset(holder) >= 0:
                earlier = [*earlier, *self.flow.callers.get(word, ())]  # it is an argument
            ends = [(each, word.routine == "" and each in self.flow.calls) for each in earlier]
            for last, is_return_point in ends:
                if is_return_point and holder in self.convention.results:
                    assert isinstance(holder, int)
                    yield holder
                    callee = self.flow.calls[last].destination
                    if not is_doubtful and callee and callee in self.flow.returns:
                        ends += [(each, False) for each in self.flow.returns[callee]]
                    continue
                if is_return_point and not is_doubtful and self._is_set_by_callee(last, holder):
                    callee = self.flow.calls[last].destination
                    ends += [(each, False) for each in self.flow.returns[callee]] if callee else ()
                yield from self._step(last, holder, pending)

    def _is_set_by_callee(self, last: Word, holder: Holder) -> bool:
        callee = self.flow.calls[last].destination
        body = self.routines.functions.get(callee, ()) if callee else ()
        return holder in self.convention.temporaries - self.convention.savable and any(
            holder in word.defs for word in body
        )

    def _stack_offset(self, holder: Holder) -> int:
        """Return how far above the stack pointer a slot lies, or else a negative number."""
        if isinstance(holder, int) or holder[0] != self.convention.stack_pointer:
            return -LOWEST_SLOT
        return next((each.detail for each in holder[1] if each.op == "number"), -LOWEST_SLOT)

    def sources(self, uses: Iterable[Use], is_doubtful: bool = False) -> Iterator[Origin]:
        """Yield the origins, and those of all that goes into their arithmetic."""
        seen: set[Use] = set()
        while found := list(self.origins(uses, is_doubtful, seen)):
            yield from found
            uses = _uses(word for word in self._words(found) if self._is_arithmetic(word))

    def _step(self, word: Word, holder: Holder, pending: list[Use]) -> Iterator[Word]:
        """Go back over one word."""
        if word.copies:
            pending += self._before_copies(word, holder)
        elif not isinstance(holder, int):
            if word.effect and word.effect.stores and self._slot(word) == holder:
                pending += _stored([word])
            elif holder[0] not in word.defs:
                pending.append((word, holder))
            else:  # it may make the frame
                base, step = self.code.terms.split(self.code.result(word))
                offset = self._stack_offset(holder) + step
                if (base.op, base.detail) == ("register", holder[0]) and step < 0:
                    moved = holder[0], (self.code.terms.number(offset),)
                    pending += [(word, moved)] * (offset > -LOWEST_SLOT)
        elif holder not in word.defs:
            pending.append((word, holder))
        elif self._is_copy(word):
            pending += _uses([word])
        elif (choice := self.code.result(word)).op == "select" and all(
            arm.op in ("register", "number") for arm in choice.args[1:]
        ):
            pending += _holding(word, choice.args[1:])
        elif masks := self._masks(word):  # it gives its other operand, or zero
            pending += [(word, unit) for unit in word.uses if unit != masks[0]]
        else:
            yield word
            if _loads(word) and (slot := self._slot(word)):
                pending.append((word, slot))
            elif _has_symbol(word) and not _loads(word):  # the other half of the address
                pending += _uses([word])

    def _before_copies(self, word: Word, holder: Holder) -> list[Use]:
        terms = self.code.terms
        if isinstance(holder, int):
            place = terms.make("register", holder)
        elif holder[0] == self.convention.stack_pointer:
            pointer = terms.make("register", holder[0])
            address = terms.plus(word.copies.get(pointer, pointer), self._stack_offset(holder))
            place = terms.make("cell", None, (address,))
        else:
            return [(word, holder)] * (terms.make("register", holder[0]) not in word.copies)
        uses = _holding(word, [word.copies.get(place, place)])
        return [
            use
            for use in uses
            if isinstance(use[1], int) or abs(self._stack_offset(use[1])) < LOWEST_SLOT
        ]

    def _computes(self, word: Word) -> bool:
        if not self._is_arithmetic(word) or self._adds_table_entry(word):
            return False
        return not all(  # a long constant is made in steps
            isinstance(each, Word) and not (_loads(each) or _has_symbol(each) or each.is_jump)
            for each in self.sources(_uses([word]))
        )

    def _adds_table_entry(self, word: Word) -> bool:
        """Whether it adds what was loaded to the address of data, or to the global pointer."""
        if self.code.result(word).op != "add" or len(word.uses) != 2:
            return False
        return any(
            all(isinstance(each, Word) and _loads(each) for each in self.origins([(word, entry)]))
            and (
                base in self.convention.reserved
                or all(map(self._is_table_base, self.origins([(word, base)])))
            )
            for entry, base in (word.uses, word.uses[::-1])
        )

    def _is_table_base(self, origin: Origin) -> bool:
        if isinstance(origin, int):
            return origin in self.convention.reserved
        if _loads(origin) and self._slot(origin):
            return True  # what was stored there is an origin too
        if _has_symbol(origin):
            names = _names(origin)
            is_pointer = _loads(origin) and any(n.op == "low" for n in origin.immediates)
            return not is_pointer and not any(map(self.code.code_named, names))
        sources = self._words(self.sources(_uses([origin])))
        return any(n.detail in self.convention.pinned_symbols for w in sources for n in _names(w))

    def _may_be_written(self, load: Word) -> bool:
        """Whether it reads neither a saved return address nor a constant table."""
        if slot := self._slot(load):
            body = self.routines.functions[self.routines.head[load]]
            is_set = any(self._slot(word) == slot and not _loads(word) for word in body)
            return not (is_set and self.convention.return_address in load.defs)
        words = [load, *self._words(self.sources(_uses([load]), is_doubtful=True))]
        return not any(name.detail in self.code.literals for w in words for name in _names(w))

    def _names_code(self, word: Word) -> bool:
        """Whether it gives the address of code, or loads one from a named table."""
        name = _named(word)
        if word.is_jump or not name or not word.defs:
            return False
        reads_table = _loads(word) and name in self.cells and not self._loads_address(word)
        return reads_table or bool(self.code.code_named(name))

    def _names_table(self, word: Word) -> bool:
        return any(self.code.tables.get(name.detail) for name in _names(word))

    def _is_arithmetic(self, word: Word) -> bool:
        if not word.uses or word.is_jump or _loads(word) or _has_symbol(word):
            return False
        return self.code.result(word).op not in _COMPARISONS

    def _is_copy(self, word: Word) -> bool:
        result = self.code.result(word)
        return (result.args[0] if result.op == "sext" else result).op == "register"

    def _masks(self, word: Word) -> list[int]:
        """Return the operands of an `and` that were made in one step from a comparison."""
        operands = word.uses if len(word.uses) == 2 and self.code.result(word).op == "and" else ()
        return [
            unit
            for unit in operands
            if (step := self._writer(word, unit)) and len(step.uses) == 1 and not _loads(step)
            if (test := self._writer(step, step.uses[0]))
            if self.code.result(test).op in _COMPARISONS
        ]

    def _writer(self, word: Word, unit: int) -> Word | None:
        """Return what last wrote a register, if straight code leads from there to `word`."""
        while len(earlier := self.flow.predecessors[word]) == 1 and earlier[0].next is word:
            word = earlier[0]
            if unit in word.defs:
                return word
        return None

    def _slot(self, access: Word) -> Holder | None:
        base = access.effect.base if access.effect else None
        if base is None or access.operands[base] not in self.convention.stack:
            return None
        return access.operands[base], access.immediates

    @staticmethod
    def _words(origins: Iterable[Origin]) -> list[Word]:
        return [each for each in dict.fromkeys(origins) if isinstance(each, Word)]


def _uses(words: Iterable[Word]) -> list[Use]:
    uses: list[Use] = []
    for word in words:
        if word.copies:
            uses += _holding(word, [word.copies[None]] if word.is_jump else _kept_in_memory(word))
        else:
            uses += [(word, unit) for unit in word.uses]
    return uses


def _holding(word: Word, places: Iterable[Symbolic]) -> list[Use]:
    """Return the registers and slots among `places`, as they are before `word`."""
    uses: list[Use] = []
    for place in places:
        if place.op == "register":
            uses.append((word, place.detail))
        elif place.op == "cell":
            address = place.args[0]
            base, offset = (address.args[0], address.detail) if address.args else (address, 0)
            assert word.effect
            uses.append((word, (base.detail, (word.effect.terms.number(offset),))))
    return uses


def _kept_in_memory(word: Word) -> list[Symbolic]:
    return [value for goal, value in word.copies.items() if goal and goal.op == "cell"]


def _stored(stores: Iterable[Word]) -> list[Use]:
    stores = list(stores)
    return _uses(word for word in stores if word.copies) + [
        (word, word.operands[position])
        for word in stores
        if (effect := word.effect) and not word.copies
        for position in effect.inputs
        if position != effect.base and word.operands[position] in word.uses
    ]


def _loads(word: Word) -> bool:
    return bool(word.effect and word.effect.loads)


def _named(word: Word) -> Symbolic | None:
    """Return the address that a word names, be it through the label on its other half."""
    return word.symbol or next((each.args[0] for each in word.immediates if each.op == "low"), None)


def _has_symbol(word: Word) -> bool:
    return any(each.op in ("part", "low") for each in word.immediates)


def _names(word: Word) -> list[Symbolic]:
    return [each for term in word.immediates for each in subterms(term) if each.op == "symbol"]

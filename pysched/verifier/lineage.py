"""Following a value of BEFORE backwards to the words that may have made it.

It is followed through copies and frame slots, and into callers and callees.
"""

from collections.abc import Iterable, Iterator

from pysched.verifier.routines import BEFORE, Routines
from pysched.verifier.terms import Symbolic
from pysched.verifier.words import Word

Holder = int | tuple[int, tuple[Symbolic, ...]]  # a register, or a frame pointer with an offset
Use = tuple[Word, Holder]  # the value that is held just before a word runs
Origin = Word | int  # what defines a value, or the register in which it comes from unknown code

LOWEST_SLOT = 256  # bytes below the stack pointer, so that a search ends
COMPARISONS = frozenset({"eq", "ne", "lt", "ltu", "ge", "geu"})


class Lineage:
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

    def origins(self, uses: Iterable[Use], seen: set[Use] | None = None) -> Iterator[Origin]:
        """It takes no path that may never run, since a register can hold anything there."""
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
                if not self.flow.is_doubtful(each, word)
            ]
            if word in self.routines.functions and isinstance(holder, int):
                yield holder
                if holder != self.convention.return_address:
                    earlier = [*earlier, *self.flow.callers.get(word, ())]
            elif word.routine and self._stack_offset(holder) >= 0:
                earlier = [*earlier, *self.flow.callers.get(word, ())]  # it is an argument
            ends = [(each, word.routine == "" and each in self.flow.calls) for each in earlier]
            for last, is_return_point in ends:
                if is_return_point and holder in self.convention.results:
                    assert isinstance(holder, int)
                    yield holder
                    callee = self.flow.calls[last].destination
                    if callee and callee in self.flow.returns:
                        ends += [(each, False) for each in self.flow.returns[callee]]
                    continue
                if is_return_point and self._is_set_by_callee(last, holder):
                    callee = self.flow.calls[last].destination
                    ends += [(each, False) for each in self.flow.returns[callee]] if callee else ()
                yield from self._step(last, holder, pending)

    def sources(self, uses: Iterable[Use]) -> Iterator[Origin]:
        """Yield the origins, and those of all that goes into their arithmetic."""
        seen: set[Use] = set()
        while found := list(self.origins(uses, seen)):
            yield from found
            uses = uses_of(word for word in words_among(found) if self.is_arithmetic(word))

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

    def _step(self, word: Word, holder: Holder, pending: list[Use]) -> Iterator[Word]:
        """Go back over one word."""
        if word.copies:
            pending += self._before_copies(word, holder)
        elif not isinstance(holder, int):
            if word.effect and word.effect.stores and self.slot_of(word) == holder:
                pending += values_stored([word])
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
        elif (units := self.chosen_by(word)) is not None:
            pending += [(word, unit) for unit in units]
        else:
            yield word
            if is_load(word) and (slot := self.slot_of(word)):
                pending.append((word, slot))
            elif has_symbol(word) and not is_load(word):  # the other half of the address
                pending += uses_of([word])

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

    def chosen_by(self, word: Word) -> list[int] | None:
        """Return the registers that a word copies or chooses among, if that is all it does."""
        result = self.code.result(word)
        if (result.args[0] if result.op == "sext" else result).op == "register":
            return word.uses
        arms = result.args[1:]
        if result.op == "select" and all(arm.op in ("register", "number") for arm in arms):
            return [arm.detail for arm in arms if arm.op == "register"]
        masks = self._masks(word)  # it gives its other operand, or a constant
        return [unit for unit in word.uses if unit != masks[0]] if masks else None

    def names_entry(self, word: Word) -> bool:
        """Whether it names its symbol's entry in the global offset table."""
        halves = (each for each in word.immediates if each.op in ("part", "low"))
        return any(not self.entry_modifiers.isdisjoint(half.detail[:2]) for half in halves)

    def is_arithmetic(self, word: Word) -> bool:
        if not word.uses or word.is_jump or is_load(word) or has_symbol(word):
            return False
        return self.code.result(word).op not in COMPARISONS

    def _masks(self, word: Word) -> list[int]:
        """Return the operands of an `and` or `or` that were made in one step from a comparison."""
        kind = self.code.result(word).op
        return [
            unit
            for unit in (word.uses if len(word.uses) == 2 and kind in ("and", "or") else ())
            if (step := self._writer(word, unit)) and len(step.uses) == 1 and not is_load(step)
            if kind == "and" or self._spreads(self.code.result(step))
            if (test := self._writer(step, step.uses[0]))
            if self.code.result(test).op in COMPARISONS
        ]

    @staticmethod
    def _spreads(step: Symbolic) -> bool:
        """Whether it turns 0 and 1 into all ones and none, rather than into an offset."""
        return step.op == "sub" or (step.op, step.detail) == ("offset", -1)

    def _writer(self, word: Word, unit: int) -> Word | None:
        """Return what last wrote a register, if straight code leads from there to `word`."""
        while len(earlier := self.flow.predecessors[word]) == 1 and earlier[0].next is word:
            word = earlier[0]
            if unit in word.defs:
                return word
        return None

    def slot_of(self, access: Word) -> Holder | None:
        base = access.effect.base if access.effect else None
        if base is None or access.operands[base] not in self.convention.stack:
            return None
        return access.operands[base], access.immediates


def words_among(origins: Iterable[Origin]) -> list[Word]:
    return [each for each in dict.fromkeys(origins) if isinstance(each, Word)]


def uses_of(words: Iterable[Word]) -> list[Use]:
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


def values_stored(stores: Iterable[Word]) -> list[Use]:
    stores = list(stores)
    return uses_of(word for word in stores if word.copies) + [
        (word, word.operands[position])
        for word in stores
        if (effect := word.effect) and not word.copies
        for position in effect.inputs
        if position != effect.base and word.operands[position] in word.uses
    ]


def is_load(word: Word) -> bool:
    return bool(word.effect and word.effect.loads)


def address_named(word: Word) -> Symbolic | None:
    """Return the address that a word names, be it through the label on its other half."""
    return word.symbol or next((each.args[0] for each in word.immediates if each.op == "low"), None)


def has_symbol(word: Word) -> bool:
    return any(each.op in ("part", "low") for each in word.immediates)

"""Which registers are worth an invariant, and in what order to visit a routine's words.

Neither needs to be right for a proof to be sound.
"""

from collections.abc import Iterator

from pysched.verifier.context import Setting
from pysched.verifier.trace import Position
from pysched.verifier.words import Word


class TestedRegisters:
    """For each word of one version: the registers that may feed a later branch by arithmetic."""

    def __init__(self, context: Setting, side: int) -> None:
        self._routine, self._code = context.routine, context.routines.codes[side]
        self._side = side
        words = self._postorder()
        # Every way leads to a higher rank, unless it closes a loop.
        self.ranks: dict[Position, int] = {word: -1 - n for n, word in enumerate(words)}
        self._units: dict[Position, frozenset[int]] = {}
        successors = {word: list(self._following(word)) for word in words}
        has_changed = True
        while has_changed:
            has_changed = False
            for word in words:
                units = self._before(word, set[int]().union(*map(self.at, successors[word])))
                has_changed |= units != self.at(word)
                self._units[word] = units

    def at(self, position: Position) -> frozenset[int]:
        return self._units.get(position, frozenset())

    def _before(self, word: Word, units: set[int]) -> frozenset[int]:
        for each in reversed([word, *self._code.slots_of(word)[0]]):
            is_step = each.effect and not each.effect.loads and not units.isdisjoint(each.defs)
            units.difference_update(each.defs)
            units.update(each.uses if is_step or each.is_conditional else ())
        return frozenset(units)

    def _following(self, word: Word) -> Iterator[Word]:
        goes_on = not word.is_jump or word.is_conditional or word.link is not None
        found = [self._code.slots_of(word)[1]] * goes_on + [word.destination] * (word.link is None)
        found += map(self._code.word_at.get, self._routine.labels if word.is_indirect else ())
        inside = [each for each in found if each and each in self._routine.reached[self._side]]
        return iter(sorted(inside, key=lambda each: -each.number))

    def _postorder(self) -> list[Word]:
        entry = self._routine.entries[self._side]
        stack, seen, words = [(entry, self._following(entry))], {entry}, []
        while stack:
            word = next(stack[-1][1], None)
            if word is None:
                words.append(stack.pop()[0])
            elif word not in seen:
                seen.add(word)
                stack.append((word, self._following(word)))
        return words

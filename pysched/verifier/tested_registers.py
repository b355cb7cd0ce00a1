"""Which registers are worth an invariant, and in what order to visit a routine's words.

Neither needs to be right for a proof to be sound.
"""

from collections.abc import Iterator

from pysched.verifier.context import Setting
from pysched.verifier.routines import AFTER
from pysched.verifier.trace import Position
from pysched.verifier.words import Word

SMALL_ROUTINE = 250  # words
LONGEST_LOOP = 2500
MOST_GUARDS = 3  # branches that choose between the versions of a loop


class TestedRegisters:
    """For each word of one version: the registers that may feed a later branch by arithmetic.

    In a large routine, only the branches that unrolling may have touched count.
    """

    def __init__(self, context: Setting, side: int) -> None:
        self._routine, self._code = context.routine, context.routines.codes[side]
        self._side = side
        words = self._postorder()
        # Every way leads to a higher rank, unless it closes a loop.
        self.ranks: dict[Position, int] = {word: -1 - n for n, word in enumerate(words)}
        self._units: dict[Position, frozenset[int]] = {}
        successors = {word: list(self._following(word)) for word in words}
        self.innermost: set[Position] = set()  # the words of those loops
        near = self._near_loops(successors)
        self.inside = self.innermost - near  # of BEFORE: what is in those loops, and no exit
        self._branches = set(words) if len(words) < SMALL_ROUTINE else near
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
        is_wanted = word in self._branches
        for each in reversed([word, *self._code.slots_of(word)[0]]):
            is_step = each.effect and not each.effect.loads and not units.isdisjoint(each.defs)
            units.difference_update(each.defs)
            units.update(each.uses if is_step or (each.is_conditional and is_wanted) else ())
        return frozenset(units)

    def _near_loops(self, successors: dict[Word, list[Word]]) -> set[Word]:
        """Return the exits of innermost loops with no call, and the last branches before those."""
        predecessors: dict[Word, list[Word]] = {word: [] for word in successors}
        for word, following in successors.items():
            for each in following:
                predecessors[each].append(word)
        ranks = self.ranks
        loops = [(n, w) for w in successors for n in successors[w] if ranks[n] <= ranks[w]]
        heads, found = {head for head, _ in loops}, set[Word]()
        for head, latch in loops:
            body, pending = {head}, [latch]
            while pending and len(body) < LONGEST_LOOP:
                word = pending[-1]
                if word not in body and (word in heads or word.link is not None):
                    break
                pending[-1:] = () if word in body else predecessors[word]
                body.add(word)
            if pending:
                continue
            self.innermost.update(body)
            found.update(word for word in body if not body.issuperset(successors[word]))
            guards = dict.fromkeys(predecessors[head], 0) if self._side == AFTER else {}
            for word in (earlier := [each for each in guards if each not in body]):
                count = guards[word] + word.is_conditional
                for each in predecessors[word] if count < MOST_GUARDS else ():
                    earlier += [each] * (each not in guards and each not in body)
                    guards.setdefault(each, count)
            found.update(earlier)
        return found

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

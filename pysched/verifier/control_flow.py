"""The control-flow graph of one file, word by word, for the questions that need no values."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pysched.verifier.words import Version, Word


class ControlFlow:
    """Edges stay inside functions, and pass over calls. Each delay slot follows its jump."""

    def __init__(
        self, code: Version, functions: dict[Word, list[Word]], return_address: int
    ) -> None:
        self.code = code
        self.successors: dict[Word, list[Word]] = defaultdict(list)
        self.predecessors: dict[Word, list[Word]] = defaultdict(list)
        self.calls: dict[Word, Word] = {}  # by the last word that runs before each
        self.callers: dict[Word, list[Word]] = defaultdict(list)  # those words, by callee
        self.returns: dict[Word, list[Word]] = defaultdict(list)  # their last words, by function
        self.tail_calls: dict[Word, Word | None] = {}  # the callee, by the last word before it
        self.table_edges: set[tuple[Word, Word]] = set()
        for head, words in functions.items():
            taken = [word for word in words[1:] if any(map(code.is_visible, word.labels))]
            for word in words:
                if word.in_slot and not word.is_entered:
                    continue
                slots, following = code.slots_of(word)
                last = word
                for slot in slots:
                    self._link(last, slot)
                    last = slot
                if word.link is not None:
                    self.calls[last] = word
                elif word.is_jump and not word.destination and return_address not in word.uses:
                    self.tail_calls[last] = None
                if following and (not word.is_jump or word.is_conditional or word.link is not None):
                    self._link(last, following)
                if word.destination:
                    self._link(last, word.destination)
                elif word.is_indirect and word.link is None and return_address in word.uses:
                    self.returns[head].append(last)
                elif word.is_indirect and word.link is None:
                    for label in taken:
                        self._link(last, label)
                        self.table_edges.add((last, label))

    def is_doubtful(self, word: Word, successor: Word) -> bool:
        """A table may be another jump's, and a call that leads to a join may never return."""
        is_join = word in self.calls and len(self.predecessors[successor]) > 1
        return is_join or (word, successor) in self.table_edges

    def after(self, words: Iterable[Word], passes: Callable[[Word], bool] = bool) -> set[Word]:
        """Return all that may run after `words`, going on only from the words that `passes`."""
        found: set[Word] = set()
        pending = list(words)
        for word in pending:
            fresh = [each for each in self.successors.get(word, ()) if each not in found]
            found.update(fresh)
            pending += filter(passes, fresh)
        return found

    def while_held(self, words: Iterable[Word], units: Iterable[int]) -> set[Word]:
        """Return all that may run after `words`, up to and with the next write to `units`."""
        held = frozenset(units)
        return self.after(words, lambda word: held.isdisjoint(word.defs))

    def _link(self, word: Word, successor: Word) -> None:
        if successor.routine:
            self.callers[successor].append(word)
            if word not in self.calls:
                self.tail_calls[word] = successor
        else:
            self.successors[word].append(successor)
            self.predecessors[successor].append(word)

"""The counted loops of BEFORE, and starting values that make each run a given number of times.

Nothing here needs to be right for a proof to be sound: it only chooses the cases to look at.
"""

from collections.abc import Iterator, Mapping

from pysched.verifier.arithmetic import signed
from pysched.verifier.context import Facts, Setting
from pysched.verifier.routines import BEFORE
from pysched.verifier.terms import Symbolic, Terms, subterms
from pysched.verifier.trace import Trace
from pysched.verifier.words import Word

MOST_TRIPS = 20
MOST_CONSTANT_TRIPS = 20_000
FEW_TRIPS = (1, 2, 5, 9, 10)  # for starting values at which the counter wraps
ORDINARY_START = 0x10000


def evaluate(terms: Terms, term: Symbolic, leaves: Mapping[int, int]) -> int:
    """Return the value of arithmetic on registers."""
    if term.op == "register":
        return leaves[term.detail]
    if term.op == "number":
        return int(term.detail)
    values = [evaluate(terms, arg, leaves) for arg in term.args]
    total = values[0] + term.detail if term.op == "offset" else terms.operators[term.op](*values)
    return signed(total, terms.bits)


class CountedLoop:
    """A loop that `test` ends, by comparing a counter with a constant or an unchanging register."""

    def __init__(
        self,
        header: Word,
        body: set[Word],
        test: Word,
        lap: "_Lap",
        counter: int,
        limit: int | None,
    ) -> None:
        self.header = header
        self.body = body
        self.test = test
        self.counter = counter
        self.limit = limit
        self.units = [counter] if limit is None else [counter, limit]
        self.is_constant = True  # until samples show that its count is not
        self._terms = lap.trace.terms
        self._condition = lap.condition
        self._stays_if = lap.stays_if
        self._next = lap.trace.read(counter)
        self._step = self._advanced(ORDINARY_START) - ORDINARY_START

    def cases(self, fixed: Mapping[int, int]) -> list[dict[int, int]]:
        """Return values for the registers that are not `fixed`, for each count up to the bound."""
        cases = {tuple(each.items()): each for each in self._candidates(fixed)}
        return [each for each in cases.values() if self._ends_soon(each)]

    def may_end(self, case: Mapping[int, int]) -> bool:
        """Whether the loop seems to end in time. On a path that cannot be taken, it may never."""
        ends = [each.detail for each in subterms(self._condition) if each.op == "number"]
        start, values = case[self.counter], dict(case)
        for end in ends if self.limit is None else [case[self.limit]]:
            guess = signed(end - start, self._terms.bits) // (self._step or 1)
            for trips in range(max(guess - 2, 0), min(guess + 3, MOST_CONSTANT_TRIPS)):
                values[self.counter] = signed(start + trips * self._step, self._terms.bits)
                if bool(evaluate(self._terms, self._condition, values)) != self._stays_if:
                    return True
        return self._ends_soon(case)

    def _advanced(self, value: int, steps: int = 1) -> int:
        for _ in range(steps):
            value = evaluate(self._terms, self._next, {self.counter: value})
        return value

    def _candidates(self, fixed: Mapping[int, int]) -> Iterator[dict[int, int]]:
        inside, step, bits = subterms(self._condition), self._step, self._terms.bits
        is_ordering = any(each.op in ("lt", "ltu") for each in inside)
        errors = (0, 1) if is_ordering and abs(step) > 1 else (0,)
        counts = range(-2, MOST_TRIPS + 2)
        if len(fixed) == len(self.units):
            return
        if self.limit is None or self.limit in fixed:
            ends = [each.detail for each in inside if each.op == "number"]
            for end in ends if self.limit is None else [fixed[self.limit]]:
                for start in (end - n * step + error for n in counts for error in errors):
                    yield {**fixed, self.counter: signed(start, bits)}
            return
        wrapping = [signed(edge - 4 * step, bits) for edge in (0, 1 << 31, 1 << bits - 1)]
        if self._advanced(1 << 40) != signed((1 << 40) + step, bits):  # it is narrower than that
            wrapping = [signed(each, 32) for each in wrapping]
        starts = [fixed[self.counter]] if self.counter in fixed else [ORDINARY_START, *wrapping]
        for index, start in enumerate(starts):
            for n in FEW_TRIPS if index else counts:
                end = self._advanced(start, n) if n >= 0 else start + n * step
                for error in errors:
                    yield {self.counter: start, self.limit: signed(end + error, bits)}

    def _ends_soon(self, case: Mapping[int, int]) -> bool:
        values = dict(case)
        for _ in range(MOST_TRIPS):
            if bool(evaluate(self._terms, self._condition, values)) != self._stays_if:
                return True
            values[self.counter] = self._advanced(values[self.counter])
        return False


class _Lap:
    """One trip round a loop, by way of `test`."""

    def __init__(self, context: Setting, path: list[Word], test: Word) -> None:
        self.following = dict(zip(path, [*path[1:], path[0]], strict=True))
        self.header, self.test, self.has_started = path[0], test, False
        self.condition, self.stays_if = context.terms.nothing, True
        units = max(context.convention.everything) + 1 if context.memory.is_noalias else 0
        self.trace = Trace(context, BEFORE, Facts({}, frozenset(), False, (-1,) * units))
        self.trace.run(self.header, self)

    def pauses_before(self, trace: Trace, word: Word) -> bool:
        has_started, self.has_started = self.has_started, True
        return has_started and word is self.header

    def way(self, trace: Trace) -> int | None:
        wanted = self.following.get(trace.word)
        if wanted not in trace.successors:
            return None
        way = trace.successors.index(wanted)
        if trace.word is self.test:
            self.condition, self.stays_if = trace.subject, way == 0
        return way


class LoopFinder:
    def __init__(self, context: Setting) -> None:
        self.context = context
        self.successors: dict[Word, list[Word]] = {}
        self.bodies: dict[Word, set[Word]] = {}
        self._search()

    def counted_loop_around(self, word: Word) -> CountedLoop | None:
        """Return the innermost loop that holds `word`, if it is counted."""
        headers = [header for header, body in self.bodies.items() if word in body]
        if not headers:
            return None
        header = min(headers, key=lambda each: len(self.bodies[each]))
        body = self.bodies[header]
        tests = [each for each in body if not body.issuperset(self.successors[each])]
        for test in sorted(tests, key=lambda each: (each is not word, -each.number)):
            first, second = self._path(header, test, body), self._path(test, header, body, True)
            if first and second and (loop := self._counted(first + second[1:-1], body, test)):
                return loop
        return None

    def _counted(self, path: list[Word], body: set[Word], test: Word) -> CountedLoop | None:
        lap = _Lap(self.context, path, test)
        units = self._inputs(lap.condition)
        if lap.trace.ending != "pause" or not units:
            return None
        limits = [unit for unit in units if lap.trace.read(unit).op == "register"]
        counters = [unit for unit in units if unit not in limits]
        if len(counters) != 1 or len(limits) > 1:
            return None
        if self._inputs(lap.trace.read(counters[0])) != counters:
            return None
        return CountedLoop(path[0], body, test, lap, counters[0], limits[0] if limits else None)

    def _inputs(self, term: Symbolic) -> list[int]:
        """Return the registers that `term` is computed from, if that takes only arithmetic."""
        inside, operators = subterms(term), self.context.terms.operators
        if all(each.op in operators or each.op in _PLAIN for each in inside) and len(inside) < 30:
            return [each.detail for each in inside if each.op == "register"]
        return []

    def _path(self, start: Word, end: Word, body: set[Word], moves: bool = False) -> list[Word]:
        """Return a shortest path within `body`; with `moves`, one of at least one step."""
        came_from, queue = {start: start}, [start]
        if start is end and not moves:
            return [start]
        for word in queue:
            for successor in self.successors[word]:
                if successor is end:
                    path = [end, word]
                    while path[-1] is not start:
                        path.append(came_from[path[-1]])
                    return path[::-1]
                if successor in body and successor not in came_from:
                    came_from[successor] = word
                    queue.append(successor)
        return []

    def _search(self) -> None:
        """Find the edges that go back to a word on the current path, and the loops they close."""
        entry = self.context.routine.entries[BEFORE]
        predecessors: dict[Word, list[Word]] = {entry: []}
        stack, on_path, back_edges = [(entry, iter(self._after(entry)))], {entry}, []
        while stack:
            word, successor = stack[-1][0], next(stack[-1][1], None)
            if successor is None:
                on_path.remove(stack.pop()[0])
                continue
            if successor in on_path:
                back_edges.append((word, successor))
            elif successor not in predecessors:
                stack.append((successor, iter(self._after(successor))))
                on_path.add(successor)
            predecessors.setdefault(successor, []).append(word)
        for latch, header in back_edges:
            body, pending = self.bodies.setdefault(header, {header}), [latch]
            while pending:
                word = pending.pop()
                if word not in body:
                    body.add(word)
                    pending += predecessors[word]

    def _after(self, word: Word) -> list[Word]:
        routine, code = self.context.routine, self.context.routines.codes[BEFORE]
        found: list[Word | None] = []
        if not word.is_jump or word.is_conditional or word.link is not None:
            found.append(code.slots_of(word)[1])
        if word.is_jump and word.link is None:
            found.append(word.destination)
            is_return = self.context.convention.return_address in word.uses
            if not (word.destination or word.symbol or is_return):
                found += map(code.word_at.get, routine.labels)
        reached = routine.reached[BEFORE]
        self.successors[word] = [each for each in found if each is not None and each in reached]
        return self.successors[word]


_PLAIN = frozenset({"register", "number", "offset"})

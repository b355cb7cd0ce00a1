"""Hazards in one file, found by following every path from each instruction that opens one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from pysched.errors import Diagnostic
from pysched.model import Hazard
from pysched.verifier.control_flow import ControlFlow
from pysched.verifier.routines import AFTER, BEFORE, Routines, marked_functions
from pysched.verifier.rules import Units, units_named
from pysched.verifier.words import Version, Word

# The next word, or None for unknown code; the delay slots still to run, with where they lead;
# how many instructions have run since the first; and whether the text has been followed so far.
Step = tuple[Word | None, tuple[int, Word] | None, int, bool]


class HazardFinder:
    def __init__(self, code: Version, return_address: int) -> None:
        self.code = code
        self.return_address = return_address
        target = code.program.target
        self.rules: dict[object, list[tuple[Hazard, Units | None]]] = {}
        self.shadows: dict[object, list[Hazard]] = {}  # with the mere precautions
        for hazard in target.model.hazards:
            for write in hazard.writes:
                self.shadows.setdefault(write, []).append(hazard)
            if hazard.precaution:
                continue
            units = units_named(target, hazard.registers) if hazard.registers else None
            for write in hazard.writes:
                self.rules.setdefault(write, []).append((hazard, units))
        self.meant = marked_functions(code)
        self.previous = {word.next: word for word in code.words()} if code.slots else {}

    def mark_shadows(self) -> None:
        """Set `in_shadow` on each nop between the start of a hazard and what may be its end."""
        for first in self.code.words() if self.shadows else ():
            for hazard in self.shadows.get(first.effect.op.write, ()) if first.effect else ():
                self._shade(first, hazard)
            if first.is_nop and first.next and self.may_fill(first, first.next):
                first.in_shadow = True  # the assembler makes it a slot's filler

    def _shade(self, first: Word, hazard: Hazard) -> None:
        reach = max(hazard.gap, hazard.assembler_gap)

        @cache
        def leads_to_end(step: Step) -> bool:
            word, slots, distance, _ = step
            if word is None or word.effect is None or (word.routine and not word.is_nop):
                return True
            is_end = bool(word.routine) or _is_second(first, word, hazard, None)
            is_end |= bool(hazard.unless) and not set(first.defs).isdisjoint(word.uses)
            if distance >= reach:
                return is_end
            ends = list(map(leads_to_end, self._steps(word, slots, distance + 1, False)))
            is_open = any(ends) or not ends
            word.in_shadow |= is_open and word.is_nop and not word.line.is_inline
            return is_end or is_open or word.link is not None

        for step in self._first_steps(first):
            leads_to_end(step)

    def find(self) -> Iterator[Diagnostic]:
        for word in self.code.words() if self.code.slots else ():
            if word.effect and "no_slot" in word.effect.op.traits and not word.is_barrier:
                is_swapped = word.next is not None and self.may_fill(word, word.next)
                if is_swapped or any(self._jumps_before(word)):
                    cause = ", where the assembler would put it" if is_swapped else ""
                    message = f"`{word.text}` cannot be in a delay slot{cause}"
                    yield Diagnostic("error", message, self.code.location(word))
        for first in self.code.words() if self.rules else ():
            for hazard, units in self.rules.get(first.effect.op.write, ()) if first.effect else ():
                if found := self._follow(first, hazard, units):
                    yield found

    def _first_steps(self, first: Word) -> list[Step]:
        """A word in a delay slot runs as one, and also on its own if it is jumped to."""
        ways: list[tuple[int, Word] | None] = [*self._jumps_before(first)]
        ways += [None] if first.is_entered or not ways else []
        return [step for slots in ways for step in self._steps(first, slots, 0, True)]

    def _follow(self, first: Word, hazard: Hazard, units: Units | None) -> Diagnostic | None:
        pending = self._first_steps(first)
        if not hazard.assembler_gap and first.next and self.may_fill(first, first.next):
            pending += [(word, None, 0, False) for word in self._destinations(first.next)]
        seen = set()
        excused = self.meant.get((first, hazard.name), ())
        while pending:
            step = pending.pop()
            word, slots, distance, is_straight = step
            if step in seen or distance >= hazard.gap:
                continue
            seen.add(step)
            if excused and (word is None or word in excused):
                pass
            elif word is None or word.effect is None:
                if hazard.at_exits and (hazard.before or first.defs or hazard.relation == "any"):
                    return self._report(first, word, hazard)
            elif _is_second(first, word, hazard, units):
                is_padded = is_straight and (first.line.reorders or word.line.reorders)
                if not is_padded or hazard.assembler_gap < hazard.gap:
                    return self._report(first, word, hazard)
            if word and not (word.effect and word.effect.op.write in hazard.ended_by):
                pending += self._steps(word, slots, distance + 1, is_straight)
        return None

    def _jumps_before(self, word: Word) -> Iterator[tuple[int, Word]]:
        """Yield the jump in whose delay slots `word` lies, and how many are left with it."""
        jump: Word | None = word
        for left in range(self.code.slots, 0, -1):
            jump = self.previous.get(jump) if jump else None
            if jump and jump.has_slots:
                yield left, jump

    def _steps(
        self, word: Word, slots: tuple[int, Word] | None, distance: int, is_straight: bool
    ) -> Iterator[Step]:
        """Yield what may run after `word`."""
        if word.has_slots and slots is None:
            slots = self.code.slots + 1, word
        if slots and slots[0] > 1:
            if word.next:
                yield word.next, (slots[0] - 1, slots[1]), distance, is_straight
            return
        jump = slots[1] if slots else word
        if jump.is_jump and not jump.has_slots and self.code.slots:
            earlier = self.previous.get(jump)
            is_filled = earlier is not None and self.may_fill(earlier, jump)
            distance += self.code.slots - is_filled
        if jump.is_jump:
            for destination in self._destinations(jump):
                yield destination, None, distance, False
        if word.next and (not jump.is_jump or jump.is_conditional):
            yield word.next, None, distance, is_straight

    def _destinations(self, jump: Word) -> list[Word | None]:
        if jump.destination:
            return [jump.destination]
        if jump.symbol:  # a weak name may keep the definition that it has here
            return [None, self.code.word_at.get(jump.symbol.detail)]
        is_return = jump.link is None and self.return_address in jump.uses
        return [None, *(self._return_points.get(jump, ()) if is_return else self._taken)]

    @cached_property
    def _taken(self) -> list[Word]:
        code = self.code
        taken = (word for name, word in code.word_at.items() if "taken" in code.traits[name])
        return [word for word in dict.fromkeys(taken) if word.effect]

    @cached_property
    def _return_points(self) -> dict[Word, list[Word]]:
        """By return: the words after the calls that may lead to it."""
        code, after_calls = self.code, defaultdict(list)
        found: dict[Word, list[Word]] = defaultdict(list)
        for word in code.words():
            if word.link is not None and word.destination and (point := code.slots_of(word)[1]):
                after_calls[word.destination].append(point)
        for entry, points in after_calls.items():
            pending, seen = [entry], {None, entry}
            for word in pending:
                is_call = word.link is not None
                goes_on = not word.is_jump or word.is_conditional or is_call
                following = [code.slots_of(word)[1] if goes_on else None]
                following.append(None if is_call else word.destination)
                if word.is_indirect and not is_call:
                    found[word] += points
                pending += [each for each in following if each and each not in seen]
                seen.update(following)
        return found

    def may_fill(self, word: Word, jump: Word) -> bool:
        """Whether the assembler may move `word` into the delay slot of the jump that follows."""
        if not (jump.is_jump and jump.line.reorders and word.line.reorders and self.code.slots):
            return False
        if jump.labels or jump.has_slots or word.is_jump or word.effect is None:
            return False
        if any(hazard.assembler_gap for hazard, _ in self.rules.get(word.effect.op.write, ())):
            return False
        return set(word.defs).isdisjoint(jump.uses + jump.defs)

    def _report(self, first: Word, second: Word | None, hazard: Hazard) -> Diagnostic:
        count = f"{hazard.gap} instruction{'s' * (hazard.gap > 1)}"
        other = f"`{second.text}`" if second else "code that is not in sight"
        message = f"hazard {hazard.name}: {count} must run between `{first.text}` and {other}"
        notes = ((self.code.location(first), "it starts here"),) if second else ()
        return Diagnostic("error", message, self.code.location(second or first), notes)


def changed_meant_code(finders: Sequence[HazardFinder]) -> Iterator[Diagnostic]:
    """What a hazard computes is not modelled, so a function that means one must be the same."""
    ours, theirs = (
        [
            (rule, words.index(first), [(w.text, w.line.reorders) for w in words])
            for (first, rule), words in finder.meant.items()
        ]
        for finder in finders
    )
    if ours != theirs:
        message = "a function in which a hazard is meant has changed"
        yield Diagnostic("error", message, finders[AFTER].code.file)


def skipped_waits(routines: Routines) -> Iterator[Diagnostic]:
    """Unknown code may leave a hazard open, if it trusts this code to wait before it closes one."""
    hazards = routines.codes[BEFORE].program.target.model.hazards
    kinds = {(each.before, each.ended_by): each for each in hazards if not each.at_exits}
    for hazard in (each for each in kinds.values() if each.ended_by):
        for routine, versions in routines.versions():
            ours, theirs = (_unguarded(routines, *each, hazard) for each in enumerate(versions))
            old, new = (Counter((w.effect, *w.defs) for w in words) for words in versions)
            copies = Counter[object](
                {key: count for key, count in (new - old).items() if key in ours}
            )
            if theirs - ours - copies:  # a copy may lack a wait where an original does
                message = f"in {routine.title}, an instruction no longer comes after its wait"
                place = routines.codes[AFTER].location(versions[AFTER][0])
                yield Diagnostic("error", message, place)


def _unguarded(routines: Routines, side: int, words: list[Word], hazard: Hazard) -> Counter[object]:
    """Count what may close the hazard with no wait since the entry, a call or an unknown word."""
    closers = {w for w in words if w.effect and w.effect.op.write in hazard.before}
    found: Counter[object] = Counter()
    waits = {w for w in words if w.effect and w.effect.op.write in hazard.ended_by}
    if not (closers and waits):
        return found
    code = routines.codes[side]
    flow = ControlFlow(code, {words[0]: words}, routines.convention.return_address)
    starts = [w for w in words if w is words[0] or any(map(code.is_visible, w.labels))]
    returns = [*flow.calls, *(word for word in words if word.effect is None)]
    for start in [w for w in starts if w not in waits] + returns:
        reached = flow.after([start], lambda word: word not in waits) | {start}.intersection(starts)
        found.update((word.effect, *word.defs) for word in reached & closers - waits)
    return found


def _is_second(first: Word, second: Word, hazard: Hazard, units: Units | None) -> bool:
    effect = second.effect
    assert effect
    if hazard.before and effect.op.write not in hazard.before:
        return False
    if hazard.relation == "any":
        return True
    earlier = first.uses if hazard.relation == "write after read" else first.defs
    later = second.defs
    if hazard.relation == "read after write":
        exempt = hazard.unless
        inputs = [n for n in effect.inputs if not exempt or effect.read_as.get(n) is not exempt]
        later = effect.units(inputs, second.operands)
    return any(unit in earlier and (units is None or unit in units) for unit in later)

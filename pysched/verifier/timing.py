"""Code that is there to take time: nops that no hazard asks for, and loops that only count."""

from collections.abc import Iterator, Sequence
from typing import Any

from pysched.errors import Diagnostic
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.hazard_finder import HazardFinder
from pysched.verifier.memory import ORDER
from pysched.verifier.routines import AFTER, BEFORE, Routines
from pysched.verifier.samples import MOST_EVENTS, Samples
from pysched.verifier.terms import subterms
from pysched.verifier.words import Version, Word

LONGEST_DELAY = 64  # instructions, apart from nops

_STEPS = frozenset({"offset", "add", "sub"})
_COUNTING = _STEPS | {"register", "number", "sext", "zext", "and", "xor", "eq", "lt", "ltu"}


def lost_nop(point: CutPoint, samples: Samples) -> Word | None:
    """Return a nop that had to stay, if AFTER has too few between the same two ordered effects."""
    before, after = point.traces
    kept = {key: run for key, run in before.nops.items() if _padding(run) < len(run)}
    if not kept:
        return None
    # One side may have run ahead of the other, with an access that has crossed the last branch.
    sample, history = samples.nearest(point), before.terms.make("history", ORDER)
    lead = sample.value(AFTER, history) % MOST_EVENTS - sample.value(BEFORE, history) % MOST_EVENTS
    fillers = {_surroundings(*key, run) for key, run in before.nops.items() if key not in kept}
    runs = [(events + lead, word, run) for (events, word), run in after.nops.items()]
    for (events, _), ours in kept.items():
        for other in runs:
            theirs = other[2]
            # Padding that is still padding stands in for no other nop.
            if not _padding(ours) and _padding(theirs) == len(theirs):
                spare = 0 if _surroundings(*other) in fillers else len(theirs)
            else:
                spare = len(theirs) - min(_padding(ours), _padding(theirs))
            if other[0] == events and spare >= len(ours) - _padding(ours):
                theirs = theirs[len(ours) :]  # two runs may have met
                runs[runs.index(other)] = events, other[1], theirs
                break
        else:
            return ours[-1]
    return None


def _padding(nops: list[Word]) -> int:
    return sum(word.in_shadow for word in nops)


def _surroundings(events: int, previous: Word, nops: list[Word]) -> tuple[Any, ...]:
    following = nops[-1].next if nops else None
    return events, previous.effect, len(nops), following and following.effect


def changed_delays(routines: Routines, finders: Sequence[HazardFinder]) -> Iterator[Diagnostic]:
    before, after = routines.codes
    for routine, (ours, theirs) in routines.versions():
        delays = [loop for loop in _loops(before, ours) if _is_delay(routines, loop)]
        start = ours[0].number
        while delays and start and not before.lines[start - 1].parts:
            start -= 1
        if not delays or any("unroll=" in n.remark for n in before.lines[start : ours[-1].number]):
            continue
        candidates = _loops(after, theirs)
        for loop in delays:  # they keep their order, so each search goes on from the last
            if not any(_take_as_long(loop, other, finders) for other in candidates):
                message = f"in {routine.title}, a delay loop has changed"
                note = before.location(loop[0]), "it starts here"
                yield Diagnostic("error", message, after.location(theirs[0]), (note,))
                break


def _loops(code: Version, words: list[Word]) -> Iterator[list[Word]]:
    """Yield the words from the destination of each backward jump to its last delay slot."""
    first = words[0].index
    for word in words:
        head = word.destination
        is_near = head and word.link is None and head.line.section == word.line.section
        if head and is_near and first <= head.index <= word.index:
            yield words[head.index - first : word.index - first + 1] + code.slots_of(word)[0]


def _is_delay(routines: Routines, loop: list[Word]) -> bool:
    if not _only_counts(routines, loop):
        return False
    # If the only way to one of its entries is through it, it is a mere part of a larger loop.
    flow, body, head = routines.flow, set(loop), routines.head[loop[0]]
    outside = set() if head in body else {head, *flow.after([head], lambda word: word not in body)}
    return all(each in outside or each in body for w in loop for each in flow.predecessors[w])


def _only_counts(routines: Routines, loop: list[Word]) -> bool:
    """Whether all that it does is to step a counter, in a register or the frame, and test it."""
    code, body = routines.codes[BEFORE], [word for word in loop if not word.is_nop]
    jumps = [word for word in body if word.is_jump]
    if len(body) > LONGEST_DELAY or not all(word.is_conditional for word in jumps[:-1]):
        return False
    steps, flows = False, []  # what each word reads and writes: registers, and slots
    for word in body:
        effect, reads, writes = word.effect, set[Any](word.uses), set[Any](word.defs)
        if effect is None or effect.is_barrier or word.link is not None or word.is_indirect:
            return False
        if effect.base is not None:
            if word.operands[effect.base] not in routines.convention.frame_pointers or word.symbol:
                return False
            (writes if effect.stores else reads).add(word.immediates)
            if any(word.operands[effect.base] in each.defs for each in body):
                return False
        elif not word.is_jump:
            inside = {each.op for each in subterms(code.result(word))}
            steps |= not inside.isdisjoint(_STEPS)
            if not inside <= _COUNTING:
                return False
        flows.append((reads, writes))
    tested: set[Any] = set()
    for _ in body:
        for reads, writes in flows:
            tested |= reads if not writes or writes & tested else set()
    return steps and all(writes <= tested for _, writes in flows)


def _take_as_long(ours: list[Word], theirs: list[Word], finders: Sequence[HazardFinder]) -> bool:
    """In reorder mode the assembler fills slots and pads hazards, and AFTER may spell that out."""
    if _work(ours) != _work(theirs):
        return False
    (least, most), (low, high) = _length(ours, finders[BEFORE]), _length(theirs, finders[AFTER])
    padding = [sum(w.in_shadow and not w.in_slot for w in loop) for loop in (ours, theirs)]
    return low <= most and least <= high and padding[BEFORE] <= padding[AFTER]


def _work(loop: list[Word]) -> list[tuple[Any, ...]]:
    """Return what is no nop, with each delay slot in front of its jump."""
    words = [word for word in loop if not word.is_nop]
    words.sort(key=lambda word: word.index - 1.5 * word.in_slot)
    return [(word.effect, word.immediates) for word in words]


def _length(loop: list[Word], finder: HazardFinder) -> tuple[int, int]:
    """Return the fewest and the most words that it assembles to, apart from padding."""
    most = sum(word.in_slot or not word.in_shadow for word in loop)
    most += finder.code.slots * sum(word.is_jump and not word.has_slots for word in loop)
    return most - sum(map(finder.may_fill, loop, loop[1:])), most

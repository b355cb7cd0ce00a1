"""Code that is there to take time: nops that no hazard asks for, and loops that only count."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pysched.errors import Diagnostic
from pysched.verifier.cutpoints import CutPoint
from pysched.verifier.hazard_finder import HazardFinder
from pysched.verifier.memory import ORDER
from pysched.verifier.product import Product
from pysched.verifier.routines import AFTER, BEFORE, Routines
from pysched.verifier.samples import MOST_EVENTS, Samples
from pysched.verifier.terms import subterms
from pysched.verifier.words import Version, Word

LONGEST_DELAY = 64  # instructions, apart from nops

_STEPS = frozenset({"offset", "add", "sub", "sll", "srl", "sra"})
_COUNTING = _STEPS | {"register", "number", "sext", "zext", "and", "or", "xor", "eq", "lt", "ltu"}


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
    return events, previous.effect, len(nops), following and following.text


def changed_delays(routines: Routines, finders: Sequence[HazardFinder]) -> Iterator[Diagnostic]:
    before, after = routines.codes
    reached = {word for each in routines.by_entry.values() for word in each.reached[AFTER]}
    for routine, (ours, theirs) in routines.versions():
        candidates = (loop for loop in _loops(after, theirs) if loop[0] in reached)
        for loop in _delays(routines, ours):  # in order, so each search goes on from the last
            if not any(_take_as_long(loop, other, finders) for other in candidates):
                message = f"in {routine.title}, a delay loop has changed"
                note = before.location(loop[0]), "it starts here"
                yield Diagnostic("error", message, after.location(theirs[0]), (note,))
                break


def peeled_delay(product: Product) -> Word | None:
    """Return the start of a delay loop, if some of its trips are made by other code in AFTER."""
    routines = product.routines
    paired = (point.traces for point in product.points if point.traces[BEFORE].ending == "branch")
    twins = Counter(ours for ours, _ in {(ours.word, theirs.word) for ours, theirs in paired})
    copied = {word for word in twins if twins[word] > 1}.union(*(n.skipped for n in product.points))
    words = routines.functions[routines.head[product.routine.entries[BEFORE]]]
    delays = _delays(routines, words) if copied else []
    return next((loop[0] for loop in delays if not copied.isdisjoint(loop)), None)


def _delays(routines: Routines, words: list[Word]) -> list[list[Word]]:
    """Return the delay loops of a function of BEFORE, unless a pragma has it unrolled."""
    code, start = routines.codes[BEFORE], words[0].number
    delays = [loop for loop in _loops(code, words) if _is_delay(routines, loop)]
    while delays and start and not code.lines[start - 1].parts:
        start -= 1
    return (
        [] if any("unroll=" in n.remark for n in code.lines[start : words[-1].number]) else delays
    )


def _loops(code: Version, words: list[Word]) -> Iterator[list[Word]]:
    """Yield the words on the ways from the destination of each backward jump to that jump."""

    def later(word: Word) -> list[Word | None]:
        goes_on = not word.is_jump or word.is_conditional or word.link is not None
        return [code.slots_of(word)[1]] * goes_on + [word.destination] * (word.link is None)

    for jump in words:
        head = jump.destination
        if not head or jump.link is not None or head.line.section != jump.line.section:
            continue
        earlier: dict[Word | None, list[Word]] = defaultdict(list)
        for word in _between(head, jump, later) if head.index <= jump.index else ():
            for each in later(word):
                earlier[each].append(word)
        body = _between(jump, head, earlier.__getitem__)
        if head in body and jump in earlier[head]:
            body.update(slot for word in list(body) for slot in code.slots_of(word)[0])
            yield sorted(body, key=lambda word: word.index)


def _between(start: Word, end: Word, edges: Callable[[Word], Sequence[Word | None]]) -> set[Word]:
    """Return the words that lie within LONGEST_DELAY steps of `start`, without passing `end`."""
    steps = {start: 0}
    for word in (pending := [start]):
        for each in edges(word) if word is not end and steps[word] < LONGEST_DELAY else ():
            if each and each not in steps:
                steps[each] = steps[word] + (not each.is_nop)
                pending.append(each)
    return set(steps)


def _is_delay(routines: Routines, loop: list[Word]) -> bool:
    if not _only_counts(routines.codes[BEFORE], loop):
        return False
    # If the only way to one of its entries is through it, it is a mere part of a larger loop.
    flow, body = routines.flow, set(loop)
    heads = {routines.head[word] for word in loop} - body
    outside = heads | flow.after(heads, lambda word: word not in body)
    ways_in = [(each, w) for w in loop for each in flow.predecessors[w] if each not in body]
    if any(each not in outside for each, _ in ways_in):
        return False
    # So it is if it has a switch of its own, whose cases come back in at a second entry.
    onward = flow.after(loop, lambda word: not word.is_jump and word not in body)
    cases = flow.after((w for w in onward if w.is_indirect), lambda word: word not in body)
    rejoined = {w for each, w in ways_in if each in cases and (each, w) not in flow.table_edges}
    return not (rejoined and len({w for _, w in ways_in}) > 1)


def _only_counts(code: Version, loop: list[Word]) -> bool:
    """Whether it steps counters, in registers or at fixed addresses, and all else feeds a test."""
    body = _in_order(loop)
    if len(body) > LONGEST_DELAY:
        return False
    stored = {word.immediates for word in body if word.effect and word.effect.stores}
    fixed: dict[int, Any] = {unit: None for word in body for unit in word.defs}  # None: it varies
    steps, flows = False, []  # what each word reads and writes: registers, and addresses
    ahead: list[tuple[int, dict[int, Any]]] = []  # where jumps go, and what is fixed there
    falls_in = True
    for word in body:
        ways = [known for index, known in ahead if index <= word.index]
        ahead = [each for each in ahead if each[0] > word.index]
        ways += [fixed] if falls_in or not ways else []
        fixed = {u: v if all(n[u] == v for n in ways) else None for u, v in ways[0].items()}
        falls_in = not word.is_jump or word.is_conditional
        if word.destination and word.destination.index > word.index and word.destination in loop:
            ahead.append((word.destination.index, fixed))
        effect, reads, writes = word.effect, set[Any](word.uses), set[Any](word.defs)
        if effect is None or effect.is_barrier:
            continue
        if word.link is not None or word.is_indirect:
            return False
        inputs = tuple(fixed.get(unit, unit) for unit in word.uses)
        is_fixed = None not in inputs and not (effect.loads and word.immediates in stored)
        if effect.base is not None:
            base = fixed.get(word.operands[effect.base], word.operands[effect.base])
            (writes if effect.stores else reads).add((base, word.immediates))
            if base is None:
                return False
        elif effect.raises_flags and not (word.is_jump or is_fixed):
            steps = True  # floating point is opaque, so any of it may be a step
        elif not (word.is_jump or is_fixed):
            inside = {each.op for each in subterms(code.result(word))}
            steps |= not inside.isdisjoint(_STEPS)
            if not inside <= _COUNTING:
                return False
        fixed |= dict.fromkeys(word.defs, (effect, word.immediates, inputs) if is_fixed else None)
        is_counter = word.uses == word.defs and code.result(word).op == "offset"
        flows.append((reads, writes, is_counter))
    tested: set[Any] = set()
    for _ in body:
        for reads, writes, _ in flows:
            tested |= reads if not writes or writes & tested else set()
    return steps and all(is_counter or writes <= tested for _, writes, is_counter in flows)


def _take_as_long(ours: list[Word], theirs: list[Word], finders: Sequence[HazardFinder]) -> bool:
    """In reorder mode the assembler fills slots and pads hazards, and AFTER may spell that out."""
    work = [[(word.effect, word.immediates) for word in _in_order(n)] for n in (ours, theirs)]
    if work[BEFORE] != work[AFTER]:
        return False
    (least, most), (low, high) = _length(ours, finders[BEFORE]), _length(theirs, finders[AFTER])
    padding = [sum(w.in_shadow and not w.in_slot for w in loop) for loop in (ours, theirs)]
    return low <= most and least <= high and padding[BEFORE] <= padding[AFTER]


def _in_order(loop: list[Word]) -> list[Word]:
    """Return what is no nop, with each delay slot in front of its jump."""
    words = [word for word in loop if not word.is_nop]
    return sorted(words, key=lambda word: word.index - 1.5 * word.in_slot)


def _length(loop: list[Word], finder: HazardFinder) -> tuple[int, int]:
    """Return the fewest and the most words that it assembles to, apart from padding."""
    most = sum(word.in_slot or not word.in_shadow for word in loop)
    most += finder.code.slots * sum(word.is_jump and not word.has_slots for word in loop)
    return most - sum(map(finder.may_fill, loop, loop[1:])), most

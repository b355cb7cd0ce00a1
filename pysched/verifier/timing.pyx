"""Loops that only count, and so are there to take time."""

from libc.stdint cimport int32_t

from pysched.base.registers cimport no_registers
from pysched.tables.target cimport (
    ADD, AND, EQ, LT, LTU, NUMBER, OR, SEXT, SLL, SRA, SRL, SUB, XOR, ZEXT,
)
from pysched.verifier.control_flow cimport ControlFlow
from pysched.verifier.hazard_finder cimport HazardFinder
from pysched.verifier.routines cimport NEW, OLD, Routine
from pysched.verifier.terms cimport OFFSET, REGISTER, TermRef, Terms
from pysched.verifier.words cimport (
    Version, base_unit, following, goes_on, is_barrier, is_call, is_indirect, stores,
)

from pysched.errors import Diagnostic


cdef enum:
    LONGEST_DELAY = 64  # instructions, apart from nops
    WIDEST_SEARCH = 512  # words, so that a maze of jumps takes linear time

cdef set NO_COPIES = {"none", "1", "auto", "unknown"}
cdef set STEPS = {OFFSET, ADD, SUB, SLL, SRL, SRA}
cdef set COUNTING = STEPS | {REGISTER, NUMBER, SEXT, ZEXT, AND, OR, XOR, EQ, LT, LTU}


def changed_delays(Routines routines, finders):
    cdef Routine routine
    cdef list candidates
    found = []
    for routine, ours, theirs in routines.versions:
        candidates = loops_in(routines.after, theirs) if delays_in(routines, ours[0]) else []
        for loop in delays_in(routines, ours[0]):
            for index, other in enumerate(candidates):  # a profile may have changed their order
                is_lost = (<Word>loop[0]).is_reached and not (<Word>other[0]).is_reached
                if not is_lost and take_as_long(loop, other, finders):
                    if only_counts(routines.after, other):  # and is no mere look-alike
                        del candidates[index]
                        break
            else:
                message = f"in {routine.title}, a delay loop has changed"
                note = routines.before.location(loop[0]), "it starts here"
                place = routines.after.location(theirs[0])
                found.append((Diagnostic("error", message, place, (note,)), ours[0]))
                break
    return found


cdef list delays_in(Routines routines, Word head):
    """Return the delay loops of a function of BEFORE, but for those that a pragma has unrolled."""
    cdef Version code = routines.before
    cdef list words = routines.functions[head]
    if head not in routines.delays:
        loops, marked = loops_in(code, words), to_be_unrolled(code, words)
        exempt = {loop[0] for loop in loops if not marked.isdisjoint(loop)}
        routines.delays[head] = [
            loop for loop in loops
            if loop[0] not in exempt and only_counts(code, loop)
            and stands_alone(routines.flow, loop)
        ]
    return routines.delays[head]


cdef set to_be_unrolled(Version code, list words):
    """Return the next word after each pragma that asks for copies of its loop."""
    cdef Word word
    found = set()
    for number, remark in code.remarks.items():
        if code.preamble(words[0]) <= number and any([
            each.startswith("unroll=") and each.removeprefix("unroll=") not in NO_COPIES
            for each in remark.lower().split()
        ]):
            later = [(word.number, word.serial) for word in words if word.number >= number]
            found.update([code.words[min(later)[1]]] if later else ())
    return found


cdef list loops_in(Version code, list words):
    """Return the words on the ways from the destination of each backward jump to that jump."""
    cdef Word jump, head, word
    cdef list onward
    cdef int32_t serial
    loops = []
    for jump in words:
        head = jump.destination
        if head is None or is_call(jump) or head.serial > jump.serial:
            continue
        onward = between(code, head, jump, None)
        if jump.visit != code.visits:
            continue
        earlier = {}
        for word in onward:
            if goes_on(word):
                earlier.setdefault(following(word), []).append(word)
            if word.destination is not None and not is_call(word):
                earlier.setdefault(word.destination, []).append(word)
        body = between(code, jump, head, earlier)
        if head.visit == code.visits:
            serials = {
                serial for word in body
                for serial in range(word.serial, code.last_slot(word).serial + 1)
            }
            loops.append([code.words[serial] for serial in sorted(serials)])
    return loops


cdef list between(Version code, Word start, Word end, dict earlier):
    """Return and mark the words within LONGEST_DELAY steps of `start`, without passing `end`.

    With `earlier`, it goes back along those edges.
    """
    cdef Word word
    cdef list found = [start]
    code.visits += 1
    start.visit, start.steps = code.visits, 0
    for word in found:
        if word is end or word.steps >= LONGEST_DELAY or len(found) > WIDEST_SEARCH:
            continue
        if earlier is not None:
            for each in earlier.get(word, ()):
                step_to(each, word, found)
            continue
        if goes_on(word):
            step_to(following(word), word, found)
        if not is_call(word):
            step_to(word.destination, word, found)
    return found


cdef inline int step_to(Word word, Word last, list found) except -1:
    if word is not None and word.visit != last.visit:
        word.visit, word.steps = last.visit, last.steps + (not word.is_nop)
        found.append(word)
    return 0


cdef bint stands_alone(ControlFlow flow, list loop) except -1:
    """If the only way to one of its entries is through it, it is a mere part of a larger loop."""
    cdef Word word, each
    body = set(loop)
    heads = {word.head for word in loop} - body
    outside = heads.union(flow.after(heads, no_registers(), body))
    ways_in = [
        (each, word) for word in loop for each in flow.predecessors(word) if each not in body
    ]
    if {word for each, word in ways_in if each in outside} != {word for _, word in ways_in}:
        return False
    if len({word for _, word in ways_in}) < 2:
        return True
    # So it is if it has a switch of its own, whose cases come back in at a second entry.
    jumps = {word for word in flow.after(loop, no_registers()) if word.is_jump}
    onward = flow.after(loop, no_registers(), body | jumps)
    cases = set(flow.after([word for word in onward if is_indirect(word)], no_registers(), body))
    return all([flow.is_table_edge(each, word) for each, word in ways_in if each in cases])


cdef bint only_counts(Version code, list loop) except -1:
    """Whether it steps counters, in registers or at fixed addresses, and all else feeds a test."""
    cdef Word word
    cdef Terms terms = code.terms
    cdef bint steps = False, falls_in = True, is_fixed
    cdef dict fixed
    for word in loop:
        if not is_barrier(word) and (is_call(word) or is_indirect(word)):
            return False
    body = in_order(loop)
    if len(body) > LONGEST_DELAY:
        return False
    stored = {word.immediates for word in body if stores(word)}
    fixed = {unit: None for word in body for unit in word.defs}  # None: it varies
    flows = []  # what each word reads and writes: registers, and addresses
    fetched = {}  # by register: the address that its value came from, and the words on the way
    counters = set()
    ahead = []  # where jumps go, and what is fixed there
    rounds = [  # of the loops inside it
        (word.destination.serial, code.last_slot(word).serial) for word in body
        if word.destination in loop and word.destination.serial <= word.serial
    ]
    for word in body:
        if ways := [known for serial, known in ahead if serial <= word.serial]:
            ahead = [each for each in ahead if each[0] > word.serial]
            ways += [fixed] * falls_in
            fixed = dict(ways[0])
            for known in ways:
                fixed.update({unit: None for unit in fixed if known[unit] != fixed[unit]})
        for start, end in [each for each in rounds if each[0] <= word.serial]:
            rounds.remove((start, end))
            inner = [each for each in body if start <= each.serial <= end]
            fixed.update({unit: None for each in inner for unit in each.defs})
        falls_in = not word.is_jump or word.is_conditional
        if word.destination is not None and word.destination.serial > word.serial:
            ahead += [(word.destination.serial, dict(fixed))] * (word.destination in loop)
        if is_barrier(word):
            continue
        uses, defs, immediates = word.uses, word.defs, word.immediates
        reads, writes, inputs = set(uses), set(defs), tuple([fixed.get(n, n) for n in uses])
        is_fixed = None not in inputs and not (word.effect.loads and immediates in stored)
        if word.effect.base != -1:
            base = fixed.get(base_unit(word), base_unit(word))
            (writes if stores(word) else reads).add((base, immediates))
            if base is None:
                return False
        elif word.effect.raises_flags and not (word.is_jump or is_fixed):
            steps = True  # floating point is opaque, so any of it may be a step
        elif not (word.is_jump or is_fixed):
            inside = {terms.found[index].kind for index in range(terms.search(code.result(word)))}
            steps |= not inside.isdisjoint(STEPS)
            if not inside <= COUNTING:
                return False
        for unit in defs:
            fixed[unit] = (word.effect, immediates, inputs) if is_fixed else None
        is_idle = word.effect.base == -1 and fixed.keys().isdisjoint(uses)  # as with a constant
        if is_idle or steps_itself(code, word):
            counters.add(word)
        if word.effect.loads:
            way = (base, immediates), word
        else:
            ways = [fetched[unit] for unit in uses if fetched.get(unit)]
            way = (*ways[0], word) if ways and (len(uses) == 1 or stores(word)) else None
            counters.update(way[1:] if way and stores(word) and way[0] in writes else ())
        fetched.update(dict.fromkeys(defs, way))
        if not is_inside_macro(code, word):
            flows.append((reads, writes, word))
    tested, count = set(), -1
    while count < len(tested):
        count = len(tested)
        for reads, writes, _ in flows:
            tested.update(reads if not writes or writes & tested else ())
    return steps and all([word in counters or writes <= tested for _, writes, word in flows])


cdef bint is_inside_macro(Version code, Word word) except -1:
    """Whether it is a branch that only skips some of its own macro, and so tests nothing."""
    cdef Word later = code.last_slot(word).next
    return word.is_jump and later is not None and later.number == word.number


cdef bint steps_itself(Version code, Word word) except -1:
    """Whether it adds a constant to a register, in any width. A macro makes a large one first."""
    cdef Word earlier = code.before(word)
    if len(word.defs) != 1 or word.defs[0] not in word.uses or word.effect.base != -1:
        return False
    cdef TermRef term = code.result(word)
    while term.kind == SEXT:
        term = term.args[0]
    if earlier is None or earlier.number != word.number:
        return term.kind == OFFSET and word.uses == word.defs
    if word.uses == word.defs:
        return term.kind == OFFSET or not earlier.uses and earlier.defs == word.defs
    return term.kind in (ADD, SUB) and set(word.uses) == {*word.defs, *earlier.defs}


cdef bint take_as_long(list ours, list theirs, finders) except -1:
    """In reorder mode the assembler fills slots and pads hazards, and AFTER may spell that out."""
    work = [[(word.effect, word.immediates) for word in in_order(loop)] for loop in (ours, theirs)]
    if work[OLD] != work[NEW]:
        return False
    least, most, padding = length_of(ours, finders[OLD])
    low, high, their_padding = length_of(theirs, finders[NEW])
    return low <= most and least <= high and padding <= their_padding


cdef list in_order(list loop):
    """Return what is no nop, with each delay slot in front of its jump."""
    cdef Word word
    ranked = [
        (2 * word.serial - 3 * word.in_slot, word.serial, word) for word in loop if not word.is_nop
    ]
    return [each[2] for each in sorted(ranked)]


cdef tuple length_of(list loop, HazardFinder finder):
    """Return the fewest and the most words that it assembles to, and apart from those, padding."""
    cdef Word word, earlier = None
    cdef int most = 0, filled = 0, padding = 0
    for word in loop:
        padding += word.in_shadow and not word.in_slot
        most += 1 + finder.code.slots * (word.is_jump and not word.has_slots)
        filled += earlier is not None and finder.may_fill(earlier, word)
        earlier = word
    return most - padding - filled, most - padding, padding

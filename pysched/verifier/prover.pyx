"""The proof: equalities that are needed, carried backwards until they hold or reach an entry.

Each decision, exit and call needs some values to be the same in both files. A goal that says
`f(a) = f(b)` becomes `a = b`. What is left over is a goal on the state at the start of its point,
and is restated for each predecessor. A goal that is met again is assumed, which is induction over
the length of the path. Goals that reach a routine's entry become goals at each call to it, and what
a caller needs of a register after a call becomes a goal at the callee's exits.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t
from libc.stdlib cimport free
from libc.string cimport memmove

from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, add_unit, has, no_registers, pop_unit, unite, without,
)
from pysched.base.storage cimport Arena, reserve
from pysched.verifier cimport terms as k
from pysched.verifier.algebra cimport Equalities, simplified
from pysched.verifier.cutpoints cimport CutPoint, ours, theirs
from pysched.verifier.key_table cimport KeyTable
from pysched.verifier.memory cimport NOTED, ORDERED, Memory, unstacked
from pysched.verifier.product cimport Product
from pysched.verifier.routines cimport NEW, OLD, CallSummary, Routine, Routines
from pysched.verifier.rules cimport AbiUnits
from pysched.verifier.samples cimport Sample, Samples, events_in, path_to
from pysched.verifier.saves cimport by_slot, reloaded_elsewhere
from pysched.verifier.terms cimport (
    CALLED, HISTORIES, NO_OFFSET, OPEN, Symbolic, TermRef, Terms, addend_of, base_of, commutes,
    depth_in_frame, frame_offset, is_leaf, is_movable,
)
from pysched.verifier.trace cimport AT_BRANCH, Call, Trace, call_of
from pysched.verifier.words cimport Word


cdef enum Firmness:  # how firmly a value is needed. The first four are in order
    UNNEEDED
    OFFERED  # unknown code may look at it, unless the convention leaves it undefined
    SHOWN    # a barrier may look at it, and even if it is undefined, a caller may have set it
    USED     # it is computed with
    MERGED   # a partial load keeps some of it, which matters only if it is defined
    LIVE     # it is in its register at an exit
    HELD     # likewise, and a caller computes with it, whatever the convention says
    FIRMNESSES

cdef enum Subject:  # something that can be observed
    COUNTER, CONDITION, DESTINATION, EFFECTS, EXIT, ARGUMENT, SLOT, OPERAND, ADDRESS, VALUE, FLOOR

cdef tuple SUBJECTS = (
    "counter", "condition", "destination", "effects", "exit", "argument", "slot", "operand",
    "address", "stored", "floor",
)

cdef enum:
    DEEPEST_GOAL = 200
    MOST_OFFSETS = 3    # between the same two values; a correct program needs one
    MOST_FAILURES = 12  # for each routine
    MOST_GOALS = 1000   # on computed values, at one point
    MOST_SAMPLES = 8
    MOST_TWIN_SAMPLES = 32  # an index of one bit needs many

cdef struct Claimed:  # for the sake of which a goal is followed
    void *words[2]
    TermRef values[2]

cdef struct Trail:  # the points from the next one up to the claim's
    void *point
    const Trail *rest

cdef struct Needed:  # a goal
    void *point
    void *docket
    TermRef before, after
    int16_t unit  # of its claim, or NONE
    int8_t firmness, subject
    # The rest is only for explaining a failure.
    const Claimed *claim
    const Trail *trail
    void *sources[2]  # the words that computed these values

cdef struct Met:  # at one point
    RegisterSet same[<int>FIRMNESSES]  # the goals that a register is equal to itself
    int32_t computed


@cython.final
cdef class Docket:
    """What has been asked of one routine. One that has none stands for all that are taken."""

    cdef Routine routine
    cdef Product product  # None, unless it is being proved
    cdef Met *met         # by point
    cdef KeyTable seen, offsets, constants
    cdef int8_t reads[MAX_UNITS]  # how firmly it needs each register from its callers
    cdef RegisterSet read, passes
    cdef RegisterSet exits[2]
    cdef list sites, failures
    cdef dict waiting     # by register: goals that matter if it passes through

    def __init__(self, Routine routine):
        self.routine, self.sites, self.failures, self.waiting = routine, [], [], {}
        self.seen, self.offsets, self.constants = KeyTable(), KeyTable(), KeyTable()


@cython.final
cdef class Prover:
    cdef Routines routines
    cdef AbiUnits abi
    cdef dict dockets
    cdef Docket taken
    cdef Samples samples
    cdef dict reseeded
    cdef Arena arena
    cdef bint explains
    cdef Needed *pending
    cdef int32_t first, count, room
    cdef TermRef *effects  # that are being paired off
    cdef int32_t effect_room

    def __dealloc__(self):
        free(self.pending)
        free(self.effects)


def unmet_goals(Routines routines not None, products, bint explains):
    """Return the Failures of each routine that has some; unless it `explains`, Nones for them.

    Under promises, routines rely on each other, and only a call with them all is a proof.
    """
    cdef Prover prover = Prover()
    cdef Product product
    cdef Docket docket
    prover.routines, prover.abi, prover.explains = routines, routines.convention, explains
    prover.dockets, prover.taken = {}, Docket(None)
    prover.samples, prover.reseeded, prover.arena = Samples(), {}, Arena()
    for product in products:
        docket = docket_of(prover, product.routine)
        docket.product = product
        docket.met = <Met *>prover.arena.take(len(product.points) * sizeof(Met))
    for product in products:
        require_routine(prover, prover.dockets[product.routine])
        settle_all(prover)
    for docket in prover.dockets.values():
        docket.sites = None  # a recursive call makes a circle
    return {key: docket.failures for key, docket in prover.dockets.items() if docket.failures}


cdef Docket docket_of(Prover prover, Routine routine):
    cdef Docket docket = prover.dockets.get(routine) if routine is not None else prover.taken
    if docket is None:
        docket = prover.dockets[routine] = Docket(routine)
    return docket


cdef int require_routine(Prover prover, Docket docket) except -1:
    cdef Routines routines = prover.routines
    cdef RegisterSet units
    cdef int unit
    require_control(prover, docket)
    if docket.routine.rules.abi:
        slots = by_slot(docket.product.traces(OLD))
        units = reloaded_elsewhere(routines, slots, docket.product.context.saves is not None)
        while (unit := pop_unit(&units)) != NONE:
            require_of_callers(prover, docket, unit, USED)
    units = routines.may_differ(docket.routine, routines.live_at_exit(docket.routine.rules))
    while (unit := pop_unit(&units)) != NONE:
        require_at_exits(prover, docket, unit, False)
    return 0


cdef int settle_all(Prover prover) except -1:
    cdef Needed goal
    while prover.first < prover.count:
        goal = prover.pending[prover.first]
        prover.first += 1
        if prover.first >= 256 and 2 * prover.first >= prover.count:
            prover.count -= prover.first
            memmove(prover.pending, prover.pending + prover.first, prover.count * sizeof(Needed))
            prover.first = 0
        settle(prover, &goal)
    return 0


cdef int need(Prover prover, Needed goal) except -1:
    """Queue a goal, unless it holds or has been met before."""
    cdef RegisterSet *same
    cdef TermRef before = goal.before
    if before == goal.after and not before.flags:
        return note_constant(prover, &goal)
    if goal.firmness != USED and goal.firmness != MERGED and not (
        before.kind in (k.REGISTER, k.RESULT, k.ENTRY) and before.code == goal.unit
    ):
        goal.firmness = USED  # the original has put it there
    if before == goal.after and before.kind == k.REGISTER and 0 <= before.code < MAX_UNITS:
        same = &(<Docket>goal.docket).met[(<CutPoint>goal.point).index].same[goal.firmness]
        if has(same, before.code):
            return 0
        add_unit(same, before.code)
    elif not (<Docket>goal.docket).seen.add(
        before, goal.after, (<CutPoint>goal.point).index * <int64_t>FIRMNESSES + goal.firmness
    ):
        return 0
    reserve(&prover.pending, &prover.room, prover.count + 1, sizeof(Needed))
    prover.pending[prover.count] = goal
    prover.count += 1
    return 0


cdef inline bint is_used(const Needed *goal) noexcept:
    return goal.firmness == USED or goal.firmness == HELD


cdef int note_constant(Prover prover, const Needed *goal) except -1:
    """Two values that are one constant may still be made of preserved registers."""
    if not (<Docket>goal.docket).routine.rules.abi or goal.firmness == MERGED:
        return 0
    cdef Docket docket = <Docket>goal.docket
    cdef Terms terms = docket.routine.terms
    cdef TermRef term = goal.before
    cdef int kept = NONE, firmness = SHOWN if goal.firmness == SHOWN else USED, unit
    if goal.firmness in (OFFERED, LIVE) and (term.kind == k.ENTRY or term.kind == k.FETCH):
        kept = goal.unit  # it is left alone, or restored
    if term.kind == k.PUT or not (term.count or term.kind == k.ENTRY):
        return 0
    if not docket.constants.add(term, NULL, kept * FIRMNESSES + firmness):
        return 0
    cdef RegisterSet units = no_registers()
    for index in range(terms.search(term)):
        term = terms.found[index]
        if term.kind == k.ENTRY and term.code != kept and has(&prover.abi.preserved, term.code):
            add_unit(&units, term.code)
    while (unit := pop_unit(&units)) != NONE:
        require_of_callers(prover, docket, unit, firmness)
    return 0


cdef int claim(
    Prover prover, Needed site, int subject, TermRef before, TermRef after, int firmness=USED,
    int unit=NONE,
) except -1:
    """Start a goal. The `sources` of `site` are the words that observe it."""
    cdef Claimed *claimed = NULL
    if prover.explains:
        claimed = <Claimed *>prover.arena.take(sizeof(Claimed))
        claimed.words, claimed.values[OLD], claimed.values[NEW] = site.sources, before, after
    site.before, site.after, site.claim, site.trail = before, after, claimed, NULL
    site.subject, site.firmness, site.unit = subject, firmness, unit
    site.sources[OLD] = site.sources[NEW] = NULL
    return need(prover, site)


cdef inline Needed site_at(void *point, void *docket, void *old, void *new) noexcept:
    cdef Needed site
    site.point, site.docket, site.sources[OLD], site.sources[NEW] = point, docket, old, new
    return site


cdef Needed end_of(CutPoint point, Docket docket) noexcept:
    cdef Trace before = ours(point), after = theirs(point)
    return site_at(<void *>point, <void *>docket, <void *>before.word, <void *>after.word)


cdef int also(
    Prover prover, const Needed *goal, TermRef before, TermRef after, int firmness=USED
) except -1:
    cdef Needed other = goal[0]
    if prover.explains:
        find_sources(&other)
    other.before, other.after, other.firmness = before, after, firmness
    return need(prover, other)


cdef int find_sources(Needed *goal) except -1:
    cdef void *old = ours(<CutPoint>goal.point).origin_of(goal.before)
    cdef void *new = theirs(<CutPoint>goal.point).origin_of(goal.after)
    goal.sources[OLD] = old if old != NULL else goal.sources[OLD]
    goal.sources[NEW] = new if new != NULL else goal.sources[NEW]
    return 0


cdef int fail(Prover prover, const Needed *failed, bint is_certain=False) except -1:
    cdef Needed goal = failed[0]
    cdef Docket docket = <Docket>goal.docket
    cdef Terms terms = docket.routine.terms
    if not prover.explains:
        docket.failures.append(None)
        return 0
    from pysched.verifier.failures import Claim, Failure

    find_sources(&goal)
    path = path_to(<CutPoint>goal.point)
    while goal.trail != NULL:
        path.append(<CutPoint>goal.trail.point)
        goal.trail = goal.trail.rest
    claimed = Claim(
        SUBJECTS[goal.subject], (<Word>goal.claim.words[OLD], <Word>goal.claim.words[NEW]),
        (terms.view(goal.claim.values[OLD]), terms.view(goal.claim.values[NEW])),
        None if goal.unit == NONE else goal.unit,
    )
    sources = tuple([<Word>each if each != NULL else None for each in goal.sources])
    values = terms.view(goal.before), terms.view(goal.after)
    docket.failures.append(Failure(claimed, path, values, sources, is_certain))
    return 0


cdef int require_control(Prover prover, Docket docket) except -1:
    cdef CutPoint point
    cdef Trace before, after
    cdef Needed site
    cdef list points = docket.product.points
    cdef const char *reaches_exit = leading_to(prover, points, False)
    cdef const char *reaches_call = leading_to(prover, points, True)
    cdef set idling = idling_points(points, ORDERED), noting_nothing = idling_points(points, NOTED)
    for point in points[1:]:
        before, after, site = ours(point), theirs(point), end_of(point, docket)
        for old, new in point.guesses.values() if point.guesses is not None else ():
            claim(prover, site, COUNTER, (<Symbolic?>old).term, (<Symbolic?>new).term)
        if not (point.is_mismatched or point.is_settled):
            subject = CONDITION if before.halt == AT_BRANCH else DESTINATION
            claim(prover, site, subject, before.decisive, after.decisive)
        if point.is_exit and not point.is_mismatched:
            for kind in range(HISTORIES):
                claim(prover, site, EFFECTS, before.histories[kind], after.histories[kind])
        elif point in idling:  # the side that is behind might never catch up
            require_prefix(prover, point, site, ORDERED, 0)
        elif not reaches_exit[point.index]:
            require_prefix(prover, point, site, ORDERED, lead_in_order(prover, point))
        if not reaches_call[point.index]:  # where they would be compared
            lead = 0 if point in noting_nothing else movable_lead(point, NOTED)
            require_prefix(prover, point, site, NOTED, lead)
    return 0


cdef char *leading_to(Prover prover, list points, bint takes_calls) except NULL:
    """Mark those from which there is a path to an exit, or else to a call or a barrier."""
    cdef CutPoint point, earlier
    cdef char *marks = <char *>prover.arena.take(len(points))
    cdef list found = [
        point for point in points if point.is_exit or (takes_calls and ours(point).latest != NULL)
    ]
    for point in found:
        marks[point.index] = True
        for earlier in point.predecessors:
            if not marks[earlier.index]:
                marks[earlier.index] = True
                found.append(earlier)
    return marks


cdef set idling_points(list points, int kind):
    """Return those from which both versions can loop and add nothing to a history."""
    cdef CutPoint point, earlier
    cdef TermRef start = (<CutPoint>points[0]).context.terms.histories[kind]
    cdef dict ways = {  # how many of its successors may still be among them
        point: len(point.successors) for point in points
        if ours(point).histories[kind] == start == theirs(point).histories[kind]
    }
    cdef list others = [point for point in points if not ways.get(point)]
    for point in others:
        for earlier in point.predecessors:
            if earlier in ways:
                ways[earlier] -= 1
                if not ways[earlier]:
                    others.append(earlier)
    return {point for point, count in ways.items() if count}


cdef int32_t lead_in_order(Prover prover, CutPoint point) except? -1:
    """Return how many more ordered effects BEFORE has had."""
    cdef Sample sample = prover.samples.nearest(point)
    cdef int32_t lead = events_in(sample.value_of(OLD, ours(point).histories[ORDERED]))
    lead -= events_in(sample.value_of(NEW, theirs(point).histories[ORDERED]))
    if lead == 0 and not point.context.memory.is_ordered:  # its stores are not counted
        return movable_lead(point, ORDERED)
    return lead


cdef int32_t movable_lead(CutPoint point, int kind) except? -1:
    cdef int32_t lead = 0
    for point in path_to(point):
        lead = 0 if ours(point).latest != NULL else lead  # they are level at a call
        lead += movable_count(ours(point).histories[kind])
        lead -= movable_count(theirs(point).histories[kind])
    return lead


cdef int require_prefix(
    Prover prover, CutPoint point, Needed site, int kind, int32_t lead
) except -1:
    """Code that never ends must still have the same effects, though one side may run ahead."""
    cdef TermRef histories[2]
    histories[OLD], histories[NEW] = ours(point).histories[kind], theirs(point).histories[kind]
    cdef int ahead = OLD if lead > 0 else NEW
    for _ in range(abs(lead) if abs(lead) < DEEPEST_GOAL else 0):
        point.context.terms.push(histories[ahead])
        histories[ahead] = point.context.terms.gathered(k.EARLIER, 0, 1)
    return claim(prover, site, EFFECTS, histories[OLD], histories[NEW])


cdef int32_t movable_count(TermRef history) noexcept:
    cdef int32_t count = 0
    while is_movable(history):
        history, count = history.args[0], count + 1
    return count


cdef int require_at_exits(Prover prover, Docket docket, int unit, bint is_held) except -1:
    """With `is_held`, a caller relies on a register that the convention says it may not."""
    cdef CutPoint point
    if docket.product is None or has(&docket.exits[is_held], unit):
        return 0
    add_unit(&docket.exits[is_held], unit)
    for point in docket.product.points:
        if point.is_exit and not point.is_mismatched and ours(point).may_return():
            claim(
                prover, end_of(point, docket), EXIT, ours(point).value_of(unit),
                theirs(point).value_of(unit), HELD if is_held else LIVE, unit,
            )
    return 0


cdef int settle(Prover prover, Needed *goal) except -1:
    cdef TermRef before = goal.before, after = goal.after
    cdef int kind = before.kind
    if len((<Docket>goal.docket).failures) >= MOST_FAILURES:
        return 0
    if is_leaf(before):
        return defer(prover, goal)
    if kind == k.OFFSET:  # with one constant, a counter's step does not make it a new goal
        after = (<CutPoint>goal.point).context.terms.shifted(after, -before.code)
        return also(prover, goal, before.args[0], after)
    if kind == k.RESULT:
        return settle_result(prover, goal)
    if is_movable(before) or is_movable(after):
        return settle_unordered(prover, goal)
    if (<CutPoint>goal.point).context.is_reshaped and simplifies(prover, goal):
        return 0
    if kind != after.kind:
        return defer(prover, goal)
    if kind == k.CALL:
        return settle_calls(prover, goal)
    if kind == k.FLOOR:
        return settle_floor(prover, goal)
    if before.code != after.code or before.count != after.count:
        return defer(prover, goal)
    if kind == k.READ and awaits_stores(prover, goal):
        return defer(prover, goal)
    if kind == k.ACCESS:
        settle_effects(prover, goal, before, after)
        return also(prover, goal, before.args[0], after.args[0])
    cdef int index, swap = commutes(kind) and are_swapped(prover, goal)
    cdef int kept = before.code % k.MERGED_PLACES if kind == k.MERGE else NONE
    for index in range(before.count):
        also(
            prover, goal, before.args[index], after.args[index ^ swap],
            MERGED if index == kept else USED,
        )
    return 0


cdef bint simplifies(Prover prover, Needed *goal) except -1:
    cdef CutPoint point = <CutPoint>goal.point
    cdef Equalities found = simplified(prover.samples, point, goal.before, goal.after)
    cdef int index
    if found.count == 1 and found.before[0] == goal.before and found.after[0] == goal.after:
        defer(prover, goal)
    else:
        for index in range(found.count):
            also(prover, goal, found.before[index], found.after[index])
    return found.count > 0


cdef bint differ(Sample sample, TermRef before, TermRef after) except -1:
    return sample.value_of(OLD, before) != sample.value_of(NEW, after)


cdef Sample sample_at(Prover prover, const Needed *goal, int seed):
    """Each seed has its own inputs and path, since two narrow values often agree by chance."""
    if seed == 0:
        return prover.samples.nearest(<CutPoint>goal.point)
    if seed not in prover.reseeded:
        prover.reseeded[seed] = Samples(seed)
    return (<Samples>prover.reseeded[seed]).wander(<CutPoint>goal.point, seed % MOST_SAMPLES)


cdef bint awaits_stores(Prover prover, const Needed *goal) except -1:
    """Whether a store, which two plain loads may not care about, has run on one side only."""
    cdef TermRef old = goal.before.args[0], new = goal.after.args[0]
    if unstacked(old).kind != k.HISTORY or unstacked(new).kind != k.HISTORY:
        return False
    cdef Sample sample = sample_at(prover, goal, 0)
    return differ(sample, unstacked(old), unstacked(new)) and differ(sample, old, new)


cdef bint are_swapped(Prover prover, const Needed *goal) except -1:
    cdef const TermRef *old = goal.before.args
    cdef const TermRef *new = goal.after.args
    cdef Sample sample
    cdef int64_t second
    if old[0] == old[1] or (old[1] == new[1] and not old[1].flags):
        return False
    for seed in range(MOST_SAMPLES):
        sample = sample_at(prover, goal, seed)
        second = sample.value_of(OLD, old[1])
        if sample.value_of(OLD, old[0]) != second:
            return sample.value_of(NEW, new[0]) == second
    return old[0] == new[1] and old[1] == new[0]


cdef int settle_effects(Prover prover, const Needed *goal, TermRef before, TermRef after) except -1:
    """Require the operands of two effects of one kind to be the same."""
    cdef Needed site = goal[0]
    cdef int index, subject
    if prover.explains:
        site = end_of(<CutPoint>goal.point, <Docket>goal.docket)
        site.before, site.after = before, after
        find_sources(&site)
    cdef bint is_in_frame = before.kind == k.PUT or depth_in_frame(before.args[1]) < 0
    for index in range(1, before.count):
        if is_in_frame and before.args[index] == after.args[index]:
            if before.args[index].kind == k.ENTRY:  # a save is no read
                continue
        subject = (
            VALUE if before.kind == k.PUT else ADDRESS + index - 1 if before.count == 4
            else OPERAND if index == 1 else FLOOR
        )
        claim(prover, site, subject, before.args[index], after.args[index])
    return 0


cdef int settle_floor(Prover prover, const Needed *goal) except -1:
    """An access through a pointer may not come after more of the frame has been given up."""
    cdef TermRef before = goal.before.args[0], after = goal.after.args[0]
    if not goal.after.code:
        return 0
    if NO_OFFSET in (frame_offset(before), frame_offset(after)):
        return also(prover, goal, before, after)
    return fail(prover, goal, True) if frame_offset(after) > frame_offset(before) else 0


cdef int settle_unordered(Prover prover, const Needed *goal) except -1:
    """Pair off effects that may have changed places, and go on with what is left."""
    cdef CutPoint point = <CutPoint>goal.point
    cdef Memory memory = point.context.memory
    cdef TermRef effect = goal.after, our_rest = unstacked(goal.before)
    cdef TermRef their_rest = unstacked(goal.after)
    cdef int32_t count = movable_count(goal.after), kept = 0, twin, index
    reserve(
        &prover.effects, &prover.effect_room, 2 * count + movable_count(goal.before) + 1,
        sizeof(TermRef),
    )
    cdef TermRef *others = prover.effects  # AFTER's, latest first, and then room for `twin_of`
    cdef TermRef *unpaired = prover.effects + 2 * count
    for index in range(count):
        others[index], effect = effect, effect.args[0]
    effect = goal.before
    while effect != our_rest:
        twin = twin_of(prover, goal, effect, others, count)
        if twin != NONE and passes(memory, effect, unpaired, kept, ours(point)) and (
            passes(memory, others[twin], others, twin, theirs(point))
        ):
            settle_effects(prover, goal, effect, others[twin])
            memmove(others + 1, others, twin * sizeof(TermRef))
            others, count = others + 1, count - 1
        else:
            unpaired[kept], kept = effect, kept + 1
        effect = effect.args[0]
    if kept == 0 and count == 0:
        return also(prover, goal, our_rest, their_rest)
    cdef Needed rest = goal[0]
    rest.before = restacked(memory, our_rest, unpaired, kept)
    rest.after, rest.firmness = restacked(memory, their_rest, others, count), USED
    if prover.explains:
        rest.sources[OLD] = ours(point).origin_of(unpaired[kept - 1]) if kept else NULL
        rest.sources[NEW] = theirs(point).origin_of(others[count - 1]) if count else NULL
    if (kept and not is_leaf(their_rest)) or (count and not is_leaf(our_rest)):
        return fail(prover, &rest, True)
    return defer(prover, &rest)


cdef bint passes(
    Memory memory, TermRef effect, const TermRef *later, int32_t count, Trace trace
) except -1:
    cdef int32_t index
    for index in range(count):
        if not memory.commute(effect, later[index], trace):
            return False
    return True


cdef TermRef restacked(
    Memory memory, TermRef history, const TermRef *effects, int32_t count
) except NULL:
    cdef int32_t index
    for index in range(count):
        memory.terms.push(effects[index])
    return memory.stacked(history, count)


cdef int32_t twin_of(
    Prover prover, const Needed *goal, TermRef effect, TermRef *others, int32_t count
) except -2:
    """Return the index of the latest of `others` that seems to be the same effect, or NONE."""
    cdef size_t *alike = <size_t *>(others + count)
    cdef int32_t index, found = 0, left
    cdef Sample sample
    cdef bint varies = True
    for index in range(count):
        if (
            others[index].kind == effect.kind and others[index].code == effect.code
            and others[index].count == effect.count
        ):
            if effect.kind == k.PUT:
                return index
            alike[found], found = index, found + 1
    for seed in range(MOST_TWIN_SAMPLES):
        if not (varies and found):
            break
        sample, left, varies = sample_at(prover, goal, seed), 0, False
        for index in range(found):
            if not differ(sample, effect.args[1], others[alike[index]].args[1]):
                alike[left], left = alike[index], left + 1
                varies |= others[alike[index]].args[1] != others[alike[0]].args[1]
        found = left
    # One symbol's address may be made in two ways, of which each is only equal to itself.
    for index in range(found if effect.kind == k.NOTE and not effect.args[1].flags else 0):
        if others[alike[index]].args[1] == effect.args[1]:
            return alike[index]
    return <int32_t>alike[0] if found else NONE


cdef int settle_calls(Prover prover, const Needed *goal) except -1:
    cdef const Call *old = call_of(goal.before)
    cdef const Call *new = call_of(goal.after)
    cdef CallSummary summary = <CallSummary>old.summary
    cdef Routine routine = (<Docket>goal.docket).routine
    cdef Needed site = site_at(goal.point, goal.docket, old.word, new.word)
    cdef int index, unit
    if (
        old.key != new.key or old.input_count != new.input_count
        or old.slot_count != new.slot_count
    ):
        return fail(prover, goal, True)
    for index in range(HISTORIES):
        claim(prover, site, EFFECTS, old.histories[index], new.histories[index])
    for index in range(old.input_count, old.input_count + old.slot_count):
        claim(prover, site, SLOT, old.inputs[index], new.inputs[index])
    for index in range(old.input_count):
        claim(prover, site, OPERAND, old.inputs[index], new.inputs[index])
    if old.skipped != new.skipped:
        fail(prover, goal)
    cdef RegisterSet units = summary.reads
    if old.may_return:
        units = unite(units, without(prover.abi.results, routine.rules.scratch))
    units = prover.routines.may_differ(routine, units)
    cdef Docket callee = None
    if summary.callee is not None or old.is_indirect:
        callee = docket_of(prover, summary.callee)
        callee.sites.append((<CutPoint>goal.point, <Docket>goal.docket, <size_t>old, <size_t>new))
        units = unite(units, callee.read)
    while (unit := pop_unit(&units)) != NONE:
        require_argument(prover, site, old, new, unit, (
            callee.reads[unit] if callee is not None and callee.reads[unit]
            else SHOWN if old.is_barrier else OFFERED
        ))
    return 0


cdef int require_argument(
    Prover prover, Needed site, const Call *old, const Call *new, int unit, int firmness
) except -1:
    if unit == old.skipped:
        return 0
    cdef TermRef before = ours(<CutPoint>site.point).read_before(old, unit)
    cdef TermRef after = theirs(<CutPoint>site.point).read_before(new, unit)
    return claim(prover, site, ARGUMENT, before, after, firmness, unit)


cdef int settle_result(Prover prover, const Needed *goal) except -1:
    """Settle a goal on what a register holds after a call or a barrier."""
    cdef CutPoint point = <CutPoint>goal.point
    cdef TermRef before = goal.before, after = goal.after
    cdef const Call *call = call_of(before.args[0])
    cdef CallSummary summary = <CallSummary>call.summary
    cdef int unit = before.code
    if unit >= MAX_UNITS:
        return fail(prover, goal)
    cdef bint is_undefined = has(&summary.undefined, unit)
    cdef bint is_untouched = has(&summary.untouched, unit)
    cdef bint is_kept = goal.firmness == MERGED and summary.callee is not None
    if not (is_used(goal) or is_kept) and is_undefined:
        return 0
    cdef TermRef earlier = ours(point).read_before(call, unit)
    if after.kind != k.RESULT or after.code != unit:
        if not is_used(goal) and summary.callee is not None and is_untouched:
            return also(prover, goal, earlier, after, goal.firmness)
        return fail(prover, goal)
    also(prover, goal, before.args[0], after.args[0])
    cdef TermRef other = theirs(point).read_before(call_of(after.args[0]), unit)
    if unit == call.skipped:
        return 0
    for routine in prover.routines.taken if is_undefined and call.is_indirect else ():
        require_at_exits(prover, docket_of(prover, routine), unit, True)
    if is_untouched:
        return also(prover, goal, earlier, other, goal.firmness)
    if summary.callee is None:
        return 0
    cdef Docket callee = docket_of(prover, summary.callee)
    # What a callee gets from a further callee that overwrites it is not held, but unset.
    require_at_exits(
        prover, callee, unit, is_undefined and not (goal.subject == EXIT and goal.unit == unit)
    )
    if has(&callee.passes, unit):
        return also(prover, goal, earlier, other, goal.firmness)
    cdef Needed *waiting = <Needed *>prover.arena.take(sizeof(Needed))
    waiting[0] = goal[0]
    waiting.before, waiting.after = earlier, other
    callee.waiting.setdefault(unit, []).append(<size_t>waiting)
    return 0


cdef int defer(Prover prover, const Needed *goal) except -1:
    """Pass a goal on the state at the start of a point to its predecessors."""
    cdef CutPoint earlier, point = <CutPoint>goal.point
    cdef TermRef before = goal.before, after = goal.after
    if after.flags & CALLED and not is_used(goal) and not before.flags & CALLED:
        after = point.context.terms.leaf(k.JUNK, 0)  # harmless, if BEFORE has no value here
    if (before.flags | after.flags) != OPEN:
        return fail(prover, goal)
    if len(point.predecessors) == 0:
        return enter(prover, goal)
    if before.count or after.count or not after.flags or not before.flags:
        if is_hopeless(prover, goal, after):
            return fail(prover, goal)
    cdef Needed restated = goal[0]
    cdef Trail *trail
    if prover.explains:
        find_sources(&restated)
        trail = <Trail *>prover.arena.take(sizeof(Trail))
        trail[0], restated.trail = Trail(goal.point, goal.trail), trail
    for earlier in point.predecessors:
        restated.point = <void *>earlier
        restated.before = ours(earlier).substitute(before)
        restated.after = theirs(earlier).substitute(after)
        need(prover, restated)
    return 0


cdef bint is_hopeless(Prover prover, const Needed *goal, TermRef after) except -1:
    """Keep goals from growing without end as they go round loops."""
    cdef Docket docket = <Docket>goal.docket
    cdef TermRef before = goal.before
    cdef int32_t index = (<CutPoint>goal.point).index
    docket.met[index].computed += 1
    if max(before.depth, after.depth) > DEEPEST_GOAL or docket.met[index].computed > MOST_GOALS:
        return True
    cdef TermRef old = base_of(docket.routine.terms, before)
    cdef TermRef new = base_of(docket.routine.terms, after)
    cdef int64_t distance = addend_of(before) - addend_of(after)
    # Negative keys are for each distance, and the point's own is for their count.
    cdef int is_new = docket.offsets.add(old, new, ~(distance << 24 ^ index) | 1LL << 63)
    cdef int64_t *count = docket.offsets.put(old, new, index)
    count[0] += is_new
    if count[0] > MOST_OFFSETS:
        return True
    if not is_used(goal) and is_leaf(before) and after.depth < 4:
        return False
    return differ(sample_at(prover, goal, 0), before, after)


cdef int enter(Prover prover, const Needed *goal) except -1:
    """At an entry the two states are the same, as far as the callers make them so."""
    cdef Docket docket = <Docket>goal.docket
    cdef Routine routine = docket.routine
    cdef bint is_register = goal.before.kind == k.REGISTER and 0 <= goal.before.code < MAX_UNITS
    cdef int unit = goal.before.code if is_register else NONE
    cdef RegisterSet passed = unite(
        unite(prover.abi.arguments, prover.abi.reserved), routine.rules.reserve
    )
    cdef int firmness = SHOWN if goal.firmness == MERGED else goal.firmness
    cdef bint is_firm = is_used(goal) or firmness == SHOWN
    cdef bint is_undefined = routine.rules.abi and not (is_firm or has(&passed, unit))
    if is_register and is_undefined and not routine.rules.wipes:
        return 0
    if goal.before != goal.after:
        return fail(prover, goal)
    if not is_register or is_undefined:
        return 0
    if goal.firmness != LIVE and goal.firmness != HELD:
        return require_of_callers(prover, docket, unit, firmness if is_firm else OFFERED)
    add_unit(&docket.passes, unit)
    for waiting in docket.waiting.pop(unit, ()):
        need(prover, (<Needed *><size_t>waiting)[0])
    return 0


cdef int require_of_callers(Prover prover, Docket docket, int unit, int firmness) except -1:
    cdef const Call *old
    cdef const Call *new
    if docket.reads[unit] >= firmness:
        return 0
    docket.reads[unit] = firmness
    add_unit(&docket.read, unit)
    for point, caller, one, other in docket.sites:
        old, new = <Call *><size_t>one, <Call *><size_t>other
        require_argument(
            prover, site_at(<void *>point, <void *>caller, old.word, new.word), old, new, unit,
            firmness,
        )
    if firmness != OFFERED and docket.routine is not None and docket.routine.is_taken:
        if not has(&prover.abi.arguments, unit):
            require_of_callers(prover, prover.taken, unit, firmness)
    return 0

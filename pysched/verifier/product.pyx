"""Both versions of one routine, run in step from each decision to the next."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from pysched.base.registers cimport has, is_empty
from pysched.tables.target cimport ADD
from pysched.verifier cimport terms as k
from pysched.verifier.context cimport FIRST_SLOT, Facts, entry_facts
from pysched.verifier.cutpoints cimport new_point, ours, theirs
from pysched.verifier.routines cimport NEW, OLD
from pysched.verifier.samples cimport Sample, test_alike
from pysched.verifier.saves cimport by_slot, proven_saves, whole_slots
from pysched.verifier.terms cimport Symbolic, TermRef, Terms, subterms, symbol_named
from pysched.verifier.trace cimport AT_BRANCH, AT_END, AT_EXIT, AT_JUMP, PAUSED, Trace, new_trace
from pysched.verifier.words cimport Version, Word, has_protector

from _heapq import heappop, heappush


cdef enum:
    MOST_PAIRS_PER_WORD = 8  # more pairs of places than this mean that the two have drifted apart
    MOST_MISMATCHES = 20     # a weaker invariant may lead round the first few
    MOST_CHANGES = 60        # to the invariant at the head of a loop, before all of it is given up


@cython.final
cdef class Product:
    """The graph of CutPoints for one routine. Its `root` is empty, and stands for the entry."""

    def __init__(self, Setting context not None, aligner=None):
        """With an Aligner, its branches need not pair off."""
        self.context, self.routines, self.routine = context, context.routines, context.routine
        self.reads_tables, self.on_any_path = True, ([], [])
        self.aligner, refuted = aligner, aligner and aligner.refuted
        if aligner is not None:
            # An invariant may rule out the only path that reads a slot.
            self.on_any_path = traces_alone(context, OLD), traces_alone(context, NEW)
            foresee_frame(self)
        unproved = set(refuted or ())
        explore(self)
        if self.has_read_table:
            labels = [self.routines.before.word_at.get(name) for name in self.routine.labels]
            if not {point.starts[OLD] for point in self.points}.issuperset(labels):
                self.reads_tables = False  # no label may be left out of the proof
                explore(self)
        known, followed = context.saves, (context.slot_units, context.lasting)  # as foreseen
        cdef bint escapes = known is not None or leaks_frame(self)
        if escapes:
            context.saves = saves_of(self)
        if context.slot_units or not uses_frame_alike(self):
            follow_slots(self)
        cdef bint has_new_slots = (context.slot_units, context.lasting) != followed
        if refuted and has_new_slots:  # samples could not tell a reload from its value
            refuted &= unproved
        cdef bint goes_again = has_new_slots or context.saves != known
        if goes_again:
            explore(self)
        if goes_again and context.slot_units:  # the paths that have been followed may be others
            slots, lasting = register_like_slots(self)
            has_escaped = not escapes and leaks_frame(self)
            if has_escaped or not (slots >= set(context.slot_units) and lasting >= context.lasting):
                context.slot_units, context.lasting = {}, set()
                explore(self)
        if self.aligner is not None and (  # each search may rule out other paths
            leaks_frame(self) if context.saves is None else not context.saves <= saves_of(self)
        ):
            (<CutPoint>self.points[1]).is_abandoned = True

    @property
    def is_complete(self):
        cdef CutPoint point
        for point in self.points:
            if point.is_abandoned:
                return False
        return True

    @property
    def is_doubtful(self):
        """Whether one version has taken a branch without the other, as in an unrolled loop."""
        cdef CutPoint point
        for point in self.known.values() if self.routine.may_be_unrolled else ():
            if point.skipped or point.is_alone:
                return True
        return False

    def seems_in_step(self):
        """Whether each branch is paired with the same test, as far as samples show."""
        cdef Samples samples = Samples()
        cdef CutPoint point
        for point in self.points:
            if point.is_abandoned or (ours(point).halt == AT_BRANCH and not (
                decides_alike(point, samples.nearest(point))
                and decides_alike(point, samples.wander(point, 1))
            )):
                return False
        return True

    def release(self):
        """Free its points now."""
        unlink_points(self)

    def discard(self):
        """Free it now, with the terms of its routine. No other product may have those."""
        unlink_points(self)
        self.routine.terms = Terms(self.context.terms.bits, self.context.terms.root)

    cdef list traces(self, int side):
        return [(<CutPoint>point).traces[side] for point in self.points]


cdef unlink_points(Product product):
    """Break their circles, so that they go without a collection."""
    cdef CutPoint point
    for point in [product.root, *product.known.values()] if product.root is not None else ():
        point.successors, point.predecessors, point.parent = [], [], None
        point.samples = point.ways_in = None


cdef bint decides_alike(CutPoint point, Sample sample) except -1:
    return test_alike(sample, ours(point).decisive, sample, theirs(point).decisive)


cdef dict slots_of(Product product, int side):
    return by_slot(product.traces(side) + product.on_any_path[side])


cdef set saves_of(Product product):
    return proven_saves(product.routines, slots_of(product, OLD), product.routine.rules.reserve)


cdef list traces_alone(Setting context, int side):
    """Return one version's traces, with each branch taken both ways."""
    cdef Version code = context.routines.codes[side]
    cdef Trace trace
    cdef Facts outcome, met
    pending = [each[side] for each in (context.routine.entries, *context.routine.other_entries)]
    facts, found = dict.fromkeys(pending, entry_facts(context)), {}
    while pending:
        start = pending.pop()
        trace = found[start] = new_trace(context, side, facts[start])
        trace.run(start)
        outcome, later = trace.facts(), list(trace.successors)
        if trace.halt == AT_JUMP and not has(&trace.word.read, context.convention.return_address):
            later += [code.word_at.get(label) for label in context.routine.labels]
        for word in later:
            if isinstance(word, Word):
                met = (<Facts>facts[word]).meet(outcome) if word in facts else outcome
                pending += [word] * (met is not facts.get(word) and word not in pending)
                facts[word] = met
    return list(found.values())


cdef foresee_frame(Product product):
    """Guess from each version alone what an exploration would show, which saves a second one."""
    cdef Trace trace
    cdef uint64_t imbalance = 0
    cdef int side
    product.points = []
    if any([trace.has_leaked for trace in product.on_any_path[OLD]]):
        product.context.saves = saves_of(product)
    for side in range(2):
        for trace in product.on_any_path[side]:
            imbalance += frame_digest(trace) if side else -frame_digest(trace)
    if imbalance:
        follow_slots(product)


cdef follow_slots(Product product):
    slots, product.context.lasting = register_like_slots(product)
    product.context.slot_units = {slot: n for n, slot in enumerate(sorted(slots), FIRST_SLOT)}


cdef tuple register_like_slots(Product product):
    """Return those that may be followed like registers, and the ones that last across calls."""
    if has_protector(product.routine.words[OLD]):  # a canary is only of use in memory
        return set(), set()
    zeros = product.routines.before.effects.zeros
    whole = whole_slots(slots_of(product, OLD), slots_of(product, NEW), zeros)
    slots = {slot for slot in whole if product.context.is_private(slot)}
    return slots, (slots & saves_of(product) if product.routine.rules.abi else set())


cdef bint leaks_frame(Product product) except -1:
    """A frame that is still there at an exit is left to other code."""
    cdef CutPoint point
    cdef Trace trace
    for point in product.points:
        trace = ours(point)
        if trace.has_leaked:
            return True
        if point.is_exit and trace.may_return():
            if k.NO_OFFSET < trace.stack_offset() < 0:
                return True
    return False


cdef bint uses_frame_alike(Product product) except -1:
    """Either answer is sound, so a digest of the accesses will do."""
    cdef CutPoint point
    for point in product.points:
        if frame_digest(ours(point)) != frame_digest(theirs(point)):
            return False
    return True


cdef uint64_t frame_digest(Trace trace) noexcept:
    cdef uint64_t total = 0, mixed
    cdef int32_t index
    for index in range(trace.access_count):
        mixed = 4 * k.slot_start(trace.accesses[index].slot) + 2
        mixed += is_empty((<Word>trace.accesses[index].word).written)
        mixed *= 0x9E3779B97F4A7C15ULL
        total += (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9ULL
    return total


cdef explore(Product product):
    """Begin anew whenever a guess has turned out wrong."""
    run_points(product)
    while product.aligner is not None and product.aligner.refutes(product.points):
        run_points(product)


cdef run_points(Product product):
    """Run each point until the facts at its start hold on every path."""
    cdef Setting context = product.context
    cdef Facts facts = entry_facts(context)
    cdef CutPoint point, successor, root = new_point(context, (None, None), (facts, facts), None)
    cdef long limit = MOST_PAIRS_PER_WORD * product.routine.size + 100, mismatches = 0
    cdef list edges, entries
    cdef int index
    aligner = product.aligner
    unlink_points(product)
    root.traces = new_trace(context, OLD, facts), new_trace(context, NEW, facts)
    product.root, product.known, product.partners, product.queue = root, {}, {}, []
    product.samples, product.sweep = Samples(), 0
    entries = [product.routine.entries, *product.routine.other_entries]
    if aligner is not None:
        entries = [(entry, aligner.nothing_known(), 0, None) for entry in entries]
    root.successors = [
        reach(product, root, index, entries[index], root.facts) for index in range(len(entries))
    ]
    while product.queue:
        product.sweep, _, _, point = <tuple>heappop(product.queue)
        point.is_queued = False
        if mismatches > MOST_MISMATCHES and point.traces:
            point.is_abandoned = True  # what it leads to stays, so that guesses can be refuted
            continue
        if aligner is None:
            point.traces = (
                new_trace(context, OLD, point.facts[OLD]), new_trace(context, NEW, point.facts[NEW])
            )
            ours(point).run(point.starts[OLD])
            theirs(point).run(point.starts[NEW])
            edges = follow(product, point)
        else:
            edges = run_aligned(product, point)
            mismatches += point.is_mismatched
        point.is_mismatched |= len(product.known) > limit or mismatches > MOST_MISMATCHES
        point.is_abandoned = point.is_mismatched or has_drifted(product, point)
        point.successors = []
        if edges and not point.is_abandoned:
            outcome = ours(point).facts(), theirs(point).facts()
            point.successors = [
                reach(product, point, index, edges[index], outcome) for index in range(len(edges))
            ]
            if len(edges) > 2 or point.successors[0] is point.successors[-1]:
                point.successors = list(dict.fromkeys(point.successors))
    product.points = [root]
    for point in product.points:
        for successor in point.successors:
            if not successor.predecessors:
                successor.parent, successor.index = point, len(product.points)
                product.points.append(successor)
            successor.predecessors.append(point)
    product.samples = product.partners = None


cdef list run_aligned(Product product, CutPoint point):
    """Its edges are tuples: the starts, the invariant, the waits and the way."""
    product.aligner.run(point)
    if theirs(point).halt == AT_BRANCH and ours(point).halt in (AT_BRANCH, PAUSED):
        point.is_exit = False
        return product.aligner.edges(point)
    return [
        (pair, product.aligner.invariant_after(point, pair), 0, None)
        for pair in follow(product, point)
    ]


cdef bint has_drifted(Product product, CutPoint point) except -1:
    """Whether a branch has met a second partner that is no copy of the first.

    Going on from there would pair every branch with every other.
    """
    if product.aligner is not None or ours(point).halt != AT_BRANCH:
        return False
    if product.partners.setdefault(ours(point).word, theirs(point).word) is theirs(point).word:
        return False
    return not (  # the first samples may be out of date
        decides_alike(point, product.samples.nearest(point))
        or decides_alike(point, Samples().nearest(point))
    )


cdef CutPoint reach(Product product, CutPoint parent, int index, edge, tuple facts):
    cdef bint goes_back = False
    cdef Facts old, new
    cdef long ahead = 0
    aligner, key, starts, invariant, waits = product.aligner, edge, edge, (), 0
    if aligner is not None:
        starts, invariant, waits, way = edge
        ahead = parent.events_ahead + ours(parent).events - theirs(parent).events
        key = starts, waits, way, ahead
    cdef CutPoint point = product.known.get(key)
    if point is None:
        point = product.known[key] = new_point(product.context, starts, facts, parent)
        point.invariant, point.waits, point.events_ahead = invariant, waits, ahead
        if aligner is not None:
            aligner.admit(point, parent, index)
        else:
            point.rank = (<Word>starts[OLD]).number if isinstance(starts[OLD], Word) else 1 << 30
    else:
        old = (<Facts>point.facts[OLD]).meet(facts[OLD])
        new = (<Facts>point.facts[NEW]).meet(facts[NEW])
        if aligner is not None:
            goes_back = point.rank <= parent.rank
            invariant = aligner.joined(point, parent, index, invariant, goes_back)
        if old is point.facts[OLD] and new is point.facts[NEW] and invariant is point.invariant:
            return point
        point.changes += goes_back
        if point.changes > MOST_CHANGES:
            invariant = aligner.nothing_known()
        point.facts, point.invariant = (old, new), invariant
    if not point.is_queued:
        # An outer loop goes round again only when all that is in it has had its turn.
        goes_back = goes_back and not point.is_innermost
        point.is_queued = True
        product.tickets += 1
        order = product.sweep + goes_back, point.rank, product.tickets, point
        heappush(product.queue, order)
    return point


cdef list follow(Product product, CutPoint point):
    """Return the pairs of places that come next."""
    cdef Trace before = ours(point), after = theirs(point)
    cdef Routines routines = product.routines
    cdef Routine routine = product.routine, landing
    cdef Terms terms = routine.terms
    cdef Word word
    point.is_mismatched = (
        before.halt != after.halt or len(before.successors) != len(after.successors)
    )
    point.is_exit = before.halt == AT_EXIT or before.halt == AT_END
    if point.is_mismatched:
        return []
    cdef list pairs = [
        (before.successors[index], after.successors[index])
        for index in range(len(before.successors))
    ]
    if before.halt != AT_JUMP:
        return pairs
    cdef bint is_return = has(&before.word.read, routines.convention.return_address)
    for index in range(terms.search(before.decisive) if is_return else 0):
        is_return &= terms.found[index].kind != k.SYMBOL
    if is_return or routine.is_irregular:
        point.is_exit, callees = True, []
        if routine.rules.abi and routines.landings:
            # It may go to a label whose address this routine takes, or to any if a frame is left.
            named = {word.symbol for word in routine.words[OLD] if not word.is_jump}
            callees = [symbol_named(terms, landing.name) for landing in routines.landings]
            if before.stack_offset() in (0, k.NO_OFFSET):
                callees = [each for each in callees if each in named]
    else:
        table = table_behind(product, before.decisive)
        labels = table or routine.labels
        pairs += [(routines.before.word_at[n], routines.after.word_at.get(n)) for n in labels]
        # With no register free, a jump to unknown code already needs all that any label can.
        callees = [] if is_empty(routines.free(routine.rules)) else [
            symbol_named(terms, landing.name)
            for landing in routines.landings if landing.name not in labels
        ]
        callees += [] if table else [None]
    return pairs + [((before.word, callee, 0), (after.word, callee, 0)) for callee in callees]


cdef list table_behind(Product product, TermRef pointer):
    """Return the label that `pointer` is, or those of the one constant table that it comes from."""
    if not (product.reads_tables and product.routine.labels):
        return []
    cdef Version code = product.routines.before
    pending, loads = [code.terms.view(pointer)], []
    is_masked = pending[0].op == "and" and pending[0].args[1].detail == -2
    named = product.context.memory.whole_address(pending[0].args[0] if is_masked else pending[0])
    if named and named[1] == 0 and named[0].detail in product.routine.labels:
        product.has_read_table = True
        return [named[0].detail]
    for term in pending:
        if term.op in ("loaded", "read", "constant"):
            loads.append(term.args[0].args[1] if term.op == "loaded" else term.args[-1])
        elif (term.flags or term is pending[0]) and len(pending) < 20:
            pending += term.args
    terms = summands(loads[0]) if len(loads) == 1 else []
    names = {term.detail for each in terms for term in subterms(each) if term.op == "symbol"}
    tables = [code.tables[name] for name in names & code.literals if code.tables.get(name)]
    if len(tables) != 1 or not set(tables[0]) <= set(product.routine.labels):
        return []
    product.has_read_table = True
    return list(dict.fromkeys(tables[0]))


cdef list summands(Symbolic term):
    """Return the parts of a sum that have no leaves."""
    if not term.term.flags:
        return [term]
    cdef bint is_sum = term.term.kind in (ADD, k.OFFSET) and term.term.depth < 50
    return [part for arg in term.args for part in summands(arg)] if is_sum else []

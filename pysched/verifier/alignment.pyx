"""Keeping the versions in step where AFTER does not make the same decisions as BEFORE.

AFTER runs to its next branch. BEFORE runs through the branches that the invariant settles, up to
the twin of that one. If there is no twin, BEFORE waits while AFTER goes each way, and what that
shows is added to the invariant. Samples choose where BEFORE stops, and guess which of its registers
are AFTER's. No choice can make a proof wrong, and each guess becomes a goal.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, llabs

from pysched.base.registers cimport RegisterSet, within
from pysched.base.storage cimport append
from pysched.tables.target cimport LT, LTU
from pysched.verifier.cutpoints cimport CutPoint, ours, theirs
from pysched.verifier.deduction cimport (
    BOUNDS, LOW_WORD, ORDERINGS, OUTCOMES, Checkpoint, Deduction, Interest, follows, joined,
)
from pysched.verifier.joins cimport FIRMLY, GENTLY, NOT_AT_ALL, Widening
from pysched.verifier.linear cimport wrapped
from pysched.verifier.relations cimport UNDECIDED
from pysched.verifier.routines cimport NEW, OLD, Routine
from pysched.verifier.samples cimport Sample, Samples, next_sample, test_alike
from pysched.verifier.terms cimport Symbolic, TermRef
from pysched.verifier.tested_registers cimport Ranked, TestedRegisters
from pysched.verifier.ties cimport are_apart, guess_ties
from pysched.verifier.trace cimport AT_BRANCH, ENDLESS, PAUSED, Trace, new_trace


cdef enum:
    MOST_SKIPS = 600    # branches that BEFORE may run through in one trace
    MOST_WAITS = 6      # branches in a row that AFTER may take while BEFORE stands still
    LARGEST_LEAD = 200  # in accesses, beyond which no twin is looked for
    GENTLE_CHANGES = 3  # to the invariant at the head of a loop
    MOST_WAYS_IN = 4    # that are joined afresh whenever one of them changes
    SEEDS = 3           # of the samples that choose
    ALL_SEEDS = 9       # with those that refute

cdef struct Stopover:  # a branch at which BEFORE could end its trace
    int32_t words  # that run before it
    bint is_twin, shares_operand
    bint is_inside  # it stays within an innermost loop
    int64_t lead


@cython.final
cdef class Aligner:
    """A guess is a branch of AFTER with its twin, or with two registers and their shared bits."""

    cdef readonly set refuted  # the guesses not to be made again
    cdef bint is_thorough      # it follows every branch, and guesses more freely
    cdef bint joins_afresh     # away from the heads of loops, it forgets earlier visits
    cdef Deduction deduction
    cdef TestedRegisters before, after
    cdef bint is_reused        # BEFORE's trace is an earlier one, which samples may rely on
    cdef Stopover *stops           # of the latest walk
    cdef int32_t stop_count, stop_room

    def __init__(self, Routine routine not None, bint is_thorough, bint joins_afresh):
        self.deduction, self.refuted = Deduction(routine.terms), set()
        self.is_thorough, self.joins_afresh = is_thorough, joins_afresh
        self.before = TestedRegisters(routine, OLD, is_thorough)
        self.after = TestedRegisters(routine, NEW, is_thorough)

    def __dealloc__(self):
        free(self.stops)

    def nothing_known(self):
        return self.deduction.nothing_known()

    def joined(self, CutPoint point not None, parent, index, tuple later, bint goes_back):
        """Return its invariant, changed to hold on a way in that has just been followed."""
        cdef int patience = GENTLE_CHANGES * (4 if self.is_thorough else 1)
        cdef Widening widens = FIRMLY if point.changes >= patience else GENTLY
        if self.joins_afresh:
            point.ways_in[parent, index] = later
        if goes_back or point.changes or not self.joins_afresh or len(point.ways_in) > MOST_WAYS_IN:
            return joined(point.invariant, later, widens if goes_back else NOT_AT_ALL)
        if follows(point.invariant, later):
            return point.invariant
        # What those ways showed on earlier visits was more special, and may blur the join.
        for each in point.ways_in.values():
            later = joined(later, each, NOT_AT_ALL)
        return later

    def admit(self, CutPoint point not None, CutPoint parent not None, index):
        """Fix a path to a new point, which stays as it is if the parent's traces change."""
        earlier = parent.samples or [Sample(parent, None, seed) for seed in range(SEEDS)]
        point.samples = tuple([next_sample(point, each) for each in earlier])
        point.lead = parent.lead + ours(parent).progress - theirs(parent).progress
        point.ways_in = {(parent, index): point.invariant} if self.joins_afresh else None
        point.rank = self.after.rank(point.starts[NEW])
        point.is_innermost = self.after.at(point.starts[NEW]).is_innermost

    def run(self, CutPoint point not None):
        """Run both traces of a point. Those of an earlier visit serve if they would be the same."""
        cdef Trace before = None, after = None
        if point.traces:
            before, after = ours(point), theirs(point)
        if after is None or after.start is not point.facts[NEW]:
            after = started(point, NEW, ENDLESS)
        self.is_reused = before is not None and not (point.skipped or before.halt == PAUSED)
        self.is_reused = self.is_reused and before.start is point.facts[OLD]
        point.traces = before if self.is_reused else started(point, OLD, ENDLESS), after
        point.skipped = ()
        begin(self, point)
        point.guesses, point.is_settled = None, False
        if after.halt != AT_BRANCH:
            walk(self, point, NULL, ENDLESS)
            return
        cdef Stopover stop = best_stop(self, point, scout(self, point))
        cdef bint is_there = ours(point).halt == AT_BRANCH and ours(point).steps == stop.words + 1
        cdef int32_t pause = ENDLESS if stop.is_twin else stop.words
        if not (stop.is_twin and is_there):
            begin(self, point)
            self.is_reused = False
            point.traces, point.skipped = (started(point, OLD, pause), after), ()
            walk(self, point, &stop, pause)

    def edges(self, CutPoint point not None):
        """Return the ways on from a branch of AFTER that the invariant leaves open.

        Each has the starts, the invariant, and what else tells its point from others: how long
        BEFORE has waited, so that no cycle leaves it behind, and by which way it was left.
        """
        cdef Deduction deduction = self.deduction
        cdef Trace before = ours(point), after = theirs(point)
        cdef bint is_alone = before.halt == PAUSED, holds
        cdef int old = UNDECIDED if is_alone else deduction.outcome(OLD, before.decisive)
        cdef int new = deduction.outcome(NEW, after.decisive), way
        cdef int waits = point.waits + 1 if is_alone and not before.steps else 0
        cdef const Ranked *place = self.after.at(after.word)
        cdef Interest interest = OUTCOMES if is_alone or self.is_thorough else BOUNDS
        if interest == BOUNDS and place.is_near_loop and not place.is_innermost:
            interest = ORDERINGS  # a guard of AFTER may repeat this test, and be settled by it
        cdef RegisterSet live[2]
        cdef Checkpoint branch = None
        cdef list found = []
        point.is_settled = is_alone or (old == new != UNDECIDED)
        point.is_mismatched = waits > MOST_WAITS
        if is_alone and (new == UNDECIDED or self.is_thorough):
            live[OLD], live[NEW] = self.before.after(before), self.after.after(after)
            guess_ties(deduction, point, live, self.refuted, self.is_thorough)
        for way in range(2):
            holds = way == 0
            if old == (not holds) or new == (not holds):
                continue
            if branch is not None:
                deduction.restore(branch)
            elif holds and old == new == UNDECIDED:
                branch = deduction.save()
            if not is_alone:
                deduction.assume(OLD, before.decisive, holds, interest)
            deduction.assume(NEW, after.decisive, holds, interest)
            starts = before.successors[0 if is_alone else way], after.successors[way]
            invariant = self.invariant_after(point, starts)
            found.append((starts, invariant, waits, (after.word, way) if is_alone else None))
        return found

    cpdef tuple invariant_after(self, CutPoint point, tuple starts):
        cdef RegisterSet units[2]
        units[OLD] = self.before.at(starts[OLD]).tested
        units[NEW] = self.after.at(starts[NEW]).tested
        return self.deduction.invariant_after(point.traces, units)

    def refutes(self, list points):
        """Give up the guesses that are wrong on some longer path, and say if there were any."""
        cdef list all_samples = [Samples(seed) for seed in range(SEEDS, ALL_SEEDS)]
        cdef Py_ssize_t count = len(self.refuted), index
        cdef CutPoint point
        cdef Samples samples
        cdef Sample sample
        cdef Trace before, after
        cdef bint is_paired
        for point in points:
            before, after = ours(point), theirs(point)
            is_paired = before.halt == after.halt == AT_BRANCH and not point.is_settled
            is_paired &= not read_alike(before, after)  # or else it is hardly by chance
            for index in range(len(all_samples) if point.guesses or is_paired else 0):
                samples = <Samples>all_samples[index]
                sample = samples.wander(point, index) if point.guesses else samples.nearest(point)
                if is_paired and not test_alike(sample, before.decisive, sample, after.decisive):
                    self.refuted.add((after.word, before.word))
                if point.guesses:
                    refute_ties(self.refuted, point.guesses, sample)
        return len(self.refuted) > count


cdef int refute_ties(set refuted, dict guesses, Sample sample) except -1:
    cdef Symbolic before, after
    cdef int64_t gap
    for guess, (before, after) in guesses.items():
        gap = sample.value_of(OLD, before.term) - sample.value_of(NEW, after.term)
        if gap:
            refuted.add(guess)
        if wrapped(gap, LOW_WORD):
            refuted.add((*guess[:-1], LOW_WORD))
    return 0


cdef inline bint read_alike(Trace before, Trace after) noexcept:
    return within(before.word.read, after.word.read) and within(after.word.read, before.word.read)


cdef Trace started(CutPoint point, int side, int32_t most_steps):
    cdef Trace trace = new_trace(point.context, side, point.facts[side])
    trace.run(point.starts[side], most_steps)
    return trace


cdef int begin(Aligner self, CutPoint point) except -1:
    self.deduction.begin(point.invariant)
    self.deduction.name_constants(OLD, point.facts[OLD], self.before.at(point.starts[OLD]).tested)
    self.deduction.name_constants(NEW, point.facts[NEW], self.after.at(point.starts[NEW]).tested)
    return 0


cdef bint skips(Aligner self, CutPoint point, int32_t most_steps) except -1:
    """Take BEFORE through its branch, if the invariant settles that."""
    cdef Trace trace = ours(point)
    if len(point.skipped) > MOST_SKIPS:
        return False
    cdef int holds = self.deduction.outcome(OLD, trace.decisive)
    if holds == UNDECIDED:
        return False
    if self.is_reused:
        trace, self.is_reused = started(point, OLD, ENDLESS), False
        point.traces = trace, theirs(point)
    point.skipped += (trace.word,)
    trace.go_on(not holds, most_steps)
    return True


cdef int walk(Aligner self, CutPoint point, const Stopover *goal, int32_t pause) except -1:
    """Take BEFORE on to a given stop, or else as far as it will go."""
    while ours(point).halt == AT_BRANCH and not (goal and ours(point).steps > goal.words):
        if not skips(self, point, pause):
            break
    return 0


cdef bint scout(Aligner self, CutPoint point) except -1:
    """Take BEFORE as far as a stop is worth looking for. Return whether a branch was left open."""
    cdef Stopover stop
    self.stop_count = 0
    while ours(point).halt == AT_BRANCH:
        stop = stop_at(self, point)
        append(&self.stops, &self.stop_count, &self.stop_room, &stop, sizeof(Stopover))
        if stop.lead >= (0 if stop.is_twin else LARGEST_LEAD):
            return False
        if not skips(self, point, ENDLESS):
            return len(point.skipped) <= MOST_SKIPS
    return False


cdef Stopover stop_at(Aligner self, CutPoint point) except *:
    cdef Trace before = ours(point), after = theirs(point)
    cdef const Ranked *place = self.before.at(before.word)
    cdef int64_t lead = point.lead + before.progress - after.progress
    cdef bint is_twin = are_twins(self, point)
    cdef bint shares = is_twin or share_operand(point.samples[0], before.decisive, after.decisive)
    return Stopover(
        before.steps - 1, is_twin, shares, place.is_innermost and not place.is_near_loop, lead
    )


cdef bint are_twins(Aligner self, CutPoint point) except -1:
    cdef Trace before = ours(point), after = theirs(point)
    cdef Sample sample
    for sample in point.samples:
        if not test_alike(sample, before.decisive, sample, after.decisive):
            return False
    if self.refuted and (after.word, before.word) in self.refuted:
        return False
    if read_alike(before, after):
        return True
    return not are_apart(self.deduction, before.decisive, after.decisive)  # by a remainder


cdef bint share_operand(Sample sample, TermRef before, TermRef after) except -1:
    cdef TermRef one, other
    before, after = comparison_in(before), comparison_in(after)
    for one in before.args[:before.count]:
        for other in after.args[:after.count]:
            if sample.value_of(OLD, one) == sample.value_of(NEW, other):
                return True
    return False


cdef inline TermRef comparison_in(TermRef condition) noexcept:
    """A branch may only test the result of one."""
    cdef TermRef inner = condition.args[0] if condition.count else condition
    return inner if inner.kind in (LT, LTU) else condition


cdef Stopover best_stop(Aligner self, CutPoint point, bint is_open) except *:
    cdef Stopover *each
    cdef Stopover *twin = NULL
    cdef Stopover *nearest = NULL
    cdef Stopover *sharing = NULL
    cdef int shared = 0
    for each in self.stops[:self.stop_count]:
        if each.is_twin and (twin == NULL or llabs(each.lead) < llabs(twin.lead)):
            twin = each
        if nearest == NULL or llabs(each.lead) < llabs(nearest.lead):
            nearest = each
        if each.shares_operand:
            sharing, shared = each, shared + 1
    if twin and (not self.is_thorough or twin == nearest):
        return twin[0]
    if nearest and self.deduction.outcome(NEW, theirs(point).decisive) != UNDECIDED:
        # It may be comparing constants, which look like many another test.
        return twin[0] if twin and llabs(twin.lead) == llabs(nearest.lead) else nearest[0]
    if twin:
        return twin[0]
    if is_open:
        # Only the tests at exits are ever dropped, so AFTER has yet to come to any other.
        for each in self.stops[:self.stop_count]:
            if each.is_inside:
                return each[0]
        return self.stops[self.stop_count - 1]
    if shared == 1:
        return sharing[0]
    return nearest[0] if nearest else Stopover(0, False, False, False, 0)

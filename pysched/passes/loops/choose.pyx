"""Choosing what to do with one innermost loop; see choose.pxd."""

cimport cython

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport TAKEN, Block, Graph, instruction_in, jump_index
from pysched.flow.loops cimport is_shared, loop_at
from pysched.flow.movable cimport may_reorder
from pysched.flow.trip_counts cimport count_trips
from pysched.passes.block.commute cimport order_operands
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.cost cimport expected_cycles
from pysched.passes.loops.draft cimport (
    SETTLED, UNROLLED, finish, has_plain_exits, keep, may_copy, put_in_order, tidy,
)
from pysched.passes.loops.early_test cimport may_test_early, test_early
from pysched.passes.loops.rotate cimport duplicate_goal
from pysched.passes.loops.side_exits cimport sink_to_exits
from pysched.passes.loops.software_pipeline cimport split_stages
from pysched.passes.loops.stages cimport LONGEST_BODY
from pysched.passes.loops.superblocks cimport HotTrace, copy_trace, trace_from
from pysched.passes.loops.unroll cimport (
    MOST_MEMBERS, find_counter, unroll_counted, unroll_with_remainder, unroll_with_tests,
)
from pysched.program.program cimport word_count

from pysched.flow.delay_loops import is_delay
from pysched.flow.tuning import Heat, Tuning
from pysched.passes.loops.budget import Offer, share_budget
from pysched.passes.loops.options import FULL, MOST_COPIES


@cython.final
cdef class Chooser:
    def __init__(self, Draft draft, int threshold, int factor, heat=Heat()):
        self.draft, self.threshold, self.factor = draft, threshold, factor
        self.loop, self.tuning = Loop(draft.graph), &draft.graph.tuning
        charges = miss_charges(draft.ctx, heat)
        self.miss_charges = <double *>draft.graph.arena.take(len(charges) * sizeof(double))
        for number, charge in enumerate(charges):
            self.miss_charges[number] = charge

    cdef const char *obstacle(self) noexcept nogil:
        """Return why the loop cannot be copied, or NULL."""
        cdef const g.Function *function = &self.draft.graph.functions[
            self.draft.graph.blocks[self.loop.header].function
        ]
        cdef int32_t index
        if function.freedom != g.FREE:
            return function.reason
        if not self.loop.is_innermost:
            return "it is not an innermost loop"
        if not self.loop.is_regular:
            return "it has more than one way in, or an indirect jump"
        if self.loop.has_calls:
            return "it makes a call"
        if self.loop.count > MOST_MEMBERS or self.loop.size > LONGEST_BODY:
            return "it is too large"
        for index in range(self.loop.count):
            if not may_copy(self.draft.graph, &self.draft.graph.blocks[self.loop.members[index]]):
                return "it has pinned code, a numeric label, a change of frame or an unknown exit"
        return NULL

    cdef int prepare(self, bint may_simulate) except -1 nogil:
        """Count the trips, and schedule the loop, so that a change gets no credit for that."""
        cdef Block *block
        cdef int32_t index
        for index in range(self.loop.count):
            self.draft.editor.commit()
            order_operands(self.draft.ctx, self.loop.members[index])
            tidy(self.draft.ctx, self.loop.members[index])
        self.loop.collect(self.loop.header)
        self.trips = count_trips(self.loop, may_simulate)
        self.has_counter = find_counter(self.draft, self.loop, &self.counter)
        block = &self.draft.graph.blocks[self.loop.header]
        block.frequency = max(block.frequency, self.loop.entries / self.tuning.most_trips)
        self.scale = self.loop.entries * expected_trips(self) / block.frequency
        self.cycles = 0
        for index in range(self.loop.count):
            block = &self.draft.graph.blocks[self.loop.members[index]]
            block.frequency *= self.scale
            self.cycles += block.frequency * expected_cycles(block)
        self.best = Plan(AS_IT_IS, 1, Outcome(0, 0, True), 0)
        with gil:
            self.plans = []
        return 0

    cdef Method method_for(self, int32_t factor) noexcept nogil:
        if self.trips.most:
            return COUNTED
        return WITH_REMAINDER if self.has_counter and not factor & (factor - 1) else WITH_TESTS

    cdef const Outcome *build(self, Method method, int32_t factor) except NULL nogil:
        """Leave the change in the draft, for the caller to keep or abandon."""
        cdef bint runs_twice
        if method == COUNTED:
            unroll_counted(self.draft, self.loop, self.trips, factor)
        elif method == WITH_REMAINDER:
            unroll_with_remainder(self.draft, self.loop, &self.counter, factor)
        elif method == WITH_TESTS:
            unroll_with_tests(self.draft, self.loop, factor)
        elif self.loop.count > 1:
            test_early(self.draft, self.loop, factor, self.trips.is_exact)
        else:
            # With no threshold, no test is dropped, so the proof needs no bound.
            runs_twice = self.threshold > 0 and self.trips.is_exact and self.trips.most > 1
            split_stages(self.draft, self.loop, factor, runs_twice)
        return finish(self.draft)

    cdef int consider(self, Method method, int32_t factor) except -1 nogil:
        cdef Outcome outcome = self.build(method, factor)[0]
        cdef double charge = self.loop.entries * (
            self.tuning.loop_byte_charge + self.miss_charges[self.draft.function]
        )
        cdef double merit = outcome.saved - charge * outcome.growth
        self.draft.abandon()
        if (
            outcome.is_valid and outcome.growth <= self.draft.budget
            and outcome.saved > self.tuning.least_gain * self.cycles
        ):
            if merit > 0:
                with gil:
                    self.plans.append(Plan(method, factor, outcome, merit))
            if merit > self.best.merit:
                self.best = Plan(method, factor, outcome, merit)
        return 0

    cdef int consider_unrolling(self) except -1 nogil:
        cdef int32_t factor
        cdef Method method
        cdef int32_t most_copies = self.tuning.longest_unrolled // max(self.loop.size, 1)
        if 0 < self.trips.most <= min(self.threshold, most_copies):
            self.consider(COUNTED, self.trips.most)
        for factor in range(2, min(self.factor, most_copies) + 1):
            method = self.method_for(factor)
            if method == WITH_REMAINDER or (
                method == COUNTED and self.trips.most >= 2 * factor
                and (self.trips.most % factor == 0 or factor == self.factor)
            ):
                self.consider(method, factor)
            if self.threshold and not self.trips.most and not factor & (factor - 1):
                self.consider(WITH_TESTS, factor)
        return 0

    cdef int consider_stages(self) except -1 nogil:
        """Cut the body before each of the instructions that wait longest."""
        cdef const Block *block = &self.draft.graph.blocks[self.loop.header]
        cdef int32_t waits[LONGEST_BODY]
        cdef int32_t index, cut, count = block.count
        if self.loop.count > 1:  # its tests change places, which only a bounded proof follows
            if not (self.threshold and may_test_early(self.loop)):
                return 0
        elif block.successor[g.NEXT] == NONE or block.successor[TAKEN] != self.loop.header:
            return 0
        if count < 3 or self.draft.ctx.cost.room(block) < 0.5:
            return 0
        for index in range(count):
            waits[index] = 0 if index == 0 else (
                block.entries[index].cycle - block.entries[index - 1].cycle
                - word_count(instruction_in(self.draft.graph, block, index - 1))
                + (self.draft.graph.target.costs.issue_width > 1)
            )
        waits[max(jump_index(block) - 2, 1)] += 1  # the last few may fill a wait near the start
        for _ in range(self.tuning.stage_cuts):
            cut = 0
            for index in range(count):
                cut = index if waits[index] >= waits[cut] else cut
            if waits[cut] <= 0:
                break
            waits[cut] = 0
            self.consider(IN_STAGES, cut)
        return 0

    cdef int adopt_best(self) except -1 nogil:
        cdef bint is_changed = self.best.method != AS_IT_IS
        cdef Outcome outcome
        if is_changed:
            outcome = self.build(self.best.method, self.best.factor)[0]
            if outcome.is_valid and outcome.saved > 0 and outcome.growth <= self.draft.budget:
                is_changed = keep(self.draft)
            else:
                self.draft.abandon()
                is_changed = False
        self.conclude(is_changed)
        return is_changed

    cdef void conclude(self, bint is_changed) noexcept nogil:
        """Take the scale out again, so that the cycles before and after can be compared."""
        cdef const int32_t *blocks = self.draft.opened if is_changed else self.loop.members
        cdef Block *block
        cdef int32_t index
        for index in range(self.draft.open_count if is_changed else self.loop.count):
            block = &self.draft.graph.blocks[blocks[index]]
            block.frequency /= self.scale


def miss_charges(Context ctx, heat):
    """Return, by function, the cycles that a byte of new code loses to the cache on each entry.

    The larger its function and its file are beside the cache, the likelier it has been evicted.
    Code that a profile finds cold evicts nothing.
    """
    cdef Graph graph = ctx.graph
    cdef const Block *block
    cdef int32_t index
    cache, tuning = graph.target.model.instruction_cache, Tuning()
    sizes = [0] * graph.function_count
    if cache is None:
        return sizes
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        if not heat.calls or heat.runs(block.function, block.frequency):
            sizes[block.function] += block.bytes
    by_file = tuning.misses_by_file * min(sum(sizes) / cache.size / 2, 1)
    return [
        max(by_file, tuning.misses_by_function * min(size / cache.size, 1) ** 2)
        * (cache.miss / cache.line + cache.per_word / 4)
        for size in sizes
    ]


cdef float expected_trips(Chooser chooser) noexcept nogil:
    cdef const Block *block
    cdef bint is_measured = False
    cdef int32_t index, way, exits = 0
    if chooser.trips.is_exact:
        return min(<float>chooser.trips.most, chooser.tuning.most_trips)
    for index in range(chooser.loop.count):
        block = &chooser.draft.graph.blocks[chooser.loop.members[index]]
        way = chooser.loop.way_out(chooser.loop.members[index])
        exits += way != NONE
        is_measured |= way != NONE and block.flags & g.MEASURED != 0
    cdef float trips = chooser.tuning.usual_trips / min(max(exits, 1), 3)
    if is_measured:
        trips = chooser.draft.graph.blocks[chooser.loop.header].frequency / chooser.loop.entries
        trips = min(max(trips, 1), chooser.tuning.most_trips)
    return min(trips, <float>chooser.trips.most) if chooser.trips.most else trips


ctypedef bint (*Filter)(Graph graph, const Block *block) noexcept nogil


cdef class LoopPasses:
    """The methods that order.py names. They share `budget` bytes, the hottest code first."""

    cdef Draft draft
    cdef Chooser chooser
    cdef object pragmas, heat
    cdef readonly list refusals  # (statement, why) for each pragma that was not obeyed

    def __init__(self, Context ctx, pragmas, int threshold, int factor, long long budget, heat):
        self.draft, self.pragmas, self.heat = Draft(ctx), pragmas, heat
        self.chooser = Chooser(self.draft, threshold, factor, heat)
        self.draft.budget = budget

    @property
    def changed(self):
        cdef Graph graph = self.draft.graph
        return {n for n in range(graph.function_count) if graph.functions[<int>n].is_changed}

    @property
    def hot(self):
        """The functions that a profile allows to grow."""
        return {self.draft.graph.blocks[<int32_t>each].function for each in self.measured(is_any)}

    def obey_pragmas(self):
        self.refusals = obey_pragmas(self.chooser, self.pragmas)

    def rotate(self):
        for block in hottest(self.draft.graph, self.heat, is_only_latch):
            replace_jump(self.chooser, block, self.chooser.tuning.longest_test, False)
        put_in_order(self.draft)

    def unroll(self, bint may_unroll=True):
        offers = {
            header: offers_for(self.chooser, self.heat, header, may_unroll)
            for header in hottest(self.draft.graph, self.heat, is_header)
        }
        for header, plan in share_budget(offers, self.draft.budget).items():
            carry_out(self.chooser, header, plan)
        put_in_order(self.draft)

    def pipeline(self):
        self.unroll(False)

    def lay_out_blocks(self):
        from pysched.passes.layout.arrange import lay_out_blocks

        lay_out_blocks(self.draft, self.heat)

    def duplicate_tails(self):
        """Below -O3 a copy stays in a block that was written, where a debugger can follow it."""
        cdef const Block *blocks
        for may_enter in (False, True):
            for block in hottest(self.draft.graph, self.heat, ends_in_jump):
                blocks = self.draft.graph.blocks
                if self.draft.ctx.level == 3 or not blocks[<int32_t>block].flags & g.ADDED:
                    replace_jump(self.chooser, block, self.chooser.tuning.longest_tail, may_enter)
            put_in_order(self.draft)

    def copy_traces(self):
        tuning = Tuning()
        for block in self.measured(mostly_jumps):
            extend_block(self.chooser, block, tuning.longest_trace, tuning.least_trace_saving)
        put_in_order(self.draft)

    def sink_to_exits(self):
        cdef Graph graph = self.draft.graph
        cdef int32_t block, number
        is_movable = {}
        for block in self.measured(has_plain_exits):
            number = graph.blocks[block].function
            if number not in is_movable:
                is_movable[number] = may_reorder(graph, &graph.functions[number])
            sink_to_exits(
                self.draft, block, is_movable[number], graph.tuning.least_jump_saving,
                byte_charge(self.chooser, block),
            )
        put_in_order(self.draft)

    cdef list measured(self, Filter is_wanted):
        return [
            block for block in hottest(self.draft.graph, self.heat, is_wanted)
            if self.draft.graph.blocks[<int32_t>block].function in self.heat.calls
        ]


cdef bint mostly_jumps(Graph graph, const Block *block) noexcept nogil:
    return block.successor[TAKEN] != NONE and has_plain_exits(graph, block) and (
        block.taken_share > 0.5 or not branches_at(graph, block)
    )


cdef double byte_charge(Chooser chooser, int32_t block) noexcept nogil:
    """Return the cycles that a new byte must save each time the block runs."""
    return chooser.tuning.jump_byte_charge + (
        chooser.miss_charges[chooser.draft.graph.blocks[block].function] / chooser.tuning.iterations
    )


cdef int extend_block(Chooser chooser, int32_t block, int32_t longest, double least) except -1:
    """Copy as much of the likeliest path from its jump's goal as pays best."""
    cdef Draft draft = chooser.draft
    cdef HotTrace trace
    cdef Outcome outcome
    cdef int32_t count, best = 0
    cdef double merit, most = 0, runs = draft.graph.blocks[block].frequency
    if not mostly_jumps(draft.graph, &draft.graph.blocks[block]):
        return 0
    trace = trace_from(draft, block, longest)
    for count in range(1, trace.count + 1):
        copy_trace(draft, &trace, count)
        outcome = finish(draft)[0]
        draft.abandon()
        # The original of a copy runs less, and so is less in the cache's way.
        merit = outcome.saved - runs * (least + byte_charge(chooser, block) * outcome.growth / 2)
        if outcome.is_valid and outcome.growth <= draft.budget and merit > most:
            best, most = count, merit
    if best:
        copy_trace(draft, &trace, best)
        if finish(draft).is_valid:
            return keep(draft)
        draft.abandon()
    return 0


cdef list hottest(Graph graph, heat, Filter is_wanted):
    cdef const Block *block
    cdef int32_t index
    found = []
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        if block.flags & g.REACHED and graph.functions[block.function].freedom == g.FREE:
            if is_wanted(graph, block) and not is_settled(graph, block):
                found.append((-heat.runs(block.function, block.frequency), index))
    return [index for runs, index in sorted(found) if runs]


cdef inline bint is_settled(Graph graph, const Block *block) noexcept nogil:
    return block.loop != NONE and graph.blocks[block.loop].flags & SETTLED != 0


cdef bint ends_in_jump(Graph graph, const Block *block) noexcept nogil:
    """Whether it does so in a loop, or to enter one, or to a branch that was measured."""
    if block.successor[TAKEN] == NONE or block.successor[g.NEXT] != NONE:
        return False
    cdef const Block *goal = &graph.blocks[block.successor[TAKEN]]
    return (
        goal.function == block.function and not is_settled(graph, goal)
        and (block.depth or goal.depth or (block.flags | goal.flags) & g.MEASURED)
    )


cdef bint is_only_latch(Graph graph, const Block *block) noexcept nogil:
    return ends_in_jump(graph, block) and block.successor[TAKEN] == block.loop and (
        graph.blocks[block.loop].predecessor_count <= 2
    )


cdef bint is_any(Graph graph, const Block *block) noexcept nogil:
    return True


cdef bint is_header(Graph graph, const Block *block) noexcept nogil:
    return block.flags & g.LOOP_HEADER != 0


cdef int replace_jump(Chooser chooser, int32_t block, int32_t longest, bint may_enter) except -1:
    cdef Draft draft = chooser.draft
    cdef const Thresholds *tuning = chooser.tuning
    cdef double charge = byte_charge(chooser, block)
    cdef Outcome outcome
    with nogil:
        if not duplicate_goal(draft, block, longest, may_enter):
            return 0
        outcome = finish(draft)[0]
        if outcome.is_valid and outcome.growth <= draft.budget and outcome.saved > (
            draft.graph.blocks[block].frequency
            * (tuning.least_jump_saving + charge * outcome.growth)
        ):
            keep(draft)
        else:
            draft.abandon()
    return 0


cdef bint has_test(Loop loop) noexcept nogil:
    """Without one it never ends, and a proof has no place at which to compare the trips."""
    cdef int32_t index
    for index in range(loop.count):
        if branches_at(loop.graph, &loop.graph.blocks[loop.members[index]]):
            return True
    return False


cdef bint does_work(Loop loop) except -1 with gil:
    """Rotation may have made a loop of a path that only counts."""
    return not is_delay(loop)


cdef list offers_for(Chooser chooser, heat, int32_t header, bint may_unroll):
    chooser.plans = []
    # Only one that shares its header can become innermost, by narrowing.
    if not is_shared(chooser.draft.graph, header) and not chooser.loop.collect(header, 0):
        return []
    with nogil:
        chooser.loop.collect(header)
        chooser.loop.narrow()
        if (may_unroll or chooser.loop.count == 1) and chooser.obstacle() == NULL:
            chooser.prepare(False)
            chooser.consider_stages()
            if may_unroll and not chooser.draft.graph.blocks[header].flags & UNROLLED:
                if has_test(chooser.loop) and does_work(chooser.loop):
                    chooser.consider_unrolling()
            chooser.conclude(False)
        chooser.loop.widen()
    weight = heat.weight(chooser.draft.graph.blocks[header].function, chooser.loop.entries)
    return [
        Offer(weight * plan["merit"], plan["outcome"]["growth"], plan) for plan in chooser.plans
    ]


cdef int carry_out(Chooser chooser, int32_t header, Plan plan) except -1:
    """A neighbour's change may have come between, so the plan is checked as it is built."""
    with nogil:
        chooser.loop.collect(header)
        chooser.loop.narrow()
        if chooser.obstacle() == NULL:
            chooser.prepare(False)
            if plan.method == IN_STAGES:
                chooser.consider_stages()
            elif plan.method == WITH_TESTS or plan.method == chooser.method_for(plan.factor):
                chooser.best = plan
            chooser.adopt_best()
        chooser.loop.widen()
    return 0


cdef list obey_pragmas(Chooser chooser, wishes):
    """A pragma belongs to the loop of the next instruction, and overrules model and budget."""
    cdef Graph graph = chooser.draft.graph
    cdef int32_t header
    refusals, by_header = [], {}
    for statement, factor in wishes.items():
        header = loop_at(graph, statement)
        if header == NONE:
            refusals.append((statement, "the next instruction is in no loop"))
        elif factor:
            by_header[header] = statement, factor
    for header, (statement, factor) in by_header.items():
        reason = "" if factor == 1 else unroll_by(chooser, header, factor)
        chooser.loop.widen()
        graph.blocks[header].flags |= SETTLED if factor == 1 else 0
        if reason:
            refusals.append((statement, reason))
    if by_header:
        put_in_order(chooser.draft)
    return sorted(refusals)


cdef str unroll_by(Chooser chooser, int32_t header, int32_t factor):
    """Return why that cannot be done, or the empty string."""
    chooser.loop.collect(header)
    chooser.loop.narrow()
    if chooser.obstacle() != NULL:
        return chooser.obstacle().decode()
    chooser.prepare(True)
    reason = force(chooser, factor)
    chooser.conclude(not reason)
    return reason


cdef str force(Chooser chooser, int32_t factor):
    cdef Draft draft = chooser.draft
    cdef int32_t index
    if factor == FULL:
        if not 0 < chooser.trips.most <= MOST_COPIES:
            return f"the trip count is not a constant of at most {MOST_COPIES}"
        factor = chooser.trips.most
    cdef Method method = chooser.method_for(factor)
    cdef bint is_built = chooser.build(method, factor).is_valid
    if not is_built and method == WITH_REMAINDER:  # no register is free for it
        draft.abandon()
        is_built = chooser.build(WITH_TESTS, factor).is_valid
    if not is_built:
        draft.abandon()
        return "there is no place for the copies"
    for index in range(draft.open_count):
        draft.graph.blocks[draft.opened[index]].flags |= UNROLLED
    return "" if keep(draft) else "a branch would not reach"

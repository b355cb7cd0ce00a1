"""Choosing what to do with one innermost loop; see choose.pxd."""

cimport cython

from pysched.flow cimport graph as g
from pysched.flow.graph cimport TAKEN, Block, instruction_in, jump_index, share_of
from pysched.looping.counts cimport count_trips
from pysched.looping.draft cimport may_copy
from pysched.looping.finish cimport finish, keep, tidy
from pysched.looping.stages cimport LONGEST_BODY, split_stages
from pysched.looping.unroll cimport (
    MOST_MEMBERS, find_counter, unroll_counted, unroll_with_remainder, unroll_with_tests,
)
from pysched.passes.cost cimport expected_cycles
from pysched.passes.operands cimport order_operands
from pysched.program.program cimport word_count
from pysched.tables.registers cimport NONE


cdef enum:
    MOST_CUTS = 4
    LONGEST_UNROLLED = 400  # instructions

cdef float USUAL_TRIPS = 12      # of a loop with one way out; searches end sooner
cdef float MOST_TRIPS = 1024     # that count towards a frequency
cdef double LEAST_GAIN = 0.02    # of the loop's cycles
cdef double BYTE_CHARGE = 0.012  # cycles that a byte must save each time the loop is entered


@cython.final
cdef class Chooser:
    def __init__(self, Draft draft, int threshold, int factor):
        self.draft, self.threshold, self.factor = draft, threshold, factor
        self.loop = Loop(draft.graph)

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
                return "it has pinned code, a symbol, a change of frame or an unknown exit"
        return NULL

    cdef int prepare(self, bint may_simulate) except -1 nogil:
        """Count the trips, and schedule the loop, so that a change gets no credit for that."""
        cdef Block *block
        cdef int32_t index
        for index in range(self.loop.count):
            self.draft.editor.make_room(0)
            order_operands(self.draft.local, self.loop.members[index])
            tidy(self.draft.local, self.loop.members[index])
        self.loop.collect(self.loop.header)
        self.trips = count_trips(self.loop, may_simulate)
        self.has_counter = find_counter(self.draft, self.loop, &self.counter)
        block = &self.draft.graph.blocks[self.loop.header]
        block.frequency = max(block.frequency, self.loop.entries / MOST_TRIPS)
        self.scale = self.loop.entries * expected_trips(self) / block.frequency
        self.cycles = 0
        for index in range(self.loop.count):
            block = &self.draft.graph.blocks[self.loop.members[index]]
            block.frequency *= self.scale
            self.cycles += block.frequency * expected_cycles(block)
        self.best = Plan(AS_IT_IS, 1, Outcome(0, 0, True), 0)
        return 0

    cdef Method method_for(self, int32_t factor) noexcept nogil:
        if self.trips.most:
            return COUNTED
        return WITH_REMAINDER if self.has_counter and not factor & (factor - 1) else WITH_TESTS

    cdef Outcome build(self, Method method, int32_t factor) except * nogil:
        """Leave the change in the draft, for the caller to keep or abandon."""
        cdef bint runs_twice
        if method == COUNTED:
            unroll_counted(self.draft, self.loop, self.trips, factor)
        elif method == WITH_REMAINDER:
            unroll_with_remainder(self.draft, self.loop, &self.counter, factor)
        elif method == WITH_TESTS:
            unroll_with_tests(self.draft, self.loop, factor)
        else:
            # With no threshold, no test is dropped, so the proof needs no bound.
            runs_twice = self.threshold > 0 and self.trips.is_exact and self.trips.most > 1
            split_stages(self.draft, self.loop, factor, runs_twice)
        return finish(self.draft)

    cdef int consider(self, Method method, int32_t factor) except -1 nogil:
        cdef Outcome outcome = self.build(method, factor)
        cdef double merit = outcome.saved - BYTE_CHARGE * self.loop.entries * outcome.growth
        self.draft.abandon()
        if (
            outcome.is_valid and outcome.growth <= self.draft.budget
            and outcome.saved > LEAST_GAIN * self.cycles
        ):
            if merit > self.best.merit:
                self.best = Plan(method, factor, outcome, merit)
        return 0

    cdef int consider_unrolling(self) except -1 nogil:
        cdef int32_t factor
        cdef Method method
        cdef int32_t most_copies = LONGEST_UNROLLED // max(self.loop.size, 1)
        if 0 < self.trips.most <= min(self.threshold, most_copies):
            self.consider(COUNTED, self.trips.most)
        for factor in range(2, min(self.factor, most_copies) + 1):
            method = self.method_for(factor)
            if method == WITH_REMAINDER or (
                method == COUNTED and self.trips.most >= 2 * factor
                and (self.trips.most % factor == 0 or factor == self.factor)
            ):
                self.consider(method, factor)
        return 0

    cdef int consider_stages(self) except -1 nogil:
        """Cut the body before each of the instructions that wait longest."""
        cdef const Block *block = &self.draft.graph.blocks[self.loop.header]
        cdef int32_t waits[LONGEST_BODY]
        cdef int32_t index, cut, count = block.count
        if (
            self.loop.count != 1 or block.successor[g.NEXT] == NONE
            or block.successor[TAKEN] != self.loop.header
        ):
            return 0
        if count < 3 or self.draft.local.cost.room(block) < 0.5:
            return 0
        for index in range(count):
            waits[index] = 0 if index == 0 else (
                block.entries[index].cycle - block.entries[index - 1].cycle
                - word_count(instruction_in(self.draft.graph, block, index - 1))
                + (self.draft.graph.target.costs.issue_width > 1)
            )
        waits[max(jump_index(block) - 2, 1)] += 1  # the last few may fill a wait near the start
        for _ in range(MOST_CUTS):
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
        if is_changed:
            self.build(self.best.method, self.best.factor)
            is_changed = keep(self.draft)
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


cdef float expected_trips(Chooser chooser) noexcept nogil:
    cdef const Block *block
    cdef float leaves = 0
    cdef int32_t index, way, exits = 0
    if chooser.trips.is_exact:
        return min(<float>chooser.trips.most, MOST_TRIPS)
    for index in range(chooser.loop.count):
        block = &chooser.draft.graph.blocks[chooser.loop.members[index]]
        way = chooser.loop.way_out(chooser.loop.members[index])
        exits += way != NONE
        leaves += share_of(block, way) if way != NONE and block.flags & g.MEASURED else 0
    cdef float trips = (
        1 / min(max(leaves, 1 / MOST_TRIPS), 1) if leaves else USUAL_TRIPS / min(max(exits, 1), 3)
    )
    return min(trips, <float>chooser.trips.most) if chooser.trips.most else trips

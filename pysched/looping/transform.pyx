"""The loop passes of `-O3`, in order. They share a budget of bytes, the hottest code first."""

from libc.stdint cimport int32_t

from pysched.flow cimport graph as g
from pysched.flow.graph cimport TAKEN, Block, Function, Graph
from pysched.looping.choose cimport WITH_REMAINDER, WITH_TESTS, Chooser, Method
from pysched.looping.draft cimport SETTLED, UNROLLED, Draft
from pysched.looping.duplicate cimport duplicate_goal
from pysched.looping.finish cimport Outcome, finish, keep
from pysched.looping.layout cimport put_in_order
from pysched.looping.shape cimport loop_at
from pysched.passes.fillers cimport drop_fillers
from pysched.passes.local cimport BlockScheduler
from pysched.tables.registers cimport NONE

from pysched.looping.options import FULL, MOST_COPIES


cdef enum:
    LONGEST_TEST = 16  # instructions that rotation copies
    LONGEST_TAIL = 20  # and any other jump
    TAIL_ROUNDS = 2

cdef double LEAST_SAVING = 0.25  # cycles, each time that a jump would have run
cdef double BYTE_CHARGE = 0.006


def transform_loops(
    BlockScheduler local, dict wishes, int threshold, int factor, double growth, int least_budget
):
    """`wishes` has a factor by pragma statement. Return (statement, why) for those not met."""
    cdef Draft draft = Draft(local)
    cdef Chooser chooser = Chooser(draft, threshold, factor)
    cdef int32_t block
    draft.budget = max(<long long>(growth * prepare_functions(local)), least_budget)
    refusals = obey_pragmas(chooser, wishes)
    for block in hottest(local.graph, is_only_latch):
        replace_jump(draft, block, LONGEST_TEST, False)
    put_in_order(draft)
    for block in hottest(local.graph, is_header):
        improve_loop(chooser, block, True)
    put_in_order(draft)
    for block in hottest(local.graph, is_header):  # among them kernels and unrolled loops
        improve_loop(chooser, block, False)
    put_in_order(draft)
    for turn in range(TAIL_ROUNDS):
        for block in hottest(local.graph, ends_in_jump):
            replace_jump(draft, block, LONGEST_TAIL, turn == TAIL_ROUNDS - 1)
        put_in_order(draft)
    return refusals


cdef long long prepare_functions(BlockScheduler local) except -1:
    """Take filler nops out of functions with loops. Return the bytes of all code."""
    cdef const Function *function
    cdef int32_t number, index
    cdef long long size = 0
    cdef bint has_loops
    with nogil:
        for number in range(local.graph.function_count):
            function, has_loops = &local.graph.functions[number], False
            for index in range(function.first_block, function.end_block):
                has_loops |= local.graph.blocks[index].depth > 0
                size += local.graph.blocks[index].bytes
            if has_loops and function.freedom == g.FREE:
                local.editor.make_room(0)
                drop_fillers(local.cost, function)
    return size


ctypedef bint (*Filter)(Graph graph, const Block *block) noexcept nogil


cdef list hottest(Graph graph, Filter is_wanted):
    cdef const Block *block
    cdef int32_t index
    found = []
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        if block.flags & g.REACHED and graph.functions[block.function].freedom == g.FREE:
            if is_wanted(graph, block) and not is_settled(graph, block):
                found.append((-block.frequency, index))
    return [index for _, index in sorted(found)]


cdef inline bint is_settled(Graph graph, const Block *block) noexcept nogil:
    return block.loop != NONE and graph.blocks[block.loop].flags & SETTLED != 0


cdef bint ends_in_jump(Graph graph, const Block *block) noexcept nogil:
    """Whether it does so in a loop, or to enter one."""
    if block.successor[TAKEN] == NONE or block.successor[g.NEXT] != NONE:
        return False
    cdef const Block *goal = &graph.blocks[block.successor[TAKEN]]
    return (
        goal.function == block.function and (block.depth or goal.depth)
        and not is_settled(graph, goal)
    )


cdef bint is_only_latch(Graph graph, const Block *block) noexcept nogil:
    return ends_in_jump(graph, block) and block.successor[TAKEN] == block.loop and (
        graph.blocks[block.loop].predecessor_count <= 2
    )


cdef bint is_header(Graph graph, const Block *block) noexcept nogil:
    return block.flags & g.LOOP_HEADER != 0


cdef int replace_jump(Draft draft, int32_t block, int32_t longest, bint may_enter) except -1:
    cdef Outcome outcome
    with nogil:
        if not duplicate_goal(draft, block, longest, may_enter):
            return 0
        outcome = finish(draft)
        if outcome.is_valid and outcome.growth <= draft.budget and outcome.saved > (
            draft.graph.blocks[block].frequency * (LEAST_SAVING + BYTE_CHARGE * outcome.growth)
        ):
            keep(draft)
        else:
            draft.abandon()
    return 0


cdef int improve_loop(Chooser chooser, int32_t header, bint may_unroll) except -1:
    with nogil:
        chooser.loop.collect(header)
        if (may_unroll or chooser.loop.count == 1) and chooser.obstacle() == NULL:
            chooser.prepare(False)
            chooser.consider_stages()
            if may_unroll and not chooser.draft.graph.blocks[header].flags & UNROLLED:
                chooser.consider_unrolling()
            chooser.adopt_best()
    return 0


cdef list obey_pragmas(Chooser chooser, dict wishes):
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
        graph.blocks[header].flags |= SETTLED if factor == 1 else 0
        if reason:
            refusals.append((statement, reason))
    if by_header:
        put_in_order(chooser.draft)
    return sorted(refusals)


cdef str unroll_by(Chooser chooser, int32_t header, int32_t factor):
    """Return why that cannot be done, or the empty string."""
    chooser.loop.collect(header)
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

"""Moving an instruction off the hot path, onto each of the rarer ways out that needs its result.

This is partial dead code elimination. Unlike `sink`, it makes copies, and new blocks on edges.
"""

from libc.math cimport INFINITY

from pysched._core cimport INDEPENDENT, dependence
from pysched.base.registers cimport NONE, overlap
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, instruction_in, share_of
from pysched.flow.liveness cimport live_at
from pysched.flow.movable cimport REORDERED
from pysched.flow.sums cimport is_computable
from pysched.passes.context.motion cimport may_leave_block
from pysched.passes.context.rename cimport output_of
from pysched.passes.loops.draft cimport (
    block_in, ends_inline, finish, has_plain_exits, jump_of, keep,
)
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    MOST_STOPS = 12
    DEEPEST = 6    # blocks that it may pass on one path
    SEARCHED = 32  # instructions at the end of a block
    EFFECTS = t.LOADS | t.STORES | t.TRAPS | t.RAISES_FLAGS | t.BARRIER

cdef enum Deed:
    PASSES, STARTS, SPLITS  # the block, or one of its edges

cdef struct Station:
    Deed deed
    int32_t block, way

cdef struct Descent:
    const Instruction *instruction
    int32_t head, count
    bint may_reorder
    Station stops[MOST_STOPS]  # each after the one that leads to it


cdef int sink_to_exits(
    Draft draft, int32_t head, bint may_reorder, double least, double byte_charge
) except -1 nogil:
    """A move must save `least` cycles for each run of the block, and pay for its bytes."""
    cdef Descent descent
    cdef const Block *block = block_in(draft, head)
    cdef int32_t index = block.count, trials = SEARCHED
    descent.head, descent.may_reorder = head, may_reorder
    while index > 0 and trials:
        index, trials = index - 1, trials - 1
        if not find_descent(draft.graph, &descent, index):
            continue
        if descend(draft, &descent, index, least, byte_charge):
            index = block_in(draft, head).count
    return 0


cdef bint find_descent(Graph graph, Descent *descent, int32_t index) noexcept nogil:
    """Return whether the instruction would run less often at its end."""
    cdef const Block *block = &graph.blocks[descent.head]
    cdef const Instruction *instruction = instruction_in(graph, block, index)
    descent.instruction, descent.count = instruction, 0
    if (
        instruction.flags & EFFECTS or not may_leave_block(instruction)
        or not is_computable(graph.program, instruction) or output_of(graph, instruction) == NONE
        or not may_pass(graph, block, index + 1, instruction)
    ):
        return False
    # One that nothing needs is not this pass's to remove.
    return runs_below(graph, descent, descent.head, 1, 0) < 0.8 and descent.count > 0


cdef bint may_pass(
    Graph graph, const Block *block, int32_t first, const Instruction *instruction
) noexcept nogil:
    cdef g.MemoryModel memory = graph.functions[block.function].memory
    cdef int32_t index
    for index in range(first, block.count):
        if dependence(
            graph.target, memory, instruction, instruction_in(graph, block, index)
        ) != INDEPENDENT:
            return False
    return has_plain_exits(graph, block) and block.successor[TAKEN] != block.successor[NEXT] and (
        not overlap(instruction.defs, block.exit_reads)
    )


cdef double runs_below(
    Graph graph, Descent *descent, int32_t number, double share, int depth
) noexcept nogil:
    """Add the stops after a block. Return how often they run, for each run of the head."""
    cdef const Block *block = &graph.blocks[number]
    cdef double total = 0
    cdef int way
    for way in range(2):
        if block.successor[way] != NONE and overlap(
            descent.instruction.defs, graph.blocks[block.successor[way]].live_in
        ):
            total += runs_along(
                graph, descent, number, way,
                share * share_of(block, way) if branches_at(graph, block) else share, depth,
            )
    return total


cdef double runs_along(
    Graph graph, Descent *descent, int32_t source, int way, double share, int depth
) noexcept nogil:
    cdef int32_t goal = graph.blocks[source].successor[way], place = descent.count
    cdef double deeper
    if place == MOST_STOPS:
        return INFINITY
    descent.count += 1
    if goal == descent.head or not g.has_one_way_in(&graph.blocks[goal]):
        descent.stops[place] = Station(SPLITS, source, way)
        if branches_at(graph, &graph.blocks[source]) and (way == NEXT or descent.may_reorder):
            return share
        return INFINITY
    if depth < DEEPEST and share > 0.1 and (
        may_pass(graph, &graph.blocks[goal], 0, descent.instruction)
    ):
        descent.stops[place] = Station(PASSES, goal, NONE)
        deeper = runs_below(graph, descent, goal, share, depth + 1)
        if deeper < 0.9 * share and descent.count > place + 1:
            return deeper
    descent.stops[place], descent.count = Station(STARTS, goal, NONE), place + 1
    return share


cdef bint descend(
    Draft draft, const Descent *descent, int32_t index, double least, double byte_charge
) except -1 nogil:
    """Make the move, and keep it if it pays."""
    cdef Block *block = block_in(draft, descent.head)
    cdef int32_t original = block.entries[index].instruction
    cdef Station stop
    draft.begin(block.function, descent.count, descent.count)
    draft.editor.delete(draft.ctx.cost.take_out(descent.head), index)
    draft.ctx.cost.refresh(descent.head)
    for stop in descent.stops[:descent.count]:
        if stop.deed != SPLITS:
            draft.editor.keep_alive(stop.block, draft.graph.program.instructions[original].uses)
        if stop.deed == STARTS:
            block = draft.ctx.cost.take_out(stop.block)
            draft.graph.insert(block, 0, draft.editor.copy(original))
            draft.ctx.cost.refresh(stop.block)
    for stop in descent.stops[:descent.count]:
        if stop.deed == SPLITS:
            draft.append(split_edge(draft, stop.block, stop.way), draft.editor.copy(original))
    if not finish(draft).is_valid:
        draft.abandon()
        return False
    draft.ctx.reschedule(descent.head, 0)
    for index in range(descent.count - 1, -1, -1):
        stop = descent.stops[index]
        if stop.deed != SPLITS:
            block = draft.editor.fields(stop.block)
            block.live_in = live_at(draft.graph, block, 0)
            draft.ctx.reschedule(stop.block, 0)
    cdef int32_t growth = draft.editor.totals.bytes - draft.mark.totals.bytes
    if growth <= draft.budget and draft.mark.totals.cost - draft.editor.totals.cost > (
        block_in(draft, descent.head).frequency * (least + byte_charge * growth)
    ):
        return keep(draft)
    draft.abandon()
    return False


cdef int32_t split_edge(Draft draft, int32_t source, int way) except -1 nogil:
    """Return a new block on it. That of a taken edge goes where nothing falls into it."""
    cdef const Block *block = draft.open(source)
    cdef int32_t anchor = source
    while way == TAKEN and anchor != NONE and not ends_chain(draft, anchor):
        anchor = draft.following[anchor]
    draft.has_failed |= anchor == NONE
    cdef int32_t added = draft.add_after(
        source if anchor == NONE else anchor, source, block.frequency * share_of(block, way)
    )
    draft.go_only(added, block.successor[way])
    draft.editor.link(source, way, added)
    if way == TAKEN:  # so that it gets unwind rules of its own
        draft.editor.fields(draft.graph.functions[draft.function].first_block).flags |= REORDERED
    return added


cdef bint ends_chain(Draft draft, int32_t number) noexcept nogil:
    cdef const Block *block = block_in(draft, number)
    return (
        block.jump != NONE and block.successor[NEXT] == NONE
        and not block.flags & (g.CALL_EXIT | g.FALLS_OFF) and not ends_inline(draft.graph, block)
        and not jump_of(draft.graph, block).flags & (t.PINNED | t.CONDITIONAL)
    )

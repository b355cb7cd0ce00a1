"""Following a jump that is mostly taken with a copy of the likeliest path from its goal.

The copy is a superblock: it is left for the original where a branch leaves that path. A path that
comes back to the jump unrolls its loop, whatever calls or inner loops lie beside it.
"""

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, share_of
from pysched.passes.context.cost cimport expected_cycles
from pysched.passes.loops.draft cimport SETTLED, UNROLLED, block_in, join_blocks, may_copy


cdef inline int likelier_way(Graph graph, const Block *block) noexcept nogil:
    if branches_at(graph, block):
        return TAKEN if block.taken_share > 0.5 else NEXT
    return NEXT if block.successor[TAKEN] == NONE else TAKEN


cdef inline float chance_of(Graph graph, const Block *block, int way) noexcept nogil:
    return share_of(block, way) if branches_at(graph, block) else 1


cdef HotTrace trace_from(Draft draft, int32_t source, int32_t longest) noexcept nogil:
    """Return as much of the path as may be copied, up to `longest` instructions."""
    cdef HotTrace trace
    cdef const Block *block
    cdef int32_t index, number = block_in(draft, source).successor[TAKEN]
    trace.source, trace.count = source, 0
    while trace.count < LONGEST_TRACE:
        block = block_in(draft, number)
        longest -= block.count
        if longest < 0 or block.flags & UNROLLED or not may_copy(draft.graph, block):
            break
        if block.loop != NONE and block_in(draft, block.loop).flags & SETTLED:
            break
        for index in range(trace.count):
            if trace.blocks[index] == number:
                return trace
        trace.blocks[trace.count] = number
        trace.ways[trace.count] = likelier_way(draft.graph, block)
        number = block.successor[trace.ways[trace.count]]
        trace.count += 1
    return trace


cdef int copy_trace(Draft draft, const HotTrace *trace, int32_t count) except -1 nogil:
    """Begin a draft that copies the first `count` blocks."""
    cdef Block *block = block_in(draft, trace.source)
    cdef int32_t index, size = 0
    cdef float shares[LONGEST_TRACE]  # of the source's runs that get to each copy
    cdef float share = chance_of(draft.graph, block, TAKEN), runs = block.frequency
    for index in range(count):
        block, shares[index] = block_in(draft, trace.blocks[index]), share
        if trace.blocks[index] == trace.source:  # its copy takes over some of its runs
            runs /= 1 + share
        share *= chance_of(draft.graph, block, trace.ways[index])
        size += block.count
    draft.begin(block.function, count, size)
    for index in range(count):
        if trace.blocks[index] != trace.source:
            block = draft.ctx.cost.take_out(trace.blocks[index])
            draft.former_cycles += runs * shares[index] * expected_cycles(block)
            block.frequency = max(block.frequency - runs * shares[index], block.frequency / 16)
            draft.ctx.cost.count(block, 1)
    block = draft.open(trace.source)
    block.frequency = runs
    cdef int32_t last = trace.source, first = draft.graph.block_count
    for index in range(count):
        last = draft.add_after(last, trace.blocks[index], runs * shares[index])
        draft.append_copies(last, trace.blocks[index])
        block_in(draft, last).flags |= block_in(draft, trace.blocks[index]).flags & g.MEASURED
    for index in range(count - 1):
        lead_to(draft, first + index, trace.ways[index], first + index + 1)
    lead_to(draft, trace.source, TAKEN, first)
    return join_blocks(draft)


cdef inline int lead_to(Draft draft, int32_t number, int way, int32_t goal) except -1 nogil:
    """An open block has no unconditional jump."""
    return draft.editor.link(number, NEXT if block_in(draft, number).jump == NONE else way, goal)

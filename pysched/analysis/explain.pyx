"""Finding each nop and stall that is left, and why the nearest instructions cannot fill it."""

from libc.stdint cimport int32_t, int64_t

from pysched._core cimport INDEPENDENT, dependence
from pysched.base.registers cimport NONE, has, overlap
from pysched.flow cimport graph as g
from pysched.flow.graph cimport (
    Block, Graph, following_edge, has_empty_slot, instruction_in, jump_index, share_of,
)
from pysched.flow.inline_assembly cimport SEALED
from pysched.flow.liveness cimport live_aside
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.motion cimport is_harmless, may_leave_block
from pysched.program.program cimport IS_NOP, Instruction
from pysched.tables cimport target as t
from pysched.timing.step cimport (
    OPERAND_WAIT, OVERWRITE_WAIT, Wait, exit_gap, forget, hazard_gap, issue, issue_nops, next_cycle,
    why_waiting,
)

from pysched.timing.step import describe_wait

# By `Dependence`.
cdef tuple DEPENDENCES = ("", "pinned", "reads", "overwrites", "memory", "stack")


def remaining_waste(Context ctx):
    """Return `(kind, function, instruction, cycles, cause, detail, obstacles)` for each.

    `kind` is "slot", "hazard", "stall" or "kept". `cause` is the instruction waited for, and
    `detail` the hazard's index or what `describe_wait` gives. An obstacle is
    `(why, instruction, other)`.
    """
    cdef int32_t index
    found = []
    for index in range(ctx.graph.block_count):
        inspect_block(ctx, &ctx.graph.blocks[index], found)
    return found


cdef inspect_block(Context ctx, const Block *block, list found):
    cdef Graph graph = ctx.graph
    cdef const Block *source = hottest_source(graph, block)
    cdef const Instruction *instruction
    cdef int32_t index, number, nops
    cdef int64_t stall
    cdef Wait wait
    forget(graph.target, &ctx.cost.pipeline)
    if source != NULL and source.busy:
        ctx.cost.enter_from(source)
    for index in range(block.count):
        number, instruction = block.entries[index].instruction, instruction_in(graph, block, index)
        nops = block.entries[index].padding
        if index == 0 and block.first_edge != NONE and block != graph.blocks:
            nops += (block - 1).tail_padding
        if nops:
            cause, rule = hazard_source(graph, block, index)
            found.append(
                (
                    "hazard", block.function, number, nops, cause, rule,
                    obstacles(graph, block, index)
                )
            )
        issue_nops(graph.target, &ctx.cost.pipeline, nops)
        wait = why_waiting(graph.target, &ctx.cost.pipeline, instruction)
        stall = wait.cycle - next_cycle(graph.target, &ctx.cost.pipeline)
        if stall > 0:
            cause = NONE
            if wait.cause == OPERAND_WAIT or wait.cause == OVERWRITE_WAIT:
                cause = writer_of(graph, block, index, source, wait.subject)
            detail = describe_wait(graph.target, wait.cause, wait.subject)
            found.append(
                (
                    "stall", block.function, number, stall, cause, detail,
                    obstacles(graph, block, index)
                )
            )
        if instruction.flags & IS_NOP:
            found.append(("kept", block.function, number, 1, NONE, None, []))
        issue(graph.program, &ctx.cost.pipeline, instruction)
    if has_empty_slot(graph, block):
        found.append(
            ("slot", block.function, block.jump, 1, NONE, None, slot_obstacles(graph, block))
        )


cdef const Block *hottest_source(Graph graph, const Block *block) noexcept:
    cdef const Block *best = NULL
    cdef const Block *source
    cdef int32_t edge = block.first_edge
    cdef float heat = -1
    while edge != NONE:
        source = &graph.blocks[edge >> 1]
        if not source.flags & g.CALL_EXIT and source.frequency * share_of(source, edge & 1) > heat:
            best, heat = source, source.frequency * share_of(source, edge & 1)
        edge = following_edge(graph, edge)
    return best


cdef int32_t writer_of(
    Graph graph, const Block *block, int32_t end, const Block *source, int unit
) noexcept:
    cdef int32_t index
    for index in range(end - 1, -1, -1):
        if has(&instruction_in(graph, block, index).defs, unit):
            return block.entries[index].instruction
    return NONE if source == NULL else writer_of(graph, source, source.count, NULL, unit)


cdef tuple hazard_source(Graph graph, const Block *block, int32_t index):
    """Return the instruction that the nops before `index` keep a distance from, and the rule."""
    cdef int32_t edge = block.first_edge
    found = nearest_opener(graph, block, index, block, index)
    while found is None and edge != NONE:
        found = nearest_opener(
            graph, &graph.blocks[edge >> 1], graph.blocks[edge >> 1].count, block, index
        )
        edge = following_edge(graph, edge)
    return found or (NONE, NONE)


cdef tuple nearest_opener(
    Graph graph, const Block *source, int32_t end, const Block *block, int32_t index
):
    cdef const Instruction *first
    cdef int32_t earlier, later
    cdef int rule
    for earlier in range(end - 1, max(end - 64, -1), -1):
        first = instruction_in(graph, source, earlier)
        for later in range(index, block.count if index == jump_index(block) else index + 1):
            if hazard_gap(
                graph.target, first, instruction_in(graph, block, later), &rule
            ) >= end - earlier:
                return source.entries[earlier].instruction, rule
        if index == jump_index(block) and exit_gap(graph.target, first, &rule) > end - earlier:
            return source.entries[earlier].instruction, rule
    return None


cdef list obstacles(Graph graph, const Block *block, int32_t index):
    """Say why what comes next cannot go before the instruction at `index`."""
    if index + 1 < jump_index(block):
        return [blocked_by(graph, block, index + 1, range(index, max(index - 8, -1), -1))]
    return successor_obstacles(graph, block)


cdef list slot_obstacles(Graph graph, const Block *block):
    cdef int32_t last = block.count - 2
    found = successor_obstacles(graph, block)
    if last < 0:
        return found
    if (
        instruction_in(graph, block, last).flags & t.NO_SLOT
        or instruction_in(graph, block, last).opens
    ):
        return [("no slot", block.entries[last].instruction, NONE), *found]
    return [blocked_by(graph, block, last + 1, [last]), *found]


cdef tuple blocked_by(Graph graph, const Block *block, int32_t later, candidates):
    cdef int32_t earlier
    cdef int kind
    for earlier in candidates:
        kind = dependence(
            graph.target, graph.functions[block.function].memory,
            instruction_in(graph, block, earlier), instruction_in(graph, block, later),
        )
        if kind != INDEPENDENT:
            return (
                DEPENDENCES[kind], block.entries[later].instruction,
                block.entries[earlier].instruction
            )
    return "no gain", block.entries[later].instruction, NONE


cdef list successor_obstacles(Graph graph, const Block *block):
    cdef const Block *successor
    cdef const Instruction *first
    cdef const Instruction *last
    cdef int way
    if block.flags & g.UNKNOWN_EXIT:
        return [("call" if block.flags & g.CALL_EXIT else "exit", block.jump, NONE)]
    found = []
    for way in range(2):
        if block.successor[way] == NONE or graph.blocks[block.successor[way]].count == 0:
            continue
        successor = &graph.blocks[block.successor[way]]
        first = instruction_in(graph, successor, 0)
        why = (
            "entry" if g.is_sealed(successor) else "fixed" if not may_leave_block(first)
            else "speculation"
            if block.successor[1 - way] != NONE and not is_harmless(graph, block, first) else "live"
            if overlap(first.defs, live_aside(graph, block, way)) else "join"
            if successor.predecessor_count > 1 else "no gain"
        )
        last = instruction_in(graph, block, block.count - 1)
        if is_inline(graph, first) or is_inline(graph, last):
            why = "inline"
        found.append((why, successor.entries[0].instruction, NONE))
    return found


cdef inline bint is_inline(Graph graph, const Instruction *instruction) noexcept:
    return graph.program.statements[instruction.statement].is_inline == SEALED

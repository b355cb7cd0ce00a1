"""The passes, in their order."""

from libc.stdint cimport int32_t

from pysched.flow.computed_jumps cimport protect_computed_jumps
from pysched.flow.frames cimport find_frames
from pysched.flow.graph cimport BLOCKS_ONLY, FREE, REACHED, Block, Graph
from pysched.flow.liveness cimport find_liveness
from pysched.flow.origins cimport find_origins
from pysched.flow.pinning cimport pin_instructions
from pysched.flow.values cimport resolve_timings
from pysched.passes.block.commute cimport order_operands
from pysched.passes.block.copies cimport remove_copies
from pysched.passes.block.reallocate cimport reallocate
from pysched.passes.block.spread cimport spread_registers
from pysched.passes.context.branches cimport Snapshot
from pysched.passes.context.cost cimport CostModel, estimated_cycles, size_of
from pysched.passes.context.editor cimport Editor, Totals
from pysched.passes.function.delay_slots cimport (
    close_hazards, drop_fillers, fill_from_target, find_fillers,
)
from pysched.passes.function.hoist cimport hoist_from_join, hoist_into
from pysched.passes.function.invariants cimport hoist_invariants
from pysched.passes.function.jumps cimport shorten_jumps
from pysched.passes.function.sink cimport sink_from


cdef enum:
    ROUNDS = 2

ctypedef int (*Pass)(BlockScheduler local, int32_t block) except -1 nogil


def run_passes(Graph graph, int level, further=(), first=()):
    """Schedule `graph`, which has its frequencies. Return (cycles, nops, bytes) before and after.

    Each of `first` and `further` is called with the BlockScheduler: the former before any pass, and
    the latter as late as the graph can take any change.
    """
    cdef BlockScheduler local = BlockScheduler(CostModel(Editor(graph)), level >= 2)
    cdef Snapshot snapshot = Snapshot(graph)
    cdef int32_t index
    cdef double cycles = 0
    find_frames(graph)
    protect_computed_jumps(graph)
    pin_instructions(graph)
    find_fillers(graph)
    if level >= 2:
        find_liveness(graph)
    nops, size = size_of(local.cost)
    with nogil:
        find_origins(graph)
        resolve_timings(graph)
        for index in range(graph.function_count):
            time_function(local, &graph.functions[index])
            cycles += estimated_cycles(graph, &graph.functions[index])
    before = cycles, nops, size
    for step in first:
        step(local)
    with nogil:
        for index in range(graph.function_count):
            improve_function(local, snapshot, &graph.functions[index], level)
    for step in further:
        step(local)
    cycles = 0
    with nogil:
        for index in range(graph.function_count):
            if level >= 2 and graph.functions[index].freedom == FREE and graph.target.delay_slots:
                each_block(local, &graph.functions[index], fill_from_target)
            cycles += estimated_cycles(graph, &graph.functions[index])
    close_hazards(graph)
    return before, (cycles, *size_of(local.cost))


cdef int time_function(BlockScheduler local, const Function *function) except -1 nogil:
    """Set the costs and addresses of all its blocks afresh."""
    cdef int32_t index, address = 0
    cdef Block *block
    for index in range(function.first_block, function.end_block):
        block = &local.graph.blocks[index]
        local.cost.time_block(block)
        block.address, address = address, address + block.bytes
    for index in range(function.first_block, function.end_block):
        local.cost.time_edges(&local.graph.blocks[index], 3)
    return 0


cdef int improve_function(
    BlockScheduler local, Snapshot snapshot, const Function *function, int level
) except -1 nogil:
    local.editor.totals = Totals(0, 0, 0)  # so it may grow by what it has shrunk, and no more
    drop_fillers(local.cost, function)
    if level >= 2 and function.freedom == FREE:
        snapshot.take(function)
        schedule_function(local, function)
        if not snapshot.restore_if_grown(function):
            return 0
    if level and function.freedom >= BLOCKS_ONLY:
        each_block(local, function, schedule_block)
    return 0


cdef int schedule_function(BlockScheduler local, const Function *function) except -1 nogil:
    each_block(local, function, shorten_jumps)  # first, while slots are still empty
    each_block(local, function, remove_copies)
    each_block(local, function, order_operands)  # before anything is placed by their timings
    each_block(local, function, schedule_and_rename)
    for _ in range(ROUNDS):
        if not (
            each_block(local, function, sink_from)
            + each_block(local, function, hoist_invariants)
            + each_block(local, function, hoist_into)
            + each_block(local, function, hoist_from_join)
        ):
            break
    return 0


cdef int each_block(BlockScheduler local, const Function *function, Pass step) except -1 nogil:
    """Apply `step` in reverse postorder, and return how many changes it made."""
    cdef int32_t index, changes = 0
    for index in range(function.first_block, function.end_block):
        if local.graph.blocks[local.graph.ordered[index]].flags & REACHED:
            local.editor.length = 0
            changes += step(local, local.graph.ordered[index])
    return changes


cdef inline int effort(const Block *block) noexcept nogil:
    return 6 if block.depth or block.count > 64 else 1


cdef int schedule_block(BlockScheduler local, int32_t index) except -1 nogil:
    return local.improve(index, effort(&local.graph.blocks[index]))


cdef int schedule_and_rename(BlockScheduler local, int32_t index) except -1 nogil:
    schedule_block(local, index)
    spread_registers(local, index, effort(&local.graph.blocks[index]))
    return reallocate(local, index, effort(&local.graph.blocks[index]))

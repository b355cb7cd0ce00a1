"""Moving instructions up, into the stalls and empty slots of earlier blocks."""

from libc.stdint cimport uint32_t

from pysched._core cimport FALSE_DEPENDENCE, INDEPENDENT, Dependence, dependence
from pysched.base.registers cimport (
    NONE, RegisterSet, count_trailing_zeros, is_empty, no_registers, overlap, pop_unit, unite,
    without,
)
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport (
    NEXT, TAKEN, Block, Graph, following_edge, instruction_in, is_sealed, jump_index,
)
from pysched.flow.liveness cimport live_aside, live_at, live_out
from pysched.passes.context.cost cimport unfilled_cycles
from pysched.passes.context.editor cimport Editor, Mark, gained, mark_of
from pysched.passes.context.motion cimport (
    MOST_MEMBERS, Crossing, Region, crossing_to, find_region, is_harmless, may_cross,
    may_cross_call, may_leave_block, may_pass_readers, shift_readers,
)
from pysched.passes.context.rename cimport Web, rename_web, web_of
from pysched.passes.function.delay_slots cimport can_fill_from_target
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    MOST_COPIES = 6

cdef struct Obstacles:  # to writing a register at the new place
    RegisterSet forbidden
    RegisterSet crowded  # allowed, but it would tie the instruction down
    RegisterSet live     # there, perhaps only for the instruction's own sake
    int32_t block_count
    int32_t blocks[MOST_MEMBERS + 1]  # that it passes or joins


cdef int hoist_into(Context ctx, int32_t head) except -1 nogil:
    """Fill what a block wastes from the blocks that it dominates, the likeliest first."""
    cdef const Block *block = &ctx.graph.blocks[head]
    cdef const g.Thresholds *tuning = &ctx.graph.tuning
    cdef Region region
    cdef Crossing crossing
    cdef int member, source, index, outcome, moved = 0, trials = tuning.hoist_trials
    cdef uint32_t visited = 0
    if not g.has_place(block) or ctx.cost.room(block) <= 0:
        return 0
    find_region(ctx.graph, head, &region)
    for _ in range(region.count):
        member = likeliest(&region, visited)
        visited |= 1 << member
        # The slot is kept for a copy from the likelier path.
        if region.members[member].share < block.taken_share - tuning.slot_margin:
            if block.nops == 1 == unfilled_cycles(block) and can_fill_from_target(ctx, block):
                break
        crossing = crossing_to(ctx.graph, &region, member)
        index = 0
        source = region.members[member].block
        while index < min(ctx.graph.blocks[source].count, tuning.hoist_window):
            outcome = try_hoist(ctx, &region, member, &crossing, index)
            index = 0 if outcome > 0 else index + 1
            moved += outcome > 0
            trials -= outcome == 0
            if trials == 0 or (outcome > 0 and ctx.cost.room(block) <= 0):
                return moved
    return moved


cdef int likeliest(const Region *region, uint32_t visited) noexcept nogil:
    cdef int index, best = NONE
    for index in range(region.count):
        if not visited >> index & 1:
            if best == NONE or region.members[index].share > region.members[best].share:
                best = index
    return best


cdef int try_hoist(
    Context ctx, const Region *region, int member, const Crossing *crossing, int index
) except -3 nogil:
    """Return 1 if the move was made, 0 if it did not pay, and -1 if it is not legal."""
    cdef int32_t source = region.members[member].block
    cdef const Block *head = &ctx.graph.blocks[region.head]
    cdef int32_t number = ctx.graph.blocks[source].entries[index].instruction
    cdef const Instruction *instruction = &ctx.graph.program.instructions[number]
    # The readers that an increment passes can make up for it.
    cdef bint shifts = may_pass_readers(ctx.graph, crossing, instruction)
    cdef RegisterSet read = without(crossing.uses, instruction.defs) if shifts else crossing.uses
    cdef Obstacles obstacles = only(unite(crossing.live_aside, unite(read, crossing.defs)))
    if not reaches_top(ctx.graph, &ctx.graph.blocks[source], index, &obstacles):
        return -1
    if not may_cross(ctx.graph, region, member, crossing, instruction):
        return -1
    note_destination(ctx.graph, region.head, &obstacles)
    cdef uint32_t rest = region.members[member].between
    while rest:
        obstacles.blocks[obstacles.block_count] = region.members[count_trailing_zeros(rest)].block
        obstacles.block_count += 1
        rest &= rest - 1
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    cdef float before = slowest_exit(head)
    if (shifts and not shift_readers(ctx.editor, region, member, instruction)) or (
        not clear_the_way(
            ctx.editor, source, index, &obstacles, shifts or head.flags & g.CALL_EXIT
        )
    ):
        ctx.editor.undo(mark)
        return -1
    cdef int passed
    for passed in range(1, obstacles.block_count):
        ctx.editor.keep_alive(obstacles.blocks[passed], instruction.defs)
    withdraw(ctx, source, index)
    if (
        deposit(ctx, region.head, number)
        and (crossing.is_certain or slowest_exit(head) <= before)
    ):
        ctx.reschedule(source, 0)
        if gained(ctx.editor, mark):
            return 1
    ctx.editor.undo(mark)
    return 0


cdef inline float slowest_exit(const Block *block) noexcept nogil:
    """No path may pay for work that only another needs."""
    return block.cycles + max(block.stall[TAKEN], block.stall[NEXT]) + block.is_illegal


cdef bint reaches_top(
    Graph graph, const Block *block, int index, Obstacles *obstacles
) noexcept nogil:
    """Whether an instruction could be first in its block, perhaps writing another register."""
    cdef const Instruction *instruction = instruction_in(graph, block, index)
    cdef const Instruction *earlier
    cdef Dependence kind
    cdef int position
    if not may_leave_block(instruction):
        return False
    for position in range(index - 1, -1, -1):
        earlier = instruction_in(graph, block, position)
        kind = dependence(
            graph.target, graph.functions[block.function].memory, earlier, instruction
        )
        if kind != INDEPENDENT and kind != FALSE_DEPENDENCE:
            return False
        obstacles.forbidden = unite(obstacles.forbidden, unite(earlier.uses, earlier.defs))
    return True


cdef inline Obstacles only(RegisterSet forbidden) noexcept nogil:
    cdef Obstacles obstacles
    obstacles.forbidden, obstacles.block_count = forbidden, 0
    obstacles.crowded = obstacles.live = no_registers()
    return obstacles


cdef void note_destination(Graph graph, int32_t number, Obstacles *obstacles) noexcept nogil:
    cdef const Block *block = &graph.blocks[number]
    obstacles.blocks[obstacles.block_count] = number
    obstacles.block_count += 1
    cdef const Instruction *instruction
    cdef int index
    obstacles.live = unite(obstacles.live, live_out(graph, block))
    for index in range(max(block.count - graph.tuning.hoist_crowd, 0), block.count):
        instruction = instruction_in(graph, block, index)
        obstacles.crowded = unite(obstacles.crowded, unite(instruction.uses, instruction.defs))


cdef int clear_the_way(
    Editor editor, int32_t source, int index, const Obstacles *obstacles, bint keeps_name
) except -1 nogil:
    """Rename the instruction's result if it must, or if that helps. Return whether it can move."""
    cdef const Block *block = &editor.graph.blocks[source]
    cdef RegisterSet defs = instruction_in(editor.graph, block, index).defs
    cdef bint is_free = not overlap(defs, obstacles.forbidden)
    if keeps_name or (is_free and not overlap(defs, obstacles.crowded)):
        return is_free
    cdef RegisterSet choices = without(
        editor.graph.functions[block.function].spare, unite(obstacles.forbidden, obstacles.live)
    )
    cdef Web web
    if not web_of(
        editor.graph, &web, source, index, live_at(editor.graph, block, index + 1), choices
    ):
        return is_free
    if meets_obstacles(&web, obstacles):
        return is_free
    choices = web.choices
    if is_free or not is_empty(without(choices, obstacles.crowded)):
        choices = without(choices, obstacles.crowded)
    for _ in range(3):  # a short encoding may not reach every register
        if not is_empty(choices) and rename_web(editor, &web, pop_unit(&choices)):
            return True
    return is_free


cdef bint meets_obstacles(const Web *web, const Obstacles *obstacles) noexcept nogil:
    """Whether the web also lives where its writer is going, so that a new name would not help."""
    cdef int span, index
    for span in range(web.count):
        if span and web.spans[span].block == web.spans[0].block:
            return True
        for index in range(obstacles.block_count if web.count > 1 else 0):
            if web.spans[span].block == obstacles.blocks[index]:
                return True
    return False


cdef int withdraw(Context ctx, int32_t source, int index) except -1 nogil:
    cdef Block *block = ctx.cost.take_out(source)
    ctx.graph.remove(block, index)
    block.live_in = live_at(ctx.graph, block, 0)
    return ctx.cost.refresh(source)


cdef int deposit(Context ctx, int32_t destination, int32_t number) except -1 nogil:
    """Add an instruction that acts as the block's last, and reschedule. False if it can't."""
    cdef Block *block = ctx.cost.take_out(destination)
    cdef const Instruction *instruction = &ctx.graph.program.instructions[number]
    cdef g.MemoryModel memory = ctx.graph.functions[block.function].memory
    cdef int32_t place = jump_index(block)
    cdef const Instruction *jump
    cdef const Instruction *slot
    if block.jump != NONE:
        jump = instruction_in(ctx.graph, block, place)
        if place + 1 < block.count:
            slot = instruction_in(ctx.graph, block, place + 1)
            if dependence(ctx.graph.target, memory, jump, slot) == INDEPENDENT:
                block.entries[place], block.entries[place + 1] = (
                    block.entries[place + 1], block.entries[place]
                )
                place += 1
            elif dependence(ctx.graph.target, memory, slot, instruction) != INDEPENDENT:
                return False
        if dependence(ctx.graph.target, memory, jump, instruction) != INDEPENDENT:
            if (
                not g.has_empty_slot(ctx.graph, block) or (jump.flags & t.PINNED)
                or instruction.flags & t.NO_SLOT
            ):
                return False
            place += 1
    ctx.graph.insert(block, place, number)
    ctx.cost.refresh(destination)
    ctx.reschedule(destination, 0)
    return True


cdef int hoist_from_join(Context ctx, int32_t join) except -1 nogil:
    """Move instructions from the top of a block into every block that leads to it."""
    cdef const g.Thresholds *tuning = &ctx.graph.tuning
    cdef const Block *block = &ctx.graph.blocks[join]
    cdef int index = 0, moved = 0, trials = tuning.hoist_trials // 2, outcome
    if is_sealed(block) or not 2 <= block.predecessor_count <= MOST_COPIES:
        return 0
    while (
        index < min(block.count, tuning.hoist_window // 2) and trials
        and moved < tuning.hoist_window and is_worth_copies(ctx, block)
    ):
        outcome = try_copies(ctx, join, index)
        index = 0 if outcome > 0 else index + 1
        moved += outcome > 0
        trials -= outcome == 0
    return moved


cdef bint is_worth_copies(Context ctx, const Block *join) noexcept nogil:
    """Whether some way in has room, and the copies could fit the size limit."""
    cdef int32_t edge = join.first_edge, with_room = 0, nops = 0
    cdef const Block *source
    while edge != NONE:
        source = &ctx.graph.blocks[edge >> 1]
        if not g.has_place(source) or source.successor[TAKEN] == source.successor[NEXT]:
            return False
        with_room += ctx.cost.room(source) > 0
        nops += source.nops > 0
        edge = following_edge(ctx.graph, edge)
    cdef int32_t growth = (
        join.predecessor_count - 1 - nops - (join.nops > 0)
    ) * ctx.cost.nop_bytes
    return (
        (with_room or ctx.cost.room(join) > 0)
        and ctx.editor.totals.bytes + growth <= ctx.editor.most_bytes
    )


cdef int try_copies(Context ctx, int32_t join, int index) except -3 nogil:
    cdef const g.Thresholds *tuning = &ctx.graph.tuning
    cdef const Block *block = &ctx.graph.blocks[join]
    cdef const Block *source
    cdef Obstacles obstacles = only(no_registers())
    ctx.editor.commit()
    ctx.editor.make_room(MOST_COPIES)
    cdef int32_t number = block.entries[index].instruction, edge = block.first_edge
    cdef const Instruction *instruction = &ctx.graph.program.instructions[number]
    cdef bint crosses_call = False, fits = True
    # A second copy of one half of an address would break the pairs that loaders need.
    if instruction.reference != NONE or not reaches_top(ctx.graph, block, index, &obstacles):
        return -1
    while edge != NONE:
        source = &ctx.graph.blocks[edge >> 1]
        if source.flags & g.CALL_EXIT:
            crosses_call = True
            if not may_cross_call(ctx.graph, source, instruction):
                return -1
        elif branches_at(ctx.graph, source) and not is_harmless(ctx.graph, source, instruction):
            return -1
        note_destination(ctx.graph, edge >> 1, &obstacles)
        obstacles.forbidden = unite(obstacles.forbidden, live_aside(ctx.graph, source, edge & 1))
        edge = following_edge(ctx.graph, edge)
    cdef Mark mark = mark_of(ctx.editor)
    if not clear_the_way(ctx.editor, join, index, &obstacles, crosses_call):
        return -1
    withdraw(ctx, join, index)
    # Each copy is made before any is placed, since rescheduling may rewrite its offset.
    cdef int32_t copies[MOST_COPIES]
    cdef float before
    for index in range(block.predecessor_count):
        copies[index] = ctx.editor.copy(number) if index else number
    edge, index = block.first_edge, 0
    while edge != NONE and fits:
        source = &ctx.graph.blocks[edge >> 1]
        before = slowest_exit(source)
        fits = deposit(ctx, edge >> 1, copies[index]) and (
            not branches_at(ctx.graph, source) or slowest_exit(source) <= before
            or g.share_of(source, edge & 1) > tuning.likely
            or source.frequency * tuning.rarer < block.frequency
        )
        edge, index = following_edge(ctx.graph, edge), index + 1
    if fits:
        ctx.reschedule(join, 0)
        if gained(ctx.editor, mark):
            return 1
    ctx.editor.undo(mark)
    return 0

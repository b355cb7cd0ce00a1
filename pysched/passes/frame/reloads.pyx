"""Keeping the value of a private slot in a register, in place of loading it again.

A search goes back from a load to the stores and loads that last had the value, its suppliers. If
one register can carry it from all of them, the load becomes a move. In a loop, new loads may be
suppliers too: before the loop, and after its calls. A call ends every search, since any slot may be
an argument, which the callee can read and change.
"""

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, common, drop_unit, has, is_empty, no_registers, overlap, pop_unit,
    without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, Graph, following_edge, instruction_in, jump_index
from pysched.flow.liveness cimport live_at
from pysched.flow.loops cimport is_inside
from pysched.passes.block.copies cimport merge_copy
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.motion cimport is_harmless, may_leave_block
from pysched.passes.context.rename cimport output_of
from pysched.passes.frame.slots cimport (
    SlotMap, data_of, is_full_width, map_slots, new_move, position_in, put, steady_registers, take,
    uses_whole_slot,
)
from pysched.program cimport program as p
from pysched.program.instructions cimport commit_operands, replace_register
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    MOST_BLOCKS = 48
    MOST_SUPPLIERS = 8
    LONGEST_SEARCH = 600  # instructions
    MOST_ROUNDS = 3       # each can take a load out of one more loop
    MOST_CARRIERS = 3     # that are tried
    AT_START = -2         # in place of a supplier's instruction: where a new load goes
    BEFORE_JUMP = -3

cdef struct Supplier:
    int32_t block, instruction

cdef struct Visits:
    int32_t count, budget
    int32_t blocks[MOST_BLOCKS]

cdef struct Reload:
    int32_t block, load
    int32_t loop          # the header of the loop around which new loads may go, or NONE
    RegisterSet carriers  # the registers that could bring it the value
    Visits ends           # the blocks whose ends the search has passed,
    Visits starts         # and those whose starts it has
    int32_t count
    Supplier suppliers[MOST_SUPPLIERS]


cdef int drop_reloads(Context ctx, int32_t first) except -1 nogil:
    """Do a whole function, from its end, so that a load passes its register on to its supplier."""
    cdef const Function *function = &ctx.graph.functions[ctx.graph.blocks[first].function]
    cdef SlotMap slots
    cdef int32_t index, dropped = 0, before
    if first != function.first_block:
        return 0
    map_slots(ctx.graph, function, &slots)
    for _ in range(MOST_ROUNDS):
        before = dropped
        for index in range(function.end_block - 1, first - 1, -1):
            if ctx.graph.blocks[ctx.graph.ordered[index]].flags & g.REACHED:
                dropped += drop_from_block(ctx, &slots, ctx.graph.ordered[index])
        if dropped == before:
            break
    return dropped


cdef int drop_from_block(Context ctx, const SlotMap *slots, int32_t index) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef const Instruction *load
    cdef int32_t position, number, dropped = 0
    for position in range(block.count - 1, -1, -1):
        if position >= block.count:
            continue
        load, number = (
            instruction_in(ctx.graph, block, position), block.entries[position].instruction
        )
        if (
            load.region == p.PRIVATE_FRAME and load.flags & t.LOADS and may_leave_block(load)
            and output_of(ctx.graph, load) != NONE
            and uses_whole_slot(ctx.graph, slots, load)
        ):
            if try_dropping(ctx, index, number, NONE):
                dropped += 1
            elif block.loop != NONE:
                dropped += try_dropping(ctx, index, number, block.loop)
    return dropped


cdef int try_dropping(Context ctx, int32_t index, int32_t load, int32_t loop) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[index]
    cdef Reload reload
    cdef int carrier
    reload.block, reload.load, reload.loop = index, load, loop
    reload.carriers = steady_registers(ctx.graph, &ctx.graph.functions[block.function])
    reload.count = reload.ends.count = reload.starts.count = 0
    reload.ends.budget = LONGEST_SEARCH
    if not search_back(ctx.graph, &reload, index, position_in(block, load), False):
        return False
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    for _ in range(MOST_CARRIERS):
        carrier = best_carrier(ctx.graph, &reload)
        if carrier == NONE:
            break
        if carry(ctx, &reload, carrier) and gained(ctx.editor, mark):
            return True
        ctx.editor.undo(mark)
        drop_unit(&reload.carriers, carrier)
    return False


cdef bint has_visited(const Visits *visits, int32_t block) noexcept nogil:
    cdef int index
    for index in range(visits.count):
        if visits.blocks[index] == block:
            return True
    return False


cdef inline bint add_visit(Visits *visits, int32_t block) noexcept nogil:
    if visits.count == MOST_BLOCKS:
        return False
    visits.blocks[visits.count] = block
    visits.count += 1
    return True


cdef inline bint shares_slot(const Instruction *one, const Instruction *other) noexcept nogil:
    return one.region == p.PRIVATE_FRAME and one.frame_offset == other.frame_offset


cdef bint search_back(
    Graph graph, Reload *reload, int32_t index, int end, bint is_before_loop
) noexcept nogil:
    """Find the suppliers of the value at position `end`. Fail if some path has none."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *load = &graph.program.instructions[reload.load]
    cdef const Instruction *other
    cdef int32_t position, edge = block.first_edge
    for position in range(end - 1, jump_index(block) - 1 if is_before_loop else -1, -1):
        other = instruction_in(graph, block, position)
        reload.ends.budget -= 1
        if other == load:
            return True
        if other.flags & (t.PINNED | p.HIDES_CALL) or reload.ends.budget < 0:
            return False
        if has(&other.defs, graph.target.abi.stack_pointer) or overlap(other.defs, load.uses):
            return False
        if shares_slot(other, load) and (other.flags & t.STORES or other.row == load.row):
            return add_access(graph, reload, index, position)
        reload.carriers = without(reload.carriers, other.defs)
    if is_before_loop:
        return add_load(graph, reload, Supplier(index, BEFORE_JUMP), block)
    if g.is_sealed(block) or is_empty(reload.carriers):
        return False
    if block.predecessor_count == 1 and graph.blocks[edge >> 1].flags & g.CALL_EXIT:
        return reload.loop != NONE and add_load(
            graph, reload, Supplier(index, AT_START), &graph.blocks[edge >> 1]
        )
    if not add_visit(&reload.starts, index):
        return False
    while edge != NONE:
        if graph.blocks[edge >> 1].flags & g.UNKNOWN_EXIT:
            return False
        if not has_visited(&reload.ends, edge >> 1) and not (
            add_visit(&reload.ends, edge >> 1) and search_back(
                graph, reload, edge >> 1, graph.blocks[edge >> 1].count,
                index == reload.loop and not is_inside(graph, edge >> 1, index),
            )
        ):
            return False
        edge = following_edge(graph, edge)
    return True


cdef RegisterSet free_at(Graph graph, const Block *block, int position) noexcept nogil:
    """Return what a new instruction may write there."""
    if position < block.count and instruction_in(graph, block, position).flags & t.PINNED:
        return no_registers()
    return without(graph.functions[block.function].spare, live_at(graph, block, position))


cdef bint add_supplier(Reload *reload, Supplier supplier, RegisterSet carriers) noexcept nogil:
    if reload.count == MOST_SUPPLIERS:
        return False
    reload.suppliers[reload.count] = supplier
    reload.count += 1
    reload.carriers = common(reload.carriers, carriers)
    return not is_empty(reload.carriers)


cdef bint add_access(Graph graph, Reload *reload, int32_t index, int position) noexcept nogil:
    """It can supply the value in its own register, or in a free one by way of a move."""
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *access = instruction_in(graph, block, position)
    cdef RegisterSet carriers = no_registers()
    cdef RegisterSet steady = steady_registers(graph, &graph.functions[block.function])
    cdef int data = data_of(graph, access)
    if access.flags & t.STORES:
        if not is_full_width(graph, access):
            return False
        if has(&steady, data) or has(&graph.target.abi.zeros, data):
            carriers = free_at(graph, block, min(position, jump_index(block)))
    elif position < jump_index(block) and has(&steady, output_of(graph, access)):
        carriers = free_at(graph, block, position + 1)
    add_unit(&carriers, data)
    return add_supplier(reload, Supplier(index, block.entries[position].instruction), carriers)


cdef bint add_load(
    Graph graph, Reload *reload, Supplier place, const Block *earlier
) noexcept nogil:
    """The new load comes where `earlier` ends."""
    cdef const Block *block = &graph.blocks[place.block]
    cdef const Instruction *load = &graph.program.instructions[reload.load]
    cdef int position = 0 if place.instruction == AT_START else jump_index(block)
    if block.frequency * graph.tuning.invariant_gain > graph.blocks[reload.block].frequency:
        return False
    if not g.has_place(block) or not is_harmless(graph, earlier, load):
        return False
    return add_supplier(reload, place, free_at(graph, block, position))


cdef int best_carrier(Graph graph, const Reload *reload) noexcept nogil:
    """Prefer the register that spares the most moves."""
    cdef RegisterSet others = reload.carriers
    cdef int index, other, unit, best = NONE
    cdef float spared, most = 0
    for index in range(reload.count + 1):
        unit, spared = register_of(graph, reload, index), 0
        for other in range(reload.count + 1 if has(&reload.carriers, unit) else 0):
            if register_of(graph, reload, other) == unit:
                spared += graph.blocks[
                    reload.block if other == reload.count else reload.suppliers[other].block
                ].frequency
        if spared > most:
            best, most = unit, spared
    return pop_unit(&others) if best == NONE else best


cdef int register_of(Graph graph, const Reload *reload, int index) noexcept nogil:
    """Return that of a supplier, or after the last, that of the load."""
    cdef int32_t number = (
        reload.load if index == reload.count else reload.suppliers[index].instruction
    )
    return NONE if number < 0 else data_of(graph, &graph.program.instructions[number])


cdef int carry(Context ctx, const Reload *reload, int carrier) except -1 nogil:
    """Make the change. If this fails, the caller undoes the part that is done."""
    cdef Supplier moves[MOST_SUPPLIERS + 1]
    cdef RegisterSet only = no_registers()
    cdef int index, position, output = register_of(ctx.graph, reload, reload.count)
    cdef Supplier each
    add_unit(&only, carrier)
    ctx.editor.make_room(MOST_SUPPLIERS + 1)
    for index in range(reload.starts.count):
        ctx.editor.keep_alive(reload.starts.blocks[index], only)
    for index in range(reload.count):
        moves[index + 1] = Supplier(reload.suppliers[index].block, NONE)
        if not supply(ctx, reload, index, carrier, &moves[index + 1].instruction):
            return False
    position = position_in(&ctx.graph.blocks[reload.block], reload.load)
    take(ctx, reload.block, reload.load)
    moves[0] = Supplier(reload.block, NONE)
    if output != carrier:
        moves[0].instruction = new_move(ctx, reload.load, output, carrier)
        if moves[0].instruction == NONE:
            return False
        put(ctx, reload.block, position, moves[0].instruction)
    for index in range(reload.count):
        each = reload.suppliers[index]
        if each.instruction >= 0 and is_dead_store(ctx.graph, each):
            take(ctx, each.block, each.instruction)
    for index in range(reload.count + 1):
        each = moves[index]
        position = position_in(&ctx.graph.blocks[each.block], each.instruction)
        if position != NONE and not merge_copy(ctx, each.block, position, False):
            merge_copy(ctx, each.block, position, True)
    return True


cdef int supply(
    Context ctx, const Reload *reload, int index, int carrier, int32_t *move
) except -1 nogil:
    """Have one supplier put the value in `carrier`, and set `move` if that takes one."""
    cdef Supplier supplier = reload.suppliers[index]
    cdef const Block *block = &ctx.graph.blocks[supplier.block]
    cdef int32_t number = supplier.instruction
    cdef int position = position_in(block, number), data = register_of(ctx.graph, reload, index)
    if number < 0:
        position = 0 if number == AT_START else jump_index(block)
        number = ctx.editor.copy(reload.load)
        if not load_into(ctx, number, carrier):
            return False
        put(ctx, supplier.block, position, number)
        return True
    if data == carrier:
        return True
    if ctx.graph.program.instructions[number].flags & t.STORES:
        position, move[0] = min(position, jump_index(block)), new_move(ctx, number, carrier, data)
    elif load_into(ctx, number, carrier):
        position, move[0] = position + 1, new_move(ctx, number, data, carrier)
    if move[0] != NONE:
        put(ctx, supplier.block, position, move[0])
    return move[0] != NONE


cdef int load_into(Context ctx, int32_t number, int unit) except -1 nogil:
    cdef Instruction *load = ctx.editor.instruction(number)
    cdef int outputs = ctx.graph.target.rows[load.row].outputs
    return replace_register(
        ctx.graph.target, load, outputs, data_of(ctx.graph, load), unit
    ) and commit_operands(ctx.graph.target, load)


cdef bint is_dead_store(Graph graph, Supplier supplier) noexcept nogil:
    """A store of zero may be there to wipe a secret, and so stays."""
    cdef const Instruction *store = &graph.program.instructions[supplier.instruction]
    cdef Visits visits
    if not store.flags & t.STORES or has(&graph.target.abi.zeros, data_of(graph, store)):
        return False
    if store.flags & p.IS_COPY:  # debug data is only told of originals that have gone
        return False
    visits.count, visits.budget = 0, LONGEST_SEARCH
    return may_leave_block(store) and not may_be_read(
        graph, store, &visits, supplier.block,
        position_in(&graph.blocks[supplier.block], supplier.instruction) + 1,
    )


cdef bint may_be_read(
    Graph graph, const Instruction *store, Visits *visits, int32_t index, int start
) noexcept nogil:
    cdef const Block *block = &graph.blocks[index]
    cdef const Instruction *other
    cdef int32_t position, way, later
    for position in range(start, block.count):
        other = instruction_in(graph, block, position)
        visits.budget -= 1
        if other.flags & (t.PINNED | p.HIDES_CALL) or visits.budget < 0:
            return True
        if shares_slot(other, store):
            return other.flags & t.LOADS != 0
    if block.flags & (g.CALL_EXIT | g.INDIRECT_EXIT | g.FALLS_OFF):
        return True
    if block.flags & g.UNKNOWN_EXIT and block.stack_offset != 0:
        return True
    for way in range(2):
        later = block.successor[way]
        if later != NONE and not has_visited(visits, later):
            if not add_visit(visits, later) or may_be_read(graph, store, visits, later, 0):
                return True
    return False

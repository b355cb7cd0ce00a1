"""Saving a register only on the paths that need it, or not at all.

A register's zone shrinks to a core: the blocks that need the register saved, and all that lies
between them, so that no path saves it twice. In the rest of the zone a free register, its stand-in,
does its work. With an empty core the save goes. A frame pointer that only copies the stack pointer
has that for its stand-in.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from pysched.base.registers cimport (
    NONE, RegisterSet, add_unit, common, drop_unit, has, is_empty, no_registers, pop_unit, unite,
    without,
)
from pysched.flow cimport graph as g
from pysched.flow.frame_notes cimport FrameNotes, find_notes
from pysched.flow.frames cimport merely_saved
from pysched.flow.graph cimport Block, Graph, instruction_in, jump_index
from pysched.flow.liveness cimport live_at, live_before
from pysched.passes.block.copies cimport merge_copy
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.rename cimport has_fixed_reads, moved_register, output_of
from pysched.passes.frame.save_zones cimport (
    IN_ZONE, ZonePart, Zones, close_zones, find_zone, open_zones, survey_blocks,
)
from pysched.passes.frame.slots cimport new_move, position_in, put, take
from pysched.passes.loops.synthesis cimport add_to_constant
from pysched.program cimport program as p
from pysched.program.instructions cimport commit_operands, copied_register, replace_register
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef enum:
    IN_CORE = 2  # a mark of a bundle, beside IN_ZONE
    MOST_STAND_INS = 3  # that are tried where a short encoding may not reach every register

cdef enum Needs:  # which blocks are in the core
    NO_BLOCKS, BOUND_BLOCKS, NAMING_BLOCKS

cdef struct Wrapping:
    Zones zones
    FrameNotes notes
    Needs needs
    int stand_in
    double gain  # of the latest trial

cdef struct Share:  # of a block
    bint opens, closes  # the core, at a new place
    int32_t start, end  # the positions that are in the zone, and not in the core


cdef int drop_saves(Context ctx, int32_t first) except -1 nogil:
    return each_save(ctx, first, True)


cdef int wrap_saves(Context ctx, int32_t first) except -1 nogil:
    return each_save(ctx, first, False)


cdef int each_save(Context ctx, int32_t first, bint drops) except -1 nogil:
    cdef const g.Function *function = &ctx.graph.functions[ctx.graph.blocks[first].function]
    cdef const t.AbiRegisters *abi = &ctx.graph.target.abi
    cdef Wrapping wrapping
    cdef RegisterSet units
    cdef int unit, changes = 0
    if first != function.first_block or (not drops and function.end_block - first == 1):
        return 0
    wrapping.notes.start = NONE
    try:
        if not open_zones(ctx.graph, function, &wrapping.zones):
            return 0
        if drops and wrapping.zones.has_frame_pointer:
            changes += drop_frame_pointer(ctx, &wrapping)
        units = wrapping.zones.saved
        if wrapping.zones.has_frame_pointer:  # the two make the record that a profiler follows
            drop_unit(&units, abi.frame_pointer)
            drop_unit(&units, abi.return_address)
        while not is_empty(units):
            unit = pop_unit(&units)
            if find_zone(ctx.graph, &wrapping.zones, unit):
                changes += drop_save(ctx, &wrapping) if drops else <int>wrap_save(ctx, &wrapping)
        return changes
    finally:
        close_zones(&wrapping.zones)


cdef inline bint may_drop(const Zones *zones) noexcept nogil:
    """Only the ABI says that a callee does not read the slot, or change the register."""
    return zones.function.follows_abi or not zones.is_bound


cdef int drop_save(Context ctx, Wrapping *wrapping) except -1 nogil:
    if not may_drop(&wrapping.zones):
        return False
    if wrapping.zones.is_bound and not wrapping.zones.is_written:
        return False  # it is saved for a barrier that changes it, or a callee that scans the stack
    find_core(ctx.graph, wrapping, NO_BLOCKS)
    wrapping.stand_in = NONE
    if not wrapping.zones.is_written:
        return try_wrapping(ctx, wrapping, 0)
    if wrapping.zones.is_bound and (
        is_empty(stand_ins(ctx.graph, wrapping)) or is_lent(ctx.graph, &wrapping.zones)
    ):
        return False
    return try_stand_ins(ctx, wrapping, 0)


cdef bint is_lent(Graph graph, const Zones *zones) noexcept nogil:
    """Whether a callee in the file changes the register, and leaves it to its caller to save."""
    cdef RegisterSet changed
    cdef int32_t index, callee
    for index in range(zones.count):
        callee = block_at(graph, zones, index).callee
        if callee != NONE and zones.parts[index].is_held:
            changed = without(
                graph.functions[callee].writes, merely_saved(graph, &graph.functions[callee])
            )
            if has(&changed, zones.unit):
                return True
    return False


cdef int drop_frame_pointer(Context ctx, Wrapping *wrapping) except -1 nogil:
    """One that points anywhere else may link the frames, so it stays."""
    cdef Zones *zones = &wrapping.zones
    if not find_zone(ctx.graph, zones, ctx.graph.target.abi.frame_pointer):
        return False
    if not may_drop(zones) or zones.moves_stack or not copies_stack_pointer(ctx.graph, zones):
        return False
    find_core(ctx.graph, wrapping, NO_BLOCKS)
    wrapping.stand_in = ctx.graph.target.abi.stack_pointer
    return try_wrapping(ctx, wrapping, 0)


cdef bint copies_stack_pointer(Graph graph, const Zones *zones) noexcept nogil:
    """Whether the register holds nothing else, and only the function's own code reads it."""
    cdef const Block *block
    cdef const ZonePart *part
    cdef const Instruction *instruction
    cdef int32_t index, position
    cdef int64_t constant = 0
    for index in range(zones.count):
        block, part = block_at(graph, zones, index), &zones.parts[index]
        if not part.is_held:
            continue
        if part.save != NONE and is_live_at(graph, block, part.start, zones.unit):
            return False
        if part.restore == NONE and block.flags & g.CALL_EXIT:
            if has(&block.exit_reads, zones.unit):
                return False
        for position in range(part.start, part.end):
            instruction = instruction_in(graph, block, position)
            if instruction.flags & (t.BARRIER | p.HIDES_CALL):
                return False
            if has(&instruction.defs, zones.unit) and (
                copied_register(graph.target, instruction, &constant)
                != graph.target.abi.stack_pointer or constant
            ):
                return False
    return True


cdef bint wrap_save(Context ctx, Wrapping *wrapping) except -1 nogil:
    """Take the cheaper of two cores: the smaller one needs a stand-in, and perhaps moves."""
    cdef Zones *zones = &wrapping.zones
    if not zones.is_portable:
        return False
    # The smaller core lies in the larger, so if it spares no restore, neither does.
    if zones.is_bound and not find_core(ctx.graph, wrapping, BOUND_BLOCKS):
        return False
    cdef bint has_stand_in = zones.is_bound and not is_empty(stand_ins(ctx.graph, wrapping))
    wrapping.stand_in, wrapping.gain = NONE, 0
    if find_core(ctx.graph, wrapping, NAMING_BLOCKS) and try_wrapping(
        ctx, wrapping, INFINITY if has_stand_in else 0
    ):
        return True
    if not has_stand_in:
        return False
    cdef double plain_gain = wrapping.gain
    find_core(ctx.graph, wrapping, BOUND_BLOCKS)
    if try_stand_ins(ctx, wrapping, plain_gain):
        return True
    wrapping.stand_in = NONE
    return plain_gain > 0 and find_core(ctx.graph, wrapping, NAMING_BLOCKS) and (
        try_wrapping(ctx, wrapping, 0)
    )


cdef inline Block *block_at(Graph graph, const Zones *zones, int32_t index) noexcept nogil:
    return &graph.blocks[zones.function.first_block + index]


cdef inline bint is_live_at(Graph graph, const Block *block, int position, int unit) noexcept nogil:
    cdef RegisterSet live = live_at(graph, block, position)
    return has(&live, unit)


cdef inline bint names(const Instruction *instruction, int unit) noexcept nogil:
    return has(&instruction.uses, unit) or has(&instruction.defs, unit)


cdef int after_last_use(Graph graph, const Zones *zones, int32_t index) noexcept nogil:
    """Return the position after the last instruction of the zone that names the register, or 0."""
    cdef const ZonePart *part = &zones.parts[index]
    cdef int position
    if has(&part.named, zones.unit):
        for position in range(part.end - 1, part.start - 1, -1):
            if names(instruction_in(graph, block_at(graph, zones, index), position), zones.unit):
                return position + 1
    return 0


cdef bint has_need(Graph graph, const Wrapping *wrapping, int32_t index) noexcept nogil:
    cdef const ZonePart *part = &wrapping.zones.parts[index]
    if wrapping.needs == NO_BLOCKS or not part.is_held:
        return False
    return part.is_bound != 0 or is_dead_end(graph, &wrapping.zones, index) or (
        wrapping.needs == NAMING_BLOCKS and after_last_use(graph, &wrapping.zones, index) > 0
    )


cdef inline bint is_dead_end(Graph graph, const Zones *zones, int32_t index) noexcept nogil:
    cdef const Block *block = block_at(graph, zones, index)
    return zones.parts[index].restore == NONE and (
        block.successor[0] == NONE == block.successor[1]
    )


cdef bint find_core(Graph graph, Wrapping *wrapping, Needs needs) noexcept nogil:
    """Mark its bundles, and return whether some restore lies outside it."""
    cdef Zones *zones = &wrapping.zones
    cdef ZonePart *part
    cdef const Block *block
    cdef int32_t index, first = zones.function.first_block
    cdef bint changed = needs != NO_BLOCKS
    wrapping.needs = needs
    for index in range(2 * zones.count):
        zones.marks[index] &= IN_ZONE
    for index in range(zones.count):
        block, part = block_at(graph, zones, index), &zones.parts[index]
        part.follows_core = part.precedes_core = has_need(graph, wrapping, index)
        if not part.follows_core:
            continue
        # Nothing can go after a jump, and nothing may go next to a pinned instruction.
        if (
            part.is_bound or is_dead_end(graph, zones, index)
            or after_last_use(graph, zones, index) > jump_index(block)
        ):
            add_to_core(zones, part.exit)
        if block.flags & (g.TABLE_TARGET | g.FENCED) or starts_pinned(graph, block):
            add_to_core(zones, part.entry)
    while changed:
        changed = False
        for index in range(zones.count):
            changed |= fill_core(graph, zones, graph.ordered[first + index] - first)
        for index in range(zones.count - 1, -1, -1):
            changed |= fill_core(graph, zones, graph.ordered[first + index] - first)
    for index in range(zones.count):
        if zones.parts[index].restore != NONE and not touches_core(graph, wrapping, index):
            return True
    return False


cdef bint fill_core(Graph graph, Zones *zones, int32_t index) noexcept nogil:
    """Add a block's ways out if they lead from the core back to it. Return whether that is news."""
    cdef ZonePart *part = &zones.parts[index]
    cdef ZonePart *later
    cdef const Block *block = block_at(graph, zones, index)
    cdef int way, known = part.follows_core + part.precedes_core
    cdef bint changed = False
    if is_in_core(zones, part.entry) or is_in_core(zones, part.exit):
        part.follows_core = part.precedes_core = True
    for way in range(2 if zones.marks[part.exit] and block.flags & g.REACHED else 0):
        if block.successor[way] == NONE:
            continue
        later = &zones.parts[block.successor[way] - zones.function.first_block]
        changed |= part.follows_core and not later.follows_core
        later.follows_core |= part.follows_core
        part.precedes_core |= later.precedes_core
        if part.follows_core and later.precedes_core and not is_in_core(zones, part.exit):
            add_to_core(zones, part.exit)
            changed = True
    return changed or known != part.follows_core + part.precedes_core


cdef inline bint starts_pinned(Graph graph, const Block *block) noexcept nogil:
    return block.count > 0 and instruction_in(graph, block, 0).flags & t.PINNED != 0


cdef inline void add_to_core(Zones *zones, int32_t bundle) noexcept nogil:
    if zones.marks[bundle] & IN_ZONE:
        zones.marks[bundle] |= IN_CORE


cdef inline bint is_in_core(const Zones *zones, int32_t bundle) noexcept nogil:
    return zones.marks[bundle] & IN_CORE != 0


cdef bint touches_core(Graph graph, const Wrapping *wrapping, int32_t index) noexcept nogil:
    cdef const Zones *zones = &wrapping.zones
    return (
        is_in_core(zones, zones.parts[index].entry)
        or is_in_core(zones, zones.parts[index].exit) or has_need(graph, wrapping, index)
    )


cdef Share share_of_block(Graph graph, const Wrapping *wrapping, int32_t index) noexcept nogil:
    """The core opens at the start of a block, and closes as early as it can."""
    cdef const Zones *zones = &wrapping.zones
    cdef const ZonePart *part = &zones.parts[index]
    cdef Share share = Share(False, False, 0, 0)
    if not touches_core(graph, wrapping, index):
        return Share(False, False, part.start, part.end) if part.is_held else share
    share.opens = part.save == NONE and not is_in_core(zones, part.entry)
    share.closes = part.restore == NONE and not is_in_core(zones, part.exit)
    if share.closes:
        share.end = part.end
        share.start = min(
            after_last_use(graph, zones, index), jump_index(block_at(graph, zones, index))
        )
    return share


cdef RegisterSet stand_ins(Graph graph, const Wrapping *wrapping) noexcept nogil:
    """Return the registers that are free wherever the saved one has a value outside the core."""
    cdef const Zones *zones = &wrapping.zones
    cdef RegisterSet live, free = common(zones.function.spare, graph.target.abi.clobbered)
    cdef const Block *block
    cdef const Instruction *instruction
    cdef Share share
    cdef int32_t index, position
    free = common(free, graph.general)
    for index in range(zones.count):
        block, share = block_at(graph, zones, index), share_of_block(graph, wrapping, index)
        if share.opens and has(&block.live_in, zones.unit):
            free = without(free, block.live_in)
        if not (share.closes or zones.parts[index].is_held) or (
            not share.closes and touches_core(graph, wrapping, index)
        ):
            continue
        live = live_at(graph, block, share.end)
        if has(&live, zones.unit) and zones.parts[index].restore == NONE:
            if block.flags & g.UNKNOWN_EXIT or has(&block.exit_reads, zones.unit):
                return no_registers()
        if not (has(&live, zones.unit) or has(&zones.parts[index].named, zones.unit)):
            if not has(&block.live_in, zones.unit):
                continue
        for position in range(share.end - 1, share.start - 1, -1):
            instruction = instruction_in(graph, block, position)
            if has(&live, zones.unit) or has(&instruction.defs, zones.unit):
                free = without(free, unite(live, instruction.defs))
            live = live_before(graph, instruction, live)
        if has(&live, zones.unit):
            if zones.parts[index].save != NONE and not share.closes:
                return no_registers()  # its value on entry is read
            free = without(free, live)
        if is_empty(free):
            break
    return free


cdef bint try_stand_ins(Context ctx, Wrapping *wrapping, double least_gain) except -1 nogil:
    cdef RegisterSet choices = stand_ins(ctx.graph, wrapping)
    cdef unsigned modes = ctx.graph.program.instructions[wrapping.zones.save].modes
    for _ in range(<int>MOST_STAND_INS if modes & t.COMPRESS_MODE else 1):
        wrapping.stand_in = pop_unit(&choices)
        if wrapping.stand_in != NONE and try_wrapping(ctx, wrapping, least_gain):
            return True
    return False


cdef bint try_wrapping(Context ctx, Wrapping *wrapping, double least_gain) except -1 nogil:
    """Set its `gain`, and keep it if that is over the least."""
    cdef Zones *zones = &wrapping.zones
    cdef int unit = zones.unit
    if wrapping.notes.start == NONE:
        find_notes(ctx.graph, zones.function, &wrapping.notes)
    if wrapping.needs == NO_BLOCKS and not wrapping.notes.can_change:
        return False
    ctx.editor.commit()
    cdef Mark mark = mark_of(ctx.editor)
    cdef bint pays = rewrite_zone(ctx, wrapping) and gained(ctx.editor, mark)
    wrapping.gain = mark.totals.cost - ctx.editor.totals.cost if pays else 0
    if wrapping.gain > least_gain:
        if wrapping.needs == NO_BLOCKS:
            wrapping.notes.saved &= ~(<uint64_t>1 << unit)
        survey_blocks(ctx.graph, zones)
        return True
    ctx.editor.undo(mark)
    if zones.unit != unit:
        find_zone(ctx.graph, zones, unit)
    return False


cdef bint rewrite_zone(Context ctx, Wrapping *wrapping) except -1 nogil:
    """Make the change. If this fails, the caller undoes the part that is done."""
    cdef const Zones *zones = &wrapping.zones
    cdef int32_t index
    for index in range(zones.count):
        if zones.parts[index].is_held and not rewrite_block(ctx, wrapping, index):
            return False
    for index in range(zones.count):
        update_liveness(ctx, wrapping, index)
    if wrapping.needs == NO_BLOCKS and wrapping.notes.saved >> zones.unit & 1:
        if not close_gap(ctx, wrapping):
            return False
    for index in range(0 if wrapping.stand_in == NONE else zones.count):
        merge_moves(ctx, zones.function.first_block + index, wrapping.stand_in)
    return True


cdef int rewrite_block(Context ctx, const Wrapping *wrapping, int32_t index) except -1 nogil:
    """Where a mask says that a register is saved throughout, only its restores move."""
    cdef const Zones *zones = &wrapping.zones
    cdef const ZonePart *part = &zones.parts[index]
    cdef int32_t number = zones.function.first_block + index
    cdef Block *block = &ctx.graph.blocks[number]
    cdef Share share = share_of_block(ctx.graph, wrapping, index)
    cdef bint is_outside = not touches_core(ctx.graph, wrapping, index)
    cdef bint moves_save = wrapping.needs == NO_BLOCKS or wrapping.notes.mask == NONE
    cdef bint arrives = wrapping.stand_in != NONE and has(&block.live_in, zones.unit)
    cdef bint departs = share.closes and wrapping.stand_in != NONE and (
        is_live_at(ctx.graph, block, share.start, zones.unit)
    )
    cdef int32_t place = statement_at(ctx.graph, block, share.start)
    if (share.opens or share.closes) and (place == NONE or (
        share.closes and share.start < block.count
        and instruction_in(ctx.graph, block, share.start).flags & t.PINNED
    )):
        return False
    if wrapping.stand_in != NONE and has(&part.named, zones.unit):
        if not rename_part(ctx, wrapping, number, share):
            return False
    if is_outside and part.restore != NONE:
        take(ctx, number, part.restore)
    if is_outside and part.save != NONE and moves_save:
        take(ctx, number, part.save)
    if share.closes:
        put(ctx, number, share.start, twin_of(ctx, zones.restore, place))
        if departs and not put_move(ctx, wrapping, number, share.start, place, False):
            return False
    if share.opens:
        place = statement_at(ctx.graph, block, 0)
        if arrives and not put_move(ctx, wrapping, number, 0, place, True):
            return False
        if moves_save:
            put(ctx, number, 0, twin_of(ctx, zones.save, place))
    return True


cdef int32_t statement_at(Graph graph, const Block *block, int position) noexcept nogil:
    """Return the statement that a new instruction there belongs to, for a debugger."""
    if block.count == 0 or not g.has_place(block):
        return block.first_statement
    return instruction_in(graph, block, min(position, block.count - 1)).statement


cdef int32_t twin_of(Context ctx, int32_t access, int32_t statement) except -1 nogil:
    ctx.editor.make_room(1)
    access = ctx.editor.copy(access)
    cdef Instruction *twin = &ctx.graph.program.instructions[access]
    twin.statement = statement
    twin.flags |= p.REWRITTEN
    return access


cdef int put_move(
    Context ctx, const Wrapping *wrapping, int32_t block, int position, int32_t statement,
    bint is_inward,
) except -1 nogil:
    cdef int unit = wrapping.zones.unit, other = wrapping.stand_in
    cdef int32_t move = new_move(
        ctx, wrapping.zones.save, unit if is_inward else other, other if is_inward else unit
    )
    if move != NONE:
        ctx.graph.program.instructions[move].statement = statement
        put(ctx, block, position, move)
    return move != NONE


cdef int rename_part(
    Context ctx, const Wrapping *wrapping, int32_t number, Share share
) except -1 nogil:
    cdef Block *block = ctx.cost.take_out(number)
    cdef Instruction *instruction
    cdef const t.Row *row
    cdef int position, unit = wrapping.zones.unit, stack = ctx.graph.target.abi.stack_pointer
    for position in range(share.end - 1, share.start - 1, -1):
        if not names(instruction_in(ctx.graph, block, position), unit):
            continue
        instruction = ctx.editor.instruction(block.entries[position].instruction)
        row = &ctx.graph.target.rows[instruction.row]
        if instruction.flags & (t.PINNED | p.FIXED_OPERANDS) or instruction.part_count:
            return False
        if wrapping.stand_in == stack:
            if has(&instruction.defs, unit) or instruction.keeps_stack:
                ctx.editor.delete(block, position)
                continue
        elif has(&instruction.uses, unit) and has_fixed_reads(ctx.graph, block, instruction):
            return False
        elif has(&instruction.defs, unit) and output_of(ctx.graph, instruction) != unit:
            return False
        if not replace_register(
            ctx.graph.target, instruction, row.inputs | row.outputs, unit, wrapping.stand_in
        ) or not commit_operands(ctx.graph.target, instruction) or names(instruction, unit):
            return False
    ctx.cost.refresh(number)
    return True


cdef int update_liveness(Context ctx, const Wrapping *wrapping, int32_t index) except -1 nogil:
    """Outside the core, the register keeps the caller's value."""
    cdef const Zones *zones = &wrapping.zones
    cdef const ZonePart *part = &zones.parts[index]
    cdef Block *block = ctx.editor.fields(zones.function.first_block + index)
    if zones.marks[part.entry] & IN_ZONE and not is_in_core(zones, part.entry):
        if has(&block.live_in, zones.unit) and wrapping.stand_in != NONE:
            add_unit(&block.live_in, wrapping.stand_in)
        add_unit(&block.live_in, zones.unit)
    set_saved(block, zones.unit, is_in_core(zones, part.exit))
    if part.is_held and not is_in_core(zones, part.exit):
        if block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF):
            add_unit(&block.exit_reads, zones.unit)
    return 0


cdef inline void set_saved(Block *block, int unit, bint is_saved) noexcept nogil:
    drop_unit(&block.saved, unit)
    add_unit(&block.saved, unit if is_saved else NONE)


cdef int merge_moves(Context ctx, int32_t number, int stand_in) except -1 nogil:
    cdef const Block *block = &ctx.graph.blocks[number]
    cdef const Instruction *move
    cdef int position
    for position in range(block.count - 1, -1, -1):
        move = instruction_in(ctx.graph, block, position)
        if move.flags & p.REWRITTEN and names(move, stand_in):
            if moved_register(ctx.graph, move) != NONE:
                if not merge_copy(ctx, number, position, False):
                    merge_copy(ctx, number, position, True)
    return 0


cdef int close_gap(Context ctx, Wrapping *wrapping) except -1 nogil:
    """A mask has no room for a gap, so the slots under that of a dropped save move up."""
    cdef Zones *zones = &wrapping.zones
    cdef const Instruction *save = &ctx.graph.program.instructions[zones.save]
    cdef int32_t index, block, gap = save.frame_offset
    cdef int unit
    cdef ZonePart part
    for unit in range(zones.unit - 1, -1, -1):
        if not wrapping.notes.saved >> unit & 1:
            continue
        if not find_zone(ctx.graph, zones, unit) or not may_drop(zones):
            return False
        gap -= ctx.graph.target.bits // 8
        if ctx.graph.program.instructions[zones.save].frame_offset != gap:
            return False
        for index in range(zones.count):
            part = zones.parts[index]
            block = zones.function.first_block + index
            if not (shift_up(ctx, block, part.save) and shift_up(ctx, block, part.restore)):
                return False
            set_saved(ctx.editor.fields(block), unit, zones.marks[part.exit])
    return True


cdef int shift_up(Context ctx, int32_t block, int32_t old) except -1 nogil:
    """Put a new access in its place, so that its unwind rules are made afresh."""
    if old == NONE:
        return True
    cdef int32_t new = twin_of(ctx, old, ctx.graph.program.instructions[old].statement)
    cdef Instruction *access = &ctx.graph.program.instructions[new]
    cdef const t.Row *row = &ctx.graph.target.rows[access.row]
    access.frame_offset += row.access_bytes
    if not add_to_constant(
        ctx.graph.target, access, access.operand[row.base], row.access_bytes, False
    ):
        return False
    cdef int position = position_in(&ctx.graph.blocks[block], old)
    take(ctx, block, old)
    put(ctx, block, position, new)
    return True

"""Where each saved register is in its slot; see save_zones.pxd."""

from libc.stdlib cimport free
from libc.string cimport memset

from pysched.base.registers cimport NONE, common, has, no_registers, unite
from pysched.base.storage cimport reserve
from pysched.flow cimport graph as g
from pysched.flow.frames cimport saved_or_restored, sets_frame_pointer
from pysched.flow.graph cimport Block, instruction_in
from pysched.passes.frame.slots cimport is_full_width, map_slots, uses_whole_slot
from pysched.program cimport program as p
from pysched.program.program cimport Instruction
from pysched.tables cimport target as t


cdef int open_zones(Graph graph, const Function *function, Zones *zones) except -1 nogil:
    """Return whether the function has saves that may change. Call `close_zones` in any case."""
    cdef int32_t room = 0
    zones.function, zones.count = function, function.end_block - function.first_block
    zones.parts, zones.marks = NULL, NULL
    if function.is_entangled or not has_private_saves(graph, function):
        return False
    reserve(&zones.parts, &room, zones.count, sizeof(ZonePart))
    room = 0
    reserve(&zones.marks, &room, 2 * zones.count + 1, 1)
    survey_blocks(graph, zones)
    return find_bundles(graph, zones)


cdef void close_zones(Zones *zones) noexcept nogil:
    free(zones.parts)
    free(zones.marks)


cdef bint has_private_saves(Graph graph, const Function *function) noexcept nogil:
    cdef const Instruction *access
    cdef int32_t index, position
    for index in range(function.first_block, function.end_block):
        for position in range(graph.blocks[index].count):
            access = instruction_in(graph, &graph.blocks[index], position)
            if access.flags & p.SAVES and access.region >= p.SHARED_FRAME:
                if access.region == p.PRIVATE_FRAME or not function.follows_abi:
                    return access.region == p.PRIVATE_FRAME
    return False


cdef bint find_bundles(Graph graph, Zones *zones) noexcept nogil:
    """Each has the number of one of its ends: twice a block, plus 1 for that block's exit."""
    cdef const Block *blocks = graph.blocks + zones.function.first_block
    cdef int32_t index, way, tables = NONE
    for index in range(zones.count):
        zones.parts[index].entry, zones.parts[index].exit = 2 * index, 2 * index + 1
    for index in range(zones.count):
        if not blocks[index].flags & g.REACHED:
            continue
        if index and blocks[index].flags & (g.ENTRY_POINT | g.TABLE_TARGET) == g.ENTRY_POINT:
            return False
        for way in range(2):
            if blocks[index].successor[way] != NONE:
                if not 0 <= blocks[index].successor[way] - zones.function.first_block < zones.count:
                    return False
                join(
                    zones, 2 * index + 1,
                    2 * (blocks[index].successor[way] - zones.function.first_block),
                )
        if index and blocks[index].flags & g.TABLE_TARGET:
            tables = join(zones, 2 * index, tables)
        if is_switch(graph, &blocks[index]):
            tables = join(zones, 2 * index + 1, tables)
    for index in range(2 * zones.count):
        link_of(zones, index)[0] = root_of(zones, index)
    return True


cdef inline bint is_switch(Graph graph, const Block *block) noexcept nogil:
    return block.flags & g.INDIRECT_EXIT and graph.functions[block.function].has_tables


cdef inline int32_t *link_of(Zones *zones, int32_t end) noexcept nogil:
    return &zones.parts[end >> 1].exit if end & 1 else &zones.parts[end >> 1].entry


cdef int32_t root_of(Zones *zones, int32_t end) noexcept nogil:
    while link_of(zones, end)[0] != end:
        link_of(zones, end)[0] = link_of(zones, link_of(zones, end)[0])[0]
        end = link_of(zones, end)[0]
    return end


cdef int32_t join(Zones *zones, int32_t end, int32_t other) noexcept nogil:
    if other != NONE:
        link_of(zones, root_of(zones, end))[0] = root_of(zones, other)
    return end


cdef void survey_blocks(Graph graph, Zones *zones) noexcept nogil:
    """Call this again after a change."""
    cdef const Block *block
    cdef const Instruction *instruction
    cdef ZonePart *part
    cdef int32_t index, position
    map_slots(graph, zones.function, &zones.slots)
    zones.saved, zones.has_frame_pointer = no_registers(), False
    for index in range(zones.count):
        block, part = &graph.blocks[zones.function.first_block + index], &zones.parts[index]
        part.named = part.moved = no_registers()
        part.is_bound = block.flags & g.CALL_EXIT != 0 or is_switch(graph, block) or (
            index > 0 and block.flags & (g.TABLE_TARGET | g.FENCED) != 0
        )
        part.moves_stack = False
        for position in range(block.count):
            instruction = instruction_in(graph, block, position)
            part.named = unite(part.named, unite(instruction.uses, instruction.defs))
            part.is_bound |= instruction.flags & (t.PINNED | t.BARRIER | p.HIDES_CALL) != 0
            if instruction.flags & p.SAVES:
                part.moved = unite(part.moved, saved_or_restored(graph, instruction))
                part.moves_stack |= moves_stack(graph, instruction)
                zones.has_frame_pointer |= sets_frame_pointer(graph, instruction)
        zones.saved = unite(zones.saved, common(part.moved, graph.general))


cdef inline bint moves_stack(Graph graph, const Instruction *instruction) noexcept nogil:
    return has(&instruction.defs, graph.target.abi.stack_pointer) and not instruction.keeps_stack


cdef bint find_zone(Graph graph, Zones *zones, int unit) noexcept nogil:
    """Fail unless one save leads to restores on all ways out, with no write outside the zone."""
    cdef int32_t index
    zones.unit, zones.save, zones.restore = unit, NONE, NONE
    zones.is_written = zones.is_bound = zones.moves_stack = False
    zones.is_portable = True
    for index in range(zones.count):
        if not find_ends(graph, zones, index):
            return False
    if zones.save == NONE or zones.restore == NONE:
        return False
    flood(graph, zones)
    for index in range(zones.count):
        if not check_part(graph, zones, index):
            return False
    zones.is_portable &= not zones.moves_stack
    return not zones.marks[zones.parts[0].entry]


cdef bint find_ends(Graph graph, Zones *zones, int32_t index) noexcept nogil:
    cdef const Block *block = &graph.blocks[zones.function.first_block + index]
    cdef ZonePart *part = &zones.parts[index]
    cdef const Instruction *access
    cdef const Instruction *model
    cdef RegisterSet units
    cdef int position
    part.start, part.end, part.save, part.restore = 0, block.count, NONE, NONE
    for position in range(block.count if has(&part.moved, zones.unit) else 0):
        access = instruction_in(graph, block, position)
        units = saved_or_restored(graph, access)
        if not has(&units, zones.unit):
            continue
        if part.restore != NONE or not uses_whole_slot(graph, &zones.slots, access):
            return False
        if access.flags & (t.PINNED | p.FIXED_OPERANDS | p.ANCHORED | p.STAYS_IN_BLOCK):
            return False
        if not is_full_width(graph, access) or not block.flags & g.REACHED:
            return False
        if max(zones.save, zones.restore) != NONE:
            model = &graph.program.instructions[max(zones.save, zones.restore)]
            if model.frame_offset != access.frame_offset:
                return False
        zones.is_portable &= (
            access.operand[graph.target.rows[access.row].base] == graph.target.abi.stack_pointer
        )
        if access.flags & t.LOADS:
            part.end = position
            zones.restore = part.restore = block.entries[position].instruction
        elif zones.save == NONE and block.depth == 0:
            part.start = position + 1
            zones.save = part.save = block.entries[position].instruction
        else:
            return False
    return True


cdef void flood(Graph graph, Zones *zones) noexcept nogil:
    cdef const ZonePart *part
    cdef int32_t index, number, first = zones.function.first_block
    cdef bint changed = True
    memset(zones.marks, 0, 2 * zones.count)
    while changed:
        changed = False
        for index in range(zones.count):
            number = graph.ordered[first + index]
            part = &zones.parts[number - first]
            if part.restore == NONE and not zones.marks[part.exit]:
                if part.save != NONE or zones.marks[part.entry]:
                    zones.marks[part.exit], changed = IN_ZONE, True


cdef bint check_part(Graph graph, Zones *zones, int32_t index) noexcept nogil:
    cdef const Block *block = &graph.blocks[zones.function.first_block + index]
    cdef ZonePart *part = &zones.parts[index]
    cdef const Instruction *instruction
    cdef bint enters = zones.marks[part.entry], leaves = zones.marks[part.exit], is_held
    cdef int position
    part.is_held = enters or part.save != NONE
    if not block.flags & g.REACHED:
        return True
    if (enters and part.save != NONE) or (part.restore != NONE and not part.is_held):
        return False
    if leaves != (part.is_held and part.restore == NONE):
        return False
    if leaves and block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF) and not block.flags & g.CALL_EXIT:
        if not is_switch(graph, block) or block.stack_offset in (0, g.UNKNOWN_OFFSET):
            return False
    if part.is_bound and not (part.is_held or zones.function.follows_abi):
        return False  # a callee may read the slot
    zones.is_bound |= part.is_held and part.is_bound
    if not (has(&part.named, zones.unit) or part.moves_stack):
        return True
    for position in range(block.count):
        instruction = instruction_in(graph, block, position)
        is_held = part.is_held and part.start <= position < part.end
        zones.moves_stack |= is_held and moves_stack(graph, instruction)
        if has(&instruction.defs, zones.unit):
            if not is_held and block.entries[position].instruction != part.restore:
                return False
            zones.is_written |= is_held
    return True

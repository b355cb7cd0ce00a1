"""Where an instruction may move to, and what it may cross on the way; see motion.pxd."""

from libc.stdint cimport int64_t

from pysched._core cimport INDEPENDENT, effect_order, increment_of, shift_offset
from pysched.base.registers cimport (
    NONE, add_unit, count_trailing_zeros, has, is_empty, no_registers, overlap, unite, within,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport following_edge, instruction_in, is_sealed, share_of
from pysched.flow.liveness cimport stable_across
from pysched.program cimport program as p
from pysched.tables cimport target as t


cdef enum:
    LONGEST_CROSSED = 48  # instructions in a block that is passed over
    MOST_WAYS_IN = 4
    LONGEST_GAMBLE = 16   # cycles of work that may be started in vain

cdef float LEAST_SHARE = 0.08


cdef void find_region(Graph graph, int32_t head, Region *region) noexcept nogil:
    cdef int32_t way, done = NONE
    cdef const Block *block = &graph.blocks[head]
    region.head, region.count = head, 0
    while done < region.count:
        if done != NONE:
            block = &graph.blocks[region.members[done].block]
        if done == NONE or (
            block.count <= LONGEST_CROSSED and region.members[done].share >= LEAST_SHARE
            and not (block.flags | graph.blocks[head].flags) & g.CALL_EXIT
        ):
            for way in range(2):
                admit(graph, region, block.successor[way])
        done += 1


cdef inline int member_of(const Region *region, int32_t block) noexcept nogil:
    cdef int index
    for index in range(region.count):
        if region.members[index].block == block:
            return index
    return NONE


cdef void admit(Graph graph, Region *region, int32_t number) noexcept nogil:
    """Add a block if every way into it comes from the head or a member."""
    if number == NONE or number == region.head or region.count == MOST_MEMBERS:
        return
    cdef const Block *block = &graph.blocks[number]
    cdef const Block *source
    cdef Member member = Member(number, 0, 0)
    cdef int32_t index, edge = block.first_edge
    if (
        is_sealed(block) or block.predecessor_count > MOST_WAYS_IN
        or member_of(region, number) != NONE
    ):
        return
    while edge != NONE:
        source, index = &graph.blocks[edge >> 1], member_of(region, edge >> 1)
        if edge >> 1 == region.head:
            member.share += share_of(source, edge & 1)
        elif index == NONE or source.flags & g.CALL_EXIT or source.count > LONGEST_CROSSED:
            return
        else:
            member.between |= region.members[index].between | 1 << index
            member.share += region.members[index].share * share_of(source, edge & 1)
        edge = following_edge(graph, edge)
    region.members[region.count] = member
    region.count += 1


cdef Crossing crossing_to(Graph graph, const Region *region, int member) noexcept nogil:
    cdef Crossing crossing = Crossing(no_registers(), no_registers(), no_registers(), 0, True)
    cdef uint32_t rest = region.members[member].between
    cdef const Block *block
    cdef const Instruction *instruction
    cdef int index
    note_exits(graph, region, member, &graph.blocks[region.head], &crossing)
    while rest:
        block = &graph.blocks[region.members[count_trailing_zeros(rest)].block]
        rest &= rest - 1
        note_exits(graph, region, member, block, &crossing)
        for index in range(block.count):
            instruction = instruction_in(graph, block, index)
            crossing.uses = unite(crossing.uses, instruction.uses)
            crossing.defs = unite(crossing.defs, instruction.defs)
            crossing.flags |= instruction.flags
    return crossing


cdef void note_exits(
    Graph graph, const Region *region, int member, const Block *block, Crossing *crossing
) noexcept nogil:
    cdef uint32_t on_the_way = region.members[member].between | 1 << member
    cdef int way, index
    crossing.live_aside = unite(crossing.live_aside, block.exit_reads)
    if block.flags & (g.UNKNOWN_EXIT | g.FALLS_OFF):  # a call may not return
        crossing.is_certain = False
    for way in range(2):
        index = member_of(region, block.successor[way])
        if block.successor[way] != NONE and (index == NONE or not on_the_way >> index & 1):
            crossing.is_certain = False
            crossing.live_aside = unite(
                crossing.live_aside, graph.blocks[block.successor[way]].live_in
            )


cdef bint may_leave_block(const Instruction *instruction) noexcept nogil:
    return not instruction.flags & (t.JUMPS | t.PINNED | p.STAYS_IN_BLOCK | p.SAVES)


cdef bint may_cross(
    Graph graph, const Region *region, int member, const Crossing *crossing,
    const Instruction *instruction,
) noexcept nogil:
    """Whether the way allows it, in either direction. What it writes is the caller's concern."""
    cdef const Block *block = &graph.blocks[region.head]
    cdef g.MemoryModel memory = graph.functions[block.function].memory
    cdef uint32_t rest = region.members[member].between
    cdef const Instruction *other
    cdef int index
    if crossing.flags & t.PINNED or overlap(instruction.uses, crossing.defs):
        return False
    if not crossing.is_certain and not is_harmless(graph, block, instruction):
        return False
    if block.flags & g.CALL_EXIT:
        return may_cross_call(graph, block, instruction)
    cdef bint waits = graph.target.rows[instruction.row].ends != 0
    cdef bint accesses = instruction.flags & (t.LOADS | t.STORES | t.TRAPS) != 0
    while rest and (accesses or waits or instruction.closes):
        block = &graph.blocks[region.members[count_trailing_zeros(rest)].block]
        rest &= rest - 1
        for index in range(block.count):
            other = instruction_in(graph, block, index)
            if effect_order(graph.target, memory, other, instruction) != INDEPENDENT or (
                waits and effect_order(graph.target, memory, instruction, other) != INDEPENDENT
            ):
                return False
    return True


cdef bint may_pass_readers(
    Graph graph, const Crossing *crossing, const Instruction *instruction
) noexcept nogil:
    """Whether it is an increment whose register is read on a way that no path leaves."""
    cdef int64_t step
    cdef int unit = increment_of(graph.target, instruction, &step)
    return unit != NONE and crossing.is_certain and has(&crossing.uses, unit)


cdef int shift_readers(
    Editor editor, const Region *region, int member, const Instruction *increment
) except -1 nogil:
    """Make those on the way allow for its coming first. After False, the caller undoes this."""
    cdef int64_t step
    cdef int index, unit = increment_of(editor.target, increment, &step)
    cdef uint32_t rest = region.members[member].between
    cdef const Block *block
    while rest:
        block = &editor.graph.blocks[region.members[count_trailing_zeros(rest)].block]
        rest &= rest - 1
        for index in range(block.count):
            if has(&instruction_in(editor.graph, block, index).uses, unit) and not shift_offset(
                editor.target, editor.instruction(block.entries[index].instruction), unit, -step
            ):
                return False
    return True


cdef bint is_harmless(
    Graph graph, const Block *block, const Instruction *instruction
) noexcept nogil:
    """Whether only its result shows that it ran, at the end of `block`."""
    if instruction.flags & (t.STORES | t.TRAPS | t.RAISES_FLAGS):
        return False
    if graph.target.costs.timings[instruction.timing].duration > LONGEST_GAMBLE:
        return False
    if not instruction.flags & t.LOADS or instruction.region == p.READ_ONLY_MEMORY:
        return True
    cdef bint is_ordered = graph.functions[block.function].memory == g.ORDERED_MEMORY
    return (
        instruction.region >= (p.PRIVATE_FRAME if is_ordered else p.SHARED_FRAME)
        and block.stack_offset != g.UNKNOWN_OFFSET
        and instruction.frame_offset >= block.stack_offset
    )


cdef bint may_cross_call(
    Graph graph, const Block *call, const Instruction *instruction
) noexcept nogil:
    cdef RegisterSet stable = stable_across(graph, call)
    if (
        is_empty(instruction.defs)
        or instruction.flags & (t.LOADS | t.STORES | t.TRAPS | t.RAISES_FLAGS)
    ):
        return False
    if not within(instruction.defs, stable):
        return False
    add_unit(&stable, graph.target.abi.stack_pointer)
    return within(instruction.uses, stable)

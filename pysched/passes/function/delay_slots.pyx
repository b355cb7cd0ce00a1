"""Delay slots and hazard nops: taking fillers out, filling slots, and padding what is left."""

cimport cython

from pysched._core cimport INDEPENDENT, dependence
from pysched.base.registers cimport NONE, overlap
from pysched.flow cimport graph as g
from pysched.flow.graph cimport (
    LEFT_ALONE, NEXT, TAKEN, VERBATIM, has_empty_slot, instruction_in, jump_index,
)
from pysched.flow.hazards cimport HazardWalk
from pysched.flow.inline_assembly cimport drop_padding
from pysched.flow.liveness cimport live_aside
from pysched.flow.pinning cimport is_hinted
from pysched.flow.transfers cimport Place
from pysched.passes.context.branches cimport aim, is_plain_jump, new_label
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.passes.context.motion cimport is_harmless
from pysched.program cimport program as p
from pysched.program.program cimport ANCHORED, DROPPED, IS_NOP, Instruction, is_raw_word
from pysched.tables cimport target as t
from pysched.tables.target cimport BARRIER, JUMPS, NO_SLOT, PINNED, RESUMES, UNKNOWN_ROW
from pysched.timing.step cimport exit_gap, hazard_gap

# Telling filler nops, which may go, from those that may be there for timing or patching.

cdef int find_fillers(Graph graph) except -1:
    """Flag the nops that only cover a hazard as DROPPED. Those in delay slots are already."""
    cdef FillerWalk walk = FillerWalk(graph, False)
    walk.margin = 1  # to see what the nops lead up to
    with nogil:
        walk.run()
    drop_padding(graph)
    return 0


@cython.final
cdef class FillerWalk(HazardWalk):
    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil:
        cdef int rule
        # Where a rule makes an exception, a nop before the reader still only fills a delay slot.
        cdef bint reads = distance == 1 and self.first.flags & t.LOADS and (
            overlap(self.first.defs, second.uses)
        )
        if reads or hazard_gap(self.graph.target, self.first, second, &rule) == distance:
            self.drop_path(distance)
        return 0

    cdef int leave(self, int32_t block, int distance) except -1 nogil:
        cdef int rule
        if exit_gap(self.graph.target, self.first, &rule) == distance:
            self.drop_path(distance)
        return 0

    cdef void drop_path(self, int distance) noexcept nogil:
        cdef int index
        for index in range(distance):
            if self.path[index] != NULL:
                self.drop(self.path[index])

    cdef void drop(self, Instruction *nop) noexcept nogil:
        if nop.flags & (IS_NOP | PINNED | ANCHORED) == IS_NOP:
            nop.flags |= DROPPED


cdef int drop_fillers(Context ctx, int32_t index) except -1 nogil:
    cdef Block *block = &ctx.graph.blocks[index]
    ctx.cost.count(block, -1)
    if strip(ctx.graph, block):
        return ctx.cost.refresh(index)
    ctx.cost.count(block, 1)
    return 0


cdef bint strip(Graph graph, Block *block) noexcept nogil:
    """Take the fillers out and pin the other nops. Return whether any went."""
    cdef int32_t index, kept = 0, jump = jump_index(block)
    cdef Instruction *instruction
    cdef bint changed = False
    cdef int freedom = graph.functions[block.function].freedom
    for index in range(block.count):
        instruction = instruction_in(graph, block, index)
        if freedom == VERBATIM or (freedom == LEFT_ALONE and index < jump):
            instruction.flags &= ~DROPPED
        if instruction.flags & DROPPED:
            changed = True
            continue
        instruction.flags |= PINNED if instruction.flags & IS_NOP else 0
        block.entries[kept] = block.entries[index]
        kept += 1
    block.count = kept
    return changed


# Filling a delay slot with a copy of its target's first instruction, and jumping past that.
#
# This is the last change to a function: a jump into the middle of a block is nothing that other
# passes expect.

cdef enum:
    SEARCHED = 8


cdef bint can_fill_from_target(Context ctx, const Block *block) noexcept nogil:
    if not has_empty_slot(ctx.graph, block) or not is_plain_jump(ctx.graph, block):
        return False
    cdef const Block *goal = &ctx.graph.blocks[block.successor[TAKEN]]
    return (
        goal.count > 0 and not goal.flags & g.FENCED
        and may_run_early(ctx, block, instruction_in(ctx.graph, goal, 0))
    )


cdef int fill_from_target(Context ctx, int32_t index) except -1 nogil:
    cdef Block *block = &ctx.graph.blocks[index]
    if not has_empty_slot(ctx.graph, block) or not is_plain_jump(ctx.graph, block):
        return False
    cdef Block *goal = &ctx.graph.blocks[block.successor[TAKEN]]
    ctx.editor.commit()
    ctx.editor.make_room(1)
    if not can_fill_from_target(ctx, block) and not bring_forward(ctx, block):
        return False
    cdef Mark mark = mark_of(ctx.editor)
    cdef int32_t cycles = block.cycles, size = block.bytes + block.edge_nops[NEXT]
    cdef float stall = block.stall[NEXT]
    ctx.cost.take_out(index)
    ctx.graph.insert(block, block.count, ctx.editor.copy(goal.entries[0].instruction))
    block.skips_first = True
    ctx.cost.refresh(index)
    if block.cycles > cycles or block.stall[NEXT] > stall or block.is_illegal or (
        block.bytes + block.edge_nops[NEXT] + block.edge_nops[TAKEN] > size
    ):
        ctx.editor.undo(mark)
        return False
    if goal.skip_label == NONE:
        goal.skip_label = new_label(ctx.editor)
        goal.flags |= g.SKIPPED_INTO
    aim(ctx.editor, block.jump, goal.skip_label)
    return True


cdef int bring_forward(Context ctx, const Block *block) except -1 nogil:
    """Put first in the target an instruction that may run early, if that costs nothing."""
    cdef int32_t index, number, target = block.successor[TAKEN]
    cdef Block *goal = &ctx.graph.blocks[target]
    cdef Mark mark = mark_of(ctx.editor)
    if goal.flags & (g.FENCED | g.SKIPPED_INTO):
        return False
    for index in range(1, min(goal.count - goal.skips_first, <int>SEARCHED)):
        if (
            may_run_early(ctx, block, instruction_in(ctx.graph, goal, index))
            and is_independent(ctx.graph, goal, index)
        ):
            number = goal.entries[index].instruction
            ctx.graph.remove(ctx.cost.take_out(target), index)
            ctx.graph.insert(goal, 0, number)
            ctx.cost.refresh(target)
            if (
                ctx.editor.totals.cost <= mark.totals.cost + 1e-7
                and can_fill_from_target(ctx, block)
            ):
                return True
            ctx.editor.undo(mark)
    return False


cdef bint is_independent(Graph graph, const Block *block, int index) noexcept nogil:
    cdef int earlier
    for earlier in range(index):
        if dependence(
            graph.target, graph.functions[block.function].memory,
            instruction_in(graph, block, earlier), instruction_in(graph, block, index),
        ) != INDEPENDENT:
            return False
    return True


cdef bint may_run_early(
    Context ctx, const Block *block, const Instruction *first
) noexcept nogil:
    # A second copy of one half of an address would break the pairs that loaders need.
    if first.flags & (t.NO_SLOT | t.PINNED | p.STAYS_IN_BLOCK) or first.reference != NONE:
        return False
    if block.successor[NEXT] == NONE and not block.flags & g.FALLS_OFF:
        return True
    if first.flags & p.SAVES or overlap(first.defs, live_aside(ctx.graph, block, TAKEN)):
        return False
    return is_harmless(ctx.graph, block, first)


# The last pass: padding every hazard on every path. It trusts no earlier pass's nops.

cdef enum:
    MOST_ROUNDS = 16


cdef int close_hazards(Graph graph) except -1:
    """What cannot be closed is left for `find_hazards` to report."""
    cdef Padder padder = Padder(graph, True)
    cdef Block *block
    cdef int32_t index, position
    with nogil:
        for index in range(graph.block_count):
            block = &graph.blocks[index]
            block.lead_nops = 0  # alignment may come out otherwise now
            if graph.functions[block.function].freedom == VERBATIM:
                block.lead_nops = block.written[0].padding if block.written_count else 0
                block.entries = block.written
                continue
            for position in range(block.count):
                block.entries[position].padding = 0
            clear_unsafe_slot(graph, block)
        for _ in range(MOST_ROUNDS):
            padder.may_have_missed = False
            padder.run()
            if not padder.may_have_missed:
                break
    return 0


cdef void clear_unsafe_slot(Graph graph, Block *block) noexcept nogil:
    """No nop fits between a jump and its slot, or between the slot and unknown code."""
    cdef int rule, index = jump_index(block)
    if index + 2 != block.count or block.skips_first or is_hinted(graph, block.jump):
        return
    cdef Instruction jump = instruction_in(graph, block, index)[0]
    cdef Instruction slot = instruction_in(graph, block, index + 1)[0]
    if not (
        slot.flags & NO_SLOT or hazard_gap(graph.target, &jump, &slot, &rule)
        or (block.flags & g.UNKNOWN_EXIT and exit_gap(graph.target, &slot, &rule))
    ):
        return
    # A jump has no effect that a barrier could see, apart from its registers.
    jump.flags &= ~PINNED
    slot.flags &= ~PINNED
    if (
        not slot.flags & (JUMPS | RESUMES)
        and dependence(graph.target, g.ORDERED_MEMORY, &jump, &slot) == INDEPENDENT
    ):
        block.entries[index], block.entries[index + 1] = (
            block.entries[index + 1], block.entries[index]
        )


cdef bint may_be_data(Graph graph, const Instruction *word) noexcept nogil:
    return word.flags & BARRIER and is_raw_word(&graph.program.statements[word.statement])


cdef bint follows_data(Graph graph, const Instruction *unknown) noexcept nogil:
    """Then both may be parts of one table, and no nop goes between them as a mere precaution."""
    cdef int32_t index = unknown.statement - 1
    while index > 0 and graph.instruction_at[index] == NONE:
        index -= 1
    return index >= 0 and graph.instruction_at[index] != NONE and may_be_data(
        graph, &graph.program.instructions[graph.instruction_at[index]]
    )


@cython.final
cdef class Padder(HazardWalk):
    cdef bint may_have_missed  # the walk passes over a block that a path it has padded came to

    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil:
        cdef int rule
        cdef int nops = hazard_gap(self.graph.target, self.first, second, &rule) - distance
        if nops <= 0:
            return 0
        if second.row != UNKNOWN_ROW or not follows_data(self.graph, second):
            return self.pad(place, nops)
        return 0 if may_be_data(self.graph, self.first) else self.pad_after_cause(nops)

    cdef int leave(self, int32_t block, int distance) except -1 nogil:
        cdef int rule
        cdef int nops = exit_gap(self.graph.target, self.first, &rule) - distance
        return self.pad(Place(block, self.graph.blocks[block].count), nops) if nops > 0 else 0

    cdef int pad(self, Place place, int nops) noexcept nogil:
        cdef Block *source = NULL if self.arrival < 0 else &self.graph.blocks[self.arrival >> 1]
        self.may_have_missed |= self.arrival != NONE
        # Before the label, the other ways into the block do not pay for them.
        if source != NULL and self.arrival & 1 == NEXT and self.may_pad(source):
            source.tail_padding += nops
            return nops
        if self.arrival == NONE:
            return nops * self.pad_before(place, self.origin.index + 1, nops)
        return nops if self.pad_before(place, 0, nops) else self.pad_after_cause(nops)

    cdef int pad_after_cause(self, int nops) noexcept nogil:
        cdef int index = self.origin.index + 1
        return nops * self.pad_before(Place(self.origin.block, index), index, nops)

    cdef bint pad_before(self, Place place, int earliest, int nops) noexcept nogil:
        cdef Block *block = &self.graph.blocks[place.block]
        place.index = min(place.index, jump_index(block))
        if place.index < earliest or not self.may_pad(block):
            return False
        if place.index == block.count:
            block.tail_padding += nops
        else:
            block.entries[place.index].padding += nops
        return True

    cdef inline bint may_pad(self, const Block *block) noexcept nogil:
        return g.has_place(block) and self.graph.functions[block.function].freedom != VERBATIM

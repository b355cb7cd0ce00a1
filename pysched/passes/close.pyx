"""The last pass: padding every hazard on every path. It trusts no earlier pass's nops."""

cimport cython
from libc.stdint cimport int32_t

from pysched._core cimport INDEPENDENT, dependence
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, VERBATIM, Block, instruction_in, jump_index
from pysched.flow.hazards cimport HazardWalk
from pysched.flow.transfers cimport Place
from pysched.program.program cimport Instruction, is_raw_word
from pysched.tables.registers cimport NONE
from pysched.tables.target cimport BARRIER, JUMPS, NO_SLOT, PINNED, RESUMES, UNKNOWN_ROW
from pysched.timing.step cimport exit_gap, hazard_gap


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
    if index + 2 != block.count or block.skips_first:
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

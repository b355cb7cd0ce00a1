"""Telling filler nops, which may go, from those that may be there for timing or patching."""

cimport cython
from libc.stdint cimport int32_t

from pysched.flow.graph cimport LEFT_ALONE, VERBATIM, Block, instruction_in, jump_index
from pysched.flow.hazards cimport HazardWalk, Place
from pysched.program.program cimport ANCHORED, DROPPED, IS_NOP, Instruction
from pysched.tables.registers cimport overlap
from pysched.tables.target cimport PINNED
from pysched.timing.step cimport exit_gap, hazard_gap


cdef int find_fillers(Graph graph) except -1:
    """Flag the nops that only cover a hazard as DROPPED. Those in delay slots are already."""
    cdef FillerWalk walk = FillerWalk(graph, False)
    walk.margin = 1  # to see what the nops lead up to
    with nogil:
        walk.run()
    return 0


@cython.final
cdef class FillerWalk(HazardWalk):
    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil:
        cdef int rule
        # Where a rule makes an exception, a nop before the reader still only fills a delay slot.
        cdef bint reads = distance == 1 and overlap(self.first.defs, second.uses)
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


cdef int drop_fillers(CostModel cost, const Function *function) except -1 nogil:
    cdef int32_t index
    cdef Block *block
    for index in range(function.first_block, function.end_block):
        block = &cost.graph.blocks[index]
        cost.count(block, -1)
        if strip(cost.graph, block):
            cost.refresh(index)
        else:
            cost.count(block, 1)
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

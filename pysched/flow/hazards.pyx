"""Following each hazard along control flow."""

cimport cython
from libc.string cimport memset

from pysched.base.registers cimport NONE
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, Placement, has_empty_slot, instruction_in
from pysched.flow.transfers cimport destination, next_of
from pysched.program cimport program as p
from pysched.program.program cimport parts_of, word_count
from pysched.tables cimport target as t
from pysched.timing.step cimport exit_gap, hazard_gap, reach_of


cdef class HazardWalk:
    def __init__(self, Graph graph, bint is_strict):
        self.graph = graph
        self.is_strict = is_strict
        self.visits = <int32_t *>graph.arena.take(2 * graph.block_count * sizeof(int32_t))

    cdef int run(self) except -1 nogil:
        cdef int32_t block, index
        for block in range(self.graph.block_count if self.graph.target.costs.hazard_count else 0):
            for index in range(self.graph.blocks[block].count):
                if instruction_in(self.graph, &self.graph.blocks[block], index).opens:
                    start_from(self, Place(block, index))
        return 0

    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil:
        """Visit an instruction `distance` after `first`. Return the nops put before it."""
        return 0

    cdef int leave(self, int32_t block, int distance) except -1 nogil:
        """Visit the end of `block`, from which unknown code runs. Return the nops put before."""
        return 0


cdef int start_from(HazardWalk walk, Place place) except -1 nogil:
    cdef const Instruction *whole = instruction_in(
        walk.graph, &walk.graph.blocks[place.block], place.index
    )
    cdef const Instruction *parts = whole if walk.is_strict else parts_of(walk.graph.program, whole)
    cdef int part, count = 1 if walk.is_strict else word_count(whole)
    for part in range(count):
        if parts[part].opens:
            walk.first, walk.origin, walk.arrival = &parts[part], place, NONE
            walk.reach = reach_of(walk.graph.target, walk.first) + walk.margin
            walk.walk += 1
            advance(walk, Place(place.block, place.index + 1), pass_over(walk, 0, count - part - 1))
    return 0


cdef inline int pass_over(HazardWalk walk, int distance, int words) noexcept nogil:
    cdef int end = min(distance + words, walk.reach)
    if end > distance:
        memset(&walk.path[distance], 0, (end - distance) * sizeof(void *))
    return distance + words


cdef int advance(HazardWalk walk, Place place, int distance) except -1 nogil:
    cdef Block *block = &walk.graph.blocks[place.block]
    cdef Instruction *whole
    cdef const Instruction *parts
    cdef int part
    while place.index < block.count:
        if place.index or not block.lead_nops:
            distance = pass_over(walk, distance, block.entries[place.index].padding)
        whole = instruction_in(walk.graph, block, place.index)
        parts = whole if walk.is_strict else parts_of(walk.graph.program, whole)
        for part in range(1 if walk.is_strict else word_count(whole)):
            if distance < walk.reach:
                distance = pass_over(walk, distance, walk.meet(place, &parts[part], distance))
            if (
                distance >= walk.reach
                or not walk.first.opens & ~walk.graph.target.rows[parts[part].row].ends
            ):
                return 0
            walk.path[distance] = whole
            distance += 1
        if whole.row == t.UNKNOWN_ROW:  # data has any size; if that is not known, maybe none
            distance = pass_over(walk, distance, words_in(walk.graph, whole) - 1)
        place.index += 1
    distance = pass_over(walk, distance, has_nop_in_slot(walk.graph, block))
    if distance >= walk.reach:
        return 0
    if block.flags & g.UNKNOWN_EXIT:
        follow_exit(walk, place.block, distance)
    elif block.successor[TAKEN] != NONE:
        enter(walk, 2 * place.block + TAKEN, block.successor[TAKEN], distance)
    if (
        not block.flags & g.CALL_EXIT
        or walk.graph.program.instructions[block.jump].flags & t.CONDITIONAL
    ):
        go_on(walk, 2 * place.block + NEXT, place.block, distance)
    return 0


cdef bint has_nop_in_slot(Graph graph, const Block *block) noexcept nogil:
    """The assembler may fill the slot with the last word of a macro, which is counted already."""
    if not has_empty_slot(graph, block):
        return False
    cdef const Instruction *before = instruction_in(graph, block, max(block.count - 2, 0))
    return not (
        before.part_count and block.count > 1
        and parts_of(graph.program, before)[before.part_count - 1].flags & p.SWAPPED
    )


cdef inline int words_in(Graph graph, const Instruction *unknown) noexcept nogil:
    return (unknown.size + graph.target.forms[0].size - 1) // graph.target.forms[0].size


cdef int go_on(HazardWalk walk, int32_t edge, int32_t block, int distance) except -1 nogil:
    """Run on from the end of `block` into the next one."""
    cdef int32_t goal = next_of(walk.graph, block)
    if goal == NONE:
        return 0
    cdef int nops = walk.graph.blocks[block].tail_padding + walk.graph.blocks[goal].lead_nops
    return enter(walk, edge, goal, pass_over(walk, distance, nops))


cdef int enter(HazardWalk walk, int32_t edge, int32_t block, int distance) except -1 nogil:
    cdef int32_t *visit = &walk.visits[2 * block]
    cdef bint skips = (
        edge >= 0 and edge & 1 == TAKEN and walk.graph.blocks[edge >> 1].skips_first
    )
    if not skips:
        # Padding may have gone on the earlier path alone, so a strict walk looks again.
        if (
            visit[0] == walk.walk and visit[1] <= distance
            and not (walk.is_strict and walk.reach < 8 and edge != BY_EXIT)
        ):
            return 0
        visit[0], visit[1] = walk.walk, distance
    walk.arrival = edge
    return advance(walk, Place(block, skips), distance) if distance < walk.reach else 0


cdef int follow_exit(HazardWalk walk, int32_t index, int distance) except -1 with gil:
    cdef Graph graph = walk.graph
    cdef const Block *block = &graph.blocks[index]
    cdef Place goal = destination(graph, index)
    cdef int32_t other
    cdef bint is_open = goal.block == NONE or graph.program.is_weak(
        graph.program.symbol_of(&graph.program.instructions[block.jump])
    )
    if walk.is_strict:
        distance = pass_over(walk, distance, walk.leave(index, distance))
    if distance >= walk.reach:
        return 0
    if walk.transfers is None:
        walk.transfers = Transfers(graph)
    if goal.index:
        walk.arrival = BY_EXIT
        advance(walk, goal, distance)
    elif goal.block != NONE:
        enter(walk, BY_EXIT, goal.block, distance)
    if block.flags & g.RETURN_EXIT:
        calls, is_open = walk.transfers.callers_of(index)
        for other in calls:
            go_on(walk, BY_EXIT, other, distance)
    if walk.transfers.may_go_to_taken(index):
        is_open = True
        for other in sorted(walk.transfers.taken):
            enter(walk, BY_EXIT, other, distance)
    return walk.leave(index, distance) if is_open and not walk.is_strict else 0


@cython.final
cdef class Finder(HazardWalk):
    cdef dict found

    cdef int meet(self, Place place, const Instruction *second, int distance) except -1 nogil:
        cdef int rule
        if second.row != t.UNKNOWN_ROW:
            if hazard_gap(self.graph.target, self.first, second, &rule) > distance:
                self.note(
                    self.graph.blocks[place.block].entries[place.index].instruction, rule, distance
                )
        return 0

    cdef int leave(self, int32_t block, int distance) except -1 nogil:
        cdef int rule
        if exit_gap(self.graph.target, self.first, &rule) > distance:
            self.note(-2 - self.graph.blocks[block].jump, rule, distance)
        return 0

    cdef int note(self, int32_t second, int rule, int distance) except -1 with gil:
        first = self.graph.blocks[self.origin.block].entries[self.origin.index].instruction
        self.found[first, second, rule] = min(
            distance, self.found.get((first, second, rule), distance)
        )
        return 0


def find_hazards(Graph graph):
    """Return `(first, second, rule, distance, leaves)` for each pair that is too close.

    If `leaves`, then `second` is the jump after which unknown code runs.
    """
    cdef Finder finder = Finder(graph, False)
    finder.found = {}
    with nogil:
        finder.run()
    return [
        (first, second if second >= 0 else -2 - second, rule, distance, second < 0)
        for (first, second, rule), distance in finder.found.items()
    ]


def misplaced_in_slots(Graph graph):
    """Return `(jump, instruction, kind)` for each delay slot that is not as it must be."""
    return graph.misplaced


def is_in_slot(Graph graph, int jump, int number):
    """Whether the instruction is in that jump's delay slot now."""
    cdef int index = graph.block_at[graph.program.instructions[jump].statement]
    cdef const Placement *entries = graph.blocks[index].entries
    index = graph.blocks[index].count - 1
    return index > 0 and (
        entries[index - 1].instruction == jump and entries[index].instruction == number
    )


def lacked_instructions(Graph graph):
    cdef int32_t index
    return [
        index for index in range(graph.program.instruction_count)
        if graph.program.instructions[index].flags & (t.LACKED | p.IS_COPY) == t.LACKED
    ]


def share_function(Graph graph, int one, int other):
    cdef const Instruction *instructions = graph.program.instructions
    return graph.function_of(instructions[one].statement) == graph.function_of(
        instructions[other].statement
    )


def is_reordered(Graph graph, int number):
    return graph.program.instructions[number].modes & t.REORDER_MODE != 0


def may_be_meant(Graph graph, int number):
    """Whether a person placed this instruction, in a mode where the assembler adds nothing."""
    cdef const Instruction *instruction = &graph.program.instructions[number]
    return (
        not instruction.modes & t.REORDER_MODE
        and (
            not graph.program.is_compiler_output
            or graph.program.statements[instruction.statement].is_inline
        )
    )

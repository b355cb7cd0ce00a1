"""The Context that passes share, and its list scheduling of one block."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from pysched.base.registers cimport NONE
from pysched.base.storage cimport reserve
from pysched.flow.graph cimport CALL_EXIT, Block, following_edge, has_empty_slot, instruction_in
from pysched.passes.context.cost cimport expected_cycles
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.passes.context.list_scheduler cimport (
    CHAIN_POLICIES, CHAIN_SHIFT, FOUND_FILLERS, HAD_CHOICE, MOST_FILLERS, ORDER_ONLY, list_schedule,
)
from pysched.program.program cimport IS_NOP, Instruction
from pysched.timing.step cimport forget


cdef enum:
    SLOT_CHOICES = 3
    PREDECESSORS_SEEN = 4
    REMEMBERED_ORDERS = 8

cdef struct Choice:
    int32_t slot
    uint32_t variant


@cython.final
cdef class Context:
    def __init__(self, Graph graph, int level):
        self.graph, self.level = graph, level
        self.editor = Editor(graph)
        self.cost = CostModel(self.editor)
        self.dag, self.loop = DependenceGraph(graph.target, graph.program), Loop(graph)
        self.unit_count = len(graph.target.catalog.unit_names)

    def figures(self, bint is_open=False):
        """Return the cycles of one call of each function, and the nops and bytes of all code.

        While it `is_open`, the nops that hazards on edges will need are not in the code yet.
        """
        cdef const Block *block
        cdef int32_t index, position, added = 0, nops = 0
        cdef long long size = 0
        cdef double cycles = 0
        with nogil:
            for index in range(self.graph.block_count):
                block = &self.graph.blocks[index]
                cycles += block.frequency * expected_cycles(block)
                added += block.tail_padding + has_empty_slot(self.graph, block)
                added += is_open * (block.edge_nops[0] + block.edge_nops[1])
                for position in range(block.count):
                    added += block.entries[position].padding
                    nops += instruction_in(self.graph, block, position).flags & IS_NOP != 0
                    size += instruction_in(self.graph, block, position).size
        return cycles, nops + added, size + added * self.cost.nop_bytes

    def has_short_jumps(self):
        cdef int32_t index
        for index in range(self.graph.block_count):
            if self.graph.blocks[index].jump != NONE:
                if self.graph.program.instructions[self.graph.blocks[index].jump].is_short_if_near:
                    return True
        return False

    def __dealloc__(self):
        free(self.original)
        free(self.kept)

    cdef int reschedule(self, int32_t index, int variants) except -1 nogil:
        """Reorder a block if that costs less, trying up to `variants` other priorities."""
        cdef const Block *block = &self.graph.blocks[index]
        cdef int32_t slots[SLOT_CHOICES + 1]
        cdef uint64_t seen[REMEMBERED_ORDERS]
        cdef int outcomes[SLOT_CHOICES + 1]  # of the first attempt with each slot
        cdef int attempt, outcome, slot_count, best_slot = 0, seen_count = 1
        cdef Choice choice, best
        cdef Mark mark
        if block.count < 2 or self.cost.waste(block) <= 0:
            return False
        self.dag.build(self.graph, block, self.level >= 2)
        if has_one_order(self.dag):
            return False
        reserve(&self.original, &self.original_room, block.count, sizeof(Placement))
        reserve(&self.kept, &self.kept_room, block.count, sizeof(int32_t))
        memcpy(self.original, block.entries, block.count * sizeof(Placement))
        slot_count = self.dag.slot_candidates(slots, SLOT_CHOICES)
        if not self.dag.needs_slot():
            slots[slot_count] = NONE
            slot_count += 1
        seen[0], best = 0, Choice(NONE, 0)
        cdef bint has_best = False
        # What a block leaves in flight for itself changes with each order that is adopted.
        cdef bint follows_itself = index in (block.successor[0], block.successor[1])
        cdef int policies = CHAIN_POLICIES - (block.count < MOST_FILLERS + 2 and not follows_itself)
        cdef int plain = slot_count * (policies if self.dag.shadows > 1 else 1)
        best.slot = slots[0]
        for attempt in range(plain + (variants if block.count > 3 else 0)):
            choice = Choice(slots[attempt % slot_count], attempt // slot_count << CHAIN_SHIFT)
            if attempt >= plain:
                choice = Choice(best.slot, best.variant >> CHAIN_SHIFT << CHAIN_SHIFT)
                choice.variant += attempt - plain + 1
                if not outcomes[best_slot] & HAD_CHOICE:
                    break
            elif attempt >= slot_count and not follows_itself:
                if not outcomes[attempt % slot_count] & FOUND_FILLERS:
                    continue
            outcome = arrange(self, block, choice)
            if attempt < slot_count:
                outcomes[attempt] = outcome
            if is_known(seen, &seen_count, fingerprint(self.dag)):
                continue
            mark = mark_of(self.editor)
            adopt(self, index)
            if not gained(self.editor, mark):
                self.editor.undo(mark)
                continue
            best, has_best = choice, True
            best_slot = attempt % slot_count if attempt < plain else best_slot
            memcpy(self.kept, self.dag.order, block.count * sizeof(int32_t))
            if self.cost.waste(block) <= 0:
                break
        if has_best and self.level >= 2:
            rewrite_offsets(self, block)
        return has_best


cdef inline bint has_one_order(DependenceGraph dag) noexcept nogil:
    cdef int32_t index
    for index in range(dag.count - 1):
        if not dag.nodes[index].successors & 1:
            if index + 1 != dag.jump or dag.target.delay_slots:
                return False
    return True


cdef inline uint64_t fingerprint(DependenceGraph dag) noexcept nogil:
    """Return a hash of the order, which is 0 for the one that the block came in."""
    cdef uint64_t hashed = 0
    cdef int32_t index
    for index in range(dag.count):
        hashed = hashed * 1000003 + (dag.order[index] - index)
    return hashed


cdef inline bint is_known(uint64_t *seen, int *count, uint64_t hashed) noexcept nogil:
    cdef int index
    for index in range(count[0]):
        if seen[index] == hashed:
            return True
    if count[0] < REMEMBERED_ORDERS:
        seen[count[0]] = hashed
        count[0] += 1
    return False


cdef int arrange(Context self, const Block *block, Choice choice) noexcept nogil:
    cdef int32_t edge = block.first_edge
    cdef const Block *source
    forget(self.graph.target, &self.cost.pipeline)
    for _ in range(min(block.predecessor_count, <int>PREDECESSORS_SEEN)):
        source = &self.graph.blocks[edge >> 1]
        if source.busy and not source.flags & CALL_EXIT and source.function == block.function:
            self.cost.enter_from(source)
        edge = following_edge(self.graph, edge)
    return list_schedule(
        self.dag, &self.cost.pipeline, choice.slot, choice.variant | ORDER_ONLY, NULL
    )


cdef int adopt(Context self, int32_t index) except -1 nogil:
    cdef Block *block = self.cost.take_out(index)
    cdef int32_t place
    for place in range(block.count):
        block.entries[place] = self.original[self.dag.order[place]]
    return self.cost.refresh(index)


cdef int rewrite_offsets(Context self, const Block *block) except -1 nogil:
    """Make up for each access that the kept order has moved past an increment of its base."""
    cdef Instruction rewritten
    cdef int32_t node, place
    for place in range(block.count):
        self.dag.nodes[self.kept[place]].place = place
    for node in range(block.count):
        if self.dag.offset_after_scheduling(node, &rewritten):
            self.editor.instruction(self.original[node].instruction)[0] = rewritten
    return 0

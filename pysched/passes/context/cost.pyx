"""What a function costs; see cost.pxd."""

cimport cython

from pysched.base.registers cimport NONE, no_registers, overlap, unite, without
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport branches_at
from pysched.flow.graph cimport following_edge, has_empty_slot, instruction_in, jump_index, share_of
from pysched.program.program cimport Instruction, word_count
from pysched.tables.target cimport NO_SLOT, PINNED, Costs, Timing
from pysched.timing.control_cost cimport jump_cost, misprediction_cost
from pysched.timing.step cimport (
    MAX_OPEN_HAZARDS, OpenHazard, earliest, end_cycle, exit_gap, forget, hazard_gap, issue,
    issue_nops, next_cycle, nops_needed, occupy, reach_of, start_pipeline,
)


cdef enum:
    LOOKAHEAD_BLOCKS = 3
    LOOKBACK = 48

cdef double PROHIBITIVE = 1000

cdef struct Ahead:
    int32_t cycles, words, blocks, stall
    RegisterSet pending


@cython.final
cdef class CostModel:
    def __init__(self, Editor editor):
        self.editor = editor
        self.graph = editor.graph
        self.program = editor.program
        self.target = editor.target
        self.path = Path(self.program)
        self.nop_bytes = self.target.forms[0].size
        self.longest_gap = max([hazard.gap for hazard in self.target.model.hazards], default=0)
        start_pipeline(self.target, &self.pipeline)

    cdef void time_block(self, Block *block) noexcept nogil:
        """Set the block's own figures, and each entry's cycle and padding."""
        cdef Scoreboard *pipeline = &self.pipeline
        cdef const Instruction *instruction
        cdef int32_t index, nops, jump = jump_index(block)
        forget(self.target, pipeline)
        cdef int64_t start = next_cycle(self.target, pipeline)
        block.nops = block.bytes = block.issued = block.blocked = block.is_illegal = 0
        for index in range(block.count):
            instruction = instruction_in(self.graph, block, index)
            nops = 0
            if pipeline.open_count and index <= jump:
                nops = nops_needed(self.target, pipeline, instruction)
            if index == jump and self.target.costs.hazard_count:
                nops = max(nops, pad_jump(self, block, jump))
            if nops:
                issue_nops(self.target, pipeline, nops)
            block.entries[index].padding = nops
            block.entries[index].cycle = issue(self.program, pipeline, instruction) - start
            block.nops += nops
            block.bytes += instruction.size
            block.issued += word_count(instruction)
            block.blocked += self.target.costs.timings[instruction.timing].blocks
        if has_empty_slot(self.graph, block):
            issue_nops(self.target, pipeline, 1)
            block.nops += 1
        block.bytes += block.nops * self.nop_bytes
        block.cycles = end_cycle(pipeline) - start if block.count else 0
        block.busy = max(pipeline.horizon - start - block.cycles, 0)
        for index in range(pipeline.open_count):
            nops = pipeline.position - pipeline.open[index].position - 1
            block.busy = max(block.busy, reach_of(self.target, pipeline.open[index].first) - nops)

    cdef int time_function(self, const Function *function) except -1 nogil:
        """Set the costs and addresses of all its blocks afresh."""
        cdef int32_t index, address = 0
        cdef Block *block
        for index in range(function.first_block, function.end_block):
            block = &self.graph.blocks[index]
            self.time_block(block)
            block.address, address = address, address + block.bytes
        for index in range(function.first_block, function.end_block):
            self.time_edges(&self.graph.blocks[index], 3)
        return 0

    cdef void enter_from(self, const Block *block) noexcept nogil:
        """Put into the pipeline what `block` leaves in flight."""
        cdef Scoreboard *pipeline = &self.pipeline
        cdef int64_t start = next_cycle(self.target, pipeline) - block.cycles
        cdef int32_t index, cycle, distance = has_empty_slot(self.graph, block)
        cdef const Instruction *instruction
        cdef const Costs *costs = &self.target.costs
        cdef RegisterSet overwritten = no_registers()
        for index in range(block.count - 1, max(block.count - LOOKBACK, -1), -1):
            instruction, cycle = (
                instruction_in(self.graph, block, index), block.entries[index].cycle
            )
            if cycle + costs.timings[instruction.timing].duration > block.cycles:
                if not overlap(instruction.defs, overwritten):
                    occupy(self.target, pipeline, instruction, start + cycle, distance)
                    self.in_flight = unite(self.in_flight, instruction.defs)
            if instruction.opens and distance < reach_of(self.target, instruction):
                if pipeline.open_count < MAX_OPEN_HAZARDS // 2:
                    pipeline.open[pipeline.open_count] = OpenHazard(
                        instruction, pipeline.position - 1 - distance
                    )
                    pipeline.open_count += 1
            if block.cycles - cycle >= costs.longest_duration and distance >= self.longest_gap:
                break
            overwritten = unite(overwritten, instruction.defs)
            distance += 1 + block.entries[index].padding

    cdef int time_edges(self, Block *block, int ways) except -1 nogil:
        """Set `stall` and `edge_nops`, for the `ways` that have their bit set."""
        cdef int way
        cdef Ahead ahead
        if block.busy:
            forget(self.target, &self.pipeline)
            self.in_flight = no_registers()
            self.enter_from(block)
        block.branch_cost = mean_cost(self.graph, block)
        for way in range(2):
            if not ways >> way & 1:
                continue
            ahead = Ahead(cost_of_way(self.graph, block, way), 0, 0, 0, self.in_flight)
            block.stall[way] = block.edge_nops[way] = 0
            if not block.busy:
                continue
            if block.flags & g.CALL_EXIT or block.successor[way] == NONE:
                if block.flags & g.UNKNOWN_EXIT:
                    block.stall[way] = self.graph.tuning.unknown_need * block.busy
            else:
                block.stall[way] = look_ahead(
                    self, &self.graph.blocks[block.successor[way]], block.busy, ahead,
                    &block.edge_nops[way], way == TAKEN and block.skips_first,
                )
                if way == TAKEN:
                    block.pads_others = (
                        self.graph.blocks[block.successor[way]].predecessor_count > 1
                        or self.graph.blocks[block.successor[way]].flags & g.ENTRY_POINT
                    )
        if ways >> TAKEN & 1 and block.successor[TAKEN] == block - self.graph.blocks:
            block.stall[TAKEN] = loop_stall(self, block)
        return 0

    cdef void count(self, const Block *block, int sign) noexcept nogil:
        """Add the block and the edges out of it to the totals, or with -1 take them out."""
        cdef int32_t size = block.bytes + self.nop_bytes * (block.edge_nops[0] + block.edge_nops[1])
        cdef double cycles = expected_cycles(block)
        cdef double words = <double>size / self.nop_bytes
        cdef const g.Thresholds *tuning = &self.graph.tuning
        cycles += tuning.word_share * words - tuning.open_slot * has_empty_slot(self.graph, block)
        # A nop at the start of a jump's target would slow every other way into it.
        if block.is_illegal or (block.edge_nops[TAKEN] and block.pads_others):
            words += PROHIBITIVE
            cycles += PROHIBITIVE
            self.editor.totals.faults += sign
        self.editor.totals.cost += sign * (block.frequency * cycles + tuning.word_charge * words)
        self.editor.totals.bytes += sign * size

    cdef Block *take_out(self, int32_t index) except NULL nogil:
        """Return a block that may be changed. It is not in the totals until `refresh`."""
        self.count(&self.graph.blocks[index], -1)
        return self.editor.block(index)

    cdef int refresh(self, int32_t index) except -1 nogil:
        """Bring the totals up to date. The caller has changed the block, after `take_out`."""
        cdef Block *block = &self.graph.blocks[index]
        cdef Block *source
        cdef int32_t edge = block.first_edge
        self.time_block(block)
        self.time_edges(block, 3)
        self.count(block, 1)
        for _ in range(min(block.predecessor_count, <int>MOST_PREDECESSORS)):
            source = &self.graph.blocks[edge >> 1]
            if source.busy and source != block and source.function == block.function:
                self.editor.fields(edge >> 1)
                self.count(source, -1)
                self.time_edges(source, 1 << (edge & 1))
                self.count(source, 1)
            edge = following_edge(self.graph, edge)
        return 0

    cdef float room(self, const Block *block) noexcept nogil:
        """Return the cycles lost in the block and after it, each time that it runs."""
        return (
            expected_cycles(block) - block.blocked - block.branch_cost
            - <float>block.issued / self.target.costs.issue_width
        )

    cdef float waste(self, const Block *block) noexcept nogil:
        """Return the cycles that one run loses in the block, and on its edges in and out."""
        cdef int32_t edge = block.first_edge
        cdef const Block *source
        cdef float lost = self.room(block)
        for _ in range(min(block.predecessor_count, <int>MOST_PREDECESSORS)):
            source = &self.graph.blocks[edge >> 1]
            if not source.flags & g.CALL_EXIT:
                lost += source.stall[edge & 1]
            edge = following_edge(self.graph, edge)
        return lost + block.is_illegal


cdef double loop_stall(CostModel model, const Block *block) except? -1 nogil:
    """Return how much longer than from an empty pipeline a block takes when it follows itself."""
    cdef const Costs *costs = &model.target.costs
    cdef int32_t index, nops = has_empty_slot(model.graph, block)
    if not (block.busy or costs.issue_width > 1 or costs.has_advances or costs.has_rules):
        return 0
    model.path.count = 0
    for index in range(block.skips_first, block.count):
        nops += block.entries[index].padding
        model.path.add(instruction_in(model.graph, block, index), nops)
        nops = 0
    cdef int penalty = cost_of_way(model.graph, block, TAKEN)
    model.path.penalties[model.path.count - 1] = penalty
    return model.path.time_loop() - penalty - (block.cycles - block.skips_first)


cdef inline int cost_of_way(Graph graph, const Block *block, int way) noexcept nogil:
    if block.jump == NONE or not graph.target.costs.control.is_charged:
        return 0
    cdef int32_t goal = block.successor[TAKEN]
    return jump_cost(
        graph.target, &graph.program.instructions[block.jump], way == TAKEN,
        goal != NONE and graph.blocks[goal].address <= block.address,
    )


cdef inline float mean_cost(Graph graph, const Block *block) noexcept nogil:
    if not graph.target.costs.control.is_charged or not branches_at(graph, block):
        return cost_of_way(graph, block, TAKEN)
    return (
        block.taken_share * cost_of_way(graph, block, TAKEN)
        + (1 - block.taken_share) * cost_of_way(graph, block, NEXT)
        + misprediction_cost(graph.target, block.taken_share)
    )


cdef int pad_jump(CostModel model, Block *block, int32_t jump) noexcept nogil:
    """Return the nops that the slot, or unknown code after it, needs before the jump."""
    cdef const Instruction *slot = NULL
    cdef const Instruction *leaving = instruction_in(model.graph, block, jump)
    cdef int rule, nops = 0
    cdef bint leaves = block.flags & g.UNKNOWN_EXIT
    if jump + 1 < block.count:
        slot = instruction_in(model.graph, block, jump + 1)
        block.is_illegal = slot.flags & NO_SLOT != 0 and not slot.flags & PINNED
        if model.pipeline.open_count:
            nops = nops_needed(model.target, &model.pipeline, slot) - 1
        if leaving.opens and hazard_gap(model.target, leaving, slot, &rule):
            block.is_illegal = True
        if leaves and slot.opens and exit_gap(model.target, slot, &rule):
            block.is_illegal = True
    if leaves and model.pipeline.open_count:
        nops = max(
            nops, nops_needed(model.target, &model.pipeline, NULL) - 1 - model.target.delay_slots
        )
    return nops


cdef float look_ahead(
    CostModel model, const Block *block, int32_t busy, Ahead ahead, int32_t *nops, int first
) noexcept nogil:
    """Return the stall that what is in the pipeline causes from `block` on, and note its nops."""
    cdef Scoreboard *pipeline = &model.pipeline
    cdef int64_t start = next_cycle(model.target, pipeline)
    cdef const Instruction *instruction
    cdef int32_t index, cycle, needed, way
    cdef const Timing *timing
    cdef float stall = 0
    ahead.cycles -= first
    for index in range(first, block.count):
        cycle = ahead.cycles + block.entries[index].cycle
        ahead.words += block.entries[index].padding
        if ahead.words >= busy:
            return ahead.stall
        instruction = instruction_in(model.graph, block, index)
        timing = &model.target.costs.timings[instruction.timing]
        if pipeline.open_count:
            needed = nops_needed(model.target, pipeline, instruction) - ahead.words
            nops[0], ahead.stall = max(nops[0], needed), max(ahead.stall, needed)
        if overlap(instruction.uses, ahead.pending) or (
            (timing.duration > 4 or timing.loads or overlap(instruction.defs, ahead.pending))
            and not overlap(instruction.uses, model.in_flight)
        ):
            pipeline.position += ahead.words
            ahead.stall = max(
                ahead.stall,
                <int32_t>(earliest(model.target, pipeline, instruction) - start - cycle)
            )
            pipeline.position -= ahead.words
        ahead.pending = without(ahead.pending, instruction.defs)
        ahead.words += word_count(instruction)
    ahead.cycles += block.cycles
    ahead.words += has_empty_slot(model.graph, block)
    ahead.blocks += 1
    if ahead.words >= busy or ahead.blocks == LOOKAHEAD_BLOCKS or block.flags & g.UNKNOWN_EXIT:
        return ahead.stall
    for way in range(2):
        stall += share_of(block, way) * (
            ahead.stall if block.successor[way] == NONE
            else look_ahead(
                model, &model.graph.blocks[block.successor[way]], busy, ahead, nops,
                way == TAKEN and block.skips_first
            )
        )
    return stall

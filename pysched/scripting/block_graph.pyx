"""The dependences of one block of assembly, and its schedules, for Python."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t

from pysched._core cimport (
    INDEPENDENT, MEMORY_ORDER, STACK_ORDER, Dependence, dependence, effect_order,
)
from pysched.base.registers cimport (
    NONE, RegisterSet, common, is_empty, no_registers, unite, without,
)
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Graph, instruction_in, jump_index
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.editor cimport Mark, mark_of
from pysched.passes.context.list_scheduler cimport AS_GIVEN, list_schedule
from pysched.passes.loops.choose cimport Chooser
from pysched.passes.loops.draft cimport Draft, finish, keep, put_in_order
from pysched.passes.loops.modulo cimport ModuloScheduler
from pysched.passes.loops.software_pipeline cimport lay_out_stages
from pysched.passes.loops.stages cimport MOST_STAGES, Stages, find_stages, latency_between
from pysched.program.program cimport Instruction
from pysched.scripting.open_program cimport OpenProgram
from pysched.tables cimport target as t
from pysched.timing.step cimport forget, hazard_gap

from pysched.errors import PyschedError


cdef enum:
    SLOT_CHOICES = 4
    VARIANTS = 6


@cython.final
cdef class BlockGraph:
    """Nodes are positions in the block. The caller asks only while the block is unchanged."""

    cdef OpenProgram program
    cdef Context ctx
    cdef Graph graph
    cdef int32_t index
    cdef readonly t.Target target
    cdef readonly int32_t count
    cdef readonly bint is_loop, is_frozen
    cdef readonly object jump

    def __init__(self, OpenProgram program not None, int index):
        cdef const Block *block = program.block_at(index)
        self.program, self.ctx, self.graph, self.index = program, program.ctx, program.graph, index
        self.target, self.count = self.graph.target, block.count
        self.is_loop = block.successor[g.TAKEN] == index and block.successor[g.NEXT] != NONE
        self.is_frozen = self.graph.functions[block.function].freedom < g.BLOCKS_ONLY
        self.jump = None if block.jump == NONE else jump_index(block)

    cdef Block *block(self) except NULL:
        cdef Block *block = self.program.block_at(self.index)
        if block.count != self.count:
            raise IndexError(self.index)
        return block

    cdef const Instruction *at(self, int32_t node) except NULL:
        if not 0 <= node < self.count:
            raise IndexError(node)
        return instruction_in(self.graph, self.block(), node)

    def latency(self, int32_t node):
        return self.target.costs.timings[self.at(node).timing].latency

    def heights(self):
        self.ctx.dag.build(self.graph, self.block(), False)
        return [node.height for node in self.ctx.dag.nodes[:self.count]]

    def edges(self):
        """Return (source, goal, kind, latency, distance, register) for each."""
        cdef int32_t first
        self.ctx.dag.build(self.graph, self.block(), False)
        found = []
        for first in range(self.count):
            later = self.ctx.dag.successors_of(first)
            self.describe(first, later, later, found)
            if self.is_frozen and first + 1 < self.count:
                found.append((first, first + 1, "barrier", 0, 0, ""))
            elif not later and self.jump is not None and first < self.jump:
                found.append((first, self.jump, "control", 0, 0, ""))
        for first in range(self.count if self.is_loop else 0):
            self.describe(first, range(first + 1, self.count + first + 1), (), found)
        return found

    cdef int describe(self, int32_t first, candidates, ordered, list found) except -1:
        """Add the edges to `candidates`, which lie in the next iteration from `count` on.

        An edge through a register that is overwritten on the way follows from two others.
        """
        cdef const Block *block = self.block()
        cdef const Instruction *source = self.at(first)
        cdef const Instruction *goal
        cdef RegisterSet defs = source.defs, uses = source.uses
        cdef int32_t second, place
        cdef int rule
        cdef Dependence order
        cdef g.MemoryModel memory = self.graph.functions[block.function].memory
        cdef bint is_carried = not ordered
        for place in candidates:
            second = place % self.count
            goal, kinds = self.at(second), []
            if (place >= self.count) == is_carried:
                kinds += [("data", name) for name in self.names(common(defs, goal.uses), source)]
                kinds += [("anti", name) for name in self.names(common(uses, goal.defs), source)]
                kinds += [("output", name) for name in self.names(common(defs, goal.defs), source)]
                order = effect_order(self.target, memory, source, goal)
                if order == MEMORY_ORDER or order == STACK_ORDER:
                    kinds.append(("memory", ""))
                elif order != INDEPENDENT:
                    kinds.append(("barrier", ""))
                if source.opens and hazard_gap(self.target, source, goal, &rule):
                    kinds.append(("hazard", self.target.model.hazards[rule].name))
                if not (kinds or is_carried or dependence(self.target, memory, source, goal)):
                    kinds.append(("memory", ""))  # a fence in a very long block
            for kind, name in kinds:
                waits = kind in ("data", "hazard")
                latency = latency_between(self.graph, block, first, second, is_carried) * waits
                found.append((first, second, kind, latency, int(is_carried), name))
            defs, uses = without(defs, goal.defs), without(uses, unite(goal.defs, source.defs))
        return 0

    cdef list names(self, RegisterSet units, const Instruction *like):
        return [] if is_empty(units) else self.program.register_names(units, like.spelling)

    def order(self, ranks):
        """Return the list scheduler's permutation, and what `time` gives for it."""
        if self.is_frozen or self.count < 2:
            return list(range(self.count)), *self.time(range(self.count))
        orders = [self.own_order(None)] if ranks is None else self.ranked_orders(ranks)
        timed = [(order, *self.time(order)) for order in orders if not self.objection(order)]
        if not timed:  # its slot cannot be emptied, and holds what must not be there
            return list(range(self.count)), *self.time(range(self.count))
        return min(timed, key=lambda each: each[2])

    def own_order(self, improve):
        """Return the order that -O1 gives, after `improve(context, index)` if that is given."""
        cdef Mark mark = mark_of(self.ctx.editor)
        places = {number: place for place, number in enumerate(self.program.numbers(self.index))}
        try:
            self.ctx.reschedule(self.index, VARIANTS)
            if improve:
                improve(self.ctx, self.index)
            return [places[number] for number in self.program.numbers(self.index)]
        finally:
            self.ctx.editor.undo(mark)

    cdef list ranked_orders(self, ranks):
        cdef int32_t slots[SLOT_CHOICES + 1]
        cdef int32_t index, slot, count
        self.ctx.dag.build(self.graph, self.block(), False)
        count = self.ctx.dag.slot_candidates(slots, SLOT_CHOICES)
        slots[count] = NONE
        for index in range(self.count):
            self.ctx.dag.nodes[index].priority = ranks[index]
        found = []
        for slot in slots[:count + (not self.ctx.dag.needs_slot())]:
            forget(self.target, &self.ctx.cost.pipeline)
            list_schedule(self.ctx.dag, &self.ctx.cost.pipeline, slot, AS_GIVEN, NULL)
            found.append([self.ctx.dag.order[index] for index in range(self.count)])
        return found

    def time(self, order):
        """Return each node's cycle in this order, the length, and the cycle of the end."""
        cdef Mark mark = mark_of(self.ctx.editor)
        cdef const Block *block = self.arrange(order)
        cycles = [0] * self.count
        for place, node in enumerate(order):
            cycles[node] = block.entries[<int32_t>place].cycle
        length = block.cycles
        self.ctx.editor.undo(mark)
        ends = [cycle + self.latency(node) for node, cycle in enumerate(cycles)]
        return cycles, length, max(ends + [length])

    def objection(self, order):
        """Return why the jump or its slot cannot be where a permutation has them, or ''."""
        if self.jump is None or list(order) == list(range(self.count)):
            return ""
        if self.jump not in order[-1 - self.target.delay_slots:]:
            return "the jump must be last" + ", or last but one" * self.target.delay_slots
        cdef Mark mark = mark_of(self.ctx.editor)
        cdef bint is_illegal = self.target.delay_slots and self.arrange(order).is_illegal
        self.ctx.editor.undo(mark)
        return "that instruction cannot be in the delay slot" * is_illegal

    def adopt(self, order):
        self.arrange(order)
        self.ctx.editor.commit()

    cdef Block *arrange(self, order) except NULL:
        numbers = self.program.numbers(self.index)
        arranged = [numbers[node] for node in order]
        if len(arranged) != self.count:
            raise IndexError(len(arranged))
        cdef Block *block = self.ctx.cost.take_out(self.index)
        for place, number in enumerate(arranged):
            block.entries[<int32_t>place].instruction = number
        self.ctx.cost.refresh(self.index)
        return block

    def modulo_schedule(self):
        """Return the interval, the two bounds and each node's cycle. The jump ends stage 0."""
        cdef Stages stages
        cdef ModuloScheduler scheduler = self.best_stages(Draft(self.ctx), &stages)
        shift = scheduler.interval - 1 - scheduler.nodes[<int32_t>self.jump].cycle
        cycles = [scheduler.nodes[index].cycle + shift for index in range(self.count)]
        return scheduler.interval, scheduler.resource_bound, scheduler.recurrence_bound, cycles

    cdef ModuloScheduler best_stages(self, Draft draft, Stages *stages):
        """Take the fewest stages that give the shortest interval."""
        cdef Chooser chooser = Chooser(draft, 0, 1)
        cdef ModuloScheduler scheduler = ModuloScheduler(self.target)
        cdef const char *obstacle = "it is not a loop of one block"
        cdef int count, best = 0, shortest = INT32_MAX
        if self.is_loop:
            chooser.loop.collect(self.index)
            chooser.loop.narrow()
            obstacle = chooser.obstacle() if chooser.loop.count == 1 else obstacle
            chooser.loop.widen()
        if obstacle != NULL:
            raise PyschedError(f"the block cannot be pipelined: {obstacle.decode()}")
        for count in range(1, MOST_STAGES + 1):
            if find_stages(scheduler, self.graph, self.block(), count, shortest - 1, stages):
                best, shortest = count, scheduler.interval
        if not best:
            raise PyschedError("the block cannot be pipelined: no interval was found")
        find_stages(scheduler, self.graph, self.block(), best, shortest, stages)
        return scheduler

    def pipeline(self):
        """Give the loop its modulo schedule. The blocks get new numbers."""
        cdef Stages stages
        cdef Draft draft = Draft(self.ctx)
        self.best_stages(draft, &stages)
        self.program.find_liveness()
        self.graph.functions[self.block().function].spare = no_registers()  # no renaming
        self.ctx.loop.collect(self.index)
        self.ctx.loop.narrow()
        draft.begin(self.block().function, 2 * stages.count, stages.count * self.count)
        cdef int32_t prologue = draft.make_preheader(self.ctx.loop)
        self.ctx.loop.widen()
        if prologue != NONE:
            lay_out_stages(draft, prologue, &stages, self.ctx.loop.entries, 0)
        if prologue == NONE or not finish(draft).is_valid:
            draft.abandon()
            raise PyschedError("the block cannot be pipelined: there is no place for the copies")
        if not keep(draft):
            raise PyschedError("the block cannot be pipelined: a branch would not reach")
        put_in_order(draft)

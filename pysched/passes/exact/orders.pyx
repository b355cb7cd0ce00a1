"""One block as plain numbers, for a search over its orders, and the timing of any such order."""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport int32_t

from pysched.base.registers cimport NONE, RegisterSet, is_empty, overlap, pop_unit
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, instruction_in
from pysched.passes.context.block_scheduler cimport Context
from pysched.passes.context.editor cimport Mark, gained, mark_of
from pysched.program.program cimport Instruction, word_count
from pysched.tables cimport target as t
from pysched.tables.target cimport Timing
from pysched.timing.control_cost cimport jump_cost
from pysched.timing.path cimport Path, read_latency
from pysched.timing.step cimport exit_gap, hazard_gap

cdef double ROUNDING = 1e-3  # a stall is kept in single precision


def movable_blocks(Context ctx):
    """Return a BlockOrders for each block that may be reordered."""
    cdef const Block *block
    cdef int32_t index
    found = []
    for index in range(ctx.graph.block_count):
        block = &ctx.graph.blocks[index]
        if block.count > 1 and block.flags & g.REACHED:
            if ctx.graph.functions[block.function].freedom >= g.BLOCKS_ONLY:
                found.append(BlockOrders(ctx, index))
    return found


@cython.final
cdef class BlockOrders:
    """Instructions are numbered in the block's present order, and so are their machine words."""

    cdef Context ctx
    cdef Graph graph
    cdef t.Target target
    cdef int32_t index, follower
    cdef bint leaves  # for unknown code
    cdef list entries
    cdef Path path
    cdef list owners  # by word: its instruction
    cdef readonly int32_t count, word_count, issue_width, delay_slots
    cdef readonly int32_t penalty  # of the jump, on the way to the follower
    cdef readonly float frequency
    cdef readonly bint is_loop
    cdef readonly object jump

    def __init__(self, Context ctx, int index):
        cdef const Block *block = &ctx.graph.blocks[index]
        self.ctx, self.graph, self.target = ctx, ctx.graph, ctx.graph.target
        self.index, self.count, self.word_count = index, block.count, block.issued
        self.frequency = block.frequency
        self.issue_width, self.delay_slots = self.target.costs.issue_width, self.target.delay_slots
        self.entries = [block.entries[place].instruction for place in range(block.count)]
        self.jump = None if block.jump == NONE else g.jump_index(block)
        self.follower = block.successor[TAKEN if block.taken_share > 0.5 else NEXT]
        self.leaves = block.flags & g.UNKNOWN_EXIT != 0
        if self.leaves:
            self.follower = NONE
        self.is_loop = self.follower == index
        if block.jump != NONE:
            self.penalty = jump_cost(
                self.target, self.at(self.jump), block.taken_share > 0.5,
                NONE != block.successor[TAKEN] <= index,
            )
        self.path, self.owners = Path(self.graph.program), []
        for number in range(self.count):
            self.path.add(self.at(number), 0)
            self.owners += [number] * word_count(self.at(number))

    cdef const Instruction *at(self, int number):
        return &self.graph.program.instructions[<int>self.entries[number]]

    cdef const Instruction *word(self, int word):
        return &self.path.words[word]

    def place(self):
        """Return its function's name, and the location of its earliest instruction."""
        statement = min([self.at(number).statement for number in range(self.count)])
        return (
            self.graph.function_name(self.graph.blocks[self.index].function),
            self.graph.program.statement_location(statement),
        )

    def words(self):
        """Return each word's instruction, micro-ops, blocked cycles, group boundaries and holds.

        A hold is (units, from, until).
        """
        return [
            (number, *describe_timing(self.target, self.word(word).timing))
            for word, number in enumerate(self.owners)
        ]

    def precedences(self):
        """Return the pairs of instructions that must keep their order."""
        cdef const Block *block = &self.graph.blocks[self.index]
        self.ctx.dag.build(self.graph, block, False)
        return [
            (first, second)
            for first in range(self.count) for second in self.ctx.dag.successors_of(first)
        ]

    def fits_slot(self, int number):
        """Whether an instruction that nothing must follow may go after the jump."""
        cdef int rule
        cdef const Instruction *slot = self.at(number)
        return not (
            slot.flags & (t.NO_SLOT | t.JUMPS)
            or hazard_gap(self.target, self.at(self.jump), slot, &rule)
            or (self.leaves and exit_gap(self.target, slot, &rule))
        )

    def latencies(self):
        """Return (writer, reader, cycles, iterations apart), by word."""
        return [
            (writer, reader, cycles, distance)
            for writer, reader, unit, cycles, distance in self.path.dependences(self.is_loop)
            if unit is not None
        ]

    def shadows(self):
        """Return (load, word that must wait for it, cycles if it comes next, cycles if not)."""
        cdef const Timing *own
        cdef const Timing *later
        cdef const Timing *timings = self.target.costs.timings
        loads = [word for word in range(self.path.count) if timings[self.word(word).timing].shadow]
        least = min([1 + timings[self.word(word).timing].blocks for word in loads], default=0)
        found = []
        for load in loads:
            own = &timings[self.word(load).timing]
            end = 1 + own.blocks + own.shadow
            far = min(end, end - own.back_to_back + least)  # a load between them takes over
            for word in range(self.path.count):
                later = &timings[self.word(word).timing]
                overwrites = overlap(self.word(word).defs, self.word(load).defs)
                if later.loads or later.back_to_back or overwrites:
                    found.append((load, word, min(end - later.back_to_back, far), far))
        return found

    def tails(self):
        """Return (word, cycles): the next block waits if this one ends sooner after that word."""
        if self.follower == NONE or self.is_loop:
            return []
        cdef const Block *block = &self.graph.blocks[self.follower]
        cdef const Instruction *reader
        writers = {
            unit: word for word in range(self.path.count) for unit in units_of(self.word(word).defs)
        }
        found = []
        for position in range(block.count):
            reader = instruction_in(self.graph, block, position)
            for unit in writers.keys() & units_of(reader.uses):
                cycles = read_latency(self.target, self.word(writers[unit]), reader, unit)
                found.append((writers[unit], cycles - self.penalty - block.entries[position].cycle))
            for unit in units_of(reader.defs):
                writers.pop(unit, None)
        return [tail for tail in found if tail[1] > 1]

    def gaps(self):
        """Return (word, word or None for the block's end, instructions between), if in that order.

        Hazards that something in the block can end early are left out.
        """
        cdef const Instruction *first
        cdef unsigned long long ended = 0
        cdef int rule
        for word in range(self.path.count):
            ended |= self.target.rows[self.word(word).row].ends
        found = []
        for word, number in enumerate(self.owners):
            first = self.word(word)
            if not first.opens or first.opens & ended:
                continue
            if self.leaves:
                found.append((word, None, exit_gap(self.target, first, &rule)))
            for other, owner in enumerate(self.owners):
                if owner != number and (other == 0 or self.owners[other - 1] != owner):
                    gap = hazard_gap(self.target, first, self.at(owner), &rule)
                    found.append((word, other, gap))
        return [each for each in found if each[2]]

    def cycles_of(self, order):
        """Return what the search minimises, by the pipeline itself; None for an illegal slot."""
        if self.jump is not None and self.jump not in order[-1 - self.delay_slots:]:
            return None
        cdef Mark mark = mark_of(self.ctx.editor)
        cdef const Block *block = self.arrange(order)
        cdef double stall = block.stall[TAKEN] + self.penalty if self.is_loop else 0
        cycles = None if block.is_illegal else block.cycles + <int>ceil(stall - ROUNDING)
        issued = {number: block.entries[place].cycle for place, number in enumerate(order)}
        self.ctx.editor.undo(mark)
        for word, tail in self.tails() if cycles is not None else ():
            if self.owners[word + 1:word + 2] != [self.owners[word]]:  # a macro's last word
                cycles = max(cycles, issued[self.owners[word]] + tail)
        return cycles

    def adopt(self, order):
        """Take `order` if that helps the whole function, and return whether it did."""
        cdef Mark mark = mark_of(self.ctx.editor)
        self.arrange(order)
        if gained(self.ctx.editor, mark):
            return True
        self.ctx.editor.undo(mark)
        return False

    cdef Block *arrange(self, order) except NULL:
        cdef Block *block = self.ctx.cost.take_out(self.index)
        for place, number in enumerate(order):
            block.entries[place].instruction = self.entries[number]
        self.ctx.cost.refresh(self.index)
        return block


def describe_timing(t.Target target, int index):
    cdef const Timing *timing = &target.costs.timings[index]
    holds = [
        (timing.instances[hold], timing.acquire[hold], timing.release[hold])
        for hold in range(timing.hold_count)
    ]
    return timing.micro_ops, timing.blocks, timing.begins_group, timing.ends_group, holds


cdef list units_of(RegisterSet units):
    found = []
    while not is_empty(units):
        found.append(pop_unit(&units))
    return found

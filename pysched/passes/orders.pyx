"""One block as plain numbers, for a search over its orders, and the timing of any such order."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched._core cimport INDEPENDENT, WINDOW, dependence
from pysched.flow cimport graph as g
from pysched.flow.graph cimport NEXT, TAKEN, Block, Graph, instruction_in
from pysched.passes.editor cimport Mark, gained, mark_of
from pysched.passes.local cimport BlockScheduler
from pysched.program.program cimport Instruction, parts_of, word_count
from pysched.tables cimport target as t
from pysched.tables.registers cimport NONE, RegisterSet, has, is_empty, pop_unit
from pysched.tables.target cimport Timing
from pysched.timing.step cimport (
    Pipeline, exit_gap, forget, hazard_gap, issue, issue_nops, next_cycle, nops_needed,
)


cdef enum:
    WARM_UP = 8
    TIMED_TURNS = 12  # a multiple of the short periods that a loop may settle into


def movable_blocks(BlockScheduler local):
    """Return a BlockOrders for each block that may be reordered."""
    cdef const Block *block
    cdef int32_t index
    found = []
    for index in range(local.graph.block_count):
        block = &local.graph.blocks[index]
        if block.count > 1 and block.flags & g.REACHED:
            if local.graph.functions[block.function].freedom >= g.BLOCKS_ONLY:
                found.append(BlockOrders(local, index))
    return found


@cython.final
cdef class BlockOrders:
    """Instructions are numbered in the block's present order, and so are their machine words."""

    cdef BlockScheduler local
    cdef Graph graph
    cdef t.Target target
    cdef int32_t index, follower
    cdef bint leaves  # for unknown code
    cdef list entries
    cdef readonly int32_t count, word_count, issue_width, delay_slots
    cdef readonly float frequency
    cdef readonly bint is_loop
    cdef readonly object jump

    def __init__(self, BlockScheduler local, int index):
        cdef const Block *block = &local.graph.blocks[index]
        self.local, self.graph, self.target = local, local.graph, local.graph.target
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

    cdef const Instruction *at(self, int number):
        return &self.graph.program.instructions[<int>self.entries[number]]

    cdef const Instruction *word(self, tuple place):
        return &parts_of(self.graph.program, self.at(place[0]))[<int>place[1]]

    cdef list places(self):
        return [
            (number, part)
            for number in range(self.count) for part in range(word_count(self.at(number)))
        ]

    def place(self):
        """Return its function's name, and the location of its earliest instruction."""
        statement = min([self.at(number).statement for number in range(self.count)])
        return (
            self.graph.function_name(self.graph.blocks[self.index].function),
            self.graph.program.statement_location(statement),
        )

    def words(self):
        """Return each word's instruction, micro-ops, group boundaries and (units, from, until)."""
        cdef const Timing *timing
        found = []
        for place in self.places():
            timing = &self.target.costs.timings[self.word(place).timing]
            holds = [
                (timing.instances[hold], timing.acquire[hold], timing.release[hold])
                for hold in range(timing.hold_count)
            ]
            groups = timing.begins_group, timing.ends_group
            found.append((place[0], timing.micro_ops, *groups, holds))
        return found

    def precedences(self):
        """Return the pairs of instructions that must keep their order."""
        cdef const Block *block = &self.graph.blocks[self.index]
        cdef g.MemoryModel memory = self.graph.functions[block.function].memory
        cdef int first, second
        self.local.dag.build(self.graph, block, False)
        return [
            (first, second)
            for first in range(self.count) for second in range(first + 1, self.count)
            if (
                self.local.dag.nodes[first].successors >> (second - first - 1) & 1
                if second - first < WINDOW
                else dependence(self.target, memory, self.at(first), self.at(second)) != INDEPENDENT
            )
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
        """Return (writer, reader, cycles, turns) by word. `turns` is 1 round a loop, or else 0."""
        cdef list places = self.places()
        cdef const Instruction *source
        writers, found = {}, []
        for turn in range(1 + self.is_loop):
            for number, place in enumerate(places):
                for unit in units_of(self.word(place).uses):
                    writer, written_in = writers.get(unit, (None, None))
                    if written_in == 0:
                        source = self.word(places[writer])
                        cycles = delay(self.target, source, self.word(place), unit)
                        found.append((writer, number, cycles, turn))
                for unit in units_of(self.word(place).defs):
                    writers[unit] = number, turn
        return found

    def tails(self):
        """Return (word, cycles): the next block waits if this one ends sooner after that word."""
        if self.follower == NONE or self.is_loop:
            return []
        cdef const Block *block = &self.graph.blocks[self.follower]
        cdef const Instruction *reader
        cdef list places = self.places()
        writers = {
            unit: number
            for number, place in enumerate(places) for unit in units_of(self.word(place).defs)
        }
        found = []
        for position in range(block.count):
            reader = instruction_in(self.graph, block, position)
            for unit in writers.keys() & units_of(reader.uses):
                cycles = delay(self.target, self.word(places[writers[unit]]), reader, unit)
                found.append((writers[unit], cycles - block.entries[position].cycle))
            for unit in units_of(reader.defs):
                writers.pop(unit, None)
        return [tail for tail in found if tail[1] > 1]

    def gaps(self):
        """Return (word, word or None for the block's end, instructions between), if in that order.

        Hazards that something in the block can end early are left out.
        """
        cdef list places = self.places()
        cdef const Instruction *first
        cdef unsigned long long ended = 0
        cdef int rule
        for place in places:
            ended |= self.target.rows[self.word(place).row].ends
        found = []
        for number, place in enumerate(places):
            first = self.word(place)
            if not first.opens or first.opens & ended:
                continue
            if self.leaves:
                found.append((number, None, exit_gap(self.target, first, &rule)))
            for other, (instruction, part) in enumerate(places):
                if part == 0 and instruction != place[0]:
                    gap = hazard_gap(self.target, first, self.at(instruction), &rule)
                    found.append((number, other, gap))
        return [each for each in found if each[2]]

    def cycles_of(self, order):
        """Return what the search minimises, by the pipeline itself; None for an illegal slot."""
        if self.jump is not None and self.jump not in order[-1 - self.delay_slots:]:
            return None
        cdef Mark mark = mark_of(self.local.editor)
        cdef const Block *block = self.arrange(order)
        cycles = None if block.is_illegal else self.turn_cycles() if self.is_loop else block.cycles
        issued = {number: block.entries[place].cycle for place, number in enumerate(order)}
        self.local.editor.undo(mark)
        cdef list places = self.places()
        for word, tail in self.tails() if cycles is not None else ():
            number, part = places[word]
            if part + 1 == word_count(self.at(number)):
                cycles = max(cycles, issued[number] + tail)
        return cycles

    def adopt(self, order):
        """Take `order` if that helps the whole function, and return whether it did."""
        cdef Mark mark = mark_of(self.local.editor)
        self.arrange(order)
        if gained(self.local.editor, mark):
            return True
        self.local.editor.undo(mark)
        return False

    cdef Block *arrange(self, order) except NULL:
        cdef Block *block = self.local.cost.take_out(self.index)
        for place, number in enumerate(order):
            block.entries[place].instruction = self.entries[number]
        self.local.cost.refresh(self.index)
        return block

    cdef int64_t turn_cycles(self) noexcept:
        """Return the cycles of one turn in the steady state, rounded up."""
        cdef const Block *block = &self.graph.blocks[self.index]
        cdef Pipeline *pipeline = &self.local.cost.pipeline
        cdef const Instruction *instruction
        cdef int64_t start = 0
        cdef int turn, place
        forget(self.target, pipeline)
        for turn in range(WARM_UP + TIMED_TURNS):
            if turn == WARM_UP:
                start = next_cycle(self.target, pipeline)
            for place in range(block.count):
                instruction = instruction_in(self.graph, block, place)
                issue_nops(self.target, pipeline, block.entries[place].padding)
                issue_nops(self.target, pipeline, nops_needed(self.target, pipeline, instruction))
                issue(self.graph.program, pipeline, instruction)
            issue_nops(self.target, pipeline, g.has_empty_slot(self.graph, block))
            pipeline.slots_used = self.issue_width
        return (next_cycle(self.target, pipeline) - start + TIMED_TURNS - 1) // TIMED_TURNS


cdef list units_of(RegisterSet units):
    found = []
    while not is_empty(units):
        found.append(pop_unit(&units))
    return found


cdef int delay(t.Target target, const Instruction *writer, const Instruction *reader, int unit):
    """Return the cycles that must pass from the one's issue until the other can read `unit`."""
    cdef const t.Row *row = &target.rows[reader.row]
    cdef int position, latency = target.costs.timings[writer.timing].latency
    cdef int write = target.rows[writer.row].write
    if not target.costs.has_advances or reader.part_count or has(&row.fixed_uses, unit):
        return latency
    return latency - min([
        target.costs.advances[row.read[position] * target.costs.write_count + write]
        for position in range(target.forms[row.form].operand_count)
        if row.inputs >> position & 1 and reader.operand[position] == unit
    ], default=latency)

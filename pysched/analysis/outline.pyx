"""A graph's blocks and loops for Python, and the likeliest ways through them."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from pysched._core cimport MEMORY_ORDER, effect_order
from pysched.analysis.machine_code cimport MachineCode, WordOrigin, code_of
from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, decoded
from pysched.flow cimport graph as g
from pysched.flow.frequency cimport DEEPEST_NEST
from pysched.flow.graph cimport Block, Function, Graph, instruction_in, share_of
from pysched.flow.loops cimport Loop, is_inside
from pysched.flow.sums cimport (
    Sum, combine, constant_sum, is_number, number_on_entry, register_sum, sum_at_header,
    unknown_sum,
)
from pysched.flow.trip_counts cimport step_of
from pysched.flow.values cimport resolve_timings
from pysched.program.program cimport LABEL, Instruction
from pysched.tables.target cimport LOADS, STORES, Row

from pysched.flow.frequency import estimate_frequencies

cdef double RARE = 1e-9


def prepare(Graph graph):
    """Find a new graph's loops, frequencies and timings.

    A scheduler must allow that a jump to the function's own name leaves it. Here it loops.
    """
    cdef Block *block
    for index in range(graph.block_count):
        block = &graph.blocks[index]
        if block.flags & g.TAIL_EXIT and block.callee == block.function:
            block.flags &= ~g.TAIL_EXIT
            graph.link(index, g.TAKEN, graph.functions[block.function].first_block)
    estimate_frequencies(graph)
    resolve_timings(graph)


cdef struct Arrival:  # at a block, on a way whose probability is exp(-rarity)
    double rarity
    int32_t block, parent

cdef struct Onward:
    int32_t block
    double frequency


cdef class Outline:
    cdef readonly Graph graph
    cdef Loop loop
    cdef int32_t *labels     # by block: the statement of the last label before it, plus one
    cdef int32_t *searches   # by block: the last search that came to it
    cdef int32_t search
    cdef Arrival *queue      # a heap
    cdef Onward *onward
    cdef int32_t queued, queue_room, onward_count, onward_room

    def __init__(self, Graph graph):
        cdef int32_t index
        self.graph, self.loop = graph, Loop(graph)
        self.labels = <int32_t *>graph.arena.take(2 * graph.block_count * sizeof(int32_t))
        self.searches = self.labels + graph.block_count
        for index in range(graph.program.statement_count):
            if graph.block_at[index] != NONE and graph.program.statements[index].kind == LABEL:
                self.labels[graph.block_at[index]] = index + 1

    def __dealloc__(self):
        free(self.queue)
        free(self.onward)

    def label(self, int32_t block):
        """Return the last label before it. A block that only debug data names has none."""
        if not self.labels[block]:
            return ""
        return decoded(self.graph.program.statements[self.labels[block] - 1].text).rstrip(": \t")

    def blocks(self, int32_t function):
        cdef const Function *own = &self.graph.functions[function]
        return range(own.first_block, own.end_block)

    def frequency(self, int32_t block):
        return self.graph.blocks[block].frequency

    def loops(self, int32_t function):
        """Return each header and its depth, with a loop before those inside it."""
        cdef const Function *own = &self.graph.functions[function]
        cdef int32_t index, header
        nests = []
        for index in range(own.first_block, own.end_block):
            is_header = self.graph.blocks[index].flags & g.LOOP_HEADER
            if is_header and self.graph.blocks[index].depth <= DEEPEST_NEST:
                header, nest = index, []
                while header != NONE:
                    nest.append(header)
                    header = self.graph.blocks[header].outer_loop
                nests.append(nest[::-1])
        return [(nest[-1], len(nest)) for nest in sorted(nests)]

    def likeliest_ways(self, int32_t function):
        """Return the block before each on the likeliest way there, with that block earlier."""
        cdef const Function *own = &self.graph.functions[function]
        cdef int32_t root
        came_from = {}
        self.search += 1
        for root in range(own.first_block, own.end_block):  # no edge may lead to a block
            self.spread(root, False, came_from)
        return came_from

    def iteration(self, int32_t header):
        """Return a loop's likeliest way round, with inner loops once."""
        cdef int32_t index, latch = header
        cdef double most = -1
        cdef dict came_from = {}
        self.search += 1
        self.spread(header, True, came_from)
        for index in came_from:
            self.find_onward(index)
            for each in self.onward[:self.onward_count]:
                if each.block == header and each.frequency > most:
                    latch, most = index, each.frequency
        way = [latch]
        while came_from[way[-1]] is not None:
            way.append(came_from[way[-1]])
        cdef MachineCode code = code_of(self.graph, way[::-1])
        for index in range(code.span_count):
            code.charge(&code.spans[index], code.spans[(index + 1) % code.span_count].block)
        return code

    def memory_dependences(self, MachineCode iteration):
        """Return those that are certain, and those that may be."""
        self.loop.collect(iteration.spans[0].block)
        return memory_distances(self.loop, iteration)

    cdef int spread(self, int32_t root, bint stays_in_loop, dict came_from) except -1:
        cdef Arrival now
        cdef double total
        self.push(Arrival(0, root, root))
        while self.queued:
            now = self.pop()
            if self.searches[now.block] == self.search:
                continue
            if stays_in_loop and not is_inside(self.graph, now.block, root):
                continue
            self.searches[now.block], total = self.search, 0
            came_from[now.block] = None if now.block == root else now.parent
            # An inner loop is left sooner or later, so its back edge makes no exit rarer.
            self.find_onward(now.block)
            for each in self.onward[:self.onward_count]:
                if self.searches[each.block] != self.search:
                    total += max(each.frequency, RARE)
            for each in self.onward[:self.onward_count]:
                if self.searches[each.block] != self.search:
                    self.push(Arrival(
                        now.rarity - log(max(each.frequency, RARE) / total), each.block, now.block
                    ))
        return 0

    cdef int find_onward(self, int32_t index) except -1:
        """List how often each block of the same function follows."""
        cdef const Block *block = &self.graph.blocks[index]
        cdef const Function *function = &self.graph.functions[block.function]
        cdef int32_t other, way
        self.onward_count = 0
        for way in range(2):
            other = block.successor[way]
            if function.first_block <= other < function.end_block:
                self.onward_to(other).frequency += block.frequency * share_of(block, way)
        if block.flags & g.INDIRECT_EXIT:
            for other in range(function.first_block, function.end_block):
                if self.graph.blocks[other].flags & g.TABLE_TARGET:
                    self.onward_to(other).frequency = self.graph.blocks[other].frequency
        return 0

    cdef Onward *onward_to(self, int32_t block) except NULL:
        """Only the first two, a block's edges, can be named again."""
        cdef Onward fresh = Onward(block, 0)
        cdef int index
        for index in range(min(self.onward_count, 2)):
            if self.onward[index].block == block:
                return &self.onward[index]
        index = append(&self.onward, &self.onward_count, &self.onward_room, &fresh, sizeof(fresh))
        return &self.onward[index]

    cdef int push(self, Arrival arrival) except -1:
        cdef int at = append(&self.queue, &self.queued, &self.queue_room, &arrival, sizeof(arrival))
        while at and is_likelier(&arrival, &self.queue[(at - 1) // 2]):
            self.queue[at], at = self.queue[(at - 1) // 2], (at - 1) // 2
        self.queue[at] = arrival
        return 0

    cdef Arrival pop(self) noexcept:
        self.queued -= 1
        cdef Arrival first = self.queue[0], moved = self.queue[self.queued]
        cdef int at = 0, child = 1
        while child < self.queued:
            if child + 1 < self.queued and is_likelier(&self.queue[child + 1], &self.queue[child]):
                child += 1
            if not is_likelier(&self.queue[child], &moved):
                break
            self.queue[at] = self.queue[child]
            at, child = child, 2 * child + 1
        self.queue[at] = moved
        return first


cdef inline bint is_likelier(const Arrival *one, const Arrival *other) noexcept:
    if one.rarity != other.rarity:
        return one.rarity < other.rarity
    return one.block < other.block if one.block != other.block else one.parent < other.parent


# How many iterations of a loop pass between a store and a load from the same address.

cdef enum:
    MOST_ACCESSES = 64


cdef tuple memory_distances(Loop loop, MachineCode code):
    """Return the dependences in `code`, a way round `loop`, that are certain and that may be."""
    cdef Graph graph = loop.graph
    cdef const Instruction *accesses[MOST_ACCESSES]
    cdef Sum addresses[MOST_ACCESSES]
    cdef Sum gap, step
    cdef WordOrigin origin
    cdef int32_t store, load
    cdef int64_t distance
    cdef list words = [
        word for word in range(code.count if loop.is_innermost else 0)
        if code.words[word].flags & (LOADS | STORES)
    ][:MOST_ACCESSES]
    for load, word in enumerate(words):
        origin = code.origins[<int32_t>word]
        accesses[load] = instruction_in(graph, &graph.blocks[origin.block], origin.entry)
        addresses[load] = address_of(loop, accesses[load], origin.block, origin.entry)
    memory = graph.functions[graph.blocks[loop.header].function].memory
    certain, possible = [], []
    for store in range(len(words)):
        if not accesses[store].flags & STORES:
            continue
        step = step_of(loop, addresses[store])
        for load in range(len(words)):
            if not accesses[load].flags & LOADS:
                continue
            gap = combine(addresses[store], addresses[load], -1)
            if gap.count and is_number(&step) and is_steady(loop, gap):
                gap = number_on_entry(graph, gap, loop.header)
            if not is_number(&gap) or not is_number(&step):
                order = effect_order(graph.target, memory, accesses[store], accesses[load])
                possible += [(words[store], words[load], None, 1, 1)] * (order == MEMORY_ORDER)
                continue
            distance = gap.constant // step.constant if step.constant else load < store
            if distance > 0 and gap.constant == distance * step.constant:
                certain.append((words[store], words[load], None, 1, distance))
    return certain, possible


cdef bint is_steady(Loop loop, Sum value) noexcept nogil:
    cdef Sum step = step_of(loop, value)
    return is_number(&step) and step.constant == 0


cdef Sum address_of(Loop loop, const Instruction *access, int block, int index) noexcept nogil:
    cdef const Row *row = &loop.graph.target.rows[access.row]
    if row.base == NONE or access.part_count or access.reference != NONE or not loop.is_regular:
        return unknown_sum()
    cdef Sum base = register_sum(loop.graph.program, access.operand[row.base])
    cdef Sum offset = constant_sum(
        0 if row.offset == NONE else access.operand[row.offset], loop.graph.target.bits
    )
    return sum_at_header(loop.graph, combine(base, offset, 1), block, index, loop.header)

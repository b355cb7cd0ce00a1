"""A graph's blocks and loops for Python, and the likeliest ways through them."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t

from pysched._core cimport MEMORY_ORDER, effect_order
from pysched.base.registers cimport NONE
from pysched.base.storage cimport decoded
from pysched.flow cimport graph as g
from pysched.flow.graph cimport Block, Function, Graph, instruction_in, share_of
from pysched.flow.loops cimport Loop, is_inside
from pysched.flow.sums cimport (
    Sum, combine, constant_sum, is_number, number_on_entry, register_sum, sum_at_header,
    unknown_sum,
)
from pysched.flow.trip_counts cimport step_of
from pysched.flow.values cimport resolve_timings
from pysched.program.program cimport LABEL, Instruction, Statement
from pysched.tables.target cimport LOADS, STORES, Row
from pysched.timing.path cimport Path

from heapq import heappop, heappush

from pysched.analysis.machine_code import code_of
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


cdef class Outline:
    cdef readonly Graph graph
    cdef readonly dict labels  # the last before each block. One that only debug data names has none
    cdef Loop loop

    def __init__(self, Graph graph):
        cdef const Statement *statement
        cdef int32_t index
        self.graph, self.labels, self.loop = graph, {}, Loop(graph)
        for index in range(graph.program.statement_count):
            statement = &graph.program.statements[index]
            if statement.kind == LABEL and graph.block_at[index] != NONE:
                self.labels[graph.block_at[index]] = decoded(statement.text).rstrip(": \t")

    def blocks(self, int32_t function):
        cdef const Function *own = &self.graph.functions[function]
        return range(own.first_block, own.end_block)

    def frequency(self, int32_t block):
        return self.graph.blocks[block].frequency

    def loops(self, int32_t function):
        """Return each header and its depth, with a loop before those inside it."""
        cdef int32_t index, header
        nests = []
        for index in self.blocks(function):
            header, nest = index, []
            while header != NONE and self.graph.blocks[index].flags & g.LOOP_HEADER:
                nest.insert(0, header)
                header = self.graph.blocks[header].outer_loop
            nests.append(nest)
        return [(nest[-1], len(nest)) for nest in sorted(filter(None, nests))]

    def likeliest_ways(self, int32_t function):
        """Return the block before each on the likeliest way there, with that block earlier."""
        came_from = {}
        for root in self.blocks(function):  # more than the entry, where no edge leads to a block
            self.spread(root, False, came_from)
        return came_from

    def iteration(self, int32_t header):
        """Return a loop's likeliest way round, inner loops once, and its `memory_distances`."""
        came_from = {}
        self.spread(header, True, came_from)
        returns = {index: self.successors(index).get(header, -1) for index in came_from}
        way = [max(returns, key=returns.get)]
        while came_from[way[-1]] is not None:
            way.append(came_from[way[-1]])
        code = code_of(self.graph, way[::-1])
        for block, successor in zip(way, [header, *way]):
            code.charge(self.graph, block, successor)
        self.loop.collect(header)
        return code, *memory_distances(self.loop, code)

    cdef int spread(self, int32_t root, bint stays_in_loop, dict came_from) except -1:
        queue = [(0.0, root, root)]
        while queue:
            rarity, index, parent = heappop(queue)
            if index in came_from or (stays_in_loop and not is_inside(self.graph, index, root)):
                continue
            came_from[index] = None if index == root else parent
            # An inner loop is left sooner or later, so its back edge makes no exit rarer.
            onward = {
                successor: max(frequency, RARE)
                for successor, frequency in self.successors(index).items()
                if successor not in came_from
            }
            total = sum(onward.values())
            for successor, frequency in onward.items():
                heappush(queue, (rarity - log(frequency / total), successor, index))
        return 0

    cdef dict successors(self, int32_t index):
        """Return how often each block of the same function follows."""
        cdef const Block *block = &self.graph.blocks[index]
        cdef const Function *function = &self.graph.functions[block.function]
        cdef int32_t other
        found = {}
        for way in range(2):
            other = block.successor[way]
            if function.first_block <= other < function.end_block:
                found[other] = found.get(other, 0) + block.frequency * share_of(block, way)
        if block.flags & g.INDIRECT_EXIT:
            for other in range(function.first_block, function.end_block):
                if self.graph.blocks[other].flags & g.TABLE_TARGET:
                    found[other] = self.graph.blocks[other].frequency
        return found


# How many iterations of a loop pass between a store and a load from the same address.

cdef enum:
    MOST_ACCESSES = 64


def memory_distances(Loop loop, Path code):
    """Return the dependences in `code`, a way round `loop`, that are certain and that may be."""
    cdef Graph graph = loop.graph
    cdef const Instruction *accesses[MOST_ACCESSES]
    cdef Sum addresses[MOST_ACCESSES]
    cdef Sum gap, step
    cdef int32_t store, load
    cdef int64_t distance
    cdef list words = [
        word for word in range(code.count if loop.is_innermost else 0)
        if code.words[word].flags & (LOADS | STORES)
    ][:MOST_ACCESSES]
    for load, word in enumerate(words):
        block, index = (<object>code).entries[word]
        accesses[load] = instruction_in(graph, &graph.blocks[<int32_t>block], index)
        addresses[load] = address_of(loop, accesses[load], block, index)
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

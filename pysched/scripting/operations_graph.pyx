"""A graph of operations that are not assembly, in the arrays that the schedulers work on."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pysched._core cimport DagNode, DependenceGraph, FarEdge, timing_of
from pysched.base.registers cimport NONE, no_registers
from pysched.base.storage cimport Arena, append, reserve
from pysched.passes.context.list_scheduler cimport AS_GIVEN, KINDS, issue_node, list_schedule
from pysched.passes.loops.modulo cimport LoopEdge, ModuloScheduler
from pysched.program.instructions cimport start_instruction
from pysched.program.program cimport Instruction
from pysched.tables.target cimport Target
from pysched.timing.step cimport Scoreboard, end_cycle, start_pipeline, usual_timing

from pysched.errors import PyschedError
from pysched.passes.exact.orders import describe_timing


cdef enum:
    MOST_SLOTS = 64  # cycles that one operation's micro-ops can take


@cython.final
cdef class OperationGraph:
    """A node is a row with no operands. An edge of distance 0 must go to a later node."""

    cdef readonly Target target
    cdef DependenceGraph dag
    cdef Arena arena
    cdef Instruction *by_row
    cdef LoopEdge *links
    cdef readonly int32_t count
    cdef int32_t link_count, link_room
    cdef int32_t kinds[KINDS]  # the timing that has each
    cdef int64_t longest       # that any schedule could be
    cdef list numbers          # 0, 1, 2..., so that long results need few new objects
    cdef bint is_built

    def __init__(self, Target target not None):
        self.target, self.dag, self.arena = target, DependenceGraph(target, None), Arena()
        self.by_row = <Instruction *>self.arena.take(target.row_count * sizeof(Instruction))
        self.numbers, self.dag.has_plain_kinds = [], True
        memset(self.kinds, NONE, sizeof(self.kinds))

    def __dealloc__(self):
        free(self.links)

    def add(self, int32_t row):
        if not 0 < row < self.target.row_count:
            raise IndexError(row)
        cdef Instruction *operation = &self.by_row[row]
        if operation.row != row:
            start_instruction(self.target, operation, row)
            operation.timing = usual_timing(self.target, operation)
            operation.uses = operation.defs = no_registers()
            operation.opens = operation.closes = 0
            self.dag.has_plain_kinds &= self.kinds[operation.timing % KINDS] in (
                NONE, operation.timing
            )
            self.kinds[operation.timing % KINDS] = operation.timing
        self.lengthen(self.target.costs.timings[operation.timing].duration + MOST_SLOTS)
        self.dag.resize(self.count + 1)
        self.dag.nodes[self.count] = DagNode(operation, 0, 0, 0, 0, 0, 0, 0, 0, 0)
        self.numbers.append(self.count)
        self.count += 1
        return self.numbers[-1]

    cdef int lengthen(self, int64_t cycles) except -1:
        if self.longest + cycles > INT32_MAX:
            raise PyschedError(f"a schedule can take at most {INT32_MAX:,} cycles")
        self.longest, self.is_built = self.longest + cycles, False
        return 0

    def connect(self, int32_t source, int32_t goal, int32_t latency, int32_t distance):
        cdef LoopEdge link = LoopEdge(source, goal, latency, distance)
        if not (0 <= source < self.count and 0 <= goal < self.count) or (
            source >= goal and distance <= 0
        ):
            raise IndexError((source, goal))
        self.lengthen(latency)
        reserve(&self.dag.edges, &self.dag.edge_room, self.link_count + 1, sizeof(FarEdge))
        append(&self.links, &self.link_count, &self.link_room, &link, sizeof(LoopEdge))
        if not distance:  # until `build`, a node's run of edges has only its length
            self.dag.nodes[source].end_edge += 1
            self.dag.nodes[goal].predecessor_count += 1

    def row(self, int32_t node):
        if not 0 <= node < self.count:
            raise IndexError(node)
        return self.dag.nodes[node].instruction.row

    def latency(self, int32_t node):
        return self.target.costs.timings[self.by_row[<int>self.row(node)].timing].latency

    def edges(self):
        return [
            (link.source, link.goal, "data", link.latency, link.distance, "")
            for link in self.links[:self.link_count]
        ]

    def heights(self):
        self.build()
        return [node.height for node in self.dag.nodes[:self.count]]

    cdef int build(self) except -1:
        """Sort the edges by their source, and find the heights."""
        cdef DagNode *nodes = self.dag.nodes
        cdef DagNode *node
        cdef LoopEdge link
        cdef FarEdge edge
        cdef int32_t index, length, place = 0
        if self.is_built:
            return 0
        for index in range(self.count):
            node = &nodes[index]
            length, node.first_edge, node.end_edge = node.end_edge - node.first_edge, place, place
            place += length
        for link in self.links[:self.link_count]:
            if not link.distance:
                self.dag.edges[nodes[link.source].end_edge] = FarEdge(link.goal, link.latency)
                nodes[link.source].end_edge += 1
        for index in range(self.count - 1, -1, -1):
            node = &nodes[index]
            node.height = timing_of(self.dag, node).latency
            for edge in self.dag.edges[node.first_edge:node.end_edge]:
                node.height = max(node.height, edge.latency + nodes[edge.node].height)
        self.is_built = True
        return 0

    def order(self, ranks):
        """Return the list scheduler's permutation, by height if there are no `ranks`."""
        cdef Scoreboard pipeline
        cdef int32_t index
        self.build()
        for index in range(0 if ranks is None else self.count):
            self.dag.nodes[index].priority = ranks[index]
        start_pipeline(self.target, &pipeline)
        list_schedule(self.dag, &pipeline, NONE, 0 if ranks is None else AS_GIVEN, NULL)
        order = [self.numbers[self.dag.order[index]] for index in range(self.count)]
        return order, *self.timed(&pipeline)

    def time(self, order):
        """Return each node's cycle in a legal order, the length, and the cycle of the end."""
        cdef Scoreboard pipeline
        cdef DagNode *node
        cdef DagNode *later
        cdef FarEdge edge
        cdef int32_t index
        self.build()
        start_pipeline(self.target, &pipeline)
        for index in range(self.count):
            self.dag.nodes[index].not_before = 0
        for index in order:
            node = &self.dag.nodes[index]
            node.not_before = issue_node(self.dag, &pipeline, node)
            for edge in self.dag.edges[node.first_edge:node.end_edge]:
                later = &self.dag.nodes[edge.node]
                later.not_before = max(later.not_before, node.not_before + edge.latency)
        return self.timed(&pipeline)

    cdef tuple timed(self, const Scoreboard *pipeline):
        cdef int32_t index, cycle
        cdef int64_t finish = end_cycle(pipeline)
        cdef const DagNode *nodes = self.dag.nodes
        cdef list cycles = self.numbers[:]
        for index in range(self.count):
            cycle = nodes[index].not_before
            finish = max(finish, cycle + timing_of(self.dag, &nodes[index]).latency)
            cycles[index] = self.numbers[cycle] if cycle < self.count else cycle
        return cycles, end_cycle(pipeline), finish

    def modulo_schedule(self):
        """Return the interval, the two bounds, and each node's cycle; or None."""
        cdef ModuloScheduler scheduler = ModuloScheduler(self.target)
        cdef const LoopEdge *link
        cdef int32_t index
        self.build()
        for index in range(self.count):
            scheduler.add_node(self.dag.nodes[index].instruction.timing, 0, 0)
        for index in range(self.link_count):
            link = &self.links[index]
            scheduler.add_edge(link.source, link.goal, link.latency, link.distance)
        if not scheduler.run(INT32_MAX):
            return None
        cycles = [scheduler.nodes[index].cycle for index in range(self.count)]
        return scheduler.interval, scheduler.resource_bound, scheduler.recurrence_bound, cycles

    def words(self):
        """Return what `BlockOrders.words` does."""
        return [
            (index, *describe_timing(self.target, self.dag.nodes[index].instruction.timing))
            for index in range(self.count)
        ]

"""Iterative modulo scheduling; see modulo.pxd."""

cimport cython
from libc.stdint cimport INT32_MAX, uint32_t
from libc.stdlib cimport free, qsort
from libc.string cimport memset

from pysched.base.registers cimport NONE, count_ones
from pysched.base.storage cimport append, reserve
from pysched.tables.target cimport Timing


cdef enum:
    ISSUE_SLOTS, MEMORY_BUS, FIRST_UNITS  # the resources

cdef enum:
    STEPS_PER_NODE = 6   # of one attempt
    ATTEMPTS = 12        # at one interval, each with other priorities
    CLOSE_INTERVALS = 6  # after so many, the search speeds up
    LONGEST_INTERVAL = 1 << 22


@cython.final
cdef class ModuloScheduler:
    def __init__(self, Target target):
        self.target = target

    def __dealloc__(self):
        free(self.nodes)
        free(self.edges)
        free(self.sorted)
        free(self.uses)
        free(self.units)
        free(self.table)
        free(self.queue)

    cdef void clear(self) noexcept nogil:
        self.count = self.edge_count = 0

    cdef int add_node(self, int32_t timing, int32_t extra_slots, int32_t penalty) except -1 nogil:
        cdef LoopNode node
        memset(&node, 0, sizeof(LoopNode))
        node.timing, node.extra_slots, node.penalty = timing, extra_slots, penalty
        return append(&self.nodes, &self.count, &self.room, &node, sizeof(LoopNode))

    cdef int add_edge(
        self, int32_t source, int32_t goal, int32_t latency, int32_t distance
    ) except -1 nogil:
        cdef LoopEdge edge = LoopEdge(source, goal, latency, distance)
        return append(&self.edges, &self.edge_count, &self.edge_room, &edge, sizeof(LoopEdge))

    cdef int run(self, int64_t longest) except -1 nogil:
        """Set the bounds, the `interval` and each `cycle`. Fail if it would exceed `longest`."""
        cdef int32_t attempt, tried = 0
        longest = min(longest, <int64_t>LONGEST_INTERVAL)
        sort_edges(self)
        list_uses(self)
        if not find_recurrence_bound(self, longest):
            return False
        reserve(&self.queue, &self.queue_room, self.count, sizeof(int64_t))
        self.interval = max(self.resource_bound, self.recurrence_bound, 1)
        while self.interval <= longest:
            reserve(
                &self.table, &self.table_room, <Py_ssize_t>self.resource_count * self.interval,
                sizeof(int32_t),
            )
            find_heights(self, self.interval)
            for attempt in range(ATTEMPTS if tried < CLOSE_INTERVALS else 2):
                if try_interval(self, attempt):
                    return True
            tried += 1
            self.interval += 1 + (self.interval // 16 if tried > CLOSE_INTERVALS else 0)
        return False


cdef int sort_edges(ModuloScheduler self) except -1 nogil:
    cdef int32_t index, outs = 0, ins = self.edge_count
    cdef const LoopEdge *edge
    cdef LoopNode *node
    reserve(&self.sorted, &self.sorted_room, 2 * <Py_ssize_t>self.edge_count, sizeof(LoopEdge))
    reserve(&self.nodes, &self.room, self.count + 1, sizeof(LoopNode))
    for index in range(self.count + 1):
        self.nodes[index].first_out = self.nodes[index].first_in = 0
    for index in range(self.edge_count):
        self.nodes[self.edges[index].source].first_out += 1
        self.nodes[self.edges[index].goal].first_in += 1
    for index in range(self.count + 1):
        node = &self.nodes[index]
        outs, ins = outs + node.first_out, ins + node.first_in
        node.first_out, node.first_in = outs, ins
    for index in range(self.edge_count):
        edge = &self.edges[index]
        self.nodes[edge.source].first_out -= 1
        self.nodes[edge.goal].first_in -= 1
        self.sorted[self.nodes[edge.source].first_out] = edge[0]
        self.sorted[self.nodes[edge.goal].first_in] = edge[0]
    return 0


cdef inline int capacity_of(ModuloScheduler self, int32_t resource) noexcept nogil:
    if resource < FIRST_UNITS:
        return self.target.costs.issue_width if resource == ISSUE_SLOTS else 1
    return count_ones(self.units[resource])


cdef inline int add_use(
    ModuloScheduler self, int32_t resource, int32_t start, int32_t end, int32_t amount
) except -1 nogil:
    cdef ResourceUse use = ResourceUse(resource, start, end, amount)
    if start < end and amount:
        append(&self.uses, &self.use_count, &self.use_room, &use, sizeof(ResourceUse))
    return 0


cdef int list_resources(ModuloScheduler self) except -1 nogil:
    """Each set of units that some hold chooses among is a resource."""
    cdef const Timing *timing
    cdef int32_t index, hold, resource
    reserve(&self.units, &self.unit_room, FIRST_UNITS, sizeof(uint64_t))
    self.resource_count = FIRST_UNITS
    for index in range(self.count):
        timing = &self.target.costs.timings[self.nodes[index].timing]
        for hold in range(timing.hold_count):
            for resource in range(FIRST_UNITS, self.resource_count):
                if self.units[resource] == timing.instances[hold]:
                    break
            else:
                append(
                    &self.units, &self.resource_count, &self.unit_room, &timing.instances[hold],
                    sizeof(uint64_t),
                )
    return 0


cdef int list_uses(ModuloScheduler self) except -1 nogil:
    """Also set the `resource_bound`."""
    cdef const Timing *timing
    cdef LoopNode *node
    cdef int32_t index, hold, resource, slots, idle, width = self.target.costs.issue_width
    cdef int64_t total
    list_resources(self)
    self.use_count = self.resource_bound = 0
    for index in range(self.count):
        node = &self.nodes[index]
        timing, node.first_use = &self.target.costs.timings[node.timing], self.use_count
        slots, idle = timing.micro_ops + node.extra_slots, timing.blocks + node.penalty
        if slots > width or timing.begins_group or timing.ends_group:
            add_use(self, ISSUE_SLOTS, 0, (max(slots, 1) + width - 1) // width + idle, width)
        else:
            add_use(self, ISSUE_SLOTS, 0, 1, slots)
            add_use(self, ISSUE_SLOTS, 1, 1 + idle, width)
        if timing.shadow:
            add_use(self, MEMORY_BUS, 0, 1 + timing.blocks + timing.shadow - timing.back_to_back, 1)
        for hold in range(timing.hold_count):
            for resource in range(FIRST_UNITS, self.resource_count):
                if not timing.instances[hold] & ~self.units[resource]:
                    add_use(self, resource, timing.acquire[hold], timing.release[hold], 1)
        node.end_use = self.use_count
    for resource in range(self.resource_count):
        total = 0
        for index in range(self.use_count):
            if self.uses[index].resource == resource:
                total += (self.uses[index].end - self.uses[index].start) * self.uses[index].amount
        total = (total + capacity_of(self, resource) - 1) // capacity_of(self, resource)
        self.resource_bound = min(max(self.resource_bound, total), <int64_t>INT32_MAX)
    return 0


cdef bint find_heights(ModuloScheduler self, int64_t interval) noexcept nogil:
    """Find the longest path from each node. Fail if some recurrence does not fit the interval."""
    cdef const LoopEdge *edge
    cdef int32_t index, rounds = 2
    cdef int64_t height
    cdef bint changed
    for index in range(self.count):
        self.nodes[index].height = 0
    for index in range(self.edge_count):  # a round follows a path as far as it goes forward
        rounds += self.sorted[index].goal <= self.sorted[index].source
    for _ in range(min(rounds, self.count + 1)):
        changed = False
        for index in range(self.edge_count - 1, -1, -1):
            edge = &self.sorted[index]
            height = self.nodes[edge.goal].height + edge.latency - interval * edge.distance
            if height > self.nodes[edge.source].height:
                self.nodes[edge.source].height, changed = height, True
        if not changed:
            return True
    return False


cdef bint find_recurrence_bound(ModuloScheduler self, int64_t longest) noexcept nogil:
    cdef int64_t middle, low = 0, high = 1
    while not find_heights(self, high):
        if high >= longest:
            return False
        low, high = high + 1, min(2 * high, longest)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if find_heights(self, middle) else (middle + 1, high)
    self.recurrence_bound = high
    return True


cdef int compare_keys(const void *a, const void *b) noexcept nogil:
    return ((<int64_t *>a)[0] > (<int64_t *>b)[0]) - ((<int64_t *>a)[0] < (<int64_t *>b)[0])


cdef void rank_nodes(ModuloScheduler self, int attempt) noexcept nogil:
    """The highest go first. Later attempts favour long holds, and add noise."""
    cdef uint32_t noise = attempt * 2654435761U
    cdef int32_t index, use
    cdef int64_t priority
    cdef LoopNode *node
    for index in range(self.count):
        node, noise = &self.nodes[index], noise * 1664525U + 1013904223U
        priority = 4 * node.height + (noise >> 12) % (1 + attempt // 2 * self.interval)
        for use in range(node.first_use, node.end_use if attempt & 1 else 0):
            priority += 4 * attempt * (self.uses[use].end - self.uses[use].start - 1)
        self.queue[index] = -min(priority, <int64_t>INT32_MAX) * (<int64_t>1 << 32) + index
        node.cycle = node.last_tried = NONE
    qsort(self.queue, self.count, sizeof(int64_t), compare_keys)
    for index in range(self.count):
        self.nodes[<int32_t>self.queue[index]].rank = index


cdef bint try_interval(ModuloScheduler self, int attempt) noexcept nogil:
    """Place each node at its first free cycle. One that finds none evicts what is in its way."""
    cdef int32_t index, edge, turn = 0
    cdef LoopNode *node
    cdef const LoopEdge *out
    rank_nodes(self, attempt)
    memset(self.table, 0, <size_t>self.resource_count * self.interval * sizeof(int32_t))
    for _ in range(STEPS_PER_NODE * <int64_t>self.count + 1):
        while turn < self.count and self.nodes[<int32_t>self.queue[turn]].cycle != NONE:
            turn += 1
        if turn == self.count:
            return True
        index = <int32_t>self.queue[turn]
        node = &self.nodes[index]
        if not place(self, node):
            if not make_way(self, node, &turn):
                return False
        for edge in range(node.first_out, node[1].first_out):
            out = &self.sorted[edge]
            if NONE != self.nodes[out.goal].cycle < ready_after(self, out):
                evict(self, &self.nodes[out.goal], &turn)
    return False


cdef inline int64_t ready_after(ModuloScheduler self, const LoopEdge *edge) noexcept nogil:
    return self.nodes[edge.source].cycle + edge.latency - <int64_t>self.interval * edge.distance


cdef bint place(ModuloScheduler self, LoopNode *node) noexcept nogil:
    """Book the node, and return whether it fits there."""
    cdef int64_t cycle, start = 0
    cdef int32_t edge
    for edge in range(node.first_in, node[1].first_in):
        if self.nodes[self.sorted[edge].source].cycle != NONE:
            start = max(start, ready_after(self, &self.sorted[edge]))
    for cycle in range(start, start + self.interval):
        if self.table[cycle % self.interval] < self.target.costs.issue_width or not (
            self.target.costs.timings[node.timing].micro_ops
        ):
            node.cycle = cycle
            if not book(self, node, 1):
                node.last_tried = cycle
                return True
            book(self, node, -1)
    node.cycle = node.last_tried = max(start, node.last_tried + 1)
    return not book(self, node, 1)


cdef bint make_way(ModuloScheduler self, LoopNode *node, int32_t *turn) noexcept nogil:
    """Evict those that overbook a resource with it, the least urgent first."""
    cdef int32_t rank
    cdef LoopNode *other
    for rank in range(self.count - 1, -1, -1):
        other = &self.nodes[<int32_t>self.queue[rank]]
        if other != node and other.cycle != NONE and book(self, other, 0):
            evict(self, other, turn)
    return not book(self, node, 0)


cdef inline void evict(ModuloScheduler self, LoopNode *node, int32_t *turn) noexcept nogil:
    book(self, node, -1)
    node.cycle, turn[0] = NONE, min(turn[0], node.rank)


cdef bint book(ModuloScheduler self, const LoopNode *node, int sign) noexcept nogil:
    """Add the node's uses `sign` times, and return whether any of them is then overbooked."""
    cdef const ResourceUse *use
    cdef int32_t *row
    cdef int32_t index, cycle, capacity
    cdef bint is_over = False
    for index in range(node.first_use, node.end_use):
        use = &self.uses[index]
        row = self.table + <size_t>use.resource * self.interval
        cycle, capacity = (node.cycle + use.start) % self.interval, capacity_of(self, use.resource)
        for _ in range(use.end - use.start):
            row[cycle] += sign * use.amount
            is_over |= row[cycle] > capacity
            cycle = cycle + 1 if cycle + 1 < self.interval else 0
    return is_over

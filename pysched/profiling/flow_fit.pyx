"""The likeliest flow through a graph, given how many samples fell on each of its arcs.

An arc with flow x and a cost of c cycles expects c * x samples, and a Poisson count of s makes the
best flow minimise the sum of c * x - s * log(x), with as much leaving each node as enters it. A
primal-dual interior-point method solves that, and each of its steps is one sparse linear system.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from pysched.base.storage cimport Arena

from heapq import heapify, heappop, heappush
from itertools import combinations

cdef int MOST_STEPS = 40
cdef double CLOSE_ENOUGH = 0.02, TO_THE_BOUNDARY = 0.95

cdef struct Channel:
    int32_t tail, head, link
    double cycles, samples
    double flow, slack
    double flow_step, slack_step


def fit_flow(int32_t node_count, list arcs):
    """Return the flow of each arc: a tail, a head, its cycles, and its samples, which are above 0.

    Each must lie on a cycle, and be connected to node 0.
    """
    cdef Laplacian system = Laplacian(node_count, arcs)
    cdef int32_t index, count = len(arcs)
    cdef Channel *channels = <Channel *>system.arena.take(count * sizeof(Channel))
    cdef double *prices = <double *>system.arena.take(node_count * sizeof(double))
    cdef double samples = sum([arc[3] for arc in arcs]), cycles = sum([arc[2] for arc in arcs])
    cdef double floor = samples / count
    for index, arc in enumerate(arcs):
        channels[index] = Channel(
            arc[0], arc[1], system.near[arc[0]][arc[1]], arc[2], arc[3], samples / cycles,
            cycles / count, 0, 0,
        )
    system.plan()
    for _ in range(MOST_STEPS):
        floor /= 3  # small counts are approached from above, to stay clear of zero flows
        if improve(system, channels, count, prices, floor) < CLOSE_ENOUGH:
            break
    return [channels[index].flow for index in range(count)]


cdef double improve(
    Laplacian system, Channel *channels, int32_t count, double *prices, double floor
) noexcept:
    """Take one step, and return the largest share by which it would have a flow change."""
    cdef double drop, largest = 0, flow_fall = TO_THE_BOUNDARY, slack_fall = TO_THE_BOUNDARY
    cdef Channel *each
    cdef int32_t index
    system.clear()
    for index in range(count):
        each = &channels[index]
        each.slack_step = each.cycles + prices[each.tail] - prices[each.head] - each.slack
        each.flow_step = (max(each.samples, floor) - each.flow * each.slack_step) / each.slack
        system.values[each.tail] += each.flow_step
        system.values[each.head] -= each.flow_step
        system.weights[each.link] += each.flow / each.slack
    system.solve()
    for index in range(count):
        each = &channels[index]
        drop = system.values[each.tail] - system.values[each.head]
        each.flow_step = each.flow_step - each.flow - each.flow / each.slack * drop
        each.slack_step += drop
        largest = max(largest, fabs(each.flow_step) / each.flow)
        flow_fall = max(flow_fall, -each.flow_step / each.flow)
        slack_fall = max(slack_fall, -each.slack_step / each.slack)
    for index in range(count):
        channels[index].flow += TO_THE_BOUNDARY / flow_fall * channels[index].flow_step
        channels[index].slack += TO_THE_BOUNDARY / slack_fall * channels[index].slack_step
    for index in range(system.node_count):
        prices[index] += TO_THE_BOUNDARY / slack_fall * system.values[index]
    return largest


cdef struct Elimination:
    int32_t node, degree
    int32_t *neighbours
    int32_t *links  # to each of them, and then between each two
    double total


@cython.final
cdef class Laplacian:
    """A linear system with node 0 at zero. Its shape is planned once, and its numbers change."""

    cdef Arena arena
    cdef list near        # by node: the link to each neighbour
    cdef double *weights  # by link
    cdef double *values   # by node: its excess, and after `solve` its potential
    cdef Elimination *order
    cdef int32_t node_count, link_count, eliminated

    def __init__(self, int32_t node_count, list arcs):
        self.arena, self.node_count = Arena(), node_count
        self.near = [{} for _ in range(node_count)]
        for arc in arcs:
            self.link(arc[0], arc[1])

    cdef link(self, one, other):
        if other not in <dict>self.near[one]:
            self.near[one][other] = self.near[other][one] = self.link_count
            self.link_count += 1
        return self.near[one][other]

    cdef int plan(self) except -1:
        """The least connected nodes go first."""
        cdef dict near
        self.order = <Elimination *>self.arena.take(self.node_count * sizeof(Elimination))
        queue = [(len(near), node) for node, near in enumerate(self.near) if node]
        heapify(queue)
        while queue:
            degree, node = heappop(queue)
            near = self.near[node]
            if near is None or degree != len(near):
                continue
            links = [*near.values(), *[self.link(one, two) for one, two in combinations(near, 2)]]
            self.order[self.eliminated] = Elimination(
                node, degree, self.kept(list(near)), self.kept(links), 0
            )
            self.near[node], self.eliminated = None, self.eliminated + 1
            for one in near:
                del self.near[one][node]
                if one:
                    heappush(queue, (len(self.near[one]), one))
        self.weights = <double *>self.arena.take(self.link_count * sizeof(double))
        self.values = <double *>self.arena.take(self.node_count * sizeof(double))
        return 0

    cdef int32_t *kept(self, list numbers) except NULL:
        cdef int32_t *array = <int32_t *>self.arena.take(len(numbers) * sizeof(int32_t))
        cdef Py_ssize_t index
        for index in range(len(numbers)):
            array[index] = numbers[index]
        return array

    cdef void clear(self) noexcept:
        memset(self.weights, 0, self.link_count * sizeof(double))
        memset(self.values, 0, self.node_count * sizeof(double))

    cdef void solve(self) noexcept:
        cdef Elimination *step
        cdef const int32_t *between
        cdef int32_t index, one, other
        cdef double share, pull
        for index in range(self.eliminated):
            step = &self.order[index]
            step.total, between = 0, step.links + step.degree
            for one in range(step.degree):
                step.total += self.weights[step.links[one]]
            for one in range(step.degree):
                share = self.weights[step.links[one]] / step.total
                self.values[step.neighbours[one]] += share * self.values[step.node]
                for other in range(one + 1, step.degree):
                    self.weights[between[0]] += share * self.weights[step.links[other]]
                    between += 1
        self.values[0] = 0
        for index in range(self.eliminated - 1, -1, -1):
            step, pull = &self.order[index], 0
            for one in range(step.degree):
                pull += self.weights[step.links[one]] * self.values[step.neighbours[one]]
            self.values[step.node] = (self.values[step.node] + pull) / step.total

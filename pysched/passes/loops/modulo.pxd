# Iterative modulo scheduling, after Rau: a cycle for each operation, such that an iteration can
# start every `interval` cycles. It counts issue slots, blocking, units and the memory bus.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.tables.target cimport Target


cdef struct LoopEdge:
    int32_t source, goal, latency, distance

cdef struct ResourceUse:
    int32_t resource, start, end, amount

cdef struct LoopNode:
    int32_t timing
    int32_t extra_slots, penalty  # for the other words of a macro, and after a taken jump
    int32_t first_use, end_use
    int32_t first_out, first_in   # its runs of edges, which end where the next node's start
    int32_t cycle, last_tried, rank
    int64_t height


cdef class ModuloScheduler:
    cdef Target target
    cdef LoopNode *nodes
    cdef LoopEdge *edges   # as they were added
    cdef LoopEdge *sorted  # by source, and then again by goal
    cdef ResourceUse *uses
    cdef uint64_t *units   # by resource
    cdef int32_t *table    # by resource and cycle: how much is taken
    cdef int64_t *queue
    cdef int32_t count, edge_count, use_count, resource_count
    cdef int32_t room, edge_room, sorted_room, use_room, unit_room, table_room, queue_room
    cdef readonly int32_t interval, resource_bound, recurrence_bound

    cdef void clear(self) noexcept nogil
    cdef int add_node(self, int32_t timing, int32_t extra_slots, int32_t penalty) except -1 nogil
    cdef int add_edge(
        self, int32_t source, int32_t goal, int32_t latency, int32_t distance
    ) except -1 nogil
    cdef int run(self, int64_t longest) except -1 nogil

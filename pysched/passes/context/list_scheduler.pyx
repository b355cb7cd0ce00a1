"""The list scheduler; see list_scheduler.pxd.

A step looks only at the best few ready nodes of each timing, so that its cost does not grow with
the graph. The others wait in a heap for each timing.
"""

from libc.stdint cimport INT32_MAX, INT64_MAX, uint64_t
from libc.string cimport memmove, memset

from pysched._core cimport FarEdge, timing_of
from pysched.base.registers cimport NONE, count_trailing_zeros, overlap, unite
from pysched.tables.target cimport LOADS
from pysched.timing.step cimport earliest, issue, issue_at, issue_nops, next_cycle, nops_needed


cdef enum:
    PRIORITY_STEP = 16  # heights are scaled, so that variants can nudge them by less than a cycle
    MOST_SEEN = 48      # ready nodes of one kind

cdef int FILLERS_NEEDED[CHAIN_POLICIES]  # for a shadow to be better than a load back to back
FILLERS_NEEDED[:] = [3, INT32_MAX, MOST_FILLERS]

cdef struct Heap:  # of keys, the greatest first
    int64_t *keys
    int32_t count

cdef struct ReadyNodes:
    int32_t count, limit
    int64_t best[KINDS * MOST_SEEN]  # in ascending order
    int32_t seen[KINDS]
    Heap unseen[KINDS]
    Heap early                       # those that an edge's latency holds back, the soonest first

cdef struct Pick:
    int32_t place, nops
    int64_t cycle


cdef int list_schedule(
    DependenceGraph dag, Scoreboard *pipeline, int32_t slot, uint32_t variant, Admission *admission
) noexcept nogil:
    """Fill `dag.order`, issuing on `pipeline`. The jump comes last, but for `slot`, if given.

    A `variant` other than 0 nudges the heights, always in the same way. Fails only by `admission`.
    """
    cdef int32_t index, first = 0, placed = 0
    cdef int32_t movable = dag.count - (dag.jump != NONE) - (slot != NONE)
    cdef int fillers = FILLERS_NEEDED[variant >> CHAIN_SHIFT & 3]
    cdef int outcome = ORDERED
    cdef ReadyNodes ready
    cdef Pick pick
    cdef DagNode *node
    set_priorities(dag, variant & ~(3 << CHAIN_SHIFT | ORDER_ONLY))
    if dag.jump != NONE:
        dag.nodes[dag.jump].waiting += 1
    if slot != NONE:
        dag.nodes[slot].waiting += 1
    gather_ready(dag, &ready)
    while placed < movable:
        while dag.nodes[first].place != NONE or first == slot or first == dag.jump:
            first += 1
        pick.place = NONE
        if ready.count > 1 or ready.early.count:
            outcome |= HAD_CHOICE
        if dag.shadows > 1 and placed and may_chain(dag, &ready, placed):
            if lacks_fillers(dag, &ready, pipeline, fillers):
                pick = choose(dag, &ready, pipeline, first, admission, True)
            else:
                outcome |= FOUND_FILLERS
        if pick.place == NONE:
            pick = choose_in_time(dag, &ready, pipeline, first, admission)
        if pick.place == NONE:
            return False
        index = take(dag, &ready, pick.place)
        node = &dag.nodes[index]
        if pick.nops or node.instruction.part_count:
            pick.cycle = issue_node(dag, pipeline, node)
        else:
            issue_at(dag.target, pipeline, node.instruction, pick.cycle)
        node.not_before = pick.cycle
        dag.order[placed], node.place = index, placed
        placed += 1
        release_successors(dag, &ready, index, pick.cycle)
        if admission != NULL and admission.issued(admission, dag.nodes, index):
            gather_ready(dag, &ready)
    for first in range(2):
        index = slot if first else dag.jump
        if index != NONE:
            if not variant & ORDER_ONLY:
                issue_node(dag, pipeline, &dag.nodes[index])
            dag.order[placed], dag.nodes[index].place = index, placed
            placed += 1
    return outcome


cdef int64_t issue_node(DependenceGraph dag, Scoreboard *pipeline, DagNode *node) noexcept nogil:
    """Issue it as soon as hazards, interlocks and its edges allow, and return the cycle."""
    if pipeline.open_count:
        issue_nops(dag.target, pipeline, nops_needed(dag.target, pipeline, node.instruction))
    if node.instruction.part_count:
        return issue(dag.program, pipeline, node.instruction)
    cdef int64_t cycle = max(earliest(dag.target, pipeline, node.instruction), node.not_before)
    issue_at(dag.target, pipeline, node.instruction, cycle)
    return cycle


cdef inline void set_priorities(DependenceGraph dag, uint32_t variant) noexcept nogil:
    cdef uint32_t noise = variant * 2654435761U
    cdef DagNode *node
    cdef int32_t index
    for index in range(dag.count):
        node = &dag.nodes[index]
        node.waiting, node.place, node.not_before = node.predecessor_count, NONE, 0
        if variant == AS_GIVEN:
            continue
        node.priority = min(node.height, INT32_MAX // 2 // PRIORITY_STEP) * PRIORITY_STEP
        if variant == IN_ORDER:
            node.priority = -index
        elif variant == 1:  # stay close to the source, which spends few registers at a time
            node.priority = timing_of(dag, node).latency * 4 - index
        elif variant:
            noise = noise * 1664525U + 1013904223U
            node.priority += (noise >> 16) % (PRIORITY_STEP << variant % 4)


cdef inline Pick choose(
    DependenceGraph dag, const ReadyNodes *ready, const Scoreboard *pipeline, int32_t first,
    Admission *admission, bint back_to_back,
) noexcept nogil:
    cdef int64_t cycle, now = next_cycle(dag.target, pipeline)
    cdef Pick best = Pick(NONE, 0, pipeline.rules.shadow_end if back_to_back else INT64_MAX)
    cdef int32_t place, index, nops
    cdef const DagNode *node
    for place in range(ready.count - 1, -1, -1):
        index = node_of(ready.best[place])
        node = &dag.nodes[index]
        if back_to_back and not node.instruction.flags & LOADS:
            continue
        nops = nops_needed(dag.target, pipeline, node.instruction) if pipeline.open_count else 0
        cycle = max(earliest(dag.target, pipeline, node.instruction), now + nops, node.not_before)
        if cycle < best.cycle and (
            admission == NULL or admission.allows(admission, dag.nodes, first, index)
        ):
            best = Pick(place, nops, cycle)
            if cycle == now:
                break
    return best


cdef inline Pick choose_in_time(
    DependenceGraph dag, ReadyNodes *ready, const Scoreboard *pipeline, int32_t first,
    Admission *admission,
) noexcept nogil:
    """Choose among all nodes whose edges let them issue by the time that the choice does."""
    cdef int64_t until = next_cycle(dag.target, pipeline)
    cdef Pick pick
    while True:
        while ready.early.count and -(ready.early.keys[0] >> 32) <= until:
            admit(dag, ready, node_of(pop(&ready.early)))
        pick = choose(dag, ready, pipeline, first, admission, False)
        if not ready.early.count or -(ready.early.keys[0] >> 32) > pick.cycle:
            return pick
        until = -(ready.early.keys[0] >> 32)


cdef inline bint may_chain(
    DependenceGraph dag, const ReadyNodes *ready, int32_t placed
) noexcept nogil:
    """Whether a load has just issued, and another is among several that are ready."""
    cdef int32_t place
    if ready.count > 1 and timing_of(dag, &dag.nodes[dag.order[placed - 1]]).back_to_back:
        for place in range(ready.count):
            if dag.nodes[node_of(ready.best[place])].instruction.flags & LOADS:
                return True
    return False


cdef inline bint lacks_fillers(
    DependenceGraph dag, const ReadyNodes *ready, const Scoreboard *pipeline, int needed
) noexcept nogil:
    """Whether fewer than `needed` nodes could run in the shadow of the last load."""
    if needed > MOST_FILLERS:
        return True
    cdef int32_t fillers[MOST_FILLERS]
    cdef int32_t place, index, count = 0, done = 0
    cdef uint64_t rest
    for place in range(ready.count):
        if count < needed and fits_shadow(&dag.nodes[node_of(ready.best[place])], pipeline):
            fillers[count], count = node_of(ready.best[place]), count + 1
    while done < count < needed:
        rest = dag.nodes[fillers[done]].successors
        while rest:
            index = fillers[done] + 1 + count_trailing_zeros(rest)
            rest &= rest - 1
            dag.nodes[index].waiting -= 1
            if not dag.nodes[index].waiting and count < needed:
                if fits_shadow(&dag.nodes[index], pipeline):
                    fillers[count], count = index, count + 1
        done += 1
    for place in range(done):
        rest = dag.nodes[fillers[place]].successors
        while rest:
            dag.nodes[fillers[place] + 1 + count_trailing_zeros(rest)].waiting += 1
            rest &= rest - 1
    return count < needed


cdef inline bint fits_shadow(const DagNode *node, const Scoreboard *pipeline) noexcept nogil:
    return not node.instruction.flags & LOADS and not overlap(
        unite(node.instruction.uses, node.instruction.defs), pipeline.rules.loaded
    )


# The ready nodes. A key holds a number to order by, and below it a node.

cdef inline int64_t key_of(int64_t rank, int32_t index) noexcept nogil:
    return rank * (<int64_t>1 << 32) + (INT32_MAX - index)


cdef inline int32_t node_of(int64_t key) noexcept nogil:
    return INT32_MAX - <int32_t>key


cdef inline int kind_of(DependenceGraph dag, int32_t index) noexcept nogil:
    return dag.nodes[index].instruction.timing % KINDS


cdef inline void gather_ready(DependenceGraph dag, ReadyNodes *ready) noexcept nogil:
    cdef int32_t index, kind, total = dag.count
    # Without registers, and with no kind shared, all ready nodes of a kind can issue equally soon.
    ready.count, ready.limit = 0, 1 if dag.has_plain_kinds else MOST_SEEN
    ready.early = Heap(dag.keys, 0)
    memset(ready.seen, 0, sizeof(ready.seen))
    memset(ready.unseen, 0, sizeof(ready.unseen))
    if dag.count > ready.limit:
        for index in range(dag.count):
            ready.unseen[kind_of(dag, index)].count += 1
        for kind in range(KINDS):
            ready.unseen[kind].keys = dag.keys + total
            total, ready.unseen[kind].count = total + ready.unseen[kind].count, 0
    for index in range(dag.count):
        if not dag.nodes[index].waiting and dag.nodes[index].place == NONE:
            admit(dag, ready, index)


cdef inline void release_successors(
    DependenceGraph dag, ReadyNodes *ready, int32_t index, int64_t cycle
) noexcept nogil:
    cdef uint64_t rest = dag.nodes[index].successors
    cdef const FarEdge *edge
    cdef DagNode *later
    cdef int32_t other
    while rest:
        other = index + 1 + count_trailing_zeros(rest)
        rest &= rest - 1
        dag.nodes[other].waiting -= 1
        if not dag.nodes[other].waiting:
            admit(dag, ready, other)
    for other in range(dag.nodes[index].first_edge, dag.nodes[index].end_edge):
        edge = &dag.edges[other]
        later = &dag.nodes[edge.node]
        later.waiting -= 1
        if edge.latency:
            later.not_before = max(later.not_before, cycle + edge.latency)
        if not later.waiting and later.not_before > cycle + (dag.target.costs.issue_width == 1):
            push(&ready.early, key_of(-later.not_before, edge.node))
        elif not later.waiting:
            admit(dag, ready, edge.node)


cdef inline void admit(DependenceGraph dag, ReadyNodes *ready, int32_t index) noexcept nogil:
    cdef int64_t key = key_of(dag.nodes[index].priority, index)
    cdef int32_t place = 0, kind = kind_of(dag, index)
    if ready.seen[kind] == ready.limit:
        while kind_of(dag, node_of(ready.best[place])) != kind:
            place += 1
        push(&ready.unseen[kind], min(key, ready.best[place]))
        if key < ready.best[place]:
            return
        remove(ready, place, kind)
    insert(ready, key, kind)


cdef inline int32_t take(DependenceGraph dag, ReadyNodes *ready, int32_t place) noexcept nogil:
    cdef int32_t index = node_of(ready.best[place]), kind = kind_of(dag, index)
    remove(ready, place, kind)
    if ready.unseen[kind].count:
        insert(ready, pop(&ready.unseen[kind]), kind)
    return index


cdef inline void insert(ReadyNodes *ready, int64_t key, int kind) noexcept nogil:
    cdef int32_t place = ready.count
    while place and ready.best[place - 1] > key:
        ready.best[place] = ready.best[place - 1]
        place -= 1
    ready.best[place] = key
    ready.count += 1
    ready.seen[kind] += 1


cdef inline void remove(ReadyNodes *ready, int32_t place, int kind) noexcept nogil:
    ready.count -= 1
    ready.seen[kind] -= 1
    if place < ready.count:
        memmove(&ready.best[place], &ready.best[place + 1], (ready.count - place) * sizeof(int64_t))


cdef inline void push(Heap *heap, int64_t key) noexcept nogil:
    heap.count += 1
    sift_up(heap, heap.count - 1, key)


cdef inline void sift_up(Heap *heap, int32_t place, int64_t key) noexcept nogil:
    while place and heap.keys[(place - 1) >> 1] < key:
        heap.keys[place], place = heap.keys[(place - 1) >> 1], (place - 1) >> 1
    heap.keys[place] = key


cdef inline int64_t pop(Heap *heap) noexcept nogil:
    """The hole goes all the way down, which takes no branch that is hard to predict."""
    cdef int64_t top = heap.keys[0]
    cdef int32_t place = 0, child = 1
    heap.count -= 1
    while child < heap.count:
        child += heap.keys[child + 1] > heap.keys[child]
        heap.keys[place], place, child = heap.keys[child], child, 2 * child + 1
    if place < heap.count:
        sift_up(heap, place, heap.keys[heap.count])
    return top

"""The dependence DAG of one block; see _core.pxd."""

cimport cython
from libc.stdint cimport uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from pysched.base.registers cimport (
    MAX_UNITS, NONE, RegisterSet, count_trailing_zeros, has, is_empty, overlap, pop_unit, unite,
)
from pysched.base.storage cimport append, reserve
from pysched.flow.graph cimport ORDERED_MEMORY, UNALIASED_MEMORY, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    accepts, commit_operands, copied_register, operand_units, rule_of,
)
from pysched.tables cimport target as t
from pysched.timing.step cimport hazard_gap


cdef enum:
    ACCESSES = t.LOADS | t.STORES
    EFFECTS = ACCESSES | t.TRAPS | t.PINNED | p.SAVES
    FENCE_EVERY = 256  # of the nodes with effects; no other such node passes that one
    ORDER = MAX_UNITS  # a register of no target, which all nodes read and pinned ones write

cdef struct FarReader:
    int32_t node, next

cdef struct Beyond:  # what lies a WINDOW or more after the node that is being connected
    int32_t writer[MAX_UNITS + 1]        # the first
    int32_t first_reader[MAX_UNITS + 1]  # of those before that writer
    FarReader *readers
    int32_t *effects                     # all nodes that have any
    int32_t reader_count, reader_room, effect_count, effect_room


# What must keep its order. Only these functions decide that.

cdef Dependence dependence(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil:
    """Return why `second` must stay after `first`."""
    cdef Dependence order = effect_order(target, memory, first, second)
    if order != PINNED_ORDER and overlap(first.defs, second.uses):
        return TRUE_DEPENDENCE
    if order == INDEPENDENT and overlap(unite(first.uses, first.defs), second.defs):
        return FALSE_DEPENDENCE
    return order


cdef Dependence effect_order(
    Target target, MemoryModel memory, const Instruction *first, const Instruction *second
) noexcept nogil:
    """Return what, apart from their registers, orders the two."""
    cdef uint32_t either = first.flags | second.flags
    if either & t.PINNED:
        return PINNED_ORDER
    # It may wait for a hazard that unknown code has opened, which the second would run into.
    if target.rows[first.row].ends & second.closes:
        return PINNED_ORDER
    if (
        touches_released_stack(target, first, second)
        or touches_released_stack(target, second, first)
    ):
        return STACK_ORDER
    if not first.flags & (ACCESSES | t.TRAPS) or not second.flags & (ACCESSES | t.TRAPS):
        return INDEPENDENT
    if first.region == p.READ_ONLY_MEMORY or second.region == p.READ_ONLY_MEMORY:
        return INDEPENDENT
    cdef bint changes = either & (t.STORES | t.TRAPS) != 0
    cdef bint is_seen = first.region != p.PRIVATE_FRAME and second.region != p.PRIVATE_FRAME
    if is_seen and (either & t.TRAPS or memory == ORDERED_MEMORY):
        changes |= not either & p.RESTORES
    elif first.region >= p.SHARED_FRAME and second.region >= p.SHARED_FRAME:
        changes &= may_meet(target, first, first.frame_offset, second, second.frame_offset)
    elif first.region >= p.SHARED_FRAME or second.region >= p.SHARED_FRAME:
        changes &= first.region + second.region == p.SHARED_FRAME + p.ANY_MEMORY
    elif memory == UNALIASED_MEMORY and first.origins and second.origins:
        changes &= first.origins & second.origins != 0
    return MEMORY_ORDER if changes else INDEPENDENT


cdef inline bint touches_released_stack(
    Target target, const Instruction *access, const Instruction *other
) noexcept nogil:
    """Any pointer that may lead into the frame must not be followed while it is not there."""
    return (
        access.flags & ACCESSES and has(&other.defs, target.abi.stack_pointer)
        and access.region != p.OUTSIDE_FRAME and access.region != p.READ_ONLY_MEMORY
    )


cdef bint may_meet(
    Target target, const Instruction *first, int64_t here, const Instruction *second, int64_t there
) noexcept nogil:
    """Whether two accesses at known offsets from one base may share a byte."""
    cdef const t.Row *a = &target.rows[first.row]
    cdef const t.Row *b = &target.rows[second.row]
    cdef int64_t slack = (0 if a.access_is_exact else a.access_bytes) + (
        0 if b.access_is_exact else b.access_bytes
    )
    return here < there + b.access_bytes + slack and there < here + a.access_bytes + slack


cdef int increment_of(Target target, const Instruction *instruction, int64_t *step) noexcept nogil:
    """If `instruction` only adds a constant to a register in place, return that register."""
    if instruction.flags & (EFFECTS | p.UNRESOLVED) or target.rows[instruction.row].addend == NONE:
        return NONE
    cdef int unit = copied_register(target, instruction, step)
    return unit if has(&instruction.defs, unit) else NONE


cdef bint shift_offset(Target target, Instruction *user, int unit, int64_t change) noexcept nogil:
    """Add `change` to the constant that `user` adds to `unit`, its only use of that register."""
    cdef const t.Row *row = &target.rows[user.row]
    cdef int base = row.base if row.base != NONE else row.augend
    cdef int offset = row.offset if row.base != NONE else row.addend
    if offset == NONE or user.reference != NONE or user.flags & (t.TRAPS | t.PINNED | p.SAVES):
        return False
    cdef RegisterSet others = operand_units(target, user, (row.inputs & ~(1 << base)) | row.outputs)
    if user.operand[base] != unit or has(&others, unit):
        return False
    if not accepts(rule_of(target, user.row, offset), user.operand[offset] + change):
        return False
    user.operand[offset] += change
    return commit_operands(target, user)


cdef inline uint64_t folded(RegisterSet units) noexcept nogil:
    return units.word[0] | units.word[1] | units.word[2]


@cython.final
cdef class DependenceGraph:
    def __init__(self, Target target, Program program):
        self.target, self.program, self.jump = target, program, NONE

    def __dealloc__(self):
        free(self.nodes)
        free(self.details)
        free(self.edges)
        free(self.order)
        free(self.keys)

    cdef int resize(self, int32_t count) except -1 nogil:
        reserve(&self.nodes, &self.room, count, sizeof(DagNode))
        reserve(&self.order, &self.order_room, count, sizeof(int32_t))
        reserve(&self.keys, &self.key_room, 2 * count + 1, sizeof(int64_t))
        self.count, self.edge_count, self.jump, self.shadows = count, 0, NONE, 0
        return 0

    cdef int build(self, Graph graph, const Block *block, bint rewrites_offsets) except -1 nogil:
        cdef MemoryModel memory = graph.functions[block.function].memory
        cdef DagNode *node
        cdef NodeDetail *detail
        cdef int32_t index
        self.resize(block.count)
        reserve(&self.details, &self.detail_room, block.count, sizeof(NodeDetail))
        for index in range(block.count):
            node, detail = &self.nodes[index], &self.details[index]
            node.instruction = instruction_in(graph, block, index)
            node.predecessor_count = node.first_edge = node.end_edge = 0
            detail.uses, detail.defs = folded(node.instruction.uses), folded(node.instruction.defs)
            detail.passes[0] = detail.passes[1] = detail.address.base = NONE
            detail.waived = self.target.rows[node.instruction.row].ends
            detail.waived &= earlier_waits(self, index) if detail.waived else 0
            self.shadows += timing_of(self, node).shadow > 0
            if block.entries[index].instruction == block.jump:
                self.jump = index
            if memory != ORDERED_MEMORY and node.instruction.flags & ACCESSES:
                trace_address(self, index)
        for index in range(block.count if rewrites_offsets else 0):
            let_users_pass(self, index)
        if block.count > WINDOW:
            return connect_long(self, memory)
        for index in range(block.count - 1, -1, -1):
            connect_near(self, memory, index)
        return 0

    cdef list successors_of(self, int32_t index):
        cdef const DagNode *node = &self.nodes[index]
        cdef uint64_t rest = node.successors
        found = {self.edges[edge].node for edge in range(node.first_edge, node.end_edge)}
        while rest:
            found.add(index + 1 + count_trailing_zeros(rest))
            rest &= rest - 1
        return sorted(found)

    cdef bint needs_slot(self) noexcept nogil:
        """Whether the instruction after the jump cannot go before it."""
        return self.jump != NONE and self.nodes[self.jump].successors != 0

    cdef int slot_candidates(self, int32_t *candidates, int most) noexcept nogil:
        """List the nodes that may fill the delay slot, best first, and return how many."""
        cdef int32_t index, found = 0, opens
        cdef const DagNode *node
        if self.jump == NONE or not self.target.delay_slots:
            return 0
        if self.needs_slot():
            candidates[0] = self.jump + 1
            return 1
        for opens in range(2):
            for index in range(self.count - 1, max(self.count - WINDOW, -1), -1):
                node = &self.nodes[index]
                if node.successors or node.instruction.flags & (t.NO_SLOT | t.JUMPS):
                    continue
                if (node.instruction.opens != 0) == opens and found < most:
                    candidates[found] = index
                    found += 1
        return found

    cdef bint offset_after_scheduling(self, int32_t node, Instruction *rewritten) noexcept nogil:
        """If `order` has moved a node past an increment, give its new form and return True."""
        cdef int side, unit
        cdef int32_t other
        cdef int64_t step
        for side in range(2):
            other = self.details[node].passes[side]
            if other != NONE and (self.nodes[other].place < self.nodes[node].place) == side:
                unit = increment_of(self.target, self.nodes[other].instruction, &step)
                rewritten[0] = self.nodes[node].instruction[0]
                return shift_offset(self.target, rewritten, unit, -step if side else step)
        return False


cdef void trace_address(DependenceGraph dag, int32_t index) noexcept nogil:
    """Express an access's address by the earliest value in the block that it is a constant from."""
    cdef const DagNode *node = &dag.nodes[index]
    cdef Address *address = &dag.details[index].address
    cdef const t.Row *row = &dag.target.rows[node.instruction.row]
    cdef int64_t step
    if row.base == NONE or node.instruction.reference != NONE or node.instruction.part_count:
        return
    cdef int source, unit = node.instruction.operand[row.base]
    cdef int32_t earlier, horizon = max(index - 2 * WINDOW, 0) // WINDOW * WINDOW
    address.offset = 0 if row.offset == NONE else node.instruction.operand[row.offset]
    for earlier in range(index - 1, horizon - 1, -1):
        if has(&dag.nodes[earlier].instruction.defs, unit):
            source = copied_register(dag.target, dag.nodes[earlier].instruction, &step)
            if source == NONE:
                address.base = earlier
                return
            unit = source
            address.offset += step
    address.base = -2 - unit - 256 * (horizon // WINDOW)


cdef void let_users_pass(DependenceGraph dag, int32_t index) noexcept nogil:
    """If this node is an increment, note the users around it that another offset would free."""
    cdef int64_t step
    cdef int side, unit = increment_of(dag.target, dag.nodes[index].instruction, &step)
    cdef int32_t other
    cdef Instruction trial
    for side in range(2 if unit != NONE else 0):
        other = index + (-1 if side else 1)
        while 0 <= other < dag.count and -WINDOW < other - index < WINDOW:
            if has(&dag.nodes[other].instruction.defs, unit):
                break
            if has(&dag.nodes[other].instruction.uses, unit):
                trial = dag.nodes[other].instruction[0]
                if shift_offset(dag.target, &trial, unit, -step if side else step):
                    dag.details[other].passes[side] = index
            other += -1 if side else 1


cdef uint64_t earlier_waits(DependenceGraph dag, int32_t index) noexcept nogil:
    """Return the hazards of unknown code that are over by then: the first wait is enough."""
    cdef const Instruction *earlier
    cdef uint64_t ended = 0
    for index in range(index - 1, max(index - WINDOW, -1), -1):
        earlier = dag.nodes[index].instruction
        if earlier.flags & t.PINNED:
            break
        ended |= dag.target.rows[earlier.row].ends
    return ended


cdef inline void connect_near(
    DependenceGraph dag, MemoryModel memory, int32_t index
) noexcept nogil:
    """Find one node's successors within the window, and its height. Those after it have theirs."""
    cdef DagNode *node = &dag.nodes[index]
    cdef const NodeDetail *own = &dag.details[index]
    cdef const NodeDetail *detail
    cdef const Instruction *first = node.instruction
    cdef const Instruction *later
    cdef uint64_t unread = own.defs  # what it wrote and nothing has overwritten
    cdef int32_t other
    cdef uint32_t effects = first.flags & EFFECTS or has(&first.defs, dag.target.abi.stack_pointer)
    cdef uint64_t ends = dag.target.rows[first.row].ends
    node.successors = 0
    node.height = timing_of(dag, node).latency + (index == dag.jump)
    for other in range(index + 1, min(index + WINDOW, dag.count)):
        later, detail = dag.nodes[other].instruction, &dag.details[other]
        if (
            own.defs & (detail.uses | detail.defs) or own.uses & detail.defs
            or (first.flags | later.flags) & t.PINNED or ends & later.closes
            or (effects and later.flags & EFFECTS)
            or (effects and has(&later.defs, dag.target.abi.stack_pointer))
        ) and are_ordered(dag, memory, index, other):
            node.successors |= <uint64_t>1 << (other - index - 1)
            follow(dag, index, other, unread)
            unread &= ~detail.defs


cdef inline bint are_ordered(
    DependenceGraph dag, MemoryModel memory, int32_t index, int32_t other
) noexcept nogil:
    cdef const Instruction *first = dag.nodes[index].instruction
    cdef const Instruction *second = dag.nodes[other].instruction
    cdef const Address *here = &dag.details[index].address
    cdef const Address *there = &dag.details[other].address
    if dag.details[index].passes[1] == other or dag.details[other].passes[0] == index:
        return False
    cdef Instruction unguarded
    if dag.details[index].waived & second.closes:
        unguarded, second = second[0], &unguarded
        unguarded.closes &= ~dag.details[index].waived
    cdef Dependence kind = dependence(dag.target, memory, first, second)
    if kind == MEMORY_ORDER and here.base != NONE and here.base == there.base:
        return may_meet(dag.target, first, here.offset, second, there.offset) or overlap(
            unite(first.uses, first.defs), second.defs
        )
    return kind != INDEPENDENT


cdef inline void follow(
    DependenceGraph dag, int32_t index, int32_t other, uint64_t unread
) noexcept nogil:
    """Count a new edge in its successor's predecessors, and in its own node's height."""
    cdef DagNode *node = &dag.nodes[index]
    cdef DagNode *later = &dag.nodes[other]
    cdef const Timing *timing = timing_of(dag, node)
    cdef int rule, delay = timing.latency if unread & dag.details[other].uses else 1 + timing.blocks
    if timing.shadow and (later.instruction.flags & t.LOADS or unread & dag.details[other].defs):
        delay = max(delay, 1 + timing.blocks + timing.shadow - timing.back_to_back)
    if node.instruction.opens:
        delay = max(delay, 1 + hazard_gap(dag.target, node.instruction, later.instruction, &rule))
    node.height = max(node.height, delay + later.height)
    later.predecessor_count += 1


# Edges that reach beyond the window.

cdef int connect_long(DependenceGraph dag, MemoryModel memory) except -1 nogil:
    cdef Beyond beyond
    cdef const Instruction *instruction
    cdef uint64_t ends = 0
    cdef int32_t index, rank
    memset(&beyond, NONE, sizeof(Beyond))
    beyond.readers, beyond.effects = NULL, NULL
    beyond.reader_count = beyond.reader_room = beyond.effect_count = beyond.effect_room = 0
    try:
        for index in range(dag.count):
            ends |= dag.target.rows[dag.nodes[index].instruction.row].ends
        for index in range(dag.count):
            instruction = dag.nodes[index].instruction
            if (
                instruction.flags & EFFECTS or has(&instruction.defs, dag.target.abi.stack_pointer)
                or dag.target.rows[instruction.row].ends or instruction.closes & ends
            ):
                append(
                    &beyond.effects, &beyond.effect_count, &beyond.effect_room, &index,
                    sizeof(int32_t),
                )
        rank = beyond.effect_count - 1
        for index in range(dag.count - 1, -1, -1):
            if index + WINDOW < dag.count:
                recede(dag, &beyond, index + WINDOW)
            connect_near(dag, memory, index)
            dag.nodes[index].first_edge = dag.edge_count
            connect_registers(dag, &beyond, index)
            if rank >= 0 and beyond.effects[rank] == index:
                connect_effects(dag, memory, &beyond, rank)
                rank -= 1
            dag.nodes[index].end_edge = dag.edge_count
    finally:
        free(beyond.readers)
        free(beyond.effects)
    return 0


cdef inline int next_unit(RegisterSet *units, bint *has_order) noexcept nogil:
    if not is_empty(units[0]):
        return pop_unit(units)
    cdef int unit = ORDER if has_order[0] else NONE
    has_order[0] = False
    return unit


cdef int recede(DependenceGraph dag, Beyond *beyond, int32_t index) except -1 nogil:
    """Note a node that has just left the window."""
    cdef const Instruction *instruction = dag.nodes[index].instruction
    cdef RegisterSet units = instruction.defs
    cdef bint has_order = instruction.flags & t.PINNED != 0
    cdef int32_t *link
    cdef FarReader reader
    cdef int unit = next_unit(&units, &has_order)
    while unit != NONE:
        beyond.writer[unit], link = index, &beyond.first_reader[unit]
        while link[0] != NONE:  # a reader that may pass this writer must still follow earlier ones
            if dag.details[beyond.readers[link[0]].node].passes[0] == index:
                link = &beyond.readers[link[0]].next
            else:
                link[0] = beyond.readers[link[0]].next
        unit = next_unit(&units, &has_order)
    units, has_order = instruction.uses, True
    unit = next_unit(&units, &has_order)
    while unit != NONE:
        reader = FarReader(index, beyond.first_reader[unit])
        beyond.first_reader[unit] = append(
            &beyond.readers, &beyond.reader_count, &beyond.reader_room, &reader, sizeof(FarReader)
        )
        unit = next_unit(&units, &has_order)
    return 0


cdef int connect_registers(
    DependenceGraph dag, const Beyond *beyond, int32_t index
) except -1 nogil:
    cdef const Instruction *instruction = dag.nodes[index].instruction
    cdef RegisterSet units = unite(instruction.uses, instruction.defs)
    cdef bint has_order = True
    cdef int32_t reader, unit = next_unit(&units, &has_order)
    while unit != NONE:
        if beyond.writer[unit] != NONE:
            add_far_edge(dag, index, beyond.writer[unit])
        if has(&instruction.defs, unit) if unit != ORDER else instruction.flags & t.PINNED != 0:
            reader = beyond.first_reader[unit]
            while reader != NONE:
                add_far_edge(dag, index, beyond.readers[reader].node)
                reader = beyond.readers[reader].next
        unit = next_unit(&units, &has_order)
    return 0


cdef int connect_effects(
    DependenceGraph dag, MemoryModel memory, const Beyond *beyond, int32_t rank
) except -1 nogil:
    """Test it against the others up to the next fence. An edge that a path implies is left out."""
    cdef int32_t other, index = beyond.effects[rank], linked = NONE
    cdef int32_t fence = (rank // FENCE_EVERY + 1) * FENCE_EVERY
    cdef bint is_fence = rank and rank % FENCE_EVERY == 0
    for rank in range(rank + 1, min(fence + 1, beyond.effect_count)):
        other = beyond.effects[rank]
        if other - index < WINDOW and dag.nodes[index].successors >> (other - index - 1) & 1:
            linked = other
        elif other - index < WINDOW and (is_fence or rank == fence):
            dag.nodes[index].successors |= <uint64_t>1 << (other - index - 1)
            follow(dag, index, other, 0)
        elif other - index >= WINDOW and (linked == NONE or not (
            rank == fence or are_ordered(dag, memory, linked, other)
        )) and (is_fence or rank == fence or are_ordered(dag, memory, index, other)):
            add_far_edge(dag, index, other)
            linked = other
    return 0


cdef inline int add_far_edge(DependenceGraph dag, int32_t index, int32_t other) except -1 nogil:
    cdef FarEdge edge = FarEdge(other, 0)
    follow(dag, index, other, dag.details[index].defs)
    return append(&dag.edges, &dag.edge_count, &dag.edge_room, &edge, sizeof(FarEdge))

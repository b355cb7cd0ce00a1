"""The dependence DAG of one block, and the list scheduler over it; see _core.pxd."""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, RegisterSet, count_trailing_zeros, has, overlap, unite
from pysched.base.storage cimport reserve
from pysched.flow.graph cimport ORDERED_MEMORY, UNALIASED_MEMORY, instruction_in
from pysched.program cimport program as p
from pysched.program.instructions cimport (
    accepts, commit_operands, copied_register, operand_units, rule_of,
)
from pysched.tables cimport target as t
from pysched.timing.step cimport (
    earliest, hazard_gap, issue, issue_at, issue_nops, next_cycle, nops_needed,
)


cdef enum:
    ACCESSES = t.LOADS | t.STORES
    EFFECTS = ACCESSES | t.TRAPS | t.PINNED | p.SAVES
    PRIORITY_STEP = 16  # heights are scaled, so that variants can nudge them by less than a cycle

cdef int FILLERS_NEEDED[CHAIN_POLICIES]
FILLERS_NEEDED[:] = [3, WINDOW, 8]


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


cdef inline const t.Timing *timing_of(Dag dag, const DagNode *node) noexcept nogil:
    return &dag.target.costs.timings[node.instruction.timing]


cdef inline uint64_t folded(RegisterSet units) noexcept nogil:
    return units.word[0] | units.word[1] | units.word[2]


@cython.final
cdef class Dag:
    def __init__(self, Program program):
        self.program = program
        self.target = program.target

    def __dealloc__(self):
        free(self.nodes)
        free(self.order)

    cdef int build(self, Graph graph, const Block *block, bint rewrites_offsets) except -1 nogil:
        cdef MemoryModel memory = graph.functions[block.function].memory
        cdef DagNode *node
        cdef int32_t index
        reserve(&self.nodes, &self.room, block.count, sizeof(DagNode))
        reserve(&self.order, &self.order_room, block.count, sizeof(int32_t))
        self.count, self.jump, self.shadows = block.count, NONE, 0
        for index in range(block.count):
            node = &self.nodes[index]
            node.instruction = instruction_in(graph, block, index)
            node.uses, node.defs = folded(node.instruction.uses), folded(node.instruction.defs)
            node.predecessor_count = 0
            self.shadows += timing_of(self, node).shadow > 0
            node.passes[0] = node.passes[1] = node.address.base = NONE
            if block.entries[index].instruction == block.jump:
                self.jump = index
            if memory != ORDERED_MEMORY and node.instruction.flags & ACCESSES:
                trace_address(self, index)
        for index in range(block.count if rewrites_offsets else 0):
            let_users_pass(self, index)
        for index in range(block.count - 1, -1, -1):
            connect(self, memory, index)
        return 0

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

    cdef bint list_schedule(
        self, Scoreboard *pipeline, int32_t slot, uint32_t variant, Admission *admission
    ) noexcept nogil:
        """Fill `order`, issuing on `pipeline`. The jump comes last, but for `slot`, if it is given.

        At each step, the ready node that can issue first wins, and then the highest. A `variant`
        other than 0 nudges the heights, always in the same way. Fails only by `admission`.
        """
        cdef int32_t index, first = 0, last, admitted = 0, placed = 0
        cdef int32_t movable = self.count - (self.jump != NONE) - (slot != NONE)
        cdef uint64_t ready = 0, others  # bit d of `ready` is node `first + d`
        cdef DagNode *node
        cdef int fillers = FILLERS_NEEDED[(variant & ~IN_ORDER) >> CHAIN_SHIFT]
        set_priorities(self, variant & (IN_ORDER | (1 << CHAIN_SHIFT) - 1))
        while placed < movable:
            while self.nodes[first].place != NONE or first == slot or first == self.jump:
                first += 1
                ready >>= 1
            while admitted < min(first + WINDOW, self.count):
                if self.nodes[admitted].waiting == 0 and admitted != slot and admitted != self.jump:
                    ready |= <uint64_t>1 << (admitted - first)
                admitted += 1
            index = NONE
            if placed and self.shadows > 1:
                last = self.order[placed - 1]
                others = chained_loads(self, pipeline, first, ready, last, fillers)
                index = first + issue_best(self, pipeline, first, others, admission)
            if index < first:
                index = first + issue_best(self, pipeline, first, ready, admission)
            if index < first:
                return False
            ready &= ~(<uint64_t>1 << (index - first))
            self.order[placed], self.nodes[index].place = index, placed
            placed += 1
            if admission != NULL:
                admission.issued(admission, self.nodes, index)
            others = self.nodes[index].successors
            while others:
                node = &self.nodes[index + 1 + count_trailing_zeros(others)]
                others &= others - 1
                node.waiting -= 1
                if node.waiting == 0 and node - self.nodes < admitted:
                    if node - self.nodes != slot and node - self.nodes != self.jump:
                        ready |= <uint64_t>1 << (node - self.nodes - first)
        for last in range(2):
            index = slot if last else self.jump
            if index != NONE:
                issue_best(self, pipeline, index, 1, NULL)
                self.order[placed], self.nodes[index].place = index, placed
                placed += 1
        return True

    cdef bint offset_after_scheduling(self, int32_t node, Instruction *rewritten) noexcept nogil:
        """If `order` has moved a node past an increment, give its new form and return True."""
        cdef int side, unit
        cdef int32_t other
        cdef int64_t step
        for side in range(2):
            other = self.nodes[node].passes[side]
            if other != NONE and (self.nodes[other].place < self.nodes[node].place) == side:
                unit = increment_of(self.target, self.nodes[other].instruction, &step)
                rewritten[0] = self.nodes[node].instruction[0]
                return shift_offset(self.target, rewritten, unit, -step if side else step)
        return False


cdef void trace_address(Dag dag, int32_t index) noexcept nogil:
    """Express an access's address by the earliest value in the block that it is a constant from."""
    cdef DagNode *node = &dag.nodes[index]
    cdef const t.Row *row = &dag.target.rows[node.instruction.row]
    cdef int64_t step
    if row.base == NONE or node.instruction.reference != NONE or node.instruction.part_count:
        return
    cdef int source, unit = node.instruction.operand[row.base]
    cdef int32_t earlier, horizon = max(index - 2 * WINDOW, 0) // WINDOW * WINDOW
    node.address.offset = 0 if row.offset == NONE else node.instruction.operand[row.offset]
    for earlier in range(index - 1, horizon - 1, -1):
        if has(&dag.nodes[earlier].instruction.defs, unit):
            source = copied_register(dag.target, dag.nodes[earlier].instruction, &step)
            if source == NONE:
                node.address.base = earlier
                return
            unit = source
            node.address.offset += step
    node.address.base = -2 - unit - 256 * (horizon // WINDOW)


cdef void let_users_pass(Dag dag, int32_t index) noexcept nogil:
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
                    dag.nodes[other].passes[side] = index
            other += -1 if side else 1


cdef inline void connect(Dag dag, MemoryModel memory, int32_t index) noexcept nogil:
    """Find the successors and the height of one node. Those after it have theirs."""
    cdef DagNode *node = &dag.nodes[index]
    cdef DagNode *later
    cdef const Instruction *first = node.instruction
    cdef uint64_t unread = node.defs  # what it wrote and nothing has overwritten
    cdef int rule
    cdef const t.Timing *timing = timing_of(dag, node)
    cdef int32_t other, delay, latency = timing.latency
    cdef uint32_t effects = first.flags & EFFECTS or has(&first.defs, dag.target.abi.stack_pointer)
    cdef uint64_t ends = dag.target.rows[first.row].ends
    cdef uint64_t waived = ends & earlier_waits(dag, index) if ends else 0
    cdef Instruction unguarded
    cdef Dependence kind
    node.successors = 0
    node.height = latency + (index == dag.jump)
    for other in range(index + 1, min(index + WINDOW, dag.count)):
        later = &dag.nodes[other]
        if not (
            node.defs & (later.uses | later.defs) or node.uses & later.defs
            or (first.flags | later.instruction.flags) & t.PINNED or ends & later.instruction.closes
            or (effects and later.instruction.flags & EFFECTS)
            or (effects and has(&later.instruction.defs, dag.target.abi.stack_pointer))
        ):
            continue
        if node.passes[1] == other or later.passes[0] == index:
            continue
        if waived & later.instruction.closes:
            unguarded = later.instruction[0]
            unguarded.closes &= ~waived
            kind = dependence(dag.target, memory, first, &unguarded)
        else:
            kind = dependence(dag.target, memory, first, later.instruction)
        if kind == MEMORY_ORDER and are_apart(dag.target, node, later):
            kind = (
                FALSE_DEPENDENCE if overlap(unite(first.uses, first.defs), later.instruction.defs)
                else INDEPENDENT
            )
        if kind == INDEPENDENT:
            continue
        delay = latency if unread & later.uses else 1 + timing.blocks
        if timing.shadow and (later.instruction.flags & t.LOADS or unread & later.defs):
            delay = max(delay, 1 + timing.blocks + timing.shadow - timing.back_to_back)
        if first.opens:
            delay = max(delay, 1 + hazard_gap(dag.target, first, later.instruction, &rule))
        unread &= ~later.defs
        node.successors |= <uint64_t>1 << (other - index - 1)
        node.height = max(node.height, delay + later.height)
        later.predecessor_count += 1


cdef uint64_t earlier_waits(Dag dag, int32_t index) noexcept nogil:
    """Return the hazards of unknown code that are over by then: the first wait is enough."""
    cdef const Instruction *earlier
    cdef uint64_t ended = 0
    for index in range(index - 1, max(index - WINDOW, -1), -1):
        earlier = dag.nodes[index].instruction
        if earlier.flags & t.PINNED:
            break
        ended |= dag.target.rows[earlier.row].ends
    return ended


cdef inline bint are_apart(
    Target target, const DagNode *first, const DagNode *second
) noexcept nogil:
    return (
        first.address.base != NONE and first.address.base == second.address.base
        and not may_meet(
            target, first.instruction, first.address.offset, second.instruction,
            second.address.offset
        )
    )


# What is preferred. Nothing from here on can make a schedule wrong.

cdef inline void set_priorities(Dag dag, uint32_t variant) noexcept nogil:
    cdef uint32_t noise = variant * 2654435761U
    cdef DagNode *node
    cdef int32_t index
    for index in range(dag.count):
        node = &dag.nodes[index]
        node.waiting, node.place = node.predecessor_count, NONE
        node.priority = node.height * PRIORITY_STEP
        if variant == IN_ORDER:
            node.priority = -index
        elif variant == 1:  # stay close to the source, which spends few registers at a time
            node.priority = timing_of(dag, node).latency * 4 - index
        elif variant:
            noise = noise * 1664525U + 1013904223U
            node.priority += (noise >> 16) % (PRIORITY_STEP << variant % 4)


cdef inline uint64_t chained_loads(
    Dag dag, const Scoreboard *pipeline, int32_t first, uint64_t ready, int32_t last, int fillers
) noexcept nogil:
    """Return the ready loads that could follow `last` back to back, which is cheaper than a shadow
    that has fewer than `fillers` instructions in it."""
    cdef const DagNode *node = &dag.nodes[last]
    cdef uint64_t loads = 0, held = 0  # `held` cannot run in the shadow
    cdef int bit
    if not timing_of(dag, node).back_to_back:
        return 0
    if last < first:
        held = node.successors >> (first - last - 1) if first - last <= WINDOW else 0
    else:
        held = node.successors << (last - first) << 1
    for bit in range(min(dag.count - first, <int>WINDOW)):
        node = &dag.nodes[first + bit]
        if node.place != NONE:
            continue
        if node.instruction.flags & t.LOADS:
            if ready >> bit & 1 and (
                earliest(dag.target, pipeline, node.instruction) < pipeline.rules.shadow_end
            ):
                loads |= <uint64_t>1 << bit
        elif not held >> bit & 1:
            fillers -= first + bit != dag.jump
            if fillers <= 0:
                return 0
            continue
        held |= node.successors << bit << 1
    return loads


cdef inline int issue_best(
    Dag dag, Scoreboard *pipeline, int32_t first, uint64_t ready, Admission *admission
) noexcept nogil:
    """Issue the best of the `ready` nodes, and return its bit, or NONE."""
    cdef int64_t cycle, best_cycle = INT64_MAX, now = next_cycle(dag.target, pipeline)
    cdef int bit, nops, best = NONE, best_nops = 0, best_priority = 0
    cdef const DagNode *node
    while ready:
        bit = count_trailing_zeros(ready)
        ready &= ready - 1
        node = &dag.nodes[first + bit]
        if best_cycle == now and node.priority <= best_priority:
            continue
        nops = nops_needed(dag.target, pipeline, node.instruction) if pipeline.open_count else 0
        cycle = max(earliest(dag.target, pipeline, node.instruction), now + nops)
        if cycle < best_cycle or (cycle == best_cycle and node.priority > best_priority):
            if admission == NULL or admission.allows(admission, dag.nodes, first, first + bit):
                best, best_cycle, best_nops, best_priority = bit, cycle, nops, node.priority
    if best == NONE:
        return NONE
    node = &dag.nodes[first + best]
    if best_nops or node.instruction.part_count:
        issue_nops(dag.target, pipeline, best_nops)
        issue(dag.program, pipeline, node.instruction)
    else:
        issue_at(dag.target, pipeline, node.instruction, best_cycle)
    return best

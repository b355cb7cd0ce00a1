"""List scheduling before allocation, which hides latency only as far as the registers last.

Each window is scheduled under several limits on pressure, and the order with the least estimated
cost (cycles, spills and saved registers) is kept. Units and hazards are left to the final passes.
"""

from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Arena
from pysched.kernel.virtual_code cimport (
    BRANCHES, FIXED, LABEL, LOADS, MAX_BANKS, STOPS, STORES, VOLATILE, Virtual, VirtualCode,
    VirtualOp, frequency, numbers,
)


cdef enum:
    WINDOW = 256  # the longest window, which keeps the time linear
    BOUNDARY = LABEL | BRANCHES | STOPS | FIXED  # such an instruction is the last of its window
    SPILL_CYCLES = 3
    SAVE_CYCLES = 2

cdef struct Successor:
    int16_t to, latency

cdef struct Window:
    VirtualOp *items
    int32_t start, count, issue_width
    Successor *edges  # `count` places for each instruction
    int32_t successors[WINDOW]
    int32_t predecessors[WINDOW]
    int32_t height[WINDOW]
    int32_t pressure[MAX_BANKS]  # on entry
    int32_t paid[MAX_BANKS]  # registers that cost nothing more to use
    int32_t *mentions  # by register: those in the window that are still to come
    int32_t *is_live

cdef struct Ordering:
    int16_t order[WINDOW]
    int32_t peak[MAX_BANKS]
    float cost

cdef struct Policy:
    bint keeps_order, by_height, saves
    int32_t margin  # registers held back


def order(VirtualCode code, int issue_width):
    """Reorder `code`, whose lifetimes must have been measured."""
    cdef Arena arena = Arena()
    cdef Window window
    window.issue_width = issue_width
    with nogil:
        order_regions(code, arena, &window)


cdef int order_regions(VirtualCode code, Arena arena, Window *window) except -1 nogil:
    cdef int32_t banks = code.bank_count, longest = min(code.count, WINDOW)
    cdef int32_t *change = numbers(arena, (code.count + 1) * banks, 0)  # before each instruction
    cdef int32_t index, bank
    cdef Virtual *register
    for index in range(code.units, code.register_count):
        register = &code.registers[index]
        if register.start != NONE:
            change[(register.start + 1) // 2 * banks + register.bank] += 1
            change[(register.end // 2 + 1) * banks + register.bank] -= 1
    for index in range(banks, (code.count + 1) * banks):
        change[index] += change[index - banks]
    for bank in range(banks):
        window.paid[bank] = code.banks[bank].cheap
    window.edges = <Successor *>arena.take((longest * longest + 1) * sizeof(Successor))
    window.mentions = numbers(arena, code.register_count, 0)
    window.is_live = numbers(arena, code.register_count, 0)
    window.start = 0
    for index in range(code.count):
        window.count = index + 1 - window.start
        if code.items[index].flags & BOUNDARY or window.count == WINDOW:
            window.items = code.items + window.start
            memcpy(window.pressure, change + window.start * banks, banks * sizeof(int32_t))
            if window.count > 2:
                connect(code, window)
                improve(code, window)
            window.start = index + 1
    return 0


cdef void connect(VirtualCode code, Window *window) noexcept nogil:
    cdef uint64_t written[WINDOW]  # one-word filters, which spare most pairs the exact test
    cdef uint64_t named[WINDOW]
    cdef int32_t version[WINDOW]  # the last writer of the base register
    cdef int32_t early, late, operand, latency
    cdef VirtualOp *item
    cdef Successor *edge
    for late in range(window.count):
        item = &window.items[late]
        written[late] = named[late] = 0
        version[late] = NONE
        window.successors[late] = window.predecessors[late] = 0
        for operand in range(item.count):
            named[late] |= <uint64_t>1 << (code.operands[item.first + operand] & 63)
            if operand < item.written:
                written[late] = named[late]
        for early in range(late - 1, -1, -1):
            latency = 0 if item.flags & BOUNDARY else NONE
            if written[early] & named[late] or named[early] & written[late]:
                latency = max(latency, register_latency(code, &window.items[early], item))
                if version[late] == NONE and writes_base(code, &window.items[early], item):
                    version[late] = early
            if latency == NONE and share_memory(
                code, &window.items[early], item, version[late] < early
            ):
                latency = 0
            if latency != NONE:
                window.edges[early * window.count + window.successors[early]] = Successor(
                    late, latency
                )
                window.successors[early] += 1
                window.predecessors[late] += 1
    for early in range(window.count - 1, -1, -1):
        window.height[early] = window.items[early].latency
        for operand in range(window.successors[early]):
            edge = &window.edges[early * window.count + operand]
            window.height[early] = max(window.height[early], edge.latency + window.height[edge.to])


cdef int32_t register_latency(VirtualCode code, VirtualOp *early, VirtualOp *late) noexcept nogil:
    cdef int32_t one, other, register, latency = NONE
    for one in range(early.count):
        register = code.operands[early.first + one]
        for other in range(late.count):
            if register != code.operands[late.first + other]:
                continue
            if one < early.written:
                latency = max(latency, early.latency if other >= late.written else 0)
            elif other < late.written:
                latency = max(latency, early.guard if register < code.units else 0)
    return latency


cdef bint writes_base(VirtualCode code, VirtualOp *early, VirtualOp *late) noexcept nogil:
    cdef int32_t operand
    if late.base != NONE:
        for operand in range(early.first, early.first + early.written):
            if code.operands[operand] == code.operands[late.first + late.base]:
                return True
    return False


cdef inline bint share_memory(
    VirtualCode code, VirtualOp *early, VirtualOp *late, bint base_holds
) noexcept nogil:
    """Must the two stay in order? With `base_holds`, the later one's base is unchanged between."""
    cdef int either = early.flags | late.flags
    if early.flags & late.flags & VOLATILE:
        return True
    if not (early.flags & (LOADS | STORES) and late.flags & (LOADS | STORES)):
        return False
    if not either & STORES:
        return False
    if either & VOLATILE:  # it may start a device that reads or writes other memory
        return True
    if early.origin and late.origin and early.origin != late.origin:
        if early.origin > 0 or late.origin > 0:
            return False
    if not base_holds or early.base == NONE or late.base == NONE:
        return True
    if code.operands[early.first + early.base] != code.operands[late.first + late.base]:
        return True
    return early.offset < late.offset + late.bytes and late.offset < early.offset + early.bytes


cdef void improve(VirtualCode code, Window *window) noexcept nogil:
    cdef Ordering best, plan
    cdef VirtualOp moved[WINDOW]
    cdef int32_t attempt, index
    cdef float ideal = frequency(window.items) * ((window.count - 1) // window.issue_width + 1)
    attempt_order(code, window, Policy(True, False, False, 0), &best)
    for attempt in range(9):
        if best.cost <= ideal:
            break
        # The last attempt holds every register back, for the least pressure.
        attempt_order(
            code, window,
            Policy(False, attempt & 1, attempt & 4, 1000 if attempt == 8 else 2 * (attempt & 2)),
            &plan,
        )
        if plan.cost < best.cost:
            best = plan
    for index in range(window.count):
        moved[index] = window.items[best.order[index]]
    memcpy(window.items, moved, window.count * sizeof(VirtualOp))
    for index in range(code.bank_count):
        window.paid[index] = max(window.paid[index], min(best.peak[index], code.banks[index].count))


cdef inline bint dies(Window *window, Virtual *register) noexcept nogil:
    return register.end < 2 * (window.start + window.count) - 1


cdef bint overflows(
    VirtualCode code, Window *window, VirtualOp *item, int32_t *pressure, int32_t *limit
) noexcept nogil:
    """Would `item` raise the pressure on the bank of its result above the limit?"""
    cdef int32_t operand, other, register = code.operands[item.first] if item.written else 0
    cdef int32_t bank = code.registers[register].bank
    if register < code.units or pressure[bank] < limit[bank] or window.is_live[register]:
        return False
    for operand in range(item.first + item.written, item.first + item.count):
        other = code.operands[operand]
        if other >= code.units and code.registers[other].bank == bank:
            if window.mentions[other] == 1 and dies(window, &code.registers[other]):
                return False
    return True


cdef int32_t account(
    VirtualCode code, Window *window, VirtualOp *item, int32_t *pressure
) noexcept nogil:
    """Update `pressure` for `item`, and return how many of its results find no register."""
    cdef int32_t operand, number, spills = 0
    cdef Virtual *register
    for operand in range(item.first + item.count - 1, item.first - 1, -1):
        number = code.operands[operand]
        register = &code.registers[number]
        if number < code.units:
            continue
        if not window.is_live[number]:
            window.is_live[number] = True
            pressure[register.bank] += 1
            spills += pressure[register.bank] > code.banks[register.bank].count
        window.mentions[number] -= 1
        if not window.mentions[number] and dies(window, register):
            pressure[register.bank] -= 1
    return spills


cdef void attempt_order(
    VirtualCode code, Window *window, Policy policy, Ordering *plan
) noexcept nogil:
    cdef int32_t waiting[WINDOW]
    cdef int32_t earliest[WINDOW]
    cdef int32_t ready[WINDOW]
    cdef int32_t pressure[MAX_BANKS]
    cdef int32_t limit[MAX_BANKS]
    cdef int32_t index, operand, number, step, bank, chosen = 0
    cdef int32_t ready_count = 0, cycle = 0, issued = 0, spills = 0
    cdef long long rank, best_rank
    cdef VirtualOp *item
    cdef Successor *edge
    for bank in range(code.bank_count):
        pressure[bank] = plan.peak[bank] = window.pressure[bank]
        limit[bank] = code.banks[bank].count if policy.saves else window.paid[bank]
        limit[bank] -= policy.margin
    for index in range(window.count):
        item = &window.items[index]
        waiting[index], earliest[index] = window.predecessors[index], 0
        if not waiting[index]:
            ready[ready_count] = index
            ready_count += 1
        for operand in range(item.first, item.first + item.count):
            number = code.operands[operand]
            window.mentions[number] += number >= code.units
            window.is_live[number] = code.registers[number].start <= 2 * window.start
    for step in range(window.count):
        best_rank = 1LL << 62
        for operand in range(ready_count):
            rank = index = ready[operand]
            if policy.keeps_order:
                pass
            elif overflows(code, window, &window.items[index], pressure, limit):
                rank += 1LL << 60
            else:
                rank += <long long>max(earliest[index] - cycle, 0) << 36
                rank -= <long long>window.height[index] * policy.by_height << 10
            if rank < best_rank:
                best_rank, chosen = rank, operand
        index = plan.order[step] = ready[chosen]
        ready_count -= 1
        ready[chosen] = ready[ready_count]
        if earliest[index] > cycle:
            cycle, issued = earliest[index], 0
        spills += account(code, window, &window.items[index], pressure)
        for bank in range(code.bank_count):
            plan.peak[bank] = max(plan.peak[bank], pressure[bank])
        for operand in range(window.successors[index]):
            edge = &window.edges[index * window.count + operand]
            earliest[edge.to] = max(earliest[edge.to], cycle + edge.latency)
            waiting[edge.to] -= 1
            if not waiting[edge.to]:
                ready[ready_count] = edge.to
                ready_count += 1
        issued += 1
        if issued == window.issue_width:
            cycle, issued = cycle + 1, 0
    plan.cost = frequency(window.items) * (cycle + (issued > 0) + SPILL_CYCLES * spills)
    for bank in range(code.bank_count):
        number = min(plan.peak[bank], code.banks[bank].count) - window.paid[bank]
        plan.cost += SAVE_CYCLES * max(number, 0)

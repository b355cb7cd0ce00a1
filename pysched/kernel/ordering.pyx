"""List scheduling before allocation, which hides latency only as far as the registers last.

Each region is scheduled under several limits on pressure, and the order with the least estimated
cost (cycles, spills and saved registers) is kept. Units and hazards are left to the final passes.
"""

from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy

from pysched.kernel.code cimport (
    BRANCHES,
    FIXED,
    LABEL,
    LOADS,
    MAX_BANKS,
    NOTHING,
    STOPS,
    STORES,
    VOLATILE,
    Code,
    Item,
    Virtual,
    frequency,
    numbers,
)
from pysched.tables.storage cimport Arena


cdef enum:
    WINDOW = 256  # the longest region, which keeps the time linear
    BOUNDARY = LABEL | BRANCHES | STOPS | FIXED  # such an instruction is the last of its region
    SPILL_CYCLES = 3
    SAVE_CYCLES = 2

cdef struct Edge:
    int16_t to, latency

cdef struct Region:
    Item *items
    int32_t start, count, issue_width
    Edge *edges  # `count` places for each instruction
    int32_t successors[WINDOW]
    int32_t predecessors[WINDOW]
    int32_t height[WINDOW]
    int32_t pressure[MAX_BANKS]  # on entry
    int32_t paid[MAX_BANKS]  # registers that cost nothing more to use
    int32_t *mentions  # by register: those in the region that are still to come
    int32_t *is_live

cdef struct Plan:
    int16_t order[WINDOW]
    int32_t peak[MAX_BANKS]
    float cost

cdef struct Policy:
    bint keeps_order, by_height, saves
    int32_t margin  # registers held back


def order(Code code, int issue_width):
    """Reorder `code`, whose lifetimes must have been measured."""
    cdef Arena arena = Arena()
    cdef Region region
    region.issue_width = issue_width
    with nogil:
        order_regions(code, arena, &region)


cdef int order_regions(Code code, Arena arena, Region *region) except -1 nogil:
    cdef int32_t banks = code.bank_count, longest = min(code.count, WINDOW)
    cdef int32_t *change = numbers(arena, (code.count + 1) * banks, 0)  # before each instruction
    cdef int32_t index, bank
    cdef Virtual *register
    for index in range(code.units, code.register_count):
        register = &code.registers[index]
        if register.start != NOTHING:
            change[(register.start + 1) // 2 * banks + register.bank] += 1
            change[(register.end // 2 + 1) * banks + register.bank] -= 1
    for index in range(banks, (code.count + 1) * banks):
        change[index] += change[index - banks]
    for bank in range(banks):
        region.paid[bank] = code.banks[bank].cheap
    region.edges = <Edge *>arena.take((longest * longest + 1) * sizeof(Edge))
    region.mentions = numbers(arena, code.register_count, 0)
    region.is_live = numbers(arena, code.register_count, 0)
    region.start = 0
    for index in range(code.count):
        region.count = index + 1 - region.start
        if code.items[index].flags & BOUNDARY or region.count == WINDOW:
            region.items = code.items + region.start
            memcpy(region.pressure, change + region.start * banks, banks * sizeof(int32_t))
            if region.count > 2:
                connect(code, region)
                improve(code, region)
            region.start = index + 1
    return 0


cdef void connect(Code code, Region *region) noexcept nogil:
    cdef uint64_t written[WINDOW]  # one-word filters, which spare most pairs the exact test
    cdef uint64_t named[WINDOW]
    cdef int32_t version[WINDOW]  # the last writer of the base register
    cdef int32_t early, late, operand, latency
    cdef Item *item
    cdef Edge *edge
    for late in range(region.count):
        item = &region.items[late]
        written[late] = named[late] = 0
        version[late] = NOTHING
        region.successors[late] = region.predecessors[late] = 0
        for operand in range(item.count):
            named[late] |= <uint64_t>1 << (code.operands[item.first + operand] & 63)
            if operand < item.written:
                written[late] = named[late]
        for early in range(late - 1, -1, -1):
            latency = 0 if item.flags & BOUNDARY else NOTHING
            if written[early] & named[late] or named[early] & written[late]:
                latency = max(latency, register_latency(code, &region.items[early], item))
                if version[late] == NOTHING and writes_base(code, &region.items[early], item):
                    version[late] = early
            if latency == NOTHING and share_memory(
                code, &region.items[early], item, version[late] < early
            ):
                latency = 0
            if latency != NOTHING:
                region.edges[early * region.count + region.successors[early]] = Edge(late, latency)
                region.successors[early] += 1
                region.predecessors[late] += 1
    for early in range(region.count - 1, -1, -1):
        region.height[early] = region.items[early].latency
        for operand in range(region.successors[early]):
            edge = &region.edges[early * region.count + operand]
            region.height[early] = max(region.height[early], edge.latency + region.height[edge.to])


cdef int32_t register_latency(Code code, Item *early, Item *late) noexcept nogil:
    cdef int32_t one, other, register, latency = NOTHING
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


cdef bint writes_base(Code code, Item *early, Item *late) noexcept nogil:
    cdef int32_t operand
    if late.base != NOTHING:
        for operand in range(early.first, early.first + early.written):
            if code.operands[operand] == code.operands[late.first + late.base]:
                return True
    return False


cdef inline bint share_memory(Code code, Item *early, Item *late, bint base_holds) noexcept nogil:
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
    if not base_holds or early.base == NOTHING or late.base == NOTHING:
        return True
    if code.operands[early.first + early.base] != code.operands[late.first + late.base]:
        return True
    return early.offset < late.offset + late.bytes and late.offset < early.offset + early.bytes


cdef void improve(Code code, Region *region) noexcept nogil:
    cdef Plan best, plan
    cdef Item moved[WINDOW]
    cdef int32_t attempt, index
    cdef float ideal = frequency(region.items) * ((region.count - 1) // region.issue_width + 1)
    attempt_order(code, region, Policy(True, False, False, 0), &best)
    for attempt in range(9):
        if best.cost <= ideal:
            break
        # The last attempt holds every register back, for the least pressure.
        attempt_order(
            code, region,
            Policy(False, attempt & 1, attempt & 4, 1000 if attempt == 8 else 2 * (attempt & 2)),
            &plan,
        )
        if plan.cost < best.cost:
            best = plan
    for index in range(region.count):
        moved[index] = region.items[best.order[index]]
    memcpy(region.items, moved, region.count * sizeof(Item))
    for index in range(code.bank_count):
        region.paid[index] = max(region.paid[index], min(best.peak[index], code.banks[index].count))


cdef inline bint dies(Region *region, Virtual *register) noexcept nogil:
    return register.end < 2 * (region.start + region.count) - 1


cdef bint overflows(
    Code code, Region *region, Item *item, int32_t *pressure, int32_t *limit
) noexcept nogil:
    """Would `item` raise the pressure on the bank of its result above the limit?"""
    cdef int32_t operand, other, register = code.operands[item.first] if item.written else 0
    cdef int32_t bank = code.registers[register].bank
    if register < code.units or pressure[bank] < limit[bank] or region.is_live[register]:
        return False
    for operand in range(item.first + item.written, item.first + item.count):
        other = code.operands[operand]
        if other >= code.units and code.registers[other].bank == bank:
            if region.mentions[other] == 1 and dies(region, &code.registers[other]):
                return False
    return True


cdef int32_t account(Code code, Region *region, Item *item, int32_t *pressure) noexcept nogil:
    """Update `pressure` for `item`, and return how many of its results find no register."""
    cdef int32_t operand, number, spills = 0
    cdef Virtual *register
    for operand in range(item.first + item.count - 1, item.first - 1, -1):
        number = code.operands[operand]
        register = &code.registers[number]
        if number < code.units:
            continue
        if not region.is_live[number]:
            region.is_live[number] = True
            pressure[register.bank] += 1
            spills += pressure[register.bank] > code.banks[register.bank].count
        region.mentions[number] -= 1
        if not region.mentions[number] and dies(region, register):
            pressure[register.bank] -= 1
    return spills


cdef void attempt_order(Code code, Region *region, Policy policy, Plan *plan) noexcept nogil:
    cdef int32_t waiting[WINDOW]
    cdef int32_t earliest[WINDOW]
    cdef int32_t ready[WINDOW]
    cdef int32_t pressure[MAX_BANKS]
    cdef int32_t limit[MAX_BANKS]
    cdef int32_t index, operand, number, step, bank, chosen = 0
    cdef int32_t ready_count = 0, cycle = 0, issued = 0, spills = 0
    cdef long long rank, best_rank
    cdef Item *item
    cdef Edge *edge
    for bank in range(code.bank_count):
        pressure[bank] = plan.peak[bank] = region.pressure[bank]
        limit[bank] = code.banks[bank].count if policy.saves else region.paid[bank]
        limit[bank] -= policy.margin
    for index in range(region.count):
        item = &region.items[index]
        waiting[index], earliest[index] = region.predecessors[index], 0
        if not waiting[index]:
            ready[ready_count] = index
            ready_count += 1
        for operand in range(item.first, item.first + item.count):
            number = code.operands[operand]
            region.mentions[number] += number >= code.units
            region.is_live[number] = code.registers[number].start <= 2 * region.start
    for step in range(region.count):
        best_rank = 1LL << 62
        for operand in range(ready_count):
            rank = index = ready[operand]
            if policy.keeps_order:
                pass
            elif overflows(code, region, &region.items[index], pressure, limit):
                rank += 1LL << 60
            else:
                rank += <long long>max(earliest[index] - cycle, 0) << 36
                rank -= <long long>region.height[index] * policy.by_height << 10
            if rank < best_rank:
                best_rank, chosen = rank, operand
        index = plan.order[step] = ready[chosen]
        ready_count -= 1
        ready[chosen] = ready[ready_count]
        if earliest[index] > cycle:
            cycle, issued = earliest[index], 0
        spills += account(code, region, &region.items[index], pressure)
        for bank in range(code.bank_count):
            plan.peak[bank] = max(plan.peak[bank], pressure[bank])
        for operand in range(region.successors[index]):
            edge = &region.edges[index * region.count + operand]
            earliest[edge.to] = max(earliest[edge.to], cycle + edge.latency)
            waiting[edge.to] -= 1
            if not waiting[edge.to]:
                ready[ready_count] = edge.to
                ready_count += 1
        issued += 1
        if issued == region.issue_width:
            cycle, issued = cycle + 1, 0
    plan.cost = frequency(region.items) * (cycle + (issued > 0) + SPILL_CYCLES * spills)
    for bank in range(code.bank_count):
        number = min(plan.peak[bank], code.banks[bank].count) - region.paid[bank]
        plan.cost += SAVE_CYCLES * max(number, 0)

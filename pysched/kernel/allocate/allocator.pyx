"""Linear-scan allocation. Registers that find no place go to the stack, and the scan runs again."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Arena, append
from pysched.kernel.virtual_code cimport (
    COPY, FIXED, LOADS, RELOAD, SPILL, VOLATILE, Bank, Virtual, VirtualCode, VirtualOp, frequency,
    measure, numbers,
)


cdef enum:
    SLOT_CANDIDATES = 64  # how many slots are tried for reuse

cdef struct Reservation:  # positions at which the code itself names a unit
    int32_t start, end, next

cdef struct Scan:
    Reservation *reservations
    int32_t *upcoming  # by unit: its first reservation that is not past
    int32_t *holder  # by unit: the register that had it last
    int32_t *hint  # by register: one that it is copied from or to
    int32_t *starting  # by position: a list of registers, linked by `also_starting`
    int32_t *also_starting
    int32_t *recipe  # by register: the one instruction that makes it from nothing, if so
    float *weight
    int32_t spilt


def allocate(VirtualCode code):
    """Give each register a unit. Return an instruction that needs more than there are, if any."""
    cdef Scan scan
    cdef Arena arena
    cdef int32_t stuck
    while True:
        arena = Arena()
        with nogil:
            measure(code, arena)
            survey(code, arena, &scan)
            stuck = assign(code, &scan)
            if stuck == NONE and scan.spilt:
                rewrite(code, arena, &scan)
        if stuck != NONE:
            while code.items[stuck].source == NONE:
                stuck += 1
            return code.items[stuck].source
        if not scan.spilt:
            return None


cdef int survey(VirtualCode code, Arena arena, Scan *scan) except -1 nogil:
    cdef int32_t *read_until = numbers(arena, code.units, NONE)
    cdef int32_t *writes = numbers(arena, code.register_count, 0)
    cdef int32_t index, operand, register, other, count = 0
    cdef VirtualOp *item
    cdef Virtual *lifetime
    scan.reservations = <Reservation *>arena.take(
        (code.operand_count + code.units) * sizeof(Reservation)
    )
    scan.upcoming = numbers(arena, code.units, NONE)
    scan.holder = numbers(arena, code.units, NONE)
    scan.hint = numbers(arena, code.register_count, NONE)
    scan.recipe = numbers(arena, code.register_count, NONE)
    scan.starting = numbers(arena, 2 * code.count, NONE)
    scan.also_starting = numbers(arena, code.register_count, NONE)
    scan.weight = <float *>arena.take(code.register_count * sizeof(float))
    scan.spilt = 0
    for index in range(code.count - 1, -1, -1):
        item = &code.items[index]
        for operand in range(item.count):
            register = code.operands[item.first + operand]
            if register >= code.units:
                scan.weight[register] += frequency(item)
                if operand < item.written:
                    writes[register] += 1
                    scan.recipe[register] = (
                        index if writes[register] == 1 and is_constant(item) else NONE
                    )
            elif operand < item.written:
                scan.reservations[count] = Reservation(
                    2 * index + 1, max(read_until[register], 2 * index + 1), scan.upcoming[register]
                )
                scan.upcoming[register], read_until[register] = count, NONE
                count += 1
            elif read_until[register] == NONE:
                read_until[register] = 2 * index
        if item.flags & COPY:
            register, other = code.operands[item.first], code.operands[item.first + 1]
            if code.registers[register].start == 2 * index + 1 and (
                other < code.units or code.registers[other].end == 2 * index
            ):
                scan.hint[register] = other
            if register < code.units:
                scan.hint[other] = register
    for register in range(code.units):
        if read_until[register] != NONE:
            scan.reservations[count] = Reservation(0, read_until[register], scan.upcoming[register])
            scan.upcoming[register] = count
            count += 1
    for register in range(code.register_count - 1, code.units - 1, -1):
        lifetime = &code.registers[register]
        lifetime.unit = NONE
        if lifetime.start != NONE:
            scan.also_starting[register] = scan.starting[lifetime.start]
            scan.starting[lifetime.start] = register
            scan.weight[register] /= lifetime.end - lifetime.start + 1
            if scan.recipe[register] != NONE:
                scan.weight[register] /= 2
    return 0


cdef inline bint is_constant(VirtualOp *item) noexcept nogil:
    return item.count == 1 and not item.flags & (FIXED | LOADS | VOLATILE | RELOAD)


cdef int32_t assign(VirtualCode code, Scan *scan) noexcept nogil:
    cdef int32_t position, register
    for position in range(2 * code.count):
        register = scan.starting[position]
        while register != NONE:
            if not place(code, scan, register):
                return position // 2
            register = scan.also_starting[register]
    return NONE


cdef bint place(VirtualCode code, Scan *scan, int32_t number) noexcept nogil:
    """Take the unit that has rested longest, which leaves the final scheduler the most freedom."""
    cdef Virtual *register = &code.registers[number]
    cdef Bank *bank = &code.banks[register.bank]
    cdef int32_t index, unit, holder, rank, best = NONE, best_rank = 0x7FFFFFFF
    cdef int32_t victim = NONE if register.is_temporary else number
    cdef int32_t hinted = NONE
    if scan.hint[number] != NONE:
        hinted = code.registers[scan.hint[number]].unit
    for index in range(bank.count):
        unit = bank.units[index]
        if is_reserved(scan, unit, register):
            continue
        holder = scan.holder[unit]
        if holder != NONE and code.registers[holder].end >= register.start:
            if not code.registers[holder].is_temporary and (
                victim == NONE or scan.weight[holder] < scan.weight[victim]
            ):
                victim = holder
            continue
        if unit == hinted:
            rank = -2
        elif holder != NONE:
            rank = code.registers[holder].end
        else:
            rank = -1 if index < bank.cheap else 0x7FFFFFFE
        if rank < best_rank:
            best, best_rank = unit, rank
    if best == NONE:
        if victim == NONE:
            return False
        scan.spilt += 1
        if victim == number:
            return True
        best = code.registers[victim].unit
        code.registers[victim].unit = NONE
    register.unit = best
    scan.holder[best] = number
    return True


cdef inline bint is_reserved(Scan *scan, int32_t unit, Virtual *register) noexcept nogil:
    cdef int32_t link = scan.upcoming[unit]
    while link != NONE and scan.reservations[link].end < register.start:
        link = scan.reservations[link].next
    scan.upcoming[unit] = link
    return link != NONE and scan.reservations[link].start <= register.end


cdef inline bint is_spilt(VirtualCode code, int32_t register, int32_t known) noexcept nogil:
    return code.units <= register < known and code.registers[register].unit == NONE


cdef int32_t *choose_slots(VirtualCode code, Arena arena, Scan *scan) except NULL nogil:
    """Registers of this round share a slot if their lifetimes do not meet."""
    cdef int32_t *slot_of = numbers(arena, code.register_count, NONE)
    cdef int32_t *busy_until = numbers(arena, scan.spilt, 0)
    cdef int32_t position, register, _attempt, cursor = 0, count = 0
    for position in range(2 * code.count):
        register = scan.starting[position]
        while register != NONE:
            if code.registers[register].unit == NONE and scan.recipe[register] == NONE:
                for _attempt in range(min(count, SLOT_CANDIDATES)):
                    cursor = (cursor + 1) % count
                    if busy_until[cursor] < position:
                        break
                else:
                    cursor = count
                    count += 1
                busy_until[cursor] = code.registers[register].end
                slot_of[register] = code.slots + cursor
            register = scan.also_starting[register]
    code.slots += count
    return slot_of


cdef int emit(VirtualCode code, VirtualOp item) except -1 nogil:
    return append(&code.items, &code.count, &code.capacity, &item, sizeof(VirtualOp))


cdef int emit_with(VirtualCode code, VirtualOp item, int32_t register) except -1 nogil:
    item.first = append(
        &code.operands, &code.operand_count, &code.operand_capacity, &register, sizeof(register)
    )
    return emit(code, item)


cdef int transfer(VirtualCode code, int flag, int32_t register, int32_t slot) except -1 nogil:
    cdef VirtualOp item = VirtualOp(
        NONE, 0, slot, 0, 0, 1, flag == RELOAD, flag, 1, 0, NONE, 0, 0
    )
    return emit_with(code, item, register)


cdef int rewrite(VirtualCode code, Arena arena, Scan *scan) except -1 nogil:
    """Give each mention of a spilt register a temporary, loaded before it and stored after."""
    cdef int32_t *slot_of = choose_slots(code, arena, scan)
    cdef int32_t *stand_in = numbers(arena, code.register_count, NONE)
    cdef int32_t *stood_at = numbers(arena, code.register_count, NONE)
    cdef int32_t *results = numbers(arena, code.operand_count, 0)
    cdef int32_t count = code.count, known = code.register_count
    cdef VirtualOp *old = <VirtualOp *>arena.take(count * sizeof(VirtualOp))
    cdef int32_t index, operand, register, other
    cdef VirtualOp item
    cdef Virtual temporary
    memcpy(old, code.items, count * sizeof(VirtualOp))
    code.count = 0
    for index in range(count):
        item = old[index]
        register = code.operands[item.first] if item.written else 0
        if is_spilt(code, register, known) and scan.recipe[register] != NONE:
            continue
        if item.flags & COPY:
            other = code.operands[item.first + 1]
            if slot_of[register] != NONE and not is_spilt(code, other, known):
                transfer(code, SPILL, other, slot_of[register])
                continue
            if slot_of[other] != NONE and not is_spilt(code, register, known):
                transfer(code, RELOAD, register, slot_of[other])
                continue
        for operand in range(item.count - 1, -1, -1):
            register = results[operand] = code.operands[item.first + operand]
            if not is_spilt(code, register, known):
                continue
            if stood_at[register] != index:
                stood_at[register] = index
                temporary = Virtual(0, 0, NONE, code.registers[register].bank, True)
                stand_in[register] = append(
                    &code.registers, &code.register_count, &code.register_capacity, &temporary,
                    sizeof(Virtual),
                )
                if scan.recipe[register] != NONE:
                    emit_with(code, old[scan.recipe[register]], stand_in[register])
                elif operand >= item.written:
                    transfer(code, RELOAD, stand_in[register], slot_of[register])
            code.operands[item.first + operand] = stand_in[register]
        emit(code, item)
        for operand in range(item.written):
            if is_spilt(code, results[operand], known):
                transfer(code, SPILL, stand_in[results[operand]], slot_of[results[operand]])
    return 0

"""Machine instructions on virtual registers, and their live ranges; see the .pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, reserve

FLAGS = {
    "label": LABEL, "branches": BRANCHES, "stops": STOPS, "fixed": FIXED, "copy": COPY,
    "loads": LOADS, "stores": STORES, "volatile": VOLATILE, "kept": KEPT,
}
LIMITS = {"banks": MAX_BANKS, "registers": MAX_BANK_SIZE}


@cython.final
cdef class Descriptor:
    """What instructions of one kind share. `text` is formatted with registers, then immediates."""

    def __init__(
        self, str text, int written=0, str flags="", int latency=1, int guard=0, int base=NONE,
        int bytes=0,
    ):
        self.text = text
        self.item.written = written
        self.item.latency = latency
        self.item.guard = guard
        self.item.base = base
        self.item.bytes = bytes
        for flag in flags.split():
            self.item.flags |= FLAGS[flag]
        self.branches = self.item.flags & BRANCHES

    def __reduce__(self):
        item = self.item
        flags = " ".join([name for name, mask in FLAGS.items() if item.flags & mask])
        numbers = item.latency, item.guard, item.base, item.bytes
        return Descriptor, (self.text, item.written, flags, *numbers)


@cython.final
cdef class VirtualCode:
    def __init__(self, list instructions, bytearray bank_of, int units, int labels, list banks):
        """`banks` holds, for each, the registers that are free to use and those to be saved."""
        cdef int index
        cdef Virtual register = Virtual(0, 0, NONE, 0, False)
        self.units = units
        self.labels = labels
        self.bank_count = len(banks)
        for index, (cheap, saved) in enumerate(banks):
            self.banks[index].cheap = len(cheap)
            self.banks[index].count = len(cheap) + len(saved)
            for position, unit in enumerate(cheap + saved):
                self.banks[index].units[position] = unit
        for index in range(len(bank_of)):
            register.bank = bank_of[index]
            register.unit = index if index < units else NONE
            append(&self.registers, &self.register_count, &self.register_capacity, &register,
                   sizeof(Virtual))
        reserve(&self.items, &self.capacity, len(instructions), sizeof(VirtualOp))
        for instruction in instructions:
            load(self, instruction)

    def __dealloc__(self):
        free(self.items)
        free(self.operands)
        free(self.registers)

    cdef void compact(self) noexcept nogil:
        cdef int32_t index, kept = 0
        for index in range(self.count):
            if not self.items[index].flags & DELETED:
                self.items[kept] = self.items[index]
                kept += 1
        self.count = kept

    def written(self):
        """Return the units that the allocated code writes."""
        cdef int32_t index, operand
        cdef VirtualOp *item
        cdef set units = set()
        for index in range(self.count):
            item = &self.items[index]
            for operand in range(item.first, item.first + item.written):
                units.add(self.registers[self.operands[operand]].unit)
        return units

    def listing(self, list names):
        """Return `(source, names of registers)` for each allocated instruction.

        A spill or a reload is `(None, (stores, unit, slot))`. Copies in place are left out.
        """
        cdef int32_t index, operand
        cdef VirtualOp *item
        cdef int32_t *own
        cdef list lines = []
        for index in range(self.count):
            item = &self.items[index]
            own = self.operands + item.first
            if item.source == NONE:
                unit = self.registers[own[0]].unit
                lines.append((None, (item.flags & SPILL != 0, unit, item.detail)))
            elif not (
                item.flags & COPY and self.registers[own[0]].unit == self.registers[own[1]].unit
            ):
                spelt = [names[self.registers[own[operand]].unit] for operand in range(item.count)]
                lines.append((item.source, spelt))
        return lines


cdef load(VirtualCode code, tuple instruction):
    cdef VirtualOp item = (<Descriptor?>instruction[0]).item
    cdef int32_t number
    detail = instruction[3]
    item.source = code.count
    item.first = code.operand_count
    item.count = len(instruction[1])
    for number in instruction[1]:
        append(&code.operands, &code.operand_count, &code.operand_capacity, &number, sizeof(number))
    if item.flags & (LABEL | BRANCHES):
        item.detail = detail
    elif item.flags & (LOADS | STORES):
        item.origin, is_volatile, offset = detail
        if is_volatile:
            item.flags |= VOLATILE
        if offset is None:
            item.base = NONE
        else:
            item.offset = offset
    code.items[code.count] = item
    code.count += 1


cdef struct Lists:  # many linked lists in two arrays
    int32_t *head
    int32_t *next
    int32_t *value
    int32_t count

cdef struct Blocks:
    int32_t count
    int32_t *of  # by instruction
    int32_t *first  # by block, and one more for the end
    Lists predecessors


def tidy(VirtualCode code):
    """Drop dead code and copies. Return an instruction that may read an unset register, if any."""
    cdef Arena arena = Arena()
    cdef int32_t culprit
    with nogil:
        drop_dead(code, arena)
        merge_copies(code, arena)
        culprit = measure(code, arena)
    return None if culprit == NONE else culprit


cdef int make_lists(Lists *lists, Arena arena, int32_t keys, int32_t entries) except -1 nogil:
    lists.head = numbers(arena, keys, NONE)
    lists.next = numbers(arena, entries, 0)
    lists.value = numbers(arena, entries, 0)
    lists.count = 0
    return 0


cdef inline void push(Lists *lists, int32_t key, int32_t value) noexcept nogil:
    lists.value[lists.count] = value
    lists.next[lists.count] = lists.head[key]
    lists.head[key] = lists.count
    lists.count += 1


cdef int drop_dead(VirtualCode code, Arena arena) except -1 nogil:
    """Keep what has an effect, and every write of a register that a kept instruction reads."""
    cdef Lists writers
    cdef int32_t *pending = numbers(arena, code.count, 0)
    cdef int32_t index, operand, register, link, waiting = 0
    cdef VirtualOp *item
    cdef bint has_effect
    make_lists(&writers, arena, code.register_count, code.operand_count)
    for index in range(code.count):
        item = &code.items[index]
        has_effect = item.flags & (LABEL | BRANCHES | STOPS | STORES | VOLATILE | KEPT) or (
            item.flags & FIXED and not item.flags & COPY
        )
        for operand in range(item.first, item.first + item.written):
            has_effect |= code.operands[operand] < code.units
            push(&writers, code.operands[operand], index)
        if has_effect:
            pending[waiting] = index
            waiting += 1
        else:
            item.flags |= DELETED
    while waiting:
        waiting -= 1
        item = &code.items[pending[waiting]]
        for operand in range(item.first + item.written, item.first + item.count):
            register = code.operands[operand]
            link, writers.head[register] = writers.head[register], NONE
            while link != NONE:
                index = writers.value[link]
                if code.items[index].flags & DELETED:
                    code.items[index].flags &= ~DELETED
                    pending[waiting] = index
                    waiting += 1
                link = writers.next[link]
    code.compact()
    return 0


cdef int merge_copies(VirtualCode code, Arena arena) except -1 nogil:
    """Turn `t = ...; v = t` into `v = ...`, where t lives in one block and v rests meanwhile."""
    cdef int32_t *first = numbers(arena, code.register_count, NONE)  # positions
    cdef int32_t *last = numbers(arena, code.register_count, NONE)
    cdef int32_t *touched = numbers(arena, code.register_count, NONE)
    cdef int32_t *merged = numbers(arena, code.register_count, NONE)
    cdef int32_t index, operand, register, old, position, block_start = 0
    cdef VirtualOp *item
    for index in range(code.count):
        item = &code.items[index]
        for operand in range(item.count - 1, -1, -1):
            register = code.operands[item.first + operand]
            last[register] = 2 * index + (operand < item.written)
            if first[register] == NONE:
                first[register] = last[register]
    for index in range(code.count):
        item = &code.items[index]
        if item.flags & COPY:
            register, old = code.operands[item.first], code.operands[item.first + 1]
            position = first[old]
            if (
                min(register, old) >= code.units and register != old and last[old] == 2 * index
                and position & 1 and position > max(2 * block_start, touched[register])
            ):
                merged[old] = register
                first[register] = min(first[register], position)
                item.flags |= DELETED
        for operand in range(item.count - 1, -1, -1):
            touched[code.operands[item.first + operand]] = 2 * index + (operand < item.written)
        if item.flags & (LABEL | BRANCHES | STOPS):
            block_start = index + 1
    # Backwards, so that the end of a chain of merges is known before its earlier links.
    for index in range(code.count - 1, -1, -1):
        item = &code.items[index]
        for operand in range(item.first, item.first + item.count):
            register = merged[code.operands[operand]]
            if register != NONE:
                if merged[register] != NONE:
                    register = merged[register]
                    merged[code.operands[operand]] = register
                code.operands[operand] = register
    code.compact()
    return 0


cdef int find_blocks(VirtualCode code, Arena arena, Blocks *blocks) except -1 nogil:
    cdef int32_t *place = numbers(arena, code.labels, 0)
    cdef int32_t *loop_end = numbers(arena, code.count, NONE)  # by the loop's first instruction
    cdef int32_t *closing = numbers(arena, code.count, 0)
    cdef int32_t index, depth = 0
    cdef VirtualOp *item
    blocks.of = numbers(arena, code.count, 0)
    blocks.first = numbers(arena, code.count + 1, 0)
    blocks.count = 0
    for index in range(code.count):
        item = &code.items[index]
        if not index or item.flags & LABEL or item[-1].flags & (BRANCHES | STOPS):
            blocks.first[blocks.count] = index
            blocks.count += 1
        blocks.of[index] = blocks.count - 1
        if item.flags & LABEL:
            place[item.detail] = index
    blocks.first[blocks.count] = code.count
    make_lists(&blocks.predecessors, arena, blocks.count, 2 * blocks.count)
    for index in range(code.count):
        item = &code.items[index]
        if item.flags & BRANCHES:
            push(&blocks.predecessors, blocks.of[place[item.detail]], blocks.of[index])
            if place[item.detail] < index:
                loop_end[place[item.detail]] = index
        if index and blocks.of[index] != blocks.of[index - 1] and not item[-1].flags & STOPS:
            push(&blocks.predecessors, blocks.of[index], blocks.of[index - 1])
    for index in range(code.count):
        if loop_end[index] != NONE:
            depth += 1
            closing[loop_end[index]] += 1
        code.items[index].depth = min(depth, 100)
        depth -= closing[index]
    return 0


cdef inline void cover(Virtual *register, int32_t position) noexcept nogil:
    if register.start == NONE or position < register.start:
        register.start = position
    register.end = max(register.end, position)


cdef int32_t measure(VirtualCode code, Arena arena) except -2 nogil:
    # Each register is traced back from its reads, so the work follows the size of the answer.
    cdef Blocks blocks
    cdef Lists reads, writes  # instructions that read what came into their block; blocks that write
    cdef int32_t index, operand, register, block, link, read, waiting
    cdef VirtualOp *item
    find_blocks(code, arena, &blocks)
    make_lists(&reads, arena, code.register_count, code.operand_count)
    make_lists(&writes, arena, code.register_count, code.operand_count)
    cdef int32_t *written_in = numbers(arena, code.register_count, NONE)
    cdef int32_t *sets = numbers(arena, blocks.count, NONE)  # the register being traced, if so
    cdef int32_t *enters = numbers(arena, blocks.count, NONE)
    cdef int32_t *pending = numbers(arena, blocks.count, 0)
    for register in range(code.register_count):
        code.registers[register].start = code.registers[register].end = NONE
    for index in range(code.count):
        item, block = &code.items[index], blocks.of[index]
        for operand in range(item.count - 1, -1, -1):
            register = code.operands[item.first + operand]
            cover(&code.registers[register], 2 * index + (operand < item.written))
            if written_in[register] == block:
                continue
            if operand < item.written:
                written_in[register] = block
                push(&writes, register, block)
            else:
                push(&reads, register, index)
    for register in range(code.units, code.register_count):
        link = writes.head[register]
        while link != NONE:
            sets[writes.value[link]] = register
            link = writes.next[link]
        read = reads.head[register]
        while read != NONE:
            pending[0] = blocks.of[reads.value[read]]
            waiting = enters[pending[0]] != register
            enters[pending[0]] = register
            while waiting:
                waiting -= 1
                block = pending[waiting]
                if block == 0:
                    return code.items[reads.value[read]].source
                cover(&code.registers[register], 2 * blocks.first[block])
                link = blocks.predecessors.head[block]
                while link != NONE:
                    block = blocks.predecessors.value[link]
                    cover(&code.registers[register], 2 * blocks.first[block + 1] - 1)
                    if sets[block] != register and enters[block] != register:
                        enters[block] = register
                        pending[waiting] = block
                        waiting += 1
                    link = blocks.predecessors.next[link]
            read = reads.next[read]
    return NONE

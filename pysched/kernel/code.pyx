"""Machine instructions on virtual registers, as flat arrays; see code.pxd."""

cimport cython
from libc.stdlib cimport free

from pysched.tables.storage cimport append, reserve

FLAGS = {
    "label": LABEL, "branches": BRANCHES, "stops": STOPS, "fixed": FIXED, "copy": COPY,
    "loads": LOADS, "stores": STORES, "volatile": VOLATILE, "kept": KEPT,
}
LIMITS = {"banks": MAX_BANKS, "registers": MAX_BANK_SIZE}


@cython.final
cdef class Form:
    """What instructions of one kind share. `text` is formatted with registers, then immediates."""

    def __init__(
        self, str text, int written=0, str flags="", int latency=1, int guard=0, int base=NOTHING,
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


@cython.final
cdef class Code:
    def __init__(self, list instructions, bytearray bank_of, int units, int labels, list banks):
        """`banks` holds, for each, the registers that are free to use and those to be saved."""
        cdef int index
        cdef Virtual register = Virtual(0, 0, NOTHING, 0, False)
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
            register.unit = index if index < units else NOTHING
            append(&self.registers, &self.register_count, &self.register_capacity, &register,
                   sizeof(Virtual))
        reserve(&self.items, &self.capacity, len(instructions), sizeof(Item))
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
        cdef Item *item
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
        cdef Item *item
        cdef int32_t *own
        cdef list lines = []
        for index in range(self.count):
            item = &self.items[index]
            own = self.operands + item.first
            if item.source == NOTHING:
                unit = self.registers[own[0]].unit
                lines.append((None, (item.flags & SPILL != 0, unit, item.detail)))
            elif not (
                item.flags & COPY and self.registers[own[0]].unit == self.registers[own[1]].unit
            ):
                spelt = [names[self.registers[own[operand]].unit] for operand in range(item.count)]
                lines.append((item.source, spelt))
        return lines


cdef load(Code code, tuple instruction):
    cdef Item item = (<Form?>instruction[0]).item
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
            item.base = NOTHING
        else:
            item.offset = offset
    code.items[code.count] = item
    code.count += 1

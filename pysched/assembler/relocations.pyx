"""Settling fixups: into bytes where their value is known, and into relocations elsewhere."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.stdlib cimport free, qsort

from pysched.assembler cimport state as u
from pysched.assembler.addresses cimport evaluate, fold, locate, require_fixed
from pysched.assembler.state cimport LOW, Assembly, Fixup, Kind, SymbolSum, address_of
from pysched.assembler.symbols cimport is_global
from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, fetch, store
from pysched.program.instructions cimport accepts, field_of
from pysched.program.program cimport TEMPORARY
from pysched.tables.target cimport OperandRule, sign_extend


cdef struct Record:  # a relocation
    int64_t offset, addend
    const OperandRule *rule     # NULL in data
    int32_t section, symbol, kind, statement
    int32_t width               # 0 if nothing goes into the bytes
    int32_t serial              # its place in the order so far
    int32_t before, after       # its neighbours, while pairs are being made
    bint is_apart               # a fixup that needed no relocation lies before it
    bint needs_low              # the linker looks for the low part of its address after it


@cython.final
cdef class Relocator:
    cdef Assembly unit
    cdef char **contents        # of each section
    cdef Record *found          # in the order of their fixups
    cdef Record *records        # by section
    cdef int32_t *starts        # of each section's records, and then their end
    cdef uint8_t *is_apart      # for the next record of each section
    cdef int32_t count, room

    def __init__(self, Assembly unit, list contents):
        """Settle all of the unit's fixups, changing the bytes in `contents`."""
        cdef int32_t index, start, count
        self.unit = unit
        self.contents = <char **>unit.program.arena.take(len(contents) * sizeof(char *))
        self.starts = <int32_t *>unit.program.arena.take((len(contents) + 1) * sizeof(int32_t))
        self.is_apart = <uint8_t *>unit.program.arena.take(len(contents))
        for index in range(len(contents)):
            self.contents[index] = PyBytes_AS_STRING(contents[index])
        with nogil:
            for index in range(unit.fixup_count):
                settle(self, &unit.fixups[index])
            for index in range(unit.gap_count if unit.linker_relaxes else 0):
                if unit.gaps[index].kind == u.UNSIGNED_LEB:
                    settle_number(self, &unit.gaps[index])
            self.records = group_by_section(unit, self.found, self.count, self.starts)
            for index in range(unit.section_count):
                start, count = self.starts[index], self.starts[index + 1] - self.starts[index]
                if unit.has_addends:
                    sort_by_offset(self.records + start, count)
                elif count:
                    pair_halves(unit, self.records + start, count)
            for index in range(self.count):
                store_addend(self, &self.records[index])

    def __dealloc__(self):
        free(self.found)

    def count_in(self, int section):
        return self.starts[section + 1] - self.starts[section]

    def listed(self):
        """Return (section, offset, kind, symbol, addend, statement) for each relocation."""
        cdef const Record *record
        found = []
        for index in range(self.count):
            record = &self.records[index]
            symbol = 0 if record.symbol == NONE else self.unit.entries[record.symbol].index
            place = record.section, record.offset
            found.append((*place, record.kind, symbol, record.addend, record.statement))
        return found

    def tables(self):
        """Return the bytes of each section's relocations, once symbols have their numbers."""
        cdef Assembly unit = self.unit
        cdef int word = unit.target.bits // 8, size = word * (3 if unit.has_addends else 2)
        cdef int32_t section, index
        cdef const Record *record
        cdef uint64_t info
        cdef char *out
        tables = []
        for section in range(unit.section_count):
            tables.append(PyBytes_FromStringAndSize(NULL, size * self.count_in(section)))
            out = PyBytes_AS_STRING(tables[-1])
            for index in range(self.starts[section], self.starts[section + 1]):
                record = &self.records[index]
                info = 0 if record.symbol == NONE else unit.entries[record.symbol].index
                info = info << (32 if word == 8 else 8) | unit.kinds[record.kind].number
                store(out, record.offset, word, unit.is_big_endian)
                store(out + word, info, word, unit.is_big_endian)
                if unit.has_addends:
                    store(out + 2 * word, record.addend, word, unit.is_big_endian)
                out += size
        return tables


cdef int settle(Relocator self, const Fixup *fixup) except -1 nogil:
    cdef int32_t section = self.unit.streams[fixup.place.stream].section
    cdef Record record = Record(
        address_of(self.unit, fixup.place), 0, fixup.rule,
        section, NONE, fixup.kind, fixup.statement,
        fixup.width, 0, NONE, NONE, self.is_apart[section], False,
    )
    cdef SymbolSum total
    cdef uint8_t *is_apart = self.is_apart
    is_apart[section] |= fixup.width > 0
    self.unit.statement = fixup.statement
    evaluate(self.unit, &fixup.value, &total)
    cdef u.SymbolEntry *entries = self.unit.entries
    if fixup.value.symbol >= 0 and total.plus != NONE:
        entries[total.plus].is_weakly_used |= entries[fixup.value.symbol].is_weak_alias
        entries[total.plus].is_declared |= total.plus == fixup.value.symbol
    cdef bint is_branch = fixup.rule != NULL and fixup.rule.relative
    if is_branch and total.plus == NONE and fixup.value.symbol >= 0:
        total = SymbolSum(fixup.value.constant, fixup.value.symbol, NONE)  # the linker needs one
    if fixup.rule != NULL:
        return settle_operand(self, &record, total, fixup.is_relaxable)
    if fixup.width:
        return settle_data(self, &record, total)
    if fixup.spot.symbol != NONE or fixup.spot.node != NONE:
        move_to_spot(self.unit, &record, fixup)
    require_fixed(self.unit, &total)
    return add(self, record, total.plus, total.constant)


cdef int settle_number(Relocator self, const u.Gap *gap) except -1 nogil:
    """Leave a LEB128 distance to the linker, but only if it must: older ones cannot do it."""
    cdef SymbolSum total
    self.unit.statement = gap.statement
    evaluate(self.unit, &gap.value, &total)
    if not fold(self.unit, &total):
        return 0
    cdef Record record = Record(
        address_of(self.unit, gap.place), 0, NULL, self.unit.streams[gap.place.stream].section,
        NONE, data_kind(self.unit, u.SET_LEB, 0), gap.statement, 0, 0, NONE, NONE, False, False,
    )
    add(self, record, total.plus, total.constant)
    record.kind = data_kind(self.unit, u.SUB_LEB, 0)
    return add(self, record, total.minus, 0)


cdef int move_to_spot(Assembly unit, Record *record, const Fixup *fixup) except -1 nogil:
    cdef SymbolSum spot
    evaluate(unit, &fixup.spot, &spot)
    record.section = u.UNDEFINED if spot.plus == NONE else locate(unit, spot.plus, &record.offset)
    record.offset += spot.constant
    if record.section < 0 or not 0 <= record.offset <= unit.sections[record.section].padded_size:
        unit.fail_with("`.reloc` needs a place in this file", 0)
    return 0


cdef int settle_data(Relocator self, Record *record, SymbolSum total) except -1 nogil:
    cdef int64_t address
    cdef int32_t section
    cdef int width = record.width
    cdef int adding = u.ADD
    if total.minus != NONE:
        section = locate(self.unit, total.minus, &address)
        if not (self.unit.linker_relaxes and section >= 0
                and self.unit.sections[section].flags & u.EXECUTABLE):
            fold(self.unit, &total)
    if total.minus != NONE and record.kind != NONE:
        width, adding = self.unit.kinds[record.kind].width, self.unit.kinds[record.kind].use
    if total.minus != NONE and total.plus != NONE and self.unit.linker_relaxes and not (
        section == record.section == self.unit.frame_section and address == record.offset
    ):
        record.kind, record.width = data_kind(self.unit, adding, width), 0
        add(self, record[0], total.plus, total.constant)
        record.kind = data_kind(self.unit, u.SUB, width)
        return add(self, record[0], total.minus, 0)
    if total.minus != NONE:
        if section != record.section or total.plus == NONE:
            self.unit.fail(
                "the distance from `{}`, in another section, cannot be stored",
                self.unit.program.symbols[total.minus].name,
            )
        total.constant += record.offset - address
        record.kind = data_kind(self.unit, u.DISTANCE, width)
    elif total.plus == NONE:
        if record.kind != NONE and self.unit.kinds[record.kind].use == u.NAMED:
            self.unit.fail_with("this needs a symbol, not {}", total.constant)
        return insert(self, record, total.constant, True)
    elif record.kind == NONE:
        record.kind = data_kind(self.unit, u.DATA, width)
    return add(self, record[0], total.plus, total.constant)


cdef int32_t data_kind(Assembly unit, int use, int width) except -1 nogil:
    cdef int32_t kind = unit.find_kind(use, width)
    if kind == NONE:
        unit.fail_with("the linker cannot put this value into {} bytes", width)
    return kind


cdef int settle_operand(
    Relocator self, Record *record, SymbolSum total, bint is_relaxable
) except -1 nogil:
    cdef const Kind *kind = NULL if record.kind == NONE else &self.unit.kinds[record.kind]
    cdef int64_t address
    require_fixed(self.unit, &total)
    if total.minus != NONE or (total.plus != NONE and kind == NULL):
        self.unit.fail(
            "the address of `{}` cannot be used here",
            self.unit.program.symbols[total.plus if total.minus == NONE else total.minus].name,
        )
    if total.plus == NONE and (kind == NULL or kind.is_absolute):
        return insert(self, record, part_of(self.unit, kind, total.constant, record.rule), True)
    if kind.from_pc and record.rule.relative:
        if total.plus != NONE and locate(self.unit, total.plus, &address) == record.section:
            address += total.constant - record.offset - self.unit.branch_bias
            if not self.unit.linker_relaxes and not is_global(self.unit, total.plus):
                if accepts(record.rule, address) or not lengthen(self, record):
                    return insert(self, record, address, True)
                return add(self, record[0], total.plus, total.constant)
            if not is_relaxable and not is_global(self.unit, total.plus):  # else the linker checks
                require_fit(self.unit, record.rule, address)
        total.constant -= self.unit.branch_bias
    add(self, record[0], total.plus, total.constant)
    if is_relaxable and kind.relaxable and total.plus != NONE:
        record.kind, record.width = self.unit.find_kind(u.RELAX, 4), 0
        add(self, record[0], NONE, total.constant)
    return 0


cdef int lengthen(Relocator self, Record *record) except -1 with gil:
    """Turn a branch that cannot reach into a jump of the same size, if the target has one."""
    cdef Assembly unit = self.unit
    cdef char *out = self.contents[record.section] + record.offset
    modes = unit.program.statements[record.statement].modes
    jump = unit.format.jump_for(fetch(out, record.width, unit.is_big_endian), modes)
    if jump is None:
        return False
    word, relocation = jump
    store(out, word, record.width, unit.is_big_endian)
    record.kind = unit.format.relocations.index(relocation)
    record.rule = &unit.target.rules[<int>unit.target.catalog.rules[relocation.operand.layout]]
    return True


cdef int64_t part_of(
    Assembly unit, const Kind *kind, int64_t value, const OperandRule *rule
) noexcept nogil:
    """Return the part of `value` that `kind` takes, within the range of `rule`."""
    if unit.target.bits == 32 and -1 <= value >> 32 <= 0:
        value = sign_extend(value, 32)
    if kind == NULL or kind.part == u.WHOLE:
        return value
    if kind.part != u.LOW:
        value = (value + (1 << unit.low_bits - 1)) >> unit.low_bits
    return rule.low + ((value - rule.low) & (rule.high - rule.low))


cdef int add(Relocator self, Record record, int32_t symbol, int64_t addend) except -1 nogil:
    """Add a relocation. Where the linker need not know a local symbol, it names the section."""
    cdef const Kind *kind = &self.unit.kinds[record.kind]
    cdef int64_t address = 0
    cdef int32_t section = u.ABSOLUTE if symbol == NONE else locate(self.unit, symbol, &address)
    cdef uint64_t flags
    cdef bint is_temporary = symbol != NONE and self.unit.program.symbols[symbol].flags & TEMPORARY
    if section >= 0 and not kind.keeps_symbol and not is_global(self.unit, symbol):
        flags = self.unit.sections[section].flags
        if not (
            flags & u.THREAD_LOCAL
            or flags & u.GROUPED and section != record.section and not is_temporary
            or flags & u.MERGED and (addend or kind.paired or kind.part == u.LOW)
            or self.unit.entries[symbol].type == u.INDIRECT_FUNCTION
        ):
            symbol, addend = self.unit.sections[section].symbol, addend + address
    if symbol != NONE:
        self.unit.entries[symbol].is_relocated = True
        if kind.from_thread and self.unit.entries[symbol].type != u.SECTION:
            self.unit.entries[symbol].type = u.THREAD_OBJECT
    record.symbol, record.addend, record.serial = symbol, addend, self.count
    # The linker takes the high part of a local address from the table, and adds the low part.
    record.needs_low = kind.paired and not (
        kind.from_got and (section < 0 or is_global(self.unit, symbol))
    )
    if record.width:
        self.is_apart[record.section] = False
    append(&self.found, &self.count, &self.room, &record, sizeof(Record))
    return 0


cdef int store_addend(Relocator self, const Record *record) except -1 nogil:
    cdef Kind kind = self.unit.kinds[record.kind]
    cdef int64_t address = 0, value = record.addend
    if not kind.stored or record.width == 0:
        return 0
    self.unit.statement = record.statement
    if self.unit.has_addends and kind.from_pc:
        if record.symbol != NONE and locate(self.unit, record.symbol, &address) == u.COMMON:
            address = 0
        value += address - record.offset
    if record.needs_low:
        kind.part = u.HIGH
    if record.rule != NULL:
        value = part_of(self.unit, &kind, value, record.rule)
    return insert(self, record, value, not self.unit.has_addends)


cdef int insert(Relocator self, const Record *record, int64_t value, bint checks) except -1 nogil:
    cdef char *out = self.contents[record.section] + record.offset
    cdef uint64_t bits = value
    cdef int64_t limit = <int64_t>1 << 8 * min(record.width, 7)
    if record.rule != NULL:
        if checks:
            require_fit(self.unit, record.rule, value)
        bits = fetch(out, record.width, self.unit.is_big_endian) | field_of(record.rule, value)
    elif checks and record.width < 8 and not -limit <= value < limit:
        self.unit.fail_with("{} does not fit in this many bytes", value)
    store(out, bits, record.width, self.unit.is_big_endian)
    return 0


cdef int require_fit(Assembly unit, const OperandRule *rule, int64_t value) except -1 nogil:
    return 0 if accepts(rule, value) else refuse_value(unit, rule, value)


cdef int refuse_value(Assembly unit, const OperandRule *rule, int64_t value) except -1 with gil:
    what = f"the distance {value}" if rule.relative else value
    step = f", in steps of {rule.multiple}" if rule.multiple > 1 else ""
    raise unit.error(f"{what} does not fit: the range is {rule.low} to {rule.high}{step}")


# The order of relocations.

cdef struct Low:
    int64_t addend
    int32_t symbol, index


cdef Record *group_by_section(
    Assembly unit, const Record *records, int32_t count, int32_t *starts
) except NULL nogil:
    """Return a copy in the order of sections. `starts` gets where each begins, and the end."""
    cdef Record *grouped = <Record *>unit.program.arena.take(count * sizeof(Record))
    cdef int32_t index
    for index in range(count):
        starts[records[index].section] += 1
    for index in range(unit.section_count):
        starts[index + 1] += starts[index]
    for index in range(count - 1, -1, -1):
        starts[records[index].section] -= 1
        grouped[starts[records[index].section]] = records[index]
    return grouped


cdef inline int compare(int64_t first, int64_t second) noexcept nogil:
    return (first > second) - (first < second)


cdef int by_offset(const void *first, const void *second) noexcept nogil:
    cdef const Record *a = <Record *>first
    cdef const Record *b = <Record *>second
    return compare(a.offset, b.offset) or compare(a.serial, b.serial)


cdef int by_address(const void *first, const void *second) noexcept nogil:
    cdef const Low *a = <Low *>first
    cdef const Low *b = <Low *>second
    return compare(a.symbol, b.symbol) or compare(a.addend, b.addend) or compare(a.index, b.index)


cdef void sort_by_offset(Record *records, int32_t count) noexcept nogil:
    cdef int32_t index
    for index in range(1, count):
        if records[index].offset < records[index - 1].offset:
            qsort(records, count, sizeof(Record), by_offset)
            return


cdef int pair_halves(Assembly unit, Record *records, int32_t total) except -1 nogil:
    """Put each high part directly before a low part, whose bytes hold the rest of its addend.

    The choices are those of GNU as. Those that `.reloc` made go in afterwards, by their offsets.
    """
    cdef Low *lows = <Low *>unit.program.arena.take(total * sizeof(Low))
    cdef Record *copy = <Record *>unit.program.arena.take(total * sizeof(Record))
    cdef int32_t index, low, count = 0, low_count = 0, first = 0, named = total
    for index in range(total):
        if records[index].width == 0:
            named -= 1
            copy[named] = records[index]
            continue
        copy[count] = records[index]
        copy[count].before, copy[count].after = count - 1, count + 1
        if is_low(unit, &copy[count]):
            lows[low_count] = Low(copy[count].addend, copy[count].symbol, count)
            low_count += 1
        copy[count].serial = False  # from here on: it was written next to its low part
        if count:
            copy[count - 1].serial = pairs(unit, copy, count - 1, count)
        count += 1
    qsort(lows, low_count, sizeof(Low), by_address)
    for index in range(count - 1, -1, -1):
        if not copy[index].needs_low or copy[index].serial:
            continue
        if copy[index].after < count and pairs(unit, copy, index, copy[index].after):
            continue
        low = choose_low(unit, copy, lows, low_count, &copy[index])
        if low != NONE:
            copy[index].addend = copy[low].addend
            first = copy[index].after if first == index else first
            move_before(copy, count, index, low)
            first = index if first == low else first
    named = total - 1
    for index in range(total):
        if named >= count and (first == count or copy[named].offset < copy[first].offset):
            records[index] = copy[named]
            named -= 1
        else:
            records[index] = copy[first]
            first = copy[first].after
    return 0


cdef inline bint is_low(Assembly unit, const Record *record) noexcept nogil:
    return unit.kinds[record.kind].part == LOW and unit.kinds[record.kind].is_absolute


cdef inline bint pairs(
    Assembly unit, const Record *records, int32_t high, int32_t low
) noexcept nogil:
    return (
        high != NONE and records[high].needs_low
        and is_low(unit, &records[low]) and not records[low].is_apart
        and records[high].symbol == records[low].symbol
        and records[high].addend == records[low].addend
    )


cdef int32_t choose_low(
    Assembly unit, const Record *records, const Low *lows, int32_t count, const Record *high
) noexcept nogil:
    """Of those with the nearest addend, return the last that is still alone, or else the first."""
    cdef Low wanted = Low(high.addend, high.symbol, NONE)
    cdef int32_t index, start = first_from(lows, count, &wanted)
    if start == count or lows[start].symbol != high.symbol:
        return NONE
    wanted = Low(lows[start].addend, high.symbol, 0x7FFFFFFF)
    for index in range(first_from(lows, count, &wanted) - 1, start, -1):
        if not pairs(unit, records, records[lows[index].index].before, lows[index].index):
            return lows[index].index
    return lows[start].index


cdef int32_t first_from(const Low *lows, int32_t count, const Low *wanted) noexcept nogil:
    cdef int32_t middle, start = 0
    while start < count:
        middle = (start + count) // 2
        if by_address(&lows[middle], wanted) < 0:
            start = middle + 1
        else:
            count = middle
    return start


cdef void move_before(Record *records, int32_t count, int32_t moved, int32_t other) noexcept nogil:
    if records[moved].before != NONE:
        records[records[moved].before].after = records[moved].after
    if records[moved].after != count:
        records[records[moved].after].before = records[moved].before
        records[records[moved].after].is_apart |= records[moved].is_apart
    records[moved].is_apart, records[other].is_apart = records[other].is_apart, False
    records[moved].before, records[moved].after = records[other].before, other
    if records[other].before != NONE:
        records[records[other].before].after = moved
    records[other].before = moved

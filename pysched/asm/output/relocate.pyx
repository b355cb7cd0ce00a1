"""Settling fixups: into bytes where their value is known, and into relocations elsewhere."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free

from pysched.asm.output cimport unit as u
from pysched.asm.output.ordering cimport group_by_section, pair_halves, sort_by_offset
from pysched.asm.output.symbols cimport is_global
from pysched.asm.output.unit cimport Fixup, Kind, SymbolSum, address_of, fetch, field_of, store
from pysched.asm.output.values cimport evaluate, fold, locate, require_fixed
from pysched.program.instructions cimport accepts
from pysched.program.program cimport TEMPORARY
from pysched.tables.registers cimport NONE
from pysched.tables.storage cimport append
from pysched.tables.target cimport OperandRule, sign_extend


@cython.final
cdef class Relocator:
    def __init__(self, Unit unit, list contents):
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

    cdef list tables(self):
        """Return the bytes of each section's relocations, once symbols have their numbers."""
        cdef Unit unit = self.unit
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
    cdef int32_t section = self.unit.strands[fixup.place.strand].section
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
        address_of(self.unit, gap.place), 0, NULL, self.unit.strands[gap.place.strand].section,
        NONE, data_kind(self.unit, u.SET_LEB, 0), gap.statement, 0, 0, NONE, NONE, False, False,
    )
    add(self, record, total.plus, total.constant)
    record.kind = data_kind(self.unit, u.SUB_LEB, 0)
    return add(self, record, total.minus, 0)


cdef int move_to_spot(Unit unit, Record *record, const Fixup *fixup) except -1 nogil:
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


cdef int32_t data_kind(Unit unit, int use, int width) except -1 nogil:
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
    cdef Unit unit = self.unit
    cdef char *out = self.contents[record.section] + record.offset
    modes = unit.program.statements[record.statement].modes
    jump = unit.format.jump_for(fetch(out, record.width, unit.is_big_endian), modes)
    if jump is None:
        return False
    word, relocation = jump
    store(out, word, record.width, unit.is_big_endian)
    record.kind = unit.format.relocations.index(relocation)
    record.rule = &unit.target.rules[<int>unit.target.catalog.rules[relocation.operand]]
    return True


cdef int64_t part_of(
    Unit unit, const Kind *kind, int64_t value, const OperandRule *rule
) noexcept nogil:
    """Return the part of `value` that `kind` takes, within the range of `rule`."""
    if unit.target.bits == 32 and value >> 32 == 0:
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
    elif checks and record.width < 8 and not -limit < value < limit:
        self.unit.fail_with("{} does not fit in this many bytes", value)
    store(out, bits, record.width, self.unit.is_big_endian)
    return 0


cdef int require_fit(Unit unit, const OperandRule *rule, int64_t value) except -1 nogil:
    if accepts(rule, value):
        return 0
    with gil:
        what = f"the distance {value}" if rule.relative else value
        step = f", in steps of {rule.multiple}" if rule.multiple > 1 else ""
        raise unit.error(f"{what} does not fit: the range is {rule.low} to {rule.high}{step}")

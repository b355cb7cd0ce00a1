"""Sizing the gaps, and then joining streams and gaps into the bytes of sections."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pysched.assembler cimport state as u
from pysched.assembler.addresses cimport constant_of, evaluate, fold, locate, require_fixed
from pysched.assembler.state cimport (
    Fixup, Gap, SectionState, Stream, SymbolEntry, SymbolSum, address_of, write_leb,
)
from pysched.base.registers cimport NONE
from pysched.base.storage cimport store
from pysched.program.instructions cimport Encoding, accepts, encode, field_of, shorten
from pysched.program.program cimport WEAK, Instruction
from pysched.tables.target cimport COMPRESS_MODE


cdef enum:
    FREE_PASSES = 32  # after these, branches and numbers only grow, so that sizes settle
    MOST_PASSES = 2000


cdef int lay_out(Assembly unit, bint is_first) except -1 nogil:
    """Size every gap. Passes go as in GNU as, so that the same branches come out long."""
    cdef int32_t section, number = 0 if is_first else 1
    cdef int changed = True
    while changed:
        changed = number == 0
        for section in range(unit.section_count):
            changed |= measure(unit, section, number)
        number += 1
        if number == MOST_PASSES:
            unit.fail_with("the sizes in this file depend on each other, and never settle", 0)
    return 0


cdef int measure(Assembly unit, int32_t section, int number) except -1 nogil:
    """Make pass `number` over a section, and return whether any size changed."""
    cdef int32_t index, stream = unit.sections[section].first_stream
    cdef int64_t size, total, base = 0
    cdef bint changed = False
    cdef Gap *gap
    while stream != NONE:
        changed |= unit.streams[stream].base != base
        unit.streams[stream].base = base
        index, total = unit.streams[stream].first_gap, 0
        while index != NONE:
            gap = &unit.gaps[index]
            unit.statement = gap.statement
            size = max(0, size_of(unit, gap, base + gap.place.offset + total, number))
            if number > FREE_PASSES and gap.kind == u.BRANCH:
                size = max(size, gap.size)
            if size > <int64_t>1 << 40:
                unit.fail_with("{} bytes are more than a section can hold", size)
            changed |= size != gap.size
            gap.size = size
            gap.total = total = total + size
            index = gap.next
        base += unit.streams[stream].length + total
        stream = unit.streams[stream].next
    unit.sections[section].size = base
    return changed


cdef int64_t size_of(Assembly unit, const Gap *gap, int64_t address, int number) except? -1 nogil:
    cdef char scratch[10]
    cdef int64_t value = 0
    cdef SymbolSum total
    if gap.kind == u.BRANCH:
        return branch_size(unit, gap, address, number == 0)
    if gap.kind == u.ALIGN_DATA or gap.kind == u.ALIGN_CODE:
        value = -address & (gap.value.constant - 1)
        return 0 if gap.limit and value > gap.limit else value
    if gap.kind == u.ORIGIN:
        evaluate(unit, &gap.value, &total)
        require_fixed(unit, &total)
        if total.minus != NONE or (
            total.plus != NONE
            and locate(unit, total.plus, &value) != unit.streams[gap.place.stream].section
        ):
            unit.fail_with("`.org` needs an address in this section", 0)
        return value + total.constant - address
    if gap.kind == u.SPACE:
        constant_of(unit, &gap.value, &value)
        return min(value, <int64_t>1 << 41) * gap.fill_width
    return write_number(unit, gap, scratch)


cdef int write_number(Assembly unit, const Gap *gap, char *out) except -1 nogil:
    """Write a gap's LEB128. A distance that the linker shortens still fits in as many bytes."""
    cdef int64_t value
    cdef SymbolSum total
    evaluate(unit, &gap.value, &total)
    if gap.kind == u.UNSIGNED_LEB and fold(unit, &total):
        unit.ignores_cuts = True
    constant_of(unit, &gap.value, &value)
    unit.ignores_cuts = False
    return write_leb(out, value, gap.kind == u.SIGNED_LEB)


cdef int branch_size(Assembly unit, const Gap *gap, int64_t address, bint is_first) except -1 nogil:
    """A branch is short, plain, or else its opposite over a jump."""
    cdef int longest = gap.longest
    cdef int64_t distance
    cdef const SymbolEntry *entry
    cdef SymbolSum total
    cdef int32_t section
    total.plus, total.constant = gap.value.symbol, gap.value.constant
    if 0 <= total.plus < unit.entry_count and unit.entries[total.plus].place.stream != NONE:
        entry = &unit.entries[total.plus]  # a plain label, as nearly always
        section, distance = unit.streams[entry.place.stream].section, address_of(unit, entry.place)
    else:
        evaluate(unit, &gap.value, &total)
        section = u.ABSOLUTE if total.plus == NONE else locate(unit, total.plus, &distance)
    if section != unit.streams[gap.place.stream].section:
        return longest
    if unit.program.symbols[total.plus].flags & WEAK:
        return longest
    entry = &unit.entries[total.plus]
    if is_first and entry.place.stream == gap.place.stream and entry.place.gap > gap.place.gap:
        distance = entry.run_offset  # what lies ahead has no address yet
    distance = (distance + total.constant - address) & ~1
    if gap.brief != NULL and accepts(gap.brief, distance):
        return gap.brief_size
    if accepts(gap.plain, distance) or longest == gap.plain_size:
        return gap.plain_size
    return longest if gap.brief == NULL else gap.brief_size + unit.nop_size


cdef list render(Assembly unit):
    """Return the bytes of each section, which fixups then change in place."""
    cdef SectionState *section
    cdef int32_t index
    cdef int64_t rounding, total = 0
    cdef char *out
    for index in range(unit.section_count):
        section = &unit.sections[index]
        rounding = min(section.alignment, <int64_t>unit.format.largest_rounding)
        rounding = section.alignment if section.flags & u.EXECUTABLE else rounding
        rounding = rounding if unit.format.pads_sections else 1
        section.padded_size = (section.size + rounding - 1) & -rounding
        total += 0 if section.type == u.NO_BITS else section.padded_size
        if total > u.LARGEST_OUTPUT:
            unit.statement = widest_gap_statement(unit)
            unit.fail_with("an output of {} bytes is over the limit of 256 MiB", total)
    contents = []
    for index in range(unit.section_count):
        section = &unit.sections[index]
        unit.statement = NONE
        if section.type == u.NO_BITS:
            contents.append(b"")
            fill_section(unit, section, NULL)
            continue
        contents.append(PyBytes_FromStringAndSize(NULL, section.padded_size))
        out = PyBytes_AS_STRING(contents[-1])
        with nogil:
            fill_section(unit, section, out)
            memset(out + section.size, 0, section.padded_size - section.size)
            if section.flags & u.EXECUTABLE and not unit.final_modes & unit.relax_mode:
                unit.write_nops(out + section.size, section.padded_size - section.size)
    return contents


cdef int32_t widest_gap_statement(Assembly unit) noexcept:
    cdef const Gap *gap
    cdef int32_t index, statement = NONE
    cdef int64_t widest = 0
    for index in range(unit.gap_count):
        gap = &unit.gaps[index]
        if unit.sections[unit.streams[gap.place.stream].section].type != u.NO_BITS:
            if gap.size > widest:
                widest, statement = gap.size, gap.statement
    return statement


cdef int fill_section(Assembly unit, const SectionState *section, char *out) except -1 nogil:
    """With no `out`, only check that there is nothing to store."""
    cdef int32_t index, done, stream = section.first_stream
    cdef const Stream *source
    cdef Gap *gap
    while stream != NONE:
        source = &unit.streams[stream]
        index, done = source.first_gap, 0
        while index != NONE:
            gap = &unit.gaps[index]
            unit.statement = gap.statement
            if gap.kind in (u.SPACE, u.ORIGIN):
                if size_of(unit, gap, address_of(unit, gap.place), 1) < 0:
                    unit.fail_with("this would move backwards", 0)
            if out != NULL:
                out = copy(out, source, done, gap.place.offset)
                fill_gap(unit, gap, out)
                out += gap.size
            index, done = gap.next, gap.place.offset
        if out != NULL:
            out = copy(out, source, done, source.length)
        stream = source.next
    return 0


cdef inline char *copy(char *out, const Stream *source, int32_t start, int32_t end) noexcept nogil:
    if end > start:
        memcpy(out, source.data + start, end - start)
    return out + (end - start)


cdef int fill_gap(Assembly unit, const Gap *gap, char *out) except -1 nogil:
    cdef int64_t offset
    if gap.kind == u.BRANCH:
        fill_branch(unit, gap, out)
    elif gap.kind == u.ALIGN_CODE:
        unit.write_nops(out, gap.size)
    elif gap.kind == u.UNSIGNED_LEB or gap.kind == u.SIGNED_LEB:
        write_number(unit, gap, out)
    elif gap.fill_width == 1 or gap.fill == 0:
        memset(out, gap.fill, gap.size)
    else:
        offset = gap.size % gap.fill_width
        memset(out, 0, offset)
        while offset < gap.size:
            store(out + offset, gap.fill, gap.fill_width, unit.is_big_endian)
            offset += gap.fill_width
    return 0


cdef void fill_branch(Assembly unit, const Gap *gap, char *out) noexcept nogil:
    cdef Fixup *fixup = &unit.fixups[gap.fixup]
    cdef Instruction word = gap.branch[0]
    cdef Encoding encoding = encode(unit.target, &word, gap.limit)
    cdef int size = gap.size
    if size > encoding.size:
        word.row = unit.target.rows[word.row].opposite
        word.form = unit.target.rows[word.row].form
        word.modes |= COMPRESS_MODE
        encoding = encode(unit.target, &word, gap.limit)
        size -= unit.nop_size
    if size < encoding.size:
        shorten(unit.target, &word, gap.limit, &encoding)
    fixup.rule, fixup.width = encoding.rule, size
    if size < gap.size:
        encoding.bits |= field_of(encoding.rule, gap.size)
        store(out + size, unit.far_jump, unit.nop_size, unit.is_big_endian)
        fixup.rule, fixup.width = &unit.target.rules[unit.far_rule], unit.nop_size
        fixup.place.offset += size
    fixup.kind = unit.kind_for(fixup.rule, 0)
    store(out, encoding.bits, size, unit.is_big_endian)

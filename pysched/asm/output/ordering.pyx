"""The order of relocations."""

from libc.stdlib cimport qsort

from pysched.asm.output.unit cimport LOW
from pysched.tables.registers cimport NONE


cdef struct Low:
    int64_t addend
    int32_t symbol, index


cdef Record *group_by_section(
    Unit unit, const Record *records, int32_t count, int32_t *starts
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


cdef int pair_halves(Unit unit, Record *records, int32_t total) except -1 nogil:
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


cdef inline bint is_low(Unit unit, const Record *record) noexcept nogil:
    return unit.kinds[record.kind].part == LOW and unit.kinds[record.kind].is_absolute


cdef inline bint pairs(Unit unit, const Record *records, int32_t high, int32_t low) noexcept nogil:
    return (
        high != NONE and records[high].needs_low
        and is_low(unit, &records[low]) and not records[low].is_apart
        and records[high].symbol == records[low].symbol
        and records[high].addend == records[low].addend
    )


cdef int32_t choose_low(
    Unit unit, const Record *records, const Low *lows, int32_t count, const Record *high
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

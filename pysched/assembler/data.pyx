"""Directives that store data or leave room. Each finds the parser at its operands."""

from libc.stdint cimport uint64_t

from pysched.assembler cimport state as u
from pysched.assembler.state cimport Gap, current_section, extend, put, put_leb
from pysched.base.registers cimport NONE, count_trailing_zeros
from pysched.base.storage cimport decoded, text_between
from pysched.program.program cimport Expr, constant_value, is_constant
from pysched.reader.scanner cimport after, end_of, equals, starts_with
from pysched.tables.target cimport COMPRESS_MODE


cdef int put_values(
    Assembly unit, const Statement *statement, Text name, int width
) except -1 nogil:
    """`width` is in bytes; 0 and -1 are unsigned and signed LEB128."""
    cdef const Expr *value
    cdef int32_t index, kind = unit.kind_names.find_any_case(name)
    if starts_with(after(statement.text, name), "%"):
        unit.fail("`{}` takes no relocation operator", name)
    if kind != NONE and unit.kinds[kind].modes & ~statement.modes:
        kind = NONE
    for index in range(statement.subject, statement.subject + statement.count):
        value = &unit.program.values[index]
        if not is_constant(value) or value.constant:
            require_contents(unit)
        unit.bind_dots(value)
        if width <= 0 and is_constant(value):
            put_leb(unit, value.constant, width < 0)
        elif width <= 0:
            unit.add_gap(u.SIGNED_LEB if width else u.UNSIGNED_LEB, value[0])
        elif is_constant(value) and kind == NONE:
            require_fit(unit, value.constant, width)
            put(unit, value.constant, width)
        else:
            unit.add_fixup(value[0], kind, width)
            put(unit, 0, width)
    return 0


cdef inline int require_contents(Assembly unit) except -1 nogil:
    if current_section(unit).type == u.NO_BITS:
        unit.fail_with("this section can hold only zeros", 0)
    return 0


cdef int require_fit(Assembly unit, int64_t number, int width) except -1 nogil:
    if width < 8 and not -(<int64_t>1 << 8 * width) <= number < <int64_t>1 << 8 * width:
        unit.fail_with("{} does not fit in this many bytes", number)
    return 0


cdef int put_bytes(Assembly unit, Text name) except -1 nogil:
    cdef char last = end_of(name)[-1] | 32
    cdef int width
    if (name.start[1] | 32) == c"a":
        return put_strings(unit, 1, last == c"z")
    if (name.start[2] | 32) == c"t":  # `.string`, or with a width in bits
        width = 2 if last == c"6" else 4 if last == c"2" else 8 if last == c"4" else 1
        return put_strings(unit, width, True)
    if equals(name, ".space") or equals(name, ".skip") or equals(name, ".zero"):
        return put_space(unit, False)
    if equals(name, ".fill"):
        return put_space(unit, True)
    with gil:
        from pysched.assembler.literals import literal_bytes
        operands = decoded(text_between(unit.parser.at, unit.parser.end))
        data = literal_bytes(unit, decoded(name), operands)
        if any(data):
            require_contents(unit)
        unit.write(data)
    return 0


cdef int put_strings(Assembly unit, int width, bint is_terminated) except -1 nogil:
    cdef int32_t index
    while unit.parser.peek():
        unit.letters.length = 0
        unit.parser.string(unit.letters)
        while unit.parser.peek() == c'"':  # strings with only blanks between them are one
            unit.parser.string(unit.letters)
        for index in range(unit.letters.length):
            if unit.letters.data[index]:
                require_contents(unit)
            put(unit, <unsigned char>unit.letters.data[index], width)
        if is_terminated:
            put(unit, 0, width)
        if not unit.parser.take(c","):
            unit.parser.finish()
    return 0


cdef int read_optional(Assembly unit, int64_t *number) except -1 nogil:
    """Read `, constant`, and return whether it is there."""
    if not unit.parser.take(c",") or unit.parser.peek() in (c",", 0):
        return False
    unit.parser.constant(number)
    return True


cdef int put_space(Assembly unit, bint has_width) except -1 nogil:
    cdef Expr count
    cdef int64_t width = 1, fill = 0
    unit.parser.expression(&count)
    unit.bind_dots(&count)
    if has_width:
        read_optional(unit, &width)
    read_optional(unit, &fill)
    unit.parser.finish()
    if not 0 <= width <= 8:
        unit.fail_with("a width of {} is not between 0 and 8", width)
    if fill:
        require_contents(unit)
        require_fit(unit, fill, min(width, 4))
    if width > 4:  # GNU as puts four bytes of the value first, and then zeros
        fill = (fill & 0xFFFFFFFFU) << (8 * width - 32 if unit.is_big_endian else 0)
    cdef Gap *gap = unit.add_gap(u.SPACE, count)
    gap.fill, gap.fill_width = fill, width
    return 0


cdef int set_origin(Assembly unit) except -1 nogil:
    cdef Expr address
    cdef int64_t fill = 0
    unit.parser.expression(&address)
    unit.bind_dots(&address)
    read_optional(unit, &fill)
    unit.parser.finish()
    require_fit(unit, fill, 1)
    unit.add_gap(u.ORIGIN, address).fill = fill
    return 0


cdef int64_t read_alignment(Assembly unit, Text name) except -1 nogil:
    """Obey `.align` or one of its kin, and return the alignment in bytes."""
    cdef int64_t alignment = 0, fill = 0, limit = 0
    cdef char last = end_of(name)[-1] | 32
    cdef Gap *gap
    if unit.parser.peek():
        unit.parser.constant(&alignment)
    cdef bint has_fill = read_optional(unit, &fill)
    read_optional(unit, &limit)
    unit.parser.finish()
    if (name.start[1] | 32) != c"b":
        if not 0 <= alignment <= 30:
            unit.fail_with("an alignment of 2 to the power of {} is out of range", alignment)
        alignment = 1 << alignment
    if alignment & (alignment - 1) or not 0 <= alignment <= 1 << 30:
        unit.fail_with("the alignment {} is not a power of two up to 2**30", alignment)
    if alignment <= 1:
        return 1
    cdef int32_t gaps = unit.gap_count
    if has_fill:
        unit.mark(False, True)
        gap = unit.add_gap(u.ALIGN_DATA, constant_value(alignment))
        gap.fill, gap.fill_width = fill, 2 if last == c"w" else 4 if last == c"l" else 1
        require_fit(unit, fill, gap.fill_width)
        current_section(unit).alignment = max(current_section(unit).alignment, alignment)
    else:
        align(unit, alignment)
    if unit.gap_count > gaps:
        unit.gaps[gaps].limit = limit
    return alignment


cdef int align(Assembly unit, int64_t alignment) except -1 nogil:
    """Pad with nops in code, and with zeros elsewhere."""
    cdef u.SectionState *section = current_section(unit)
    cdef uint64_t modes = unit.final_modes
    cdef int shortest
    section.alignment = max(section.alignment, alignment)
    if not section.flags & u.EXECUTABLE:
        unit.add_gap(u.ALIGN_DATA, constant_value(alignment))
        return 0
    shortest = count_trailing_zeros(unit.nop_sizes) if modes & COMPRESS_MODE else unit.nop_size
    if unit.linker_relaxes and alignment <= shortest:
        return 0
    unit.mark(True, True)
    if not modes & unit.relax_mode:
        unit.add_gap(u.ALIGN_CODE, constant_value(alignment))
        return 0
    # The linker takes away what is too much.
    unit.add_fixup(constant_value(alignment - shortest), unit.find_kind(u.ALIGN, 4), 0)
    unit.write_nops(extend(unit, alignment - shortest), alignment - shortest)
    unit.end_run()
    return 0

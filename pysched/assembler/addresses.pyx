"""The values of symbols and expressions, as the layout stands."""

from pysched.assembler.state cimport ABSOLUTE, SymbolEntry, address_of
from pysched.base.registers cimport NONE
from pysched.program.program cimport ASSIGNED, NUMBERED, Node, Symbol
from pysched.tables.target cimport ADD, DIV, EQ, GE, LT, NE, REM, SUB, apply


cdef enum:
    DEEPEST_DEFINITION = 2000
    MOST_STEPS = 100_000


cdef int evaluate(Assembly unit, const Expr *value, SymbolSum *total) except -1 nogil:
    """Reduce `value` as far as symbols allow, but leave the distance between two labels."""
    unit.steps = MOST_STEPS
    return reduce(unit, value, total, 0)


cdef int32_t locate(Assembly unit, int32_t symbol, int64_t *address) except -9 nogil:
    """Return the section of a symbol that `evaluate` gave, and set its offset there."""
    cdef const SymbolEntry *entry = unit.entry(symbol)
    cdef int32_t section
    cdef SymbolSum total
    if entry.place.stream != NONE:
        address[0] = address_of(unit, entry.place)
        return unit.streams[entry.place.stream].section
    address[0] = entry.value
    if not unit.program.symbols[symbol].flags & ASSIGNED:
        return entry.section
    reduce(unit, &unit.program.symbols[symbol].value, &total, 0)
    require_fixed(unit, &total)
    section = ABSOLUTE if total.plus == NONE else locate(unit, total.plus, address)
    address[0] += total.constant
    return section


cdef int fold(Assembly unit, SymbolSum *total) except -1 nogil:
    """Replace two symbols of one section by their distance, unless the linker may change that.

    Return whether it may.
    """
    cdef int64_t first, second
    cdef int32_t section
    if total.plus != NONE and total.minus != NONE:
        section = locate(unit, total.plus, &first)
        if section == locate(unit, total.minus, &second):
            if section >= 0 and not unit.ignores_cuts and has_cut(unit, section, total):
                return True
            if section >= 0 or total.plus == total.minus:
                total[0] = SymbolSum(total.constant + first - second, NONE, NONE)
    return False


cdef bint has_cut(Assembly unit, int32_t section, const SymbolSum *total) noexcept nogil:
    cdef const SymbolEntry *first = &unit.entries[label_of(unit, total.plus)]
    cdef const SymbolEntry *second = &unit.entries[label_of(unit, total.minus)]
    if first == second or first.place.stream == second.place.stream != NONE:
        return first.cuts != second.cuts
    cdef int32_t stream = unit.sections[section].first_stream
    while stream != NONE and unit.streams[stream].cuts == 0:
        stream = unit.streams[stream].next
    return stream != NONE


cdef int32_t label_of(Assembly unit, int32_t symbol) noexcept nogil:
    """Follow `.set` as long as it only gives another name."""
    cdef const Symbol *symbols = unit.program.symbols
    while unit.entries[symbol].place.stream == NONE and symbols[symbol].flags & ASSIGNED:
        if symbols[symbol].value.symbol < 0 or symbols[symbol].value.constant:
            break
        symbol = symbols[symbol].value.symbol
    return symbol


cdef int require_fixed(Assembly unit, SymbolSum *total) except -1 nogil:
    """Fold `total`, where no relocation can follow a distance that the linker changes."""
    return refuse_distance(unit) if fold(unit, total) else 0


cdef int refuse_distance(Assembly unit) except -1 with gil:
    message = "this needs a distance in code that the linker may shorten"
    raise unit.error(message, "turn relaxation off for the code between the two labels")


cdef int constant_of(Assembly unit, const Expr *value, int64_t *number) except -1 nogil:
    cdef SymbolSum total
    evaluate(unit, value, &total)
    require_constant(unit, &total)
    number[0] = total.constant
    return 0


cdef int require_constant(Assembly unit, SymbolSum *total) except -1 nogil:
    require_fixed(unit, total)
    if total.plus != NONE or total.minus != NONE:
        unit.fail(
            "this needs a constant, but the address of `{}` is not known yet",
            unit.program.symbols[max(total.plus, total.minus)].name,
        )
    return 0


cdef int reduce(Assembly unit, const Expr *value, SymbolSum *total, int depth) except -1 nogil:
    total[0] = SymbolSum(0, NONE, NONE)
    if value.symbol >= 0:
        reduce_symbol(unit, value.symbol, total, depth)
    elif value.node != NONE:
        reduce_node(unit, &unit.program.nodes[value.node], total, depth + 1)
    total.constant += value.constant
    return 0


cdef int reduce_symbol(Assembly unit, int32_t symbol, SymbolSum *total, int depth) except -1 nogil:
    cdef const SymbolEntry *entry = unit.entry(symbol)
    cdef int64_t address
    total.plus = symbol
    if entry.section == ABSOLUTE:
        total[0] = SymbolSum(entry.value, NONE, NONE)
    elif unit.program.symbols[symbol].flags & ASSIGNED:
        unit.steps -= 1
        if depth > DEEPEST_DEFINITION or unit.steps < 0:
            unit.fail(
                "`{}` is defined by itself, or through too many other symbols",
                unit.program.symbols[symbol].name,
            )
        reduce(unit, &unit.program.symbols[symbol].value, total, depth + 1)
        fold(unit, total)
        if total.plus != NONE and total.minus == NONE:
            if locate(unit, total.plus, &address) >= 0 and not unit.entries[symbol].is_weak_alias:
                total[0] = SymbolSum(0, symbol, NONE)  # it is a label in its own right
    elif unit.program.symbols[symbol].flags & NUMBERED and entry.place.stream == NONE:
        unit.fail("no label `{}:` follows this", unit.program.symbols[symbol].name)
    return 0


cdef int reduce_node(Assembly unit, const Node *node, SymbolSum *total, int depth) except -1 nogil:
    cdef SymbolSum right
    reduce(unit, &node.left, total, depth)
    reduce(unit, &node.right, &right, depth)
    if node.operator == ADD:
        return add(unit, total, right)
    if node.operator == SUB:
        return add(unit, total, SymbolSum(-right.constant, right.minus, right.plus))
    if node.operator in (EQ, NE, LT, GE) and total.plus != NONE and right.plus != NONE:
        add(unit, total, SymbolSum(-right.constant, right.minus, right.plus))
        right = SymbolSum(0, NONE, NONE)
    require_constant(unit, total)
    require_constant(unit, &right)
    if node.operator in (DIV, REM) and right.constant == 0:
        unit.fail_with("division by zero", 0)
    total.constant = apply(node.operator, total.constant, right.constant, 64)
    return 0


cdef int add(Assembly unit, SymbolSum *total, SymbolSum other) except -1 nogil:
    if collide(total, &other):
        fold(unit, total)
        fold(unit, &other)
    if collide(total, &other):  # `(a - b) + (c - d)` may still be `(a - d) + (c - b)`
        total.minus, other.minus = other.minus, total.minus
        fold(unit, total)
        fold(unit, &other)
    if collide(total, &other):
        require_constant(unit, &other)
    total.constant += other.constant
    total.plus, total.minus = max(total.plus, other.plus), max(total.minus, other.minus)
    return 0


cdef inline bint collide(const SymbolSum *first, const SymbolSum *second) noexcept nogil:
    return min(first.plus, second.plus) != NONE or min(first.minus, second.minus) != NONE

"""What an assembler does to code in reorder mode: the nops it adds, and the slots it fills."""

from libc.stdint cimport int32_t, uint64_t

from pysched.base.registers cimport NONE, count_trailing_zeros, overlap, unite
from pysched.program cimport program as p
from pysched.program.program cimport MAY_SHRINK, Statement, parts_of, word_count
from pysched.reader.dialect cimport Dialect, dialect_of
from pysched.reader.scanner cimport equals, first_word
from pysched.tables.target cimport CONDITIONAL, LOADS, NO_SLOT, UNKNOWN_ROW, HazardRule
from pysched.timing.step cimport hazard_gap


cdef enum:
    MOST_OPEN = 256  # a gap is at most what `padding` can hold

cdef struct Opened:
    const Instruction *word
    uint64_t hazards
    int32_t position
    bint is_inside  # the current noreorder region, so it is not the assembler's business

cdef struct History:
    Manner manner
    Opened opened[MOST_OPEN]
    int count
    int32_t position          # of the next word
    Instruction *candidate    # the last word, if it could go into a slot
    bint last_was_exact       # a word that follows one in noreorder mode is not moved
    bint is_inside            # a noreorder region
    Instruction *first_word   # of that region: what earlier hazards need goes before it
    Instruction *first_whole
    int32_t slots_left        # until an unconditional jump has left
    bint is_disputed          # `closes_all` may have made a difference
    int interlocked           # the mode in which the assembler takes loads to need no padding
    int unmoved               # and that in which it swaps nothing into a slot


cdef int arrange(Program program, Manner manner) except -1 nogil:
    """Set `padding` and SWAPPED on every word. A macro's padding is that of all its parts.

    Under `closes_all`, return whether that may have made a difference.
    """
    if program.target.delay_slots or program.target.costs.hazard_count:
        with gil:
            return walk(program, dialect_of(program.target), manner)
    return False


cdef int walk(Program program, Dialect dialect, Manner manner) except -1:
    cdef History history
    cdef const Statement *statement
    cdef int32_t index
    history.manner = manner
    history.position = history.is_inside = history.is_disputed = 0
    bit = program.target.catalog.modes.get("interlocked")
    history.interlocked = 0 if bit is None else 1 << <int>bit
    bit = program.target.catalog.modes.get("unmoved")
    history.unmoved = 0 if bit is None else 1 << <int>bit
    with nogil:
        clear(&history)
        for index in range(program.statement_count):
            statement = &program.statements[index]
            if statement.kind == p.INSTRUCTION and not p.is_raw_word(statement):
                place_all(program, &history, &program.instructions[statement.subject])
            elif statement.kind == p.MODE_CHANGE:
                switch(program.target, &history, not statement.modes & REORDER_MODE, index)
            elif statement.kind == p.LABEL or (
                statement.kind == p.ASSIGNMENT
                and is_here(program, program.symbols[statement.subject].value.symbol)
            ):
                history.candidate = NULL
            elif settles(dialect, statement):
                settle(program.target, &history, index)
        settle(program.target, &history, program.statement_count)
    return history.is_disputed


cdef inline bint settles(Dialect dialect, const Statement *statement) noexcept nogil:
    if statement.kind == p.NOTE:
        return dialect.find(first_word(statement.text)).settles
    return p.is_raw_word(statement) or (
        statement.kind in (p.SECTION_CHANGE, p.VALUES, p.BYTES, p.ALIGNMENT, p.ORIGIN)
    )


cdef inline bint is_here(Program program, int32_t symbol) noexcept nogil:
    return symbol >= 0 and equals(program.symbols[symbol].name, ".")


cdef inline void clear(History *history) noexcept nogil:
    history.count = history.last_was_exact = history.slots_left = 0
    history.candidate = history.first_word = history.first_whole = NULL


cdef void settle(Target target, History *history, int32_t statement) noexcept nogil:
    """Pad all that is open, since anything may come next."""
    cdef int nops = needed(target, history, NULL, history.position)
    if history.is_inside and history.first_word != NULL:
        pad_region(history, nops)
    elif history.manner.nops != NULL and statement != NONE:
        history.manner.nops[statement] += nops
    clear(history)


cdef void switch(Target target, History *history, bint is_inside, int32_t statement) noexcept nogil:
    cdef int index
    if is_inside == history.is_inside:
        return
    if is_inside and history.manner.effort == 0 and statement != NONE:
        settle(target, history, statement)
    history.is_inside = is_inside
    history.candidate = history.first_word = history.first_whole = NULL
    for index in range(history.count):
        history.opened[index].is_inside = False


cdef inline int wanted_gap(const History *history, const HazardRule *rule) noexcept nogil:
    return max(rule.gap, rule.assembler_gap) if history.manner.closes_all else rule.assembler_gap


cdef int needed(
    Target target, History *history, const Instruction *word, int32_t position
) noexcept nogil:
    """Return the nops that `word` would need at `position`. NULL is any instruction."""
    cdef int index, rule, gap, nops = 0
    cdef uint64_t hazards
    cdef const Opened *opened
    cdef const HazardRule *hazard
    for index in range(history.count):
        opened = &history.opened[index]
        if opened.is_inside or opened.position >= position:
            continue
        hazards = opened.hazards if word == NULL else opened.hazards & word.closes
        while hazards:
            rule = count_trailing_zeros(hazards)
            hazards &= hazards - 1
            hazard = &target.costs.hazards[rule]
            gap = wanted_gap(history, hazard)
            if word == NULL and not hazard.at_exits:
                gap = hazard.assembler_gap
            gap -= position - opened.position - 1
            if gap > nops and (word == NULL or applies(target, rule, opened.word, word)):
                nops = gap
                history.is_disputed |= gap + position - opened.position - 1 > hazard.assembler_gap
    return nops


cdef bint applies(
    Target target, int rule, const Instruction *first, const Instruction *second
) noexcept nogil:
    cdef Instruction alone = first[0], reader = second[0]
    reader.part_count = second.flags & MAY_SHRINK != 0  # then its row does not tell all its reads
    alone.opens = <uint64_t>1 << rule
    return target.costs.hazards[rule].gap == 0 or hazard_gap(target, &alone, &reader, &rule)


cdef inline uint64_t opened_by(History *history, const Instruction *word) noexcept nogil:
    cdef bint is_left = word.flags & LOADS and word.modes & history.interlocked
    history.is_disputed |= is_left
    return 0 if is_left and not history.manner.closes_all else word.opens


cdef void remember(Target target, History *history, const Instruction *word) noexcept nogil:
    """Add a word, and forget the hazards that it ends or outlasts."""
    cdef int index, rule, gap, kept = 0
    cdef uint64_t hazards
    cdef Opened opened
    for index in range(history.count):
        opened = history.opened[index]
        hazards = opened.hazards = opened.hazards & ~target.rows[word.row].ends
        while hazards:
            rule = count_trailing_zeros(hazards)
            hazards &= hazards - 1
            # One more than needed, since a swap may bring the next word closer.
            gap = wanted_gap(history, &target.costs.hazards[rule])
            if gap < history.position - opened.position:
                opened.hazards &= ~(<uint64_t>1 << rule)
        history.opened[kept] = opened
        kept += opened.hazards != 0
    history.count = kept
    if opened_by(history, word) and kept < MOST_OPEN:
        history.opened[kept] = Opened(word, word.opens, history.position, history.is_inside)
        history.count += 1
    history.position += 1


cdef void pad_region(History *history, int nops) noexcept nogil:
    cdef int index
    history.first_word.padding += nops
    if history.first_whole != history.first_word:
        history.first_whole.padding += nops
    for index in range(history.count if nops else 0):
        if not history.opened[index].is_inside:
            history.opened[index].position -= nops


cdef inline void place_all(Program program, History *history, Instruction *whole) noexcept nogil:
    cdef Instruction *parts = <Instruction *>parts_of(program, whole)
    cdef int index, part = 0
    cdef int32_t start = history.position
    whole.padding = 0
    if whole.flags & JUMPS and is_here(program, program.symbol_of(whole)):
        history.candidate = NULL
    while part < word_count(whole):
        parts[part].padding = 0
        parts[part].flags &= ~p.SWAPPED
        if history.is_inside == is_reordered(&parts[part]):
            switch(program.target, history, not history.is_inside, NONE)
        place(program.target, history, &parts[part], whole)
        part += 1 + gets_slot(program.target, &parts[part])
    # GNU as counts the shorter expansion, while it does not know which it will be.
    for index in range(history.count if whole.part_count and parts[0].flags & MAY_SHRINK else 0):
        history.opened[index].position += history.opened[index].position < start
    if whole.part_count:
        switch(program.target, history, not whole.modes & REORDER_MODE, NONE)


cdef inline void place(
    Target target, History *history, Instruction *word, Instruction *whole
) noexcept nogil:
    cdef int nops = 0, slots = target.delay_slots if word.flags & JUMPS else 0
    if history.count:
        nops = needed(target, history, word if history.manner.effort else NULL, history.position)
        if slots:
            nops = max(nops, needed(target, history, NULL, history.position + 1 + slots))
    if history.is_inside:
        if history.first_word == NULL:
            history.first_word, history.first_whole = word, whole
        pad_region(history, nops)
    elif nops:
        word.padding = nops
        whole.padding += nops if whole != word else 0
        history.position += nops
        history.candidate, history.last_was_exact = NULL, False
    if not gets_slot(target, word):
        remember(target, history, word)
        history.candidate = NULL if history.is_inside or history.last_was_exact else word
        history.last_was_exact = history.is_inside
        if history.slots_left == 1:
            settle(target, history, NONE)
        history.slots_left = 0 if word.flags & CONDITIONAL else slots
        return
    if can_swap(target, history, word):
        history.candidate.flags |= p.SWAPPED
        if history.count and history.opened[history.count - 1].word == history.candidate:
            history.opened[history.count - 1].position += 1
        history.position += 1
    else:
        remember(target, history, word)
        history.position += slots
    history.candidate, history.last_was_exact = NULL, False
    if not word.flags & CONDITIONAL:
        clear(history)


cdef bint can_swap(Target target, History *history, const Instruction *jump) noexcept nogil:
    cdef const Instruction *candidate = history.candidate
    cdef const HazardRule *hazard
    cdef uint64_t hazards
    if candidate == NULL or history.manner.effort < 2 or jump.modes & history.unmoved:
        return False
    # GNU as keeps traps out of slots, but not the rows whose own hazards it does not know.
    cdef bint slips_in = candidate.closes & ~jump.closes and (
        target.rows[candidate.row].flags & NO_SLOT
        and candidate.form == target.rows[candidate.row].form
    )
    history.is_disputed |= slips_in
    slips_in = slips_in and not history.manner.closes_all
    if (candidate.flags & NO_SLOT and not slips_in) or candidate.row == UNKNOWN_ROW:
        return False
    if overlap(candidate.defs, unite(jump.uses, jump.defs)) or overlap(candidate.uses, jump.defs):
        return False
    hazards = opened_by(history, candidate)
    if hazards and candidate.flags & LOADS:  # even one to a coprocessor, which it does not pad
        return False
    while hazards:
        hazard = &target.costs.hazards[count_trailing_zeros(hazards)]
        if wanted_gap(history, hazard):
            history.is_disputed |= not hazard.assembler_gap
            return False
        hazards &= hazards - 1
    return not (
        needed(target, history, jump, history.position - 1)
        or needed(target, history, NULL, history.position + 1)
    )

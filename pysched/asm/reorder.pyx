"""What GNU as does to code in reorder mode: the nops that it adds, and the slots that it fills."""

from libc.stdint cimport int32_t

from pysched._pipeline cimport exit_gap, hazard_gap
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Statement, parts_of, word_count
from pysched.tables.registers cimport NONE, overlap, unite
from pysched.tables.target cimport JUMPS, NO_SLOT, REORDER_MODE, UNKNOWN_ROW, Target


cdef enum:
    REMEMBERED = 4  # no assembler pads further back

cdef struct History:
    const Instruction *words[REMEMBERED]  # the latest first; NULL is a nop
    int32_t candidate  # the instruction that could go into the next jump's slot


cdef int follow_assembler(Program program) except -1 nogil:
    """Set each instruction's `padding`, and flag the ones that are SWAPPED into a delay slot."""
    cdef History history
    cdef const Statement *statement
    cdef int32_t index
    if not program.target.delay_slots and not program.target.costs.hazard_count:
        return 0
    clear(&history)
    for index in range(program.statement_count):
        statement = &program.statements[index]
        if statement.kind == p.INSTRUCTION:
            place(program, &history, statement.subject)
        elif statement.kind == p.LABEL:
            history.candidate = NONE
        elif statement.kind == p.MODE_CHANGE and not statement.modes & REORDER_MODE:
            history.candidate = NONE
        elif statement.kind in (p.SECTION_CHANGE, p.VALUES, p.BYTES, p.ALIGNMENT, p.ORIGIN):
            history.candidate = NONE
    return 0


cdef void clear(History *history) noexcept nogil:
    for _ in range(REMEMBERED):
        remember(history, NULL)
    history.candidate = NONE


cdef void remember(History *history, const Instruction *word) noexcept nogil:
    cdef int index
    for index in range(REMEMBERED - 1, 0, -1):
        history.words[index] = history.words[index - 1]
    history.words[0] = word


cdef int padding_for(
    Target target, const History *history, int skipped, const Instruction *word
) noexcept nogil:
    """Return the nops before `word`, were the latest `skipped` words not there."""
    cdef int index, rule, nops = 0
    cdef const Instruction *earlier
    for index in range(skipped, REMEMBERED):
        earlier = history.words[index]
        if earlier != NULL and earlier.opens and (earlier.modes | word.modes) & REORDER_MODE:
            if word.row != UNKNOWN_ROW and hazard_gap(target, earlier, word, &rule):
                nops = max(nops, target.costs.hazards[rule].assembler_gap - (index - skipped))
    return nops


cdef void place(Program program, History *history, int32_t index) noexcept nogil:
    cdef Instruction *instruction = &program.instructions[index]
    cdef const Instruction *parts = parts_of(program, instruction)
    cdef const Instruction *swapped = NULL
    cdef int part, nops = 0
    for part in range(word_count(instruction)):
        nops = max(nops, padding_for(program.target, history, 0, &parts[part]) - part)
    instruction.padding = nops
    cdef bint has_slot = (
        instruction.flags & JUMPS and instruction.modes & REORDER_MODE
        and program.target.delay_slots
    )
    if has_slot and nops == 0 and can_swap(program, history, instruction):
        program.instructions[history.candidate].flags |= p.SWAPPED
        swapped = history.words[0]
        history.words[0] = instruction
    else:
        for _ in range(min(nops, <int>REMEMBERED)):
            remember(history, NULL)
        for part in range(word_count(instruction)):
            remember(history, &parts[part])
    if has_slot:
        remember(history, swapped)
    history.candidate = index if instruction.modes & REORDER_MODE and not has_slot else NONE


cdef bint can_swap(Program program, const History *history, const Instruction *jump) noexcept nogil:
    if history.candidate == NONE or jump.part_count:
        return False
    cdef const Instruction *candidate = &program.instructions[history.candidate]
    cdef const Instruction *before = history.words[1]
    cdef int rule
    if candidate.flags & NO_SLOT or candidate.row == UNKNOWN_ROW:
        return False
    if before != NULL and not before.modes & REORDER_MODE:
        return False
    if overlap(candidate.defs, unite(jump.uses, jump.defs)) or overlap(candidate.uses, jump.defs):
        return False
    return not exit_gap(program.target, candidate, &rule) and not padding_for(
        program.target, history, 1, jump
    )

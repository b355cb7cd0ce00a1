"""The nops that an assembler adds to the code: for hazards, and for alignment."""

from libc.stdint cimport int64_t, uint8_t

from pysched.base.registers cimport NONE
from pysched.program cimport program as p
from pysched.program.program cimport MAY_SHRINK, Instruction, parts_of, word_count
from pysched.reader.dialect cimport dialect_of
from pysched.reader.gas_reorder cimport Manner, arrange, gets_slot
from pysched.reader.scanner cimport contains, first_word
from pysched.tables.target cimport COMPRESS_MODE


cdef int32_t *find_padding(Program program, const int32_t *order) except NULL:
    """Set each instruction's `padding`, and return how many further nops follow each statement.

    Alignment gives none where the size of what comes before is not known.
    """
    cdef int32_t position, index, whole = NONE, count = program.statement_count
    cdef int32_t *nops = <int32_t *>program.arena.take(count * sizeof(int32_t))
    cdef uint8_t *before = <uint8_t *>program.arena.take(count + 1)
    cdef const Statement *statement
    cdef int64_t offset = 0, size, nop_size = program.target.forms[0].size
    arrange(program, Manner(2, False, before))
    for position in range(count if program.target.costs.hazard_count else 0):
        index = order[position]
        statement = &program.statements[index]
        if program.sections[statement.section].whole != whole:
            whole = program.sections[statement.section].whole
            offset = 0 if program.sections[whole].flags & p.CODE_SECTION else NONE
        nops[index] = before[index + 1]
        if offset != NONE:
            size = size_at(program, statement, offset)
            offset = NONE if size == NONE else offset + size + nops[index] * nop_size
            if statement.kind == p.ALIGNMENT and size > 0:
                nops[index] += size // nop_size
    return nops


cdef int64_t size_at(Program program, const Statement *statement, int64_t offset) noexcept nogil:
    cdef int64_t size
    if statement.kind == p.INSTRUCTION:
        return code_size(program, &program.instructions[statement.subject])
    if statement.kind == p.ALIGNMENT and statement.subject != NONE:
        size = -offset & (statement.subject - 1)
        return 0 if 0 < statement.count < size else size
    if statement.kind == p.BYTES:
        return statement.count
    if statement.kind == p.VALUES and statement.count:
        size = data_size(program, statement)
        # Some assemblers align each value.
        return NONE if size == NONE or offset % (size // statement.count) else size
    return NONE if statement.kind in (p.ALIGNMENT, p.ORIGIN, p.OTHER_DIRECTIVE) else 0


cdef int64_t code_size(Program program, const Instruction *whole) noexcept nogil:
    cdef const Instruction *last = &parts_of(program, whole)[word_count(whole) - 1]
    cdef int nops = whole.padding + (gets_slot(program.target, last) != 0)
    if whole.flags & (MAY_SHRINK | p.UNRESOLVED) or whole.modes & COMPRESS_MODE:
        return NONE
    for part in range(word_count(whole)):
        nops -= parts_of(program, whole)[part].flags & p.SWAPPED != 0
    return whole.size + nops * program.target.forms[0].size


cdef int32_t data_size(Program program, const Statement *statement) noexcept nogil:
    """Return the bytes of a VALUES or BYTES statement, or NONE."""
    cdef int width
    if statement.kind == p.BYTES:
        return statement.count
    with gil:
        width = dialect_of(program.target).find(first_word(statement.text)).width
    return statement.count * width if width > 0 else NONE


cdef bint has_filling(Program program, const Statement *alignment) except -1 nogil:
    """Whether it pads with something other than nops. Outside a code section, that is zeros."""
    cdef bint is_code = program.sections[alignment.section].flags & p.CODE_SECTION != 0
    if is_code and not contains(alignment.text, ","):
        return False
    with gil:
        fill = (alignment.text.start[:alignment.text.length] + b",").split(b",")[1].strip()
        if fill.strip(b"0xX") or (is_code and not fill):
            return bool(fill)
        from pysched.tables.formats import object_format
        has_format = program.target.model.isa.object_format
        return not has_format or any(object_format(program.target).nops.values())

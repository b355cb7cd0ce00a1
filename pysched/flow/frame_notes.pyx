"""The directives that describe a frame as a whole; see frame_notes.pxd."""

from pysched.base.registers cimport NONE
from pysched.base.storage cimport decoded
from pysched.flow.movable cimport CodeSpan, span_of
from pysched.program cimport program as p
from pysched.program.program cimport Statement
from pysched.reader.scanner cimport after, first_word


cdef int find_notes(Graph graph, const Function *function, FrameNotes *notes) except -1 nogil:
    cdef CodeSpan span = span_of(graph, function)
    notes[0] = FrameNotes(span.first, span.last + 1, NONE, NONE, 0, True)
    with gil:
        return read_notes(graph, notes)


cdef int read_notes(Graph graph, FrameNotes *notes) except -1:
    """Widen the function's statements as far as the directives that start functions."""
    cdef const Statement *statements = graph.program.statements
    cdef int32_t index
    syntax = graph.target.model.isa.syntax
    while notes.start > 0 and graph.instruction_at[notes.start - 1] == NONE:
        notes.start -= 1
        if note_name(&statements[notes.start]) in syntax.function_starts:
            break
    while notes.end < graph.program.statement_count and graph.instruction_at[notes.end] == NONE:
        if note_name(&statements[notes.end]) in syntax.function_starts:
            break
        notes.end += 1
    for index in range(notes.start, notes.end if syntax.frame_note or syntax.mask_note else 0):
        name = note_name(&statements[index])
        if name == syntax.frame_note:
            notes.can_change &= notes.frame == NONE and statements[index].passage == NONE
            notes.frame = index
        elif name == syntax.mask_note:
            notes.can_change &= notes.mask == NONE and statements[index].passage == NONE
            notes.mask = index
            operands = decoded(after(statements[index].text, first_word(statements[index].text)))
            try:
                notes.saved = int(operands.partition(",")[0], 0)
            except (ValueError, OverflowError):
                notes.can_change = False
    return 0


cdef inline object note_name(const Statement *statement):
    return decoded(first_word(statement.text)) if statement.kind == p.NOTE else None

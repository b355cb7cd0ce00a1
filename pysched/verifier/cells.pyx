"""The words of a file's data, under whatever name, and which start out as code addresses."""

cimport cython
from libc.stdint cimport int32_t

from pysched.program cimport program as p
from pysched.verifier.terms cimport TermRef, addend_of, base_of
from pysched.verifier.words cimport DEBUG, Version, Written


@cython.final
cdef class Cells:
    def __init__(self, Version code):
        self.terms = code.terms
        find_cells(self, code)

    cdef tuple at(self, Symbolic address, offset, int size):
        cdef Symbolic base = self.terms.view(base_of(self.terms, address.term))
        stretch, start = self.labels.get(base.detail) or (base, 0)
        return stretch, start + addend_of(address.term) + offset, size


cdef find_cells(Cells cells, Version code):
    cdef const Written *line
    cdef const p.Statement *statement
    cdef int32_t number, index, size
    cdef TermRef value
    cells.labels, cells.with_code, ends = {}, set(), {}
    for number in range(code.line_count):
        line, statement = &code.lines[number], &code.program.statements[number]
        if line.kind == p.INSTRUCTION and number and code.lines[number - 1].kind == p.INSTRUCTION:
            if not line.has_labels:
                continue
        if not line.has_labels and line.kind not in (
            p.INSTRUCTION, p.VALUES, p.BYTES, p.ALIGNMENT, p.ORIGIN
        ) or code.section_kinds[line.section] == DEBUG:
            continue
        part = line.section, line.subsection
        stretch, offset = place = ends.get(part) or (part, 0)
        for name in code.labels_at[number] if line.has_labels else ():
            cells.labels[name] = place
        size = code.data_size(number)
        for index in range(statement.count if line.kind == p.VALUES else 0):
            value = code.value(&code.program.values[statement.subject + index], 0)
            value = base_of(code.terms, value)
            if code.labelled(value) is not None and not code.section_names[line.section].startswith(
                (".eh_frame", ".gcc_except_table")
            ):
                width = <object>size // statement.count
                cells.with_code.add((stretch, offset + index * width, width))
        if line.kind == p.ALIGNMENT and statement.subject > 0 and stretch == part:
            ends[part] = stretch, offset + -offset % statement.subject
        elif size < 0 or line.kind in (p.INSTRUCTION, p.ALIGNMENT, p.ORIGIN):
            ends[part] = number, 0
        elif size:
            ends[part] = stretch, offset + size

# Changes to a Graph that can be taken back, so that a pass can try one and ask what it costs.

from libc.stdint cimport int32_t

from pysched.base.registers cimport RegisterSet
from pysched.base.storage cimport Text
from pysched.flow.graph cimport Block, Graph
from pysched.program.program cimport Instruction, Program
from pysched.tables.target cimport Target


cdef struct Totals:
    double cost     # cycles, weighted by frequency, with small charges for size
    int32_t bytes
    int32_t faults  # blocks whose order would leave a hazard open, or slow others to close it

cdef struct Mark:
    int32_t length, instruction_count
    Totals totals


cdef class Editor:
    cdef Graph graph
    cdef Program program
    cdef Target target
    cdef Totals totals  # kept by `pysched.passes.context.cost`
    cdef int32_t most_bytes  # that a change may take `totals.bytes` up to
    cdef Text label_prefix
    cdef int32_t label_count
    cdef char *journal  # old items, each followed by its array and index, since arrays may move
    cdef int32_t length, room

    cdef int save(self, void *array, Py_ssize_t index, size_t size) except -1 nogil
    cdef Block *fields(self, int32_t block) except NULL nogil
    cdef Block *block(self, int32_t index) except NULL nogil
    cdef Instruction *instruction(self, int32_t index) except NULL nogil
    cdef int32_t copy(self, int32_t instruction) except -2 nogil
    cdef int make_room(self, int32_t copies) except -1 nogil
    cdef int link(self, int32_t block, int way, int32_t successor) except -1 nogil
    cdef int delete(self, Block *block, int index) except -1 nogil
    cdef int keep_alive(self, int32_t block, RegisterSet units) except -1 nogil
    cdef void commit(self) noexcept nogil
    cdef void undo(self, Mark mark) noexcept nogil


cdef inline Mark mark_of(Editor editor) noexcept nogil:
    return Mark(editor.length, editor.program.instruction_count, editor.totals)


cdef inline bint gained(Editor editor, Mark mark) noexcept nogil:
    return editor.totals.cost < mark.totals.cost - 1e-7 and (
        editor.totals.bytes <= max(editor.most_bytes, mark.totals.bytes)
        or editor.totals.faults < mark.totals.faults
    )

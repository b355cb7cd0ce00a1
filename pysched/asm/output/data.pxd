# Directives that store data or leave room.

from libc.stdint cimport int32_t, int64_t

from pysched.asm.output.unit cimport Unit
from pysched.program.program cimport Statement
from pysched.tables.storage cimport Text


cdef int put_values(Unit unit, const Statement *statement, Text name, int width) except -1 nogil
cdef int put_bytes(Unit unit, Text name) except -1 nogil
cdef int64_t read_alignment(Unit unit, Text name) except -1 nogil
cdef int align(Unit unit, int64_t alignment) except -1 nogil
cdef int set_origin(Unit unit) except -1 nogil

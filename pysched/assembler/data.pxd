# Directives that store data or leave room.

from libc.stdint cimport int32_t, int64_t

from pysched.assembler.state cimport Assembly
from pysched.base.storage cimport Text
from pysched.program.program cimport Statement


cdef int put_values(Assembly unit, const Statement *statement, Text name, int width) except -1 nogil
cdef int put_bytes(Assembly unit, Text name) except -1 nogil
cdef int64_t read_alignment(Assembly unit, Text name) except -1 nogil
cdef int align(Assembly unit, int64_t alignment) except -1 nogil
cdef int set_origin(Assembly unit) except -1 nogil

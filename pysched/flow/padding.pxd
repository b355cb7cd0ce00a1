from libc.stdint cimport int32_t

from pysched.program.program cimport Program, Statement


cdef int32_t *find_padding(Program program, const int32_t *order) except NULL
cdef int32_t data_size(Program program, const Statement *statement) noexcept nogil
cdef bint has_filling(Program program, const Statement *alignment) except -1 nogil

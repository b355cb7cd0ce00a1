from libc.stdint cimport int32_t

from pysched.kernel.code cimport Code
from pysched.tables.storage cimport Arena


# Sets each item's depth and each register's start and end (NOTHING if it is unused). Returns the
# source of an instruction that may read a register before it is written, or NOTHING.
cdef int32_t measure(Code code, Arena arena) except -2 nogil

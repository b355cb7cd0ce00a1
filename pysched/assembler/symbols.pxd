# Directives that describe symbols, and the symbol table.

from libc.stdint cimport int32_t

from pysched.assembler.state cimport Assembly
from pysched.base.storage cimport Text


cdef enum Declaration:
    NO_DECLARATION, EXPORT, SET_TYPE, SET_SIZE, MAKE_LOCAL, MAKE_INTERNAL, MAKE_HIDDEN,
    MAKE_PROTECTED, MAKE_COMMON, MAKE_LOCAL_COMMON, IGNORE


cdef Declaration declaration_named(Text name) noexcept nogil
cdef int declare(Assembly unit, Declaration declaration) except -1 nogil
cdef bint is_global(Assembly unit, int32_t symbol) noexcept nogil
cdef tuple symbol_table(Assembly unit, list files, list numbers)

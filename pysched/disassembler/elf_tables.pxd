# The entries of an ELF file's symbol and relocation tables, and what they say about its code.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


@cython.final
@cython.no_gc
cdef class ElfSymbol:
    cdef readonly str name
    cdef readonly uint64_t value, size
    cdef readonly int type, binding, section


@cython.final
@cython.no_gc
cdef class ImageSymbol:
    cdef readonly str name
    cdef readonly int32_t offset, size
    cdef readonly str kind      # "function", "object", or empty for a plain label
    cdef readonly bint is_global
    cdef readonly bint is_weak  # and not linked yet


@cython.final
@cython.no_gc
cdef class ImageRelocation:
    # It refers to `value` bytes into the code section `section`, or with NONE to the symbol `name`.
    cdef readonly uint64_t offset, value
    cdef readonly uint32_t type
    cdef readonly str name
    cdef readonly int32_t section
    cdef readonly int64_t addend
    cdef readonly bint has_addend  # or else it is in the instruction
    cdef readonly bint is_section, is_global

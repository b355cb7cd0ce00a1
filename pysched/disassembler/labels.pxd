# Names for places in an image's code: its own symbols, and labels made for jumps.

cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class Labels:
    cdef object image
    cdef readonly list surveys
    cdef readonly list lines  # by section and offset: the lines that define the labels of a place
    cdef list names, locals   # likewise its first name, and the first that is not exported
    cdef set taken
    cdef str prefix
    cdef bint is_linked
    cdef int bits

    cpdef str at(self, int32_t section, offset, bint is_called=*)
    cdef str label(self, int32_t section, int64_t offset, bint is_called)
    cdef int define(self, int32_t section, offset, str name, str kind, str export) except -1


cpdef str symbol_text(str name)

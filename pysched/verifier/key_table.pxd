from libc.stdint cimport int64_t


cdef struct Keyed:
    const void *first  # NULL in an empty slot
    const void *second
    int64_t third
    int64_t value


cdef class KeyTable:
    # A hash table from two pointers and a number, to a number. A result dies at the next `put`.
    cdef Keyed *slots
    cdef size_t mask, count

    cdef int64_t *find(self, const void *first, const void *second, int64_t third) noexcept
    cdef int64_t *put(self, const void *first, const void *second, int64_t third) except NULL
    cdef int add(self, const void *first, const void *second, int64_t third) except -1

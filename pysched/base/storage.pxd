# Plain containers that work without the GIL. Each frees its own memory.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef struct Text:  # borrowed bytes, with no terminator
    const char *start
    int32_t length

cdef struct NameSlot:
    Text name
    uint32_t hash
    int32_t value


cdef int grow(void *array, int32_t *capacity, Py_ssize_t needed, size_t size) except -1 nogil


cdef inline int reserve(
    void *array, int32_t *capacity, Py_ssize_t needed, size_t size
) except -1 nogil:
    """Make room for `needed` items. `array` is the address of the pointer, which may move."""
    return grow(array, capacity, needed, size) if needed > capacity[0] else 0


cdef inline int32_t append(
    void *array, int32_t *count, int32_t *capacity, const void *item, size_t size
) except -1 nogil:
    """Add `item`, which must not lie in the array, and return its index."""
    reserve(array, capacity, <Py_ssize_t>count[0] + 1, size)
    memcpy((<char **>array)[0] + count[0] * size, item, size)
    count[0] += 1
    return count[0] - 1


cdef inline Text text_between(const char *start, const char *end) noexcept nogil:
    return Text(start, <int32_t>(end - start))


cdef inline Text text_of(bytes owner):
    return text_between(owner, <const char *>owner + len(owner))


cdef inline bytes as_bytes(Text text):
    return text.start[:text.length]


cdef inline str decoded(Text text):
    return text.start[:text.length].decode("utf-8", "replace") if text.length else ""


cdef inline void store(char *out, uint64_t value, int width, bint is_big_endian) noexcept nogil:
    cdef int index
    for index in range(width):
        out[width - 1 - index if is_big_endian else index] = <char>(value >> 8 * index)


cdef inline uint64_t fetch(const char *at, int width, bint is_big_endian) noexcept nogil:
    cdef uint64_t value = 0
    cdef int index
    for index in range(width):
        value = value << 8 | <unsigned char>at[index if is_big_endian else width - 1 - index]
    return value


cdef class Arena:
    # Zeroed memory that never moves, and lives as long as the arena.
    cdef void *newest  # each slab starts with a pointer to the one before
    cdef char *cursor
    cdef size_t left

    cdef void *take(self, size_t size) except NULL nogil
    cdef int copy(self, Text text, Text *kept) except -1 nogil
    cdef Text keep(self, bytes text) except *


cdef class NameTable:
    # A hash table from names to indices. It borrows the names.
    cdef NameSlot *slots
    cdef uint32_t mask, count

    cdef int32_t find(self, Text name) noexcept nogil
    cdef int32_t find_any_case(self, Text name) noexcept nogil
    cdef int put(self, Text name, int32_t value) except -1 nogil


cdef class Buffer:
    # Bytes that grow at the end.
    cdef char *data
    cdef int32_t length, capacity

    cdef int add(self, Text text) except -1 nogil
    cdef int add_string(self, const char *string) except -1 nogil
    cdef int add_byte(self, char byte) except -1 nogil
    cdef int add_number(self, long long number) except -1 nogil
    cdef int add_hexadecimal(self, uint64_t number, int digits) except -1 nogil
    cdef bytes contents(self)

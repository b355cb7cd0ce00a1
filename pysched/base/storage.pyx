"""Plain containers that work without the GIL.

In the checked build they give exactly what is asked for, so that AddressSanitizer sees an overrun.
"""

cimport cython
from libc.stdint cimport INT32_MAX
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, strlen

from pysched.base.registers cimport NONE, count_leading_zeros


cdef extern from *:
    """
    #include <sys/mman.h>
    /* Faults on small pages take a third of the time that a large file needs. */
    static void prefer_large_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t skew = (size_t)start & 4095;
        if (size >= 2 << 20) madvise((char *)start - skew, size + skew, MADV_HUGEPAGE);
    #endif
    }
    #ifdef PYSCHED_CHECKED
    #include <sanitizer/asan_interface.h>
    #else
    #define PYSCHED_CHECKED 0
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size)
    #endif
    """
    void prefer_large_pages(void *start, size_t size) noexcept nogil
    const bint CHECKED "PYSCHED_CHECKED"
    void poison "ASAN_POISON_MEMORY_REGION"(void *start, size_t size) noexcept nogil
    void unpoison "ASAN_UNPOISON_MEMORY_REGION"(void *start, size_t size) noexcept nogil


cdef enum:
    LONGEST_KEYWORD = 48
    SLAB_BYTES = 1 << 16

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL


cdef int out_of_memory() except -1 with gil:
    raise MemoryError()


cdef int grow(void *array, int32_t *capacity, Py_ssize_t needed, size_t size) except -1 nogil:
    if CHECKED and needed <= INT32_MAX:
        return grow_exactly(<char **>array, capacity, needed, size)
    cdef Py_ssize_t wanted = min(max(needed, 2 * <Py_ssize_t>capacity[0], 16), INT32_MAX)
    cdef void *moved = realloc((<void **>array)[0], wanted * size) if needed <= wanted else NULL
    if moved == NULL:
        out_of_memory()
    prefer_large_pages(moved, wanted * size)
    (<void **>array)[0] = moved
    capacity[0] = <int32_t>wanted
    return 0


cdef int grow_exactly(char **array, int32_t *capacity, size_t needed, size_t size) except -1 nogil:
    """Copying for every item would take quadratic time, so there is spare room, but poisoned."""
    cdef size_t old = capacity[0] * size, new = needed * size
    cdef size_t room = <size_t>2 << (63 - count_leading_zeros(new))
    cdef void *moved
    if 2 * old < room:
        moved = realloc(array[0], room)
        if moved == NULL:
            out_of_memory()
        array[0] = <char *>moved
        poison(array[0] + new, room - new)
    unpoison(array[0] + old, new - old)
    capacity[0] = needed
    return 0


@cython.final
cdef class Arena:
    def __dealloc__(self):
        cdef void *slab
        while self.newest != NULL:
            slab = self.newest
            unpoison(slab, sizeof(void *))
            self.newest = (<void **>slab)[0]
            free(slab)

    cdef void *take(self, size_t size) except NULL nogil:
        cdef size_t room
        cdef void *slab
        if not CHECKED:
            size = (size + 8) & ~<size_t>7  # aligned, and never empty
        if CHECKED or size > self.left:
            room = size if CHECKED else max(size, <size_t>SLAB_BYTES)
            slab = calloc(1, room + sizeof(void *))
            if slab == NULL:
                out_of_memory()
            (<void **>slab)[0] = self.newest
            poison(slab, sizeof(void *))
            self.newest = slab
            self.cursor = <char *>slab + sizeof(void *)
            self.left = room
        self.cursor += size
        self.left -= size
        return self.cursor - size

    cdef int copy(self, Text text, Text *kept) except -1 nogil:
        cdef char *start = <char *>self.take(text.length + 1)  # a zero byte follows
        if text.length:
            memcpy(start, text.start, text.length)
        kept[0] = text_between(start, start + text.length)
        return 0

    cdef Text keep(self, bytes text) except *:
        cdef Text kept
        self.copy(text_of(text), &kept)
        return kept


cdef inline uint32_t hash_of(Text name) noexcept nogil:
    """It takes four bytes at a time. The last four may overlap those before them."""
    cdef const unsigned char *at = <const unsigned char *>name.start
    cdef uint64_t value = name.length
    cdef uint32_t part = 0
    cdef int index = 0
    while index + 4 < name.length:
        memcpy(&part, at + index, 4)
        value, index = (value + part) * GOLDEN_RATIO, index + 4
    if name.length >= 4:
        memcpy(&part, at + name.length - 4, 4)
    elif name.length:
        part = at[0] << 8 | at[name.length >> 1] << 16 | <uint32_t>at[name.length - 1] << 24
    return ((value ^ value >> 32) + part) * GOLDEN_RATIO >> 32


cdef inline bint same_bytes(const char *first, const char *second, int length) noexcept nogil:
    if length > 4:  # for a register's name, the call costs more than the work
        return memcmp(first, second, length) == 0
    while length and first[length - 1] == second[length - 1]:
        length -= 1
    return length == 0


cdef inline NameSlot *probe(
    NameSlot *slots, uint32_t mask, Text name, uint32_t hashed
) noexcept nogil:
    """Return the slot that holds `name`, or the empty one where it belongs."""
    cdef uint32_t index = hashed & mask
    while slots[index].name.start != NULL and not (
        slots[index].hash == hashed
        and slots[index].name.length == name.length
        and same_bytes(slots[index].name.start, name.start, name.length)
    ):
        index = (index + 1) & mask
    return &slots[index]


@cython.final
cdef class NameTable:
    def __dealloc__(self):
        free(self.slots)

    cdef int32_t find(self, Text name) noexcept nogil:
        if self.count == 0:
            return NONE
        cdef NameSlot *slot = probe(self.slots, self.mask, name, hash_of(name))
        return NONE if slot.name.start == NULL else slot.value

    cdef int32_t find_any_case(self, Text name) noexcept nogil:
        """Find `name` as it is, or else in lower case."""
        cdef char lowered[LONGEST_KEYWORD]
        cdef int32_t index, found = self.find(name)
        if found != NONE or name.length > LONGEST_KEYWORD or self.count == 0:
            return found
        cdef int changes = 0
        for index in range(name.length):
            lowered[index] = name.start[index] | (32 if c"A" <= name.start[index] <= c"Z" else 0)
            changes |= lowered[index] ^ name.start[index]
        return self.find(text_between(lowered, lowered + name.length)) if changes else NONE

    cdef int put(self, Text name, int32_t value) except -1 nogil:
        cdef uint32_t index, size = (self.mask + 1) * 4 if self.slots else 64
        cdef NameSlot *larger
        cdef NameSlot *slot
        if 2 * self.count >= self.mask:
            larger = <NameSlot *>calloc(size, sizeof(NameSlot))
            if larger == NULL:
                out_of_memory()
            for index in range(self.mask + 1 if self.slots else 0):
                slot = &self.slots[index]
                if slot.name.start != NULL:
                    probe(larger, size - 1, slot.name, slot.hash)[0] = slot[0]
            free(self.slots)
            self.slots = larger
            self.mask = size - 1
        index = hash_of(name)
        slot = probe(self.slots, self.mask, name, index)
        self.count += slot.name.start == NULL
        slot.name = name
        slot.hash = index
        slot.value = value
        return 0


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        free(self.data)

    cdef int add(self, Text text) except -1 nogil:
        if text.length:
            reserve(&self.data, &self.capacity, <Py_ssize_t>self.length + text.length, 1)
            memcpy(self.data + self.length, text.start, text.length)
            self.length += text.length
        return 0

    cdef int add_string(self, const char *string) except -1 nogil:
        return self.add(text_between(string, string + strlen(string)))

    cdef int add_byte(self, char byte) except -1 nogil:
        reserve(&self.data, &self.capacity, <Py_ssize_t>self.length + 1, 1)
        self.data[self.length] = byte
        self.length += 1
        return 0

    cdef int add_number(self, long long number) except -1 nogil:
        cdef unsigned long long rest = -<unsigned long long>number if number < 0 else number
        if number < 0:
            self.add_byte(c"-")
        if rest >= 10:
            self.add_number(rest // 10)
        return self.add_byte(c"0" + rest % 10)

    cdef int add_hexadecimal(self, uint64_t number, int digits) except -1 nogil:
        """Write at least `digits` digits."""
        cdef const char *alphabet = "0123456789abcdef"
        cdef int index
        while digits < 16 and (digits < 1 or number >> 4 * digits):
            digits += 1
        reserve(&self.data, &self.capacity, <Py_ssize_t>self.length + digits, 1)
        for index in range(self.length + digits - 1, self.length - 1, -1):
            self.data[index], number = alphabet[number & 15], number >> 4
        self.length += digits
        return 0

    cdef bytes contents(self):
        return self.data[:self.length] if self.length else b""

"""Sets and maps whose keys are terms, words and numbers, with no Python object for any key."""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free


cdef inline Keyed *probe(
    Keyed *slots, size_t mask, const void *first, const void *second, int64_t third
) noexcept:
    cdef uint64_t mixed = <size_t>first * 0x9E3779B97F4A7C15ULL + <size_t>second
    mixed = ((mixed ^ mixed >> 31) + <uint64_t>third * 0x51ED27ULL) * 0xBF58476D1CE4E5B9ULL
    cdef size_t index = mixed >> 32 & mask
    while slots[index].first != NULL and not (
        slots[index].first == first and slots[index].second == second
        and slots[index].third == third
    ):
        index = index + 1 & mask
    return &slots[index]


@cython.final
cdef class KeyTable:
    def __dealloc__(self):
        free(self.slots)

    cdef int64_t *find(self, const void *first, const void *second, int64_t third) noexcept:
        if self.count == 0:
            return NULL
        cdef Keyed *slot = probe(self.slots, self.mask, first, second, third)
        return &slot.value if slot.first != NULL else NULL

    cdef int64_t *put(self, const void *first, const void *second, int64_t third) except NULL:
        """Return the key's value, which is zero if it is new."""
        if 3 * self.count >= 2 * self.mask:
            enlarge(self)
        cdef Keyed *slot = probe(self.slots, self.mask, first, second, third)
        if slot.first == NULL:
            slot[0] = Keyed(first, second, third, 0)
            self.count += 1
        return &slot.value

    cdef int add(self, const void *first, const void *second, int64_t third) except -1:
        """Return whether the key is new."""
        cdef size_t count = self.count
        self.put(first, second, third)
        return self.count != count


cdef int enlarge(KeyTable table) except -1:
    cdef size_t index, mask = 4 * table.mask + 3 if table.mask else 31
    cdef Keyed *slots = <Keyed *>calloc(mask + 1, sizeof(Keyed))
    cdef const Keyed *old
    if slots == NULL:
        raise MemoryError
    for index in range(table.mask + 1 if table.mask else 0):
        old = &table.slots[index]
        if old.first != NULL:
            probe(slots, mask, old.first, old.second, old.third)[0] = old[0]
    free(table.slots)
    table.slots, table.mask = slots, mask
    return 0

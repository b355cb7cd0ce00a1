# Sets of register units. Every register of every file is one unit, numbered across the files.

from libc.stdint cimport uint64_t


cdef extern from *:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t) noexcept nogil
    int count_leading_zeros "__builtin_clzll"(uint64_t) noexcept nogil
    int count_ones "__builtin_popcountll"(uint64_t) noexcept nogil


cdef enum:
    NONE = -1  # no register, instruction, block, symbol or other index
    MAX_UNITS = 192

cdef struct RegisterSet:
    uint64_t word[3]


cdef inline RegisterSet no_registers() noexcept nogil:
    cdef RegisterSet empty
    empty.word[0] = empty.word[1] = empty.word[2] = 0
    return empty


cdef inline RegisterSet unite(RegisterSet a, RegisterSet b) noexcept nogil:
    a.word[0] |= b.word[0]
    a.word[1] |= b.word[1]
    a.word[2] |= b.word[2]
    return a


cdef inline RegisterSet common(RegisterSet a, RegisterSet b) noexcept nogil:
    a.word[0] &= b.word[0]
    a.word[1] &= b.word[1]
    a.word[2] &= b.word[2]
    return a


cdef inline RegisterSet without(RegisterSet a, RegisterSet b) noexcept nogil:
    a.word[0] &= ~b.word[0]
    a.word[1] &= ~b.word[1]
    a.word[2] &= ~b.word[2]
    return a


cdef inline bint is_empty(RegisterSet a) noexcept nogil:
    return (a.word[0] | a.word[1] | a.word[2]) == 0


cdef inline bint overlap(RegisterSet a, RegisterSet b) noexcept nogil:
    return not is_empty(common(a, b))


cdef inline bint within(RegisterSet part, RegisterSet whole) noexcept nogil:
    return is_empty(without(part, whole))


cdef inline bint has(const RegisterSet *a, int unit) noexcept nogil:
    return unit != NONE and a.word[unit >> 6] >> (unit & 63) & 1


cdef inline void add_unit(RegisterSet *a, int unit) noexcept nogil:
    if unit != NONE:
        a.word[unit >> 6] |= <uint64_t>1 << (unit & 63)


cdef inline void drop_unit(RegisterSet *a, int unit) noexcept nogil:
    if unit != NONE:
        a.word[unit >> 6] &= ~(<uint64_t>1 << (unit & 63))


cdef inline int pop_unit(RegisterSet *a) noexcept nogil:
    """Remove and return the lowest unit, or NONE."""
    cdef int index, bit
    for index in range(3):
        if a.word[index]:
            bit = count_trailing_zeros(a.word[index])
            a.word[index] &= a.word[index] - 1
            return index * 64 + bit
    return NONE


cdef inline RegisterSet set_from_mask(object mask):
    cdef RegisterSet units
    for index in range(3):
        units.word[index] = mask >> 64 * index & 0xFFFFFFFFFFFFFFFF
    return units


cdef inline object mask_from_set(RegisterSet units):
    return <object>units.word[0] | <object>units.word[1] << 64 | <object>units.word[2] << 128

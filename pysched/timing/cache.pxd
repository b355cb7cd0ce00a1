# The contents of one cache, as a program runs.

from libc.stdint cimport int32_t, int64_t, uint64_t

from pysched.base.storage cimport Arena
from pysched.tables.target cimport CacheShape


cdef enum:
    HIT = -1

cdef struct CacheLine:
    uint64_t tag         # the line's number in memory, plus one; 0 while it is empty
    int32_t valid_from   # a byte offset
    bint is_written


cdef class CacheState:
    cdef CacheShape shape
    cdef Arena arena
    cdef CacheLine *lines  # by set, the most recently used first
    cdef readonly int64_t misses

    cdef int access(self, uint64_t address, bint writes) noexcept nogil


cdef CacheState empty_cache(const CacheShape *shape)


cdef inline bint is_newest(CacheState cache, uint64_t address) noexcept nogil:
    """Whether a read would hit and change nothing, as most fetches do."""
    cdef uint64_t number = address >> cache.shape.line_bits
    cdef const CacheLine *line = &cache.lines[(number & (cache.shape.sets - 1)) * cache.shape.ways]
    cdef int32_t offset = address & ((1 << cache.shape.line_bits) - 1) & -4
    return line.tag == number + 1 and offset >= line.valid_from

"""The contents of one cache, as a program runs; see cache.pxd."""

cimport cython


@cython.final
cdef class CacheState:
    cdef int access(self, uint64_t address, bint writes) noexcept nogil:
        """Return the cycles that a miss costs, or HIT. A store that bypasses the cache is one."""
        cdef const CacheShape *shape = &self.shape
        cdef uint64_t number = address >> shape.line_bits
        cdef CacheLine *ways = &self.lines[(number & (shape.sets - 1)) * shape.ways]
        cdef int32_t offset = address & ((1 << shape.line_bits) - 1) & -4
        cdef int way = 0, cost = HIT
        while way + 1 < shape.ways and ways[way].tag != number + 1:
            way += 1
        cdef CacheLine line = ways[way]
        if line.tag != number + 1 or offset < line.valid_from:
            if writes and not shape.write_allocate:
                return HIT
            cost = shape.miss + shape.write_back * line.is_written
            line = CacheLine(number + 1, offset if shape.partial_fill else 0, False)
            cost += shape.per_word * (((1 << shape.line_bits) - line.valid_from) >> 2)
            self.misses += 1
        line.is_written |= writes and shape.write_allocate
        for way in range(way, 0, -1):
            ways[way] = ways[way - 1]
        ways[0] = line
        return cost


cdef CacheState empty_cache(const CacheShape *shape):
    """Return None if the model has no such cache."""
    if not shape.sets:
        return None
    cdef CacheState cache = CacheState()
    cache.shape, cache.arena = shape[0], Arena()
    cache.lines = <CacheLine *>cache.arena.take(shape.sets * shape.ways * sizeof(CacheLine))
    return cache

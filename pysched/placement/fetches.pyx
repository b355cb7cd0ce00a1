"""Replaying a profile's path through the instruction cache; see fetches.pxd."""

cimport cython
from libc.string cimport memset

from pysched.tables.target cimport CacheShape, Target
from pysched.timing.cache cimport HIT, CacheLine, empty_cache


@cython.final
cdef class FetchPath:
    """`ranges` has the owner, offset and size of each range, or None for one to leave out."""

    def __init__(self, Target target, list ranges, list path):
        cdef Replayed *excerpt
        self.arena, self.cache = Arena(), empty_cache(&target.costs.instruction_cache)
        total = sum([len(before) + len(steps) for _, before, steps in path])
        self.steps = <Fetch *>self.arena.take((total + 1) * sizeof(Fetch))
        self.excerpts = <Replayed *>self.arena.take((len(path) + 1) * sizeof(Replayed))
        for weight, before, steps in path:
            excerpt = &self.excerpts[self.excerpt_count]
            excerpt.weight, excerpt.first = weight, self.step_count
            excerpt.counted = add_steps(self, ranges, before)
            excerpt.end = add_steps(self, ranges, steps)
            self.excerpt_count += 1

    cdef double cycles(self, const uint64_t *addresses) noexcept nogil:
        """Return what the misses cost with each owner at its address."""
        cdef uint64_t address, end, last = (1 << self.cache.shape.line_bits) - 1
        cdef int32_t index, number
        cdef long long spent
        cdef double total = 0
        for number in range(self.excerpt_count):
            empty(self.cache)
            spent = 0
            for index in range(self.excerpts[number].first, self.excerpts[number].end):
                if index == self.excerpts[number].counted:
                    total -= self.excerpts[number].weight * spent
                address = addresses[self.steps[index].owner] + self.steps[index].offset
                end = address + self.steps[index].size
                while address < end:
                    spent += max(self.cache.access(address, False), 0)
                    address = (address | last) + 1
            if self.excerpts[number].counted < self.excerpts[number].end:
                total += self.excerpts[number].weight * spent
        return total

    def misses(self, list addresses):
        """Return their cycles, their number in each set, and by (owner, its evictor)."""
        cdef const CacheShape *shape = &self.cache.shape
        cdef uint64_t address, end, number, oldest
        cdef int32_t index, cost
        cdef double cycles = 0
        by_set, conflicts = [0.0] * shape.sets, {}
        for excerpt in self.excerpts[:self.excerpt_count]:
            empty(self.cache)
            evictors = {}
            for index in range(excerpt.first, excerpt.end):
                address = addresses[self.steps[index].owner] + self.steps[index].offset
                end = address + self.steps[index].size
                while address < end:
                    number = address >> shape.line_bits
                    oldest = self.cache.lines[((number & shape.sets - 1) + 1) * shape.ways - 1].tag
                    cost = self.cache.access(address, False)
                    address = number + 1 << shape.line_bits
                    if cost == HIT:
                        continue
                    evictor = evictors.pop(number + 1, None)
                    if oldest != number + 1:
                        evictors[oldest] = self.steps[index].owner
                    if index >= excerpt.counted:
                        cycles += excerpt.weight * cost
                        by_set[number & shape.sets - 1] += excerpt.weight
                        if evictor is not None:
                            pair = self.steps[index].owner, evictor
                            conflicts[pair] = conflicts.get(pair, 0) + excerpt.weight
        return cycles, by_set, conflicts


cdef int32_t add_steps(FetchPath self, list ranges, list steps) except -1:
    cdef Fetch *step
    for index in steps:
        if ranges[index] is not None:
            step = &self.steps[self.step_count]
            step.owner, step.offset, step.size = ranges[index]
            self.step_count += 1
    return self.step_count


cdef inline void empty(CacheState cache) noexcept nogil:
    memset(cache.lines, 0, cache.shape.sets * cache.shape.ways * sizeof(CacheLine))

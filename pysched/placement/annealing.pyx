"""Searching for the order of sections that misses least.

Replaying the path for every candidate would be too slow. So the path is first boiled down to a
table for each pair of sections: how often they would evict each other at each distance, as in Gloy
and Smith's temporal relationship graph. Simulated annealing works on those, and replays only choose
among its results and polish the best.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, log, pow, tgamma
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove

from pysched.base.storage cimport Arena
from pysched.placement.fetches cimport Fetch, FetchPath


cdef enum:
    MOST_BINS = 128            # the places in one way of the cache that the tables tell apart
    REMEMBERED = 3             # caches full: what ran longer ago is gone in any layout
    MOST_PAIRS = 1500
    ROUNDS = 3
    MOST_MOVES = 30_000        # in a round
    ANNEALING_WORK = 20_000_000  # table look-ups in a round
    POLISHING_WORK = 20_000_000  # steps replayed
    MOST_POLISHES = 1500

cdef double FIRST_HEAT = 0.03, LAST_HEAT = 0.0001  # as shares of the starting cost

cdef struct Arranged:
    uint64_t size, alignment
    bint is_padding

cdef struct Chunk:  # one bin's worth of a section
    int32_t owner
    int64_t number

cdef struct Rivals:
    int32_t one, other
    const float *evictions  # by the bins from `one` to `other`


@cython.final
cdef class Annealer:
    """Arranges `pieces`, each (size, alignment, is padding), from `start` on.

    They are the first owners in `path`, and only the first `hot` get tables. The first `pinned`
    stay in front. The owner after the pieces follows the last one that is no padding, and the one
    after that is at address 0.
    """

    cdef Arena arena
    cdef FetchPath path
    cdef Arranged *pieces
    cdef Rivals *pairs
    cdef uint64_t *addresses
    cdef uint64_t start, state, way_size
    cdef int32_t count, hot, pinned, pair_count, bins, bin_bits

    def __init__(self, FetchPath path, list pieces, int hot, int pinned, uint64_t start):
        self.arena, self.path, self.start, self.state = Arena(), path, start, 88172645463325252
        self.count, self.hot, self.pinned = len(pieces), hot, pinned
        self.pieces = <Arranged *>self.arena.take((self.count + 1) * sizeof(Arranged))
        self.addresses = <uint64_t *>self.arena.take((self.count + 2) * sizeof(uint64_t))
        for index, (size, alignment, is_padding) in enumerate(pieces):
            self.pieces[index] = Arranged(size, alignment, is_padding)
        self.way_size = <uint64_t>path.cache.shape.sets << path.cache.shape.line_bits
        self.bins = min(path.cache.shape.sets, MOST_BINS)
        self.bin_bits = int(self.way_size // self.bins).bit_length() - 1

    def best_order(self):
        """Return the indices of the pieces, without padding that does not pay."""
        cdef int32_t *best = self.new_order()
        cdef int32_t *order
        cdef int32_t index
        cdef double cost, least = self.cost(best, True)
        if self.count - self.pinned > 1:
            self.find_rivals()
            neighbours = self.count * self.count
            moves = min(ANNEALING_WORK // (self.pair_count + 1), MOST_MOVES, 50 * neighbours)
            for _ in range(ROUNDS):
                order = self.new_order()
                self.anneal(order, moves, False)
                cost = self.cost(order, True)
                if cost < least:
                    best, least = order, cost
            polishes = min(POLISHING_WORK // (self.path.step_count + 1), MOST_POLISHES)
            self.anneal(best, min(polishes, neighbours), True)
        least = self.cost(best, True)
        for index in reversed(range(self.count)):
            if self.pieces[best[index]].is_padding:
                move(best, index, self.count - 1)
                cost = self.cost(best, True)
                if cost > least:
                    move(best, self.count - 1, index)
                least = min(cost, least)
        return [index for index in best[:self.lay_out(best)]]

    cdef int32_t *new_order(self) except NULL:
        cdef int32_t *order = <int32_t *>self.arena.take((self.count + 1) * sizeof(int32_t))
        for index in range(self.count):
            order[index] = index
        return order

    cdef int anneal(self, int32_t *best, int moves, bint is_exact) except -1:
        """Leave the cheapest order that was met in `best`. The exact search only goes downhill."""
        cdef int32_t *order = self.new_order()
        cdef int32_t one, other, free = self.count - self.pinned
        cdef double cost, least = self.cost(best, is_exact), current = least, allowance
        cdef double heat = 0 if is_exact else least * FIRST_HEAT
        cdef double cooling = pow(LAST_HEAT / FIRST_HEAT, 1.0 / max(moves, 1))
        cdef bint swaps
        memcpy(order, best, self.count * sizeof(int32_t))
        for _ in range(moves if least else 0):
            PyErr_CheckSignals()
            one, other = self.pinned + self.draw(free), self.pinned + self.draw(free)
            swaps, heat = self.draw(2), heat * cooling
            allowance = -heat * log((self.draw(1000) + 1) / 1000.0)
            change(order, one, other, swaps)
            cost = self.cost(order, is_exact)
            if cost > current + allowance:
                change(order, other, one, swaps)
                continue
            current = cost
            if cost < least:
                least = cost
                memcpy(best, order, self.count * sizeof(int32_t))
        return 0

    cdef inline int32_t draw(self, int32_t choices) noexcept:
        self.state ^= self.state << 13
        self.state ^= self.state >> 7
        self.state ^= self.state << 17
        return (self.state >> 16) % choices

    cdef int32_t lay_out(self, const int32_t *order) noexcept:
        """Set `addresses`, and return how many pieces are used."""
        cdef uint64_t address = self.start
        cdef int32_t index, used = 0
        cdef const Arranged *piece
        self.addresses[self.count] = address
        for index in range(self.count):
            piece = &self.pieces[order[index]]
            address = address + piece.alignment - 1 & -piece.alignment
            self.addresses[order[index]] = address
            address += piece.size
            if not piece.is_padding:
                used, self.addresses[self.count] = index + 1, address
        return used

    cdef double cost(self, const int32_t *order, bint is_exact) noexcept:
        cdef const Rivals *pair
        cdef uint64_t one, other, end, distance, part, last = self.bins - 1
        cdef uint64_t width = <uint64_t>1 << self.bin_bits
        cdef double total = 0
        cdef int32_t index
        self.lay_out(order)
        if is_exact:
            return self.path.cycles(self.addresses)
        for index in range(self.pair_count):
            pair = &self.pairs[index]
            one, other = self.addresses[pair.one], self.addresses[pair.other]
            end = max(one + self.pieces[pair.one].size, other + self.pieces[pair.other].size)
            if end - min(one, other) > self.way_size:
                distance, part = other - one >> self.bin_bits, other - one & width - 1
                total += pair.evictions[distance & last] * (width - part)
                total += pair.evictions[distance + 1 & last] * part
        return total

    cdef int find_rivals(self) except -1:
        cdef int32_t index, one, other, bins = self.bins
        cdef size_t cells = (self.hot * self.hot + 1) * bins
        cdef float *tables = <float *>self.arena.take(cells * sizeof(float))
        cdef float *table
        cdef double total
        self.count_evictions(tables)
        ranked = []
        for one in range(self.hot):
            for other in range(one):
                table, total = &tables[(one * self.hot + other) * bins], 0
                for index in range(bins):
                    table[index] += tables[(other * self.hot + one) * bins + (-index & bins - 1)]
                    total += table[index]
                if total:
                    ranked.append((-total, one, other))
        self.pairs = <Rivals *>self.arena.take(MOST_PAIRS * sizeof(Rivals))
        for _, one, other in sorted(ranked)[:MOST_PAIRS]:
            table = &tables[(one * self.hot + other) * bins]
            self.pairs[self.pair_count] = Rivals(one, other, table)
            self.pair_count += 1
        return 0

    cdef int count_evictions(self, float *tables) except -1:
        """When a chunk runs again, each that ran in between would have evicted it at one distance.

        That counts by the chance that the others leave it just one short of being evicted.
        """
        cdef int32_t ways = self.path.cache.shape.ways, room = REMEMBERED * self.bins * ways
        cdef Chunk *recent = <Chunk *>self.arena.take((room + 1) * sizeof(Chunk))
        cdef double *chances = <double *>self.arena.take(room * sizeof(double))
        cdef int32_t index, depth, nearer, filled
        cdef int64_t number
        cdef const Fetch *step
        cdef double load
        cdef float weight
        cdef float *row
        for depth in range(room):
            load = depth / <double>self.bins
            chances[depth] = exp(-load) * pow(load, ways - 1) / tgamma(ways)
        for excerpt in self.path.excerpts[:self.path.excerpt_count]:
            PyErr_CheckSignals()
            filled = 0
            for index in range(excerpt.first, excerpt.end):
                step = &self.path.steps[index]
                row = &tables[min(step.owner, self.hot) * self.hot * self.bins]
                for number in range(
                    step.offset >> self.bin_bits, (step.offset + step.size - 1 >> self.bin_bits) + 1
                ):
                    recent[filled], depth = Chunk(step.owner, number), 0
                    while recent[depth].number != number or recent[depth].owner != step.owner:
                        depth += 1
                    if depth == filled:
                        filled = min(filled + 1, room)
                    elif index >= excerpt.counted and step.owner < self.hot:
                        weight = excerpt.weight * chances[depth]
                        for nearer in range(depth):
                            if recent[nearer].owner < self.hot:
                                row[
                                    recent[nearer].owner * self.bins
                                    + (number - recent[nearer].number & self.bins - 1)
                                ] += weight
                    memmove(recent + 1, recent, depth * sizeof(Chunk))
                    recent[0] = Chunk(step.owner, number)
        return 0


cdef inline void change(int32_t *order, int32_t one, int32_t other, bint swaps) noexcept:
    if swaps:
        order[one], order[other] = order[other], order[one]
    else:
        move(order, one, other)


cdef void move(int32_t *order, int32_t source, int32_t goal) noexcept:
    cdef int32_t moved = order[source]
    if source < goal:
        memmove(order + source, order + source + 1, (goal - source) * sizeof(int32_t))
    else:
        memmove(order + goal + 1, order + goal, (source - goal) * sizeof(int32_t))
    order[goal] = moved

"""Searching for an order of blocks; see ordering.pxd."""

cimport cython
from libc.string cimport memcpy

from pysched.base.registers cimport NONE
from pysched.flow.graph cimport NEXT, TAKEN


cdef enum:
    WINDOW = 12  # pieces at which a run that moves may be cut, beyond the places where none falls


@cython.final
cdef class OrderSearch:
    cdef double cost_of(self, const int32_t *order, int32_t count) noexcept nogil:
        """Cost the first `count` pieces. Any others must have an address beyond them."""
        cdef LaidPiece *piece
        cdef int32_t position, follower, address = 0
        cdef double cost, total = 0
        for position in range(count):
            piece = &self.pieces[order[position]]
            piece.position, piece.address = position, address
            total += piece.pull * address
            address += piece.size
        for position in range(count):
            piece = &self.pieces[order[position]]
            follower = order[position + 1] if position + 1 < count else NONE
            cost = cost_of_form(self, piece, TAKEN, follower)
            total += min(cost, cost_of_form(self, piece, NEXT, follower)) if (
                piece.may_invert
            ) else cost
        self.effort -= count
        return total

    cdef bint should_invert(self, int32_t number, int32_t follower) noexcept nogil:
        """Call this after `cost_of`."""
        cdef const LaidPiece *piece = &self.pieces[number]
        return piece.may_invert and (
            cost_of_form(self, piece, NEXT, follower) < cost_of_form(self, piece, TAKEN, follower)
        )

    cdef bint should_relay(self, int32_t number, int taken_way) noexcept nogil:
        cdef const LaidPiece *piece = &self.pieces[number]
        return piece.may_relay and (
            relayed_cost(self, piece, taken_way) < direct_cost(self, piece, taken_way)
        )

    cdef int arrange(self, list hot, list cold) except -1:
        """Set `order`. Both are lists of glued runs, and the first that is hot stays first."""
        cdef int32_t position, number, address = 0
        cdef double least = -1
        for position, number in enumerate([each for run in hot + cold for each in run]):
            self.pieces[number].position, self.pieces[number].address = position, address
            self.order[position], self.count = number, position + 1
            address += self.pieces[number].size
        self.hot_count = sum([len(run) for run in hot])
        effort = self.effort
        for start in (chained(self, hot), hot):
            for position, number in enumerate([each for run in start for each in run]):
                self.order[position] = number
            self.effort = effort // 2
            with nogil:
                improve(self)
            if least < 0 or self.cost <= least:
                least, best = self.cost, [self.order[each] for each in range(self.hot_count)]
        for position, number in enumerate(best):
            self.order[position] = number
        self.cost = self.cost_of(self.order, self.count)
        return 0


cdef inline double distance_cost(OrderSearch self, int32_t distance) noexcept nogil:
    return self.line_waste + self.spread_charge * min(max(distance, -distance), self.cache_size)


cdef inline double cost_of_form(
    OrderSearch self, const LaidPiece *piece, int taken_way, int32_t follower
) noexcept nogil:
    """Return its cost if it branches for `taken_way`, and falls or jumps for the other."""
    cdef int32_t distance, end = piece.address + piece.size, onward = piece.goal[1 - taken_way]
    cdef double total = 0
    if piece.goal[taken_way] != NONE:
        distance = self.pieces[piece.goal[taken_way]].address - end
        total = piece.runs[taken_way] * distance_cost(self, distance)
        if max(distance, -distance) > piece.reach:
            total += relayed_cost(self, piece, taken_way)
        elif piece.may_relay:
            total += min(direct_cost(self, piece, taken_way), relayed_cost(self, piece, taken_way))
        else:
            total += direct_cost(self, piece, taken_way)
    if onward != NONE and onward != follower:
        distance = self.pieces[onward].address - end
        total += self.jump_charge + piece.runs[1 - taken_way] * (
            self.jump_cycles + distance_cost(self, distance)
        )
    return total


cdef inline double direct_cost(
    OrderSearch self, const LaidPiece *piece, int taken_way
) noexcept nogil:
    cdef const int32_t *costs = self.control.forward
    if self.pieces[piece.goal[taken_way]].position <= piece.position:
        costs = self.control.backward
    return piece.runs[taken_way] * costs[0] + piece.runs[1 - taken_way] * costs[1]


cdef inline double relayed_cost(
    OrderSearch self, const LaidPiece *piece, int taken_way
) noexcept nogil:
    """That of a forward branch to a jump."""
    return self.jump_charge + piece.runs[1 - taken_way] * self.control.forward[1] + (
        piece.runs[taken_way] * (self.control.forward[0] + self.jump_cycles + self.line_waste)
    )


cdef list chained(OrderSearch self, list runs):
    """Join the runs along their heaviest edges first, as Pettis and Hansen do."""
    cdef int32_t tail
    cdef int way
    starting = {run[0]: list(run) for run in runs}
    ending = {run[-1]: run for run in starting.values()}
    edges = [(-self.pieces[tail].runs[way], tail, way) for tail in ending for way in range(2)]
    for _, tail, way in sorted(edges):
        head = self.pieces[tail].goal[way]
        if tail in ending and head in starting and head != runs[0][0]:
            if ending[tail] is not starting[head]:
                chain = ending.pop(tail)
                chain += starting.pop(head)
                ending[chain[-1]] = chain
    return list(starting.values())


cdef inline bint may_cut(OrderSearch self, int32_t position) noexcept nogil:
    return position > 0 and not self.pieces[self.order[position - 1]].is_glued


cdef inline bint is_gap(OrderSearch self, int32_t position) noexcept nogil:
    """Whether nothing falls into this position."""
    cdef const LaidPiece *before = &self.pieces[self.order[position - 1]]
    return position == self.hot_count or self.order[position] not in (
        before.goal[TAKEN], before.goal[NEXT]
    )


cdef void improve(OrderSearch self) noexcept nogil:
    """Exchange neighbouring runs of pieces for as long as that helps."""
    cdef int32_t position, end
    cdef int way
    cdef double former = -1
    self.cost = self.cost_of(self.order, self.hot_count)
    while self.cost != former and self.effort > 0:
        former = self.cost
        for position in range(self.hot_count):
            for way in range(2):
                bring_together(self, position, way)
        for position in range(1, self.hot_count):
            if is_gap(self, position):
                end = position + 1
                while not is_gap(self, end):
                    end += 1
                move_chain(self, position, end)


cdef void bring_together(OrderSearch self, int32_t position, int way) noexcept nogil:
    """Try the exchanges after which a piece falls into its goal."""
    cdef const LaidPiece *piece = &self.pieces[self.order[position]]
    if piece.goal[way] == NONE or piece.runs[way] <= self.cost * 1e-4:
        return
    cdef int32_t cut, after = position + 1, before = self.pieces[piece.goal[way]].position
    if before == after or before >= self.hot_count:
        return
    cdef int32_t low = min(after, before), high = max(after, before)
    for cut in range(1, self.hot_count + 1):
        if cut == low or cut == high or (low < cut < high) != (before < after):
            continue
        if -WINDOW <= cut - low <= WINDOW or -WINDOW <= cut - high <= WINDOW or is_gap(self, cut):
            if exchange(self, min(cut, low), max(low, min(cut, high)), max(cut, high)):
                return


cdef void move_chain(OrderSearch self, int32_t start, int32_t end) noexcept nogil:
    """Try it in each other gap, which changes the direction and the length of its jumps."""
    cdef int32_t cut
    for cut in range(1, self.hot_count + 1):
        if not start <= cut <= end and is_gap(self, cut):
            if exchange(self, cut, start, end) if cut < start else exchange(self, start, end, cut):
                return


cdef bint exchange(OrderSearch self, int32_t start, int32_t middle, int32_t end) noexcept nogil:
    """Put the pieces from `middle` to `end` before those from `start`, if that costs less."""
    cdef int32_t position
    if self.effort <= 0 or not (
        may_cut(self, start) and may_cut(self, middle) and may_cut(self, end)
    ):
        return False
    memcpy(self.trial, self.order, self.hot_count * sizeof(int32_t))
    memcpy(self.trial + start, self.order + middle, (end - middle) * sizeof(int32_t))
    memcpy(
        self.trial + start + end - middle, self.order + start, (middle - start) * sizeof(int32_t)
    )
    cdef double cost = self.cost_of(self.trial, self.hot_count)
    cdef bint is_better = cost < self.cost * (1 - 1e-6)
    if is_better:
        self.cost = cost
        memcpy(self.order, self.trial, self.hot_count * sizeof(int32_t))
    for position in range(start, end):
        self.pieces[self.order[position]].position = position
    return is_better

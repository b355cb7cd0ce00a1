"""Recording a run's calls, accesses and path, in memory that does not grow with its length.

The path is the order in which straight stretches of code ran. A *visit* lasts while control stays
in one function, within less code than the cache holds. Wherever the function lies, what runs again
in a visit is still cached, so the path leaves it out. Evenly spaced excerpts of the rest are kept.
Each starts with what ran most recently, from which a cache's contents follow for any layout.
"""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport Text, append


cdef enum:
    EXCERPT = 512        # steps
    MOST_EXCERPTS = 128  # then every other one is dropped
    WARMING = 4          # times the cache's size, since stretches overlap
    MOST_WARMING = 1024  # steps
    LARGEST_FRAME = 1 << 20  # a greater distance is between two stacks
    TAIL_CALLS = 16      # in a row, that count towards the first one's depth


@cython.final
cdef class Recorder:
    """`functions` and `objects` are the start and end of each, in order."""

    def __init__(self, list functions, list objects, uint64_t cache_size):
        self.arena, self.by_bounds, self.cache_size = Arena(), NameTable(), cache_size
        self.functions, self.function_count = owners(self.arena, functions), len(functions)
        self.objects, self.object_count = owners(self.arena, objects), len(objects)
        self.steps = <int32_t *>self.arena.take(EXCERPT * sizeof(int32_t))
        self.function, self.period, self.filled, self.excerpts = NONE, EXCERPT, NONE, []

    def __dealloc__(self):
        free(self.straights)
        free(self.activations)

    def finish(self):
        """Return the ranges, calls, excerpts, and the accesses to each frame and each object."""
        self.turn(0)
        while self.depth:
            leave(self)
        if self.filled != NONE:
            end_excerpt(self)
        ranges, calls, numbers = [], [], {}
        for each in self.straights[:self.straight_count]:
            if each.is_call:
                calls.append((each.end, each.function, each.times))
            else:
                numbers[each.index] = len(ranges)
                offset = each.start - self.functions[each.function].start
                ranges.append((each.function, offset, each.end - each.start, each.times))
        excerpts = self.excerpts
        if self.period == EXCERPT and excerpts:  # they are the whole path
            excerpts = [([], [step for _, steps in excerpts for step in steps])]
        weight = self.position / <double>max(sum([len(steps) for _, steps in excerpts]), 1)
        return (
            ranges, calls,
            [(weight, [numbers[at] for at in before], [numbers[at] for at in steps])
             for before, steps in excerpts],
            accesses_of(self.functions, self.function_count),
            accesses_of(self.objects, self.object_count),
        )

    cdef int turn(self, uint64_t address) except -1 nogil:
        cdef int32_t left = self.function
        if left != NONE:
            end_straight(self)
        self.start = address
        if left != NONE and self.functions[left].start <= address < self.limit:
            return False
        self.function = owner_of(self.functions, self.function_count, address)
        self.visit_end = 0
        if self.function == NONE:
            self.limit = address
            return False
        self.limit = self.functions[self.function].end
        if left != NONE and address == self.functions[self.function].start:
            straight_for(self, address, left).is_call = True
        return True

    cdef int enter(self, uint64_t stack_pointer) except -1 nogil:
        """Frames are told by the stack pointer, so `longjmp` needs no care."""
        cdef Activation fresh = Activation(stack_pointer, stack_pointer, self.function)
        cdef bint is_call = self.start == self.functions[self.function].start
        while self.depth and self.activations[self.depth - 1].top <= stack_pointer:
            if is_call and self.activations[self.depth - 1].top == stack_pointer:  # a tail call
                if self.depth < TAIL_CALLS:
                    break
                if self.activations[self.depth - TAIL_CALLS].top != stack_pointer:
                    break
            leave(self)
        if is_call:
            append(&self.activations, &self.depth, &self.depth_room, &fresh, sizeof(fresh))
        return 0

    cdef bint touch_object(self, uint64_t address, bint writes, bint misses) noexcept nogil:
        cdef int32_t index = owner_of(self.objects, self.object_count, address)
        if index != NONE:
            count_access(&self.objects[index].accesses, writes, misses)
        return index != NONE

    cdef void touch_stack(self, uint64_t address, bint writes, bint misses) noexcept nogil:
        """`address` is not below the stack pointer. It counts for the frame's function."""
        cdef int32_t level = self.depth - 1
        if level < 0 or address >= self.activations[0].top:
            return
        self.activations[level].lowest = min(self.activations[level].lowest, address)
        while address >= self.activations[level].top:
            level -= 1
        if self.activations[level].top - address <= LARGEST_FRAME:
            count_access(&self.functions[self.activations[level].function].accesses, writes, misses)


cdef void leave(Recorder self) noexcept nogil:
    self.depth -= 1
    cdef Activation *ended = &self.activations[self.depth]
    cdef Watched *function = &self.functions[ended.function]
    if ended.top - ended.lowest <= LARGEST_FRAME:
        function.deepest = max(function.deepest, ended.top - ended.lowest)
    if self.depth and ended[-1].top - ended.top <= LARGEST_FRAME:
        ended[-1].lowest = min(ended[-1].lowest, ended.lowest)


cdef Straight *straight_for(Recorder self, uint64_t start, uint64_t end) except NULL nogil:
    """Find it or make it, and count it."""
    cdef Straight *straight = self.previous.successor if self.previous else NULL
    cdef uint64_t[2] bounds = [start, end]
    cdef int32_t index
    if straight == NULL or straight.start != start or straight.end != end:
        index = self.by_bounds.find(Text(<const char *>bounds, sizeof(bounds)))
        if index != NONE:
            straight = self.straights[index]
        else:
            straight = <Straight *>self.arena.take(sizeof(Straight))
            straight.start, straight.end, straight.function = start, end, self.function
            straight.index = append(
                &self.straights, &self.straight_count, &self.straight_room, &straight,
                sizeof(straight),
            )
            self.by_bounds.put(Text(<const char *>straight, sizeof(bounds)), straight.index)
        if self.previous:
            self.previous.successor = straight
    self.previous = straight
    straight.times += 1
    return straight


cdef int end_straight(Recorder self) except -1 nogil:
    cdef Straight *straight = straight_for(self, self.start, self.next)
    cdef uint64_t start = min(self.visit_start, straight.start)
    cdef uint64_t end = max(self.visit_end, straight.end)
    if not self.visit_end or end - start > self.cache_size:
        self.visit, start, end = self.visit + 1, straight.start, straight.end
    self.visit_start, self.visit_end = start, end
    if straight.visit == self.visit:
        return 0
    straight.visit = self.visit
    if self.position & (self.period - 1) == 0:
        start_excerpt(self)
    self.position += 1
    if self.filled != NONE:
        self.steps[self.filled] = straight.index
        self.filled += 1
        if self.filled == EXCERPT:
            end_excerpt(self)
    if straight != self.newest:
        if straight.newer:
            straight.newer.older = straight.older
        if straight.older:
            straight.older.newer = straight.newer
        if self.newest:
            self.newest.newer = straight
        straight.newer, straight.older, self.newest = NULL, self.newest, straight
    return 0


cdef int start_excerpt(Recorder self) except -1 with gil:
    cdef const Straight *straight = self.newest
    cdef uint64_t size = 0
    if len(self.excerpts) == MOST_EXCERPTS:
        self.excerpts, self.period = self.excerpts[::2], 2 * self.period
    self.before, self.filled = [], 0
    while straight and size < WARMING * self.cache_size and len(self.before) < MOST_WARMING:
        self.before.append(straight.index)
        size, straight = size + straight.end - straight.start, straight.older
    return 0


cdef int end_excerpt(Recorder self) except -1 with gil:
    self.excerpts.append((self.before[::-1], [step for step in self.steps[:self.filled]]))
    self.filled = NONE
    return 0


cdef Watched *owners(Arena arena, list bounds) except NULL:
    cdef Watched *table = <Watched *>arena.take((len(bounds) + 1) * sizeof(Watched))
    for index, (start, end) in enumerate(bounds):
        table[index].start, table[index].end = start, end
    return table


cdef inline int32_t owner_of(const Watched *table, int32_t count, uint64_t address) noexcept nogil:
    cdef int32_t low = 0, middle
    while low < count:
        middle = (low + count) >> 1
        if address < table[middle].start:
            count = middle
        elif address >= table[middle].end:
            low = middle + 1
        else:
            return middle
    return NONE


cdef inline void count_access(Accesses *accesses, bint writes, bint misses) noexcept nogil:
    accesses.loads += not writes
    accesses.stores += writes
    accesses.misses += misses


cdef list accesses_of(const Watched *table, int32_t count):
    return [
        (each.accesses.loads, each.accesses.stores, each.accesses.misses, each.deepest)
        for each in table[:count]
    ]

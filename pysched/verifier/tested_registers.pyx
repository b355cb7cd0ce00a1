"""Which registers are worth an invariant, and in what order to visit a routine's words.

Neither needs to be right for a proof to be sound.
"""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, no_registers, overlap, unite, within, without
from pysched.base.storage cimport append, reserve
from pysched.verifier.routines cimport NEW, Routine
from pysched.verifier.words cimport Word, following, goes_on, is_call, is_indirect

from operator import attrgetter


cdef enum:
    SMALL_ROUTINE = 250  # words
    LONGEST_LOOP = 2500
    MOST_GUARDS = 3      # branches that choose between the versions of a loop
    UNSEEN = -2          # in `ranks`, while they are being found


@cython.final
cdef class TestedRegisters:
    """For each word of one version: the registers that may feed a later branch by arithmetic.

    In a large routine, only the branches that unrolling may have touched count, unless all do.
    """

    def __init__(self, Routine routine not None, int side, bint counts_all):
        cdef Word entry = routine.entries[side]
        cdef list entries = [each[side] for each in routine.other_entries] + [entry]
        found = {entry.code.word_at.get(label) for label in routine.labels} - {None}
        cdef list cases = sorted(found, key=attrgetter("number", "index"), reverse=True)
        self.arena = routine.terms.arena
        rank_words(self, entries, routine.words[side], cases)
        link_words(self, cases)
        mark_loops(self, side)
        find_tested(self, counts_all or self.count < SMALL_ROUTINE)

    def __dealloc__(self):
        free(self.links)

    cdef int32_t rank(self, position) noexcept:
        if isinstance(position, Word) and 0 <= (<Word>position).serial - self.least < self.span:
            return self.ranks[(<Word>position).serial - self.least]
        return NONE

    cdef const Ranked *at(self, position) noexcept:
        cdef int32_t rank = self.rank(position)
        return &self.ranked[rank] if rank >= 0 else &self.nowhere

    cdef RegisterSet after(self, Trace trace) noexcept:
        cdef RegisterSet units = no_registers()
        for position in trace.successors:
            units = unite(units, self.at(position).tested)
        return units


cdef int32_t successor_count(Word word, list cases) except -1:
    return 2 + len(cases) * is_indirect(word)


cdef Word successor(Word word, int32_t index, list cases):
    """Return a word that may come next, or None. The later in the text come first."""
    if index >= 2:
        return <Word>cases[index - 2]
    cdef Word near = following(word) if goes_on(word) else None
    cdef Word far = None if is_call(word) else word.destination
    if near is not None and far is not None and near.number > far.number:
        near, far = far, near
    return near if index else far


cdef int rank_words(TestedRegisters self, list entries, list words, list cases) except -1:
    """Put them in reverse postorder."""
    cdef Word word, other
    cdef int32_t most = 0, depth = 0, count = 0, index
    words = words + entries
    cdef int32_t size = len(words)
    self.least = (<Word>words[0]).serial
    for word in words:
        self.least, most = min(self.least, word.serial), max(most, word.serial)
    self.span = most - self.least + 1
    self.ranks = <int32_t *>self.arena.take(self.span * sizeof(int32_t))
    self.ranked = <Ranked *>self.arena.take(size * sizeof(Ranked))
    self.pending = <int32_t *>self.arena.take(size * sizeof(int32_t))
    for index in range(self.span):
        self.ranks[index] = NONE
    for word in words:
        self.ranks[word.serial - self.least] = UNSEEN
    # The stack grows from the start of `ranked`, and the result from its end.
    while depth or entries:
        if not depth:
            other = entries.pop()
        elif self.pending[depth - 1] < successor_count(<Word>self.ranked[depth - 1].word, cases):
            other = successor(<Word>self.ranked[depth - 1].word, self.pending[depth - 1], cases)
            self.pending[depth - 1] += 1
        else:
            depth, count = depth - 1, count + 1
            self.ranked[size - count].word = self.ranked[depth].word
            continue
        if self.rank(other) == UNSEEN:
            self.ranks[other.serial - self.least] = 0
            self.ranked[depth].word, self.pending[depth] = <void *>other, 0
            depth += 1
    self.count = count
    for index in range(count):
        self.ranked[index].word = self.ranked[size - count + index].word
        self.ranks[(<Word>self.ranked[index].word).serial - self.least] = index
    return 0


cdef int link_words(TestedRegisters self, list cases) except -1:
    cdef Ranked *each
    cdef Ranked *later
    cdef int32_t rank, index
    for each in self.ranked[:self.count]:
        each.first_successor = self.link_count
        for index in range(successor_count(<Word>each.word, cases)):
            rank = self.rank(successor(<Word>each.word, index, cases))
            if rank >= 0:
                append(&self.links, &self.link_count, &self.link_room, &rank, sizeof(int32_t))
                self.ranked[rank].predecessor_count += 1
        each.successor_count = self.link_count - each.first_successor
    reserve(&self.links, &self.link_room, 2 * self.link_count, sizeof(int32_t))
    for each in self.ranked[:self.count]:
        each.first_predecessor = self.link_count
        self.link_count += each.predecessor_count
        each.predecessor_count = 0
    for rank in reversed(range(self.count)):
        each = &self.ranked[rank]
        for index in range(each.successor_count):
            later = &self.ranked[self.links[each.first_successor + index]]
            later.is_head |= later <= each
            self.links[later.first_predecessor + later.predecessor_count] = rank
            later.predecessor_count += 1
    return 0


cdef void mark_loops(TestedRegisters self, int side) noexcept:
    cdef int32_t head, index, latch, loop = 0, count
    for head in range(self.count):
        for index in range(self.ranked[head].predecessor_count * self.ranked[head].is_head):
            latch = self.links[self.ranked[head].first_predecessor + index]
            loop += 2
            count = find_body(self, head, latch, loop) if latch >= head else 0
            mark_body(self, count, loop)
            if count and side == NEW:
                mark_guards(self, head, loop)


cdef int32_t find_body(TestedRegisters self, int32_t head, int32_t latch, int32_t loop) noexcept:
    """Put a loop in `pending` and return its size, or zero if it has a call or another loop."""
    cdef int32_t done = 1, count = 1 + (latch != head), rank, index
    cdef Ranked *each
    self.pending[0], self.pending[count - 1] = head, latch
    self.ranked[head].loop = self.ranked[latch].loop = loop
    while done < count:
        each = &self.ranked[self.pending[done]]
        done += 1
        if each.is_head or is_call(<Word>each.word) or count > LONGEST_LOOP:
            return 0
        for index in range(each.predecessor_count):
            rank = self.links[each.first_predecessor + index]
            if self.ranked[rank].loop != loop:
                self.ranked[rank].loop, self.pending[count] = loop, rank
                count += 1
    return count


cdef void mark_body(TestedRegisters self, int32_t count, int32_t loop) noexcept:
    cdef int32_t rank, index
    cdef Ranked *each
    for rank in self.pending[:count]:
        each = &self.ranked[rank]
        each.is_innermost = True
        for index in range(each.successor_count):
            each.is_near_loop |= self.ranked[self.links[each.first_successor + index]].loop != loop


cdef void mark_guards(TestedRegisters self, int32_t head, int32_t loop) noexcept:
    cdef int32_t done = 0, count = 1, guards, rank, index
    cdef Ranked *each
    self.pending[0] = head
    while done < count:
        each = &self.ranked[self.pending[done]]
        guards = each.guards + (<Word>each.word).is_conditional if done else 0
        done += 1
        for index in range(each.predecessor_count):
            rank = self.links[each.first_predecessor + index]
            if guards < MOST_GUARDS and self.ranked[rank].loop < loop:
                self.ranked[rank].loop, self.ranked[rank].guards = loop + 1, guards
                self.ranked[rank].is_near_loop, self.pending[count] = True, rank
                count += 1


cdef int find_tested(TestedRegisters self, bint counts_all) except -1:
    cdef bint has_changed = True
    cdef RegisterSet units
    cdef Ranked *each
    cdef int32_t rank, index
    cdef Word jump, word
    while has_changed:
        has_changed = False
        for rank in reversed(range(self.count)):
            each, units = &self.ranked[rank], no_registers()
            for index in range(each.successor_count):
                units = unite(units, self.ranked[self.links[each.first_successor + index]].tested)
            jump = <Word>each.word
            word = jump.code.last_slot(jump) if jump.has_slots else jump
            while word is not jump:
                units, word = tested_before(word, units), jump.code.before(word)
            units = tested_before(jump, units)
            if jump.is_conditional and (each.is_near_loop or counts_all):
                units = unite(units, jump.read)
            if not within(units, each.tested):
                each.tested, has_changed = units, has_changed or each.is_head
    return 0


cdef inline RegisterSet tested_before(Word word, RegisterSet units) noexcept:
    if not overlap(units, word.written):
        return units
    units = without(units, word.written)
    return units if word.effect is None or word.effect.loads else unite(units, word.read)

"""The chains of dependences that bound some code: its critical path, and a loop's recurrences."""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport append, reserve

from operator import itemgetter

from pysched.analysis.loop_facts import Recurrence


# A sweep follows every edge for one iteration. A recurrence that needs more of them is missed.
cdef enum:
    MOST_SWEEPS = 32
    MOST_WORK = 500000  # edges followed, beyond one sweep from each start

cdef struct Arc:  # an edge of `pysched.timing.path.Path`
    int32_t source, reader, latency
    int64_t distance

cdef struct Link:
    int64_t cycles     # up to its word
    int64_t iteration
    int32_t word
    int32_t before     # a link, or NONE


def critical_path(list latencies, list edges):
    """Return the longest chain's cycles, up to its last result, and its words.

    The edges into a word precede those from it.
    """
    cdef Walks walks = Walks([edge for edge in edges if not edge[4]], [], len(latencies))
    cdef int32_t word, last = 0
    cdef int64_t cycles, most = -1
    for word in range(len(latencies)):
        walks.offer(Link(0, 0, word, NONE))
    walks.sweep(0)
    for word in range(len(latencies)):
        cycles = walks.links[walks.longest[word]].cycles + <int64_t>latencies[word]
        if cycles > most:
            most, last = cycles, word
    return most, walks.words(walks.longest[last])


def find_recurrences(list edges, possible=()):
    """Return the slowest circuit through each register and each store, the slowest of all first.

    A circuit that is not certain has one of the `possible` edges.
    """
    cdef tuple edge
    within = sorted([edge for edge in edges if not edge[4]], key=itemgetter(1))
    carried = [edge for edge in edges if edge[4]]
    longest = sum([distance for _, distance in {(edge[0], edge[4]) for edge in carried}])
    cdef int64_t furthest = min(longest + 1, <object>INT64_MAX)
    cdef int32_t count = 0
    for edge in (*edges, *possible):
        count = max(count, <int32_t>edge[0] + 1, <int32_t>edge[1] + 1)
    cdef Walks walks = Walks(within, carried, count)
    cdef dict starts, slowest = {}
    found = []
    for is_certain, some in (True, carried), (False, possible):
        starts = {}
        for edge in some:
            starts.setdefault((edge[0], edge[2]), []).append(edge)
        sweeps = min(<int>MOST_SWEEPS, 1 + MOST_WORK // (len(starts) * len(edges) + 1))
        for (_, unit), first in starts.items():
            for latency, distance, words in walks.circuits(first, furthest, sweeps):
                found.append(
                    (-latency / distance, distance, words, len(found), unit, latency, is_certain)
                )
    found.sort()
    for _, distance, words, _, unit, latency, is_certain in found:
        key = unit, words[-1] if unit is None else None, is_certain
        if key not in slowest:
            slowest[key] = Recurrence(unit, latency, distance, is_certain, words)
    return list(slowest.values())


@cython.final
cdef class Walks:
    """The longest walk to each word, in one iteration after another."""

    cdef Arc *arcs        # those within an iteration, and then those that are carried
    cdef Link *links
    cdef Link *later      # offers for iterations that are still to come
    cdef int32_t *longest  # by word: a link. Those before `fresh` belong to earlier iterations
    cdef int32_t fresh, within, word_count, word_room
    cdef int32_t arc_count, arc_room, link_count, link_room, later_count, later_room

    def __init__(self, list within, list carried, int32_t words):
        cdef Arc arc
        for arc.source, arc.reader, _, arc.latency, arc.distance in within + carried:
            append(&self.arcs, &self.arc_count, &self.arc_room, &arc, sizeof(arc))
        reserve(&self.longest, &self.word_room, words, sizeof(int32_t))
        self.within, self.word_count = len(within), words
        self.clear()

    def __dealloc__(self):
        free(self.arcs)
        free(self.links)
        free(self.later)
        free(self.longest)

    cdef void clear(self) noexcept:
        cdef int32_t word
        self.fresh = self.link_count = self.later_count = 0
        for word in range(self.word_count):
            self.longest[word] = NONE

    cdef list circuits(self, list first, int64_t furthest, int sweeps):
        """Follow `first`, the edges from one word, an iteration at a time until they come back.

        A walk that repeats a word is left out. It is made of shorter circuits, one no faster.
        """
        cdef int32_t start = first[0][0], back
        cdef int64_t now
        cdef Link link = Link(0, 0, NONE, NONE)
        found = []
        self.clear()
        for _, link.word, _, link.cycles, link.iteration in first:
            self.put_off(link)
        while self.later_count and sweeps:
            now, sweeps = self.advance(), sweeps - 1
            self.sweep(now)
            back, self.longest[start] = self.longest[start], NONE
            if back >= self.fresh:
                words = self.words(back)
                if len(set(words)) == len(words):
                    found.append((self.links[back].cycles, now, words))
            for arc in self.arcs[self.within:self.arc_count]:
                if self.longest[arc.source] >= self.fresh and arc.distance <= furthest - now:
                    self.put_off(self.along(arc, now))
        return found

    cdef int64_t advance(self) except -1:
        """Start the next iteration that some walk comes to, and return its number."""
        cdef int64_t now = self.later[0].iteration
        cdef int32_t index, kept = 0
        for index in range(self.later_count):
            now = min(now, self.later[index].iteration)
        self.fresh = self.link_count
        for index in range(self.later_count):
            if self.later[index].iteration == now:
                self.offer(self.later[index])
            else:
                self.later[kept] = self.later[index]
                kept += 1
        self.later_count = kept
        return now

    cdef int sweep(self, int64_t now) except -1:
        for arc in self.arcs[:self.within]:
            if self.longest[arc.source] >= self.fresh:
                self.offer(self.along(arc, now))
        return 0

    cdef inline Link along(self, Arc arc, int64_t now) noexcept:
        cdef int32_t link = self.longest[arc.source]
        return Link(self.links[link].cycles + arc.latency, now + arc.distance, arc.reader, link)

    cdef inline int offer(self, Link link) except -1:
        cdef int32_t rival = self.longest[link.word]
        if rival < self.fresh or self.links[rival].cycles <= link.cycles:
            self.longest[link.word] = append(
                &self.links, &self.link_count, &self.link_room, &link, sizeof(link)
            )
        return 0

    cdef inline int put_off(self, Link link) except -1:
        return append(&self.later, &self.later_count, &self.later_room, &link, sizeof(link))

    cdef list words(self, int32_t link):
        words = []
        while link != NONE:
            words.append(self.links[link].word)
            link = self.links[link].before
        words.reverse()
        return words

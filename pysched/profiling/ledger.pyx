"""Issuing what a run executes, and laying each cycle at an instruction's door; see ledger.pxd."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy, memset

from pysched.base.registers cimport NONE
from pysched.timing.blame cimport (
    PACKED_WORDS, Observation, normalise, observe, pack, start_blame, unpack,
)
from pysched.timing.step cimport BLOCK_WAIT, NO_WAIT, await_fetch, block_issue


cdef enum:
    BUCKET_BITS = 15
    TABLES = 2 * 8 << BUCKET_BITS  # bytes
    MOST_TAKEN = 8 * (PACKED_WORDS + LONGEST_STRETCH + 16)  # bytes, to learn one stretch
    LEAST_REUSE = 8                # times that a stretch must be met to repay learning it
    REST = 64                      # if they were not: stretches to go without, for each one learnt


cdef class Ledger:
    def __init__(self, Target target, size_t memory, int64_t patience):
        """After `patience` stretches, it remembers as many as fit in `memory` bytes."""
        self.target, self.arena, self.patience = target, Arena(), patience
        self.size = TABLES + max(memory, <size_t>(2 * MOST_TAKEN))
        self.memory = <char *>malloc(self.size)
        if self.memory == NULL:
            raise MemoryError
        self.stretches, self.used = <TimedStretch **>self.memory, TABLES
        self.states = <PipelineState **>self.memory + (1 << BUCKET_BITS)
        self.lateness = -min([0] + [each.cycles for each in target.model.advances.values()])
        start_blame(target, &self.blame)

    def __dealloc__(self):
        free(self.sites)
        free(self.memory)

    cdef void end_stretch(self) noexcept nogil:
        cdef int32_t length = self.length
        self.length = 0
        if self.state == NULL:
            self.cycles += book(self, self.entries, length, 1)
            self.patience -= 1
            if self.patience <= 0:
                memset(self.memory, 0, TABLES)
                self.state = state_now(self)
            return
        cdef TimedStretch **bucket = &self.stretches[
            bucket_of(<size_t>self.state, self.entries, length)
        ]
        cdef TimedStretch *stretch = bucket[0]
        while stretch and not (
            stretch.start == self.state and stretch.length == length
            and memcmp(stretch + 1, self.entries, 8 * length) == 0
        ):
            stretch = stretch.rival
        self.met += 1
        if stretch:
            stretch.repeats += 1
        else:
            stretch = learn(self, bucket, length)
        self.cycles += stretch.cycles
        self.state = stretch.end
        if self.used + MOST_TAKEN > self.size:
            forget_stretches(self)

    cdef void close(self) noexcept nogil:
        """Bring the counts and events of all sites up to date."""
        self.end_stretch()
        if self.state:
            book_repeats(self)

    cdef void note(
        self, Site *site, EventKind kind, int cause, int subject, int culprit, int64_t cycles,
        int64_t times,
    ) noexcept nogil:
        cdef Event *event = site.events
        while event and not (
            event.culprit == culprit and event.subject == subject
            and event.cause == cause and event.kind == kind
        ):
            event = event.next
        if event == NULL:
            event = new_event(self)
            if event == NULL:
                return
            event[0] = Event(kind, cause, subject, culprit, 0, 0, site.events)
            site.events = event
        event.cycles += cycles * times
        event.times += times


cdef Event *new_event(Ledger self) noexcept with gil:
    try:
        return <Event *>self.arena.take(sizeof(Event))
    except MemoryError:
        self.is_out_of_memory = True
    return NULL


# Timing entries.

cdef int64_t book(Ledger self, const uint64_t *entries, int length, int64_t times) noexcept nogil:
    """Step the pipeline through them once, count that `times` over, and return its cycles."""
    cdef int64_t start = self.blame.pipeline.cycle
    cdef int index, kind, amount
    cdef Site *site
    for index in range(length):
        site = self.sites[entries[index] >> 32]
        kind, amount = entries[index] & 7, <uint32_t>entries[index] >> 3
        if kind == ISSUE:
            site.instruction.timing = amount
            issue(self, site, times)
            continue
        if kind == FETCH_MISS or kind == SLOW_FETCH:
            amount += await_fetch(&self.blame.pipeline, amount)
        else:
            block_issue(&self.blame.pipeline, amount, BLOCK_WAIT)
        charge(self, site, PENALTY, NO_WAIT, kind, amount, times)
    self.loaded = NULL
    return self.blame.pipeline.cycle - start


cdef inline void issue(Ledger self, Site *site, int64_t times) noexcept nogil:
    cdef Observation issued
    observe(self.target, &self.blame, &site.instruction, site.index, &issued)
    site.count += times
    site.cycles += (issued.elapsed - self.charged) * times
    if issued.stall > self.charged:
        self.note(
            site, STALL, issued.cause, issued.subject, issued.culprit, issued.stall - self.charged,
            times,
        )
    self.charged = 0
    cdef int blocks = self.target.costs.timings[site.instruction.timing].blocks
    if blocks:
        charge(self, site, STALL, BLOCK_WAIT, NONE, blocks, times)
    if issued.hazard != NONE:
        self.note(site, HAZARD, NO_WAIT, issued.hazard, issued.hazard_culprit, 0, times)


cdef inline void charge(
    Ledger self, Site *site, EventKind kind, int cause, int subject, int cycles, int64_t times
) noexcept nogil:
    """Lay cycles for which the pipeline is blocked on their cause, not on what comes next."""
    self.note(site, kind, cause, subject, site.index, cycles, times)
    self.charged += cycles
    site.cycles += cycles * times


# Remembering stretches.

cdef TimedStretch *learn(Ledger self, TimedStretch **bucket, int32_t length) noexcept nogil:
    cdef TimedStretch *stretch = <TimedStretch *>(self.memory + self.used)
    self.used += sizeof(TimedStretch) + 8 * length
    memcpy(stretch + 1, self.entries, 8 * length)
    load(self, self.state)
    cdef int64_t cycles = book(self, self.entries, length, 1)
    stretch[0] = TimedStretch(bucket[0], self.state, state_now(self), 0, length, cycles)
    bucket[0] = stretch
    self.learnt += 1
    return stretch


cdef void book_repeats(Ledger self) noexcept nogil:
    cdef TimedStretch *stretch
    cdef int index
    for index in range(1 << BUCKET_BITS):
        stretch = self.stretches[index]
        while stretch:
            if stretch.repeats:
                load(self, stretch.start)
                book(self, <const uint64_t *>(stretch + 1), stretch.length, stretch.repeats)
            stretch.repeats, stretch = 0, stretch.rival


cdef void forget_stretches(Ledger self) noexcept nogil:
    book_repeats(self)
    load(self, self.state)
    self.patience = 0 if self.met >= LEAST_REUSE * self.learnt else REST * self.learnt
    self.state, self.used, self.met, self.learnt = NULL, TABLES, 0, 0


cdef const PipelineState *state_now(Ledger self) noexcept nogil:
    """Return the one copy of the state that the pipeline is in."""
    cdef PipelineState *fresh = <PipelineState *>(self.memory + self.used)
    normalise(self.target, &self.blame, self.lateness)
    fresh.length, fresh.charged = pack(&self.blame, <uint64_t *>(fresh + 1)), self.charged
    cdef PipelineState **bucket = &self.states[
        bucket_of(fresh.charged, <const uint64_t *>(fresh + 1), fresh.length)
    ]
    cdef PipelineState *state = bucket[0]
    while state and not (
        state.length == fresh.length and state.charged == fresh.charged
        and memcmp(state + 1, fresh + 1, 8 * fresh.length) == 0
    ):
        state = state.rival
    if state == NULL:
        fresh.rival = bucket[0]
        state = bucket[0] = fresh
        self.used += sizeof(PipelineState) + 8 * fresh.length
    self.loaded = state
    return state


cdef inline void load(Ledger self, const PipelineState *state) noexcept nogil:
    if self.loaded != state:
        unpack(<const uint64_t *>(state + 1), state.length, &self.blame)
        self.loaded, self.charged = state, state.charged


cdef inline size_t bucket_of(uint64_t hashed, const uint64_t *words, int count) noexcept nogil:
    cdef int index
    for index in range(count):
        hashed = (hashed << 7 | hashed >> 57) + words[index]
    return (hashed ^ hashed >> 29) * 0x9E3779B97F4A7C15ULL >> (64 - BUCKET_BITS)

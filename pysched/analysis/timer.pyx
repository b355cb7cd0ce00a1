"""Issuing runs of words, for a timeline: when each goes, what it needs, and what held it up."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.analysis.words cimport Words
from pysched.program.program cimport IS_NOP, Instruction
from pysched.tables.registers cimport NONE, RegisterSet, is_empty, pop_unit
from pysched.tables.storage cimport decoded
from pysched.tables.target cimport CALLS, LOADS, MAX_OPERANDS, STORES, Row, Target
from pysched.timing.blame cimport Issued, Blame, find_hazard, observe, start_blame
from pysched.timing.step cimport NO_WAIT, forget, issue_nops, nops_needed

from pysched.analysis.causes import describe_stall
from pysched.analysis.results import BrokenHazard, Dependence, Stall, Step


@cython.final
cdef class Timer:
    """Times the words of one region, which `path` lists. A step is an index into `path`.

    A loop goes round several times, and a tag is `round * len(path) + step`. On a `straight`
    line, calls are not followed and nops close each hazard.
    """

    cdef Words words
    cdef Target target
    cdef list path
    cdef bint straight
    cdef Blame blame
    cdef dict stores       # the tag of the last store to each address
    cdef dict sums         # by tag: the pointer that an addition of a constant gave
    cdef int until_callee  # words, counting down from a call; 0 if there was none
    cdef public int64_t clock
    cdef public int calls

    def __init__(self, Words words, list path, bint straight=False):
        self.words, self.path, self.straight = words, path, straight
        self.target, self.stores, self.sums = words.program.target, {}, {}
        start_blame(self.target, &self.blame)

    def fork(self):
        """Return a timer that goes on from here, down one side of a branch."""
        cdef Timer other = Timer(self.words, self.path, self.straight)
        other.blame, other.stores, other.sums = self.blame, dict(self.stores), self.sums
        return other

    def run(self, int first, int end, int32_t round=0, bint describe=True):
        """Issue the steps from `first` up to `end`, and return them if asked to `describe`."""
        cdef const Instruction *word
        cdef Issued issued
        cdef int32_t tag, start = round * len(self.path)
        cdef int64_t previous
        steps = []
        for tag in range(start + first, start + end):
            word = self.word_of(tag)
            dependences = self.dependences(word, start) if describe else None
            self.track_addresses(word, tag)
            previous = self.blame.pipeline.cycle
            padding = self.close_hazard(word, previous) if self.straight else None
            observe(self.target, &self.blame, word, tag, &issued)
            if describe:
                steps.append(Step(
                    *self.words.places[self.path[tag - start]],
                    self.clock - 1 + issued.cycle - previous, self.latency(word),
                    bool(word.flags & IS_NOP), dependences=dependences,
                    stall=self.stall(&issued, padding), hazard=self.hazard(&issued),
                ))
            self.clock += self.blame.pipeline.cycle - previous
            if not self.straight:
                self.follow_calls(word)
        return steps

    cdef const Instruction *word_of(self, int32_t tag) except NULL:
        return &self.words.words[<int32_t>self.path[self.step_of(tag)]]

    cdef object step_of(self, int32_t tag):
        return None if tag == NONE else tag % len(self.path)

    cdef int latency(self, const Instruction *word) noexcept:
        return self.target.costs.timings[word.timing].latency

    cdef void follow_calls(self, const Instruction *word) noexcept:
        """By the time that a callee returns, all results are taken to be ready."""
        if word.flags & CALLS:
            self.until_callee = self.target.delay_slots + 1
        if self.until_callee == 1:
            forget(self.target, &self.blame.pipeline)
            self.forget_writers(self.target.abi.clobbered)
            self.stores.clear()
            self.calls += 1
        self.until_callee = max(self.until_callee - 1, 0)

    cdef void forget_writers(self, RegisterSet units) noexcept:
        while not is_empty(units):
            self.blame.writer[pop_unit(&units)] = NONE

    cdef object close_hazard(self, const Instruction *word, int64_t previous):
        cdef Issued met
        cdef int nops = nops_needed(self.target, &self.blame.pipeline, word)
        if not nops:
            return None
        find_hazard(self.target, &self.blame, word, &met)
        issue_nops(self.target, &self.blame.pipeline, nops)
        name = "hazard" if met.hazard == NONE else self.target.model.hazards[met.hazard].name
        cycles = self.blame.pipeline.cycle - previous
        return Stall(cycles, "hazard", name, f"{name} nops", self.step_of(met.hazard_culprit))

    cdef object stall(self, const Issued *issued, padding):
        if issued.cause == NO_WAIT:
            return padding
        row = None if issued.culprit == NONE else self.word_of(issued.culprit).row
        return Stall(
            issued.stall + (padding.cycles if padding else 0),
            *describe_stall(self.target, issued.cause, issued.subject, row),
            self.step_of(issued.culprit),
        )

    cdef object hazard(self, const Issued *issued):
        if issued.hazard == NONE:
            return None
        name = self.target.model.hazards[issued.hazard].name
        return BrokenHazard(name, self.step_of(issued.hazard_culprit))

    cdef list dependences(self, const Instruction *word, int32_t start):
        cdef RegisterSet uses = word.uses
        cdef const Instruction *producer
        cdef int32_t tag, unit
        found = []
        while not is_empty(uses):
            unit = pop_unit(&uses)
            tag = self.blame.writer[unit]
            if tag != NONE:
                producer = self.word_of(tag)
                latency = max(self.latency(producer) - self.advance(word, unit, producer), 0)
                name = self.target.catalog.unit_names[unit]
                found.append(Dependence(self.step_of(tag), name, latency, tag < start))
        address = self.address_of(word) if word.flags & LOADS else None
        tag = NONE if address is None else self.stores.get(address, NONE)
        if tag != NONE and tag >= start - len(self.path):  # no further back than one iteration
            latency = self.latency(self.word_of(tag))
            found.append(Dependence(self.step_of(tag), "memory", latency, tag < start))
        return found

    cdef int advance(self, const Instruction *word, int unit, const Instruction *producer) noexcept:
        """Return how many cycles late `word` reads `unit`, at the first of its reads."""
        cdef const Row *row = &self.target.rows[word.row]
        cdef int write = self.target.rows[producer.row].write
        if not self.target.costs.has_advances:
            return 0
        return min([
            self.target.costs.advances[row.read[position] * self.target.costs.write_count + write]
            for position in range(MAX_OPERANDS)
            if row.inputs >> position & 1 and word.operand[position] == unit
        ], default=0)

    cdef object address_of(self, const Instruction *word):
        """Return something that is equal for two accesses only if their addresses are."""
        cdef const Row *row = &self.target.rows[word.row]
        if row.base == NONE or row.offset == NONE or not row.access_is_exact:
            return None
        origin, distance = self.pointer_in(word.operand[row.base])
        if word.reference == NONE:
            return origin, distance + word.operand[row.offset]
        return origin, distance, decoded(self.words.program.references[word.reference].text)

    cdef tuple pointer_in(self, int unit):
        """Return a register's value, as an earlier value and the distance from that."""
        cdef int32_t tag = self.blame.writer[unit]
        return self.sums.get(tag) or ((unit, tag), 0)

    cdef int track_addresses(self, const Instruction *word, int32_t tag) except -1:
        cdef const Row *row = &self.target.rows[word.row]
        if word.flags & STORES:
            self.stores[self.address_of(word)] = tag
        elif row.addend != NONE and word.reference == NONE:
            origin, distance = self.pointer_in(word.operand[row.augend])
            self.sums[tag] = origin, distance + word.operand[row.addend]
        return 0

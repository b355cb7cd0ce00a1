"""Issuing a path's words for a timeline: when each goes, and what held it up."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from pysched.base.registers cimport NONE
from pysched.program.program cimport IS_NOP, Instruction
from pysched.tables.target cimport Target
from pysched.timing.blame cimport Blame, Observation, close_hazard, observe, start_blame
from pysched.timing.path cimport Path, callee_runs_after
from pysched.timing.step cimport NO_WAIT, forget

from pysched.analysis.causes import describe_stall
from pysched.analysis.results import BrokenHazard, Stall, Step


@cython.final
cdef class Timeline:
    """On a path that `repeats`, nops close each hazard, as in `Path.steady_cycles`."""

    cdef Path path
    cdef Target target
    cdef list lines
    cdef bint repeats
    cdef Blame blame
    cdef public int64_t clock
    cdef public int calls

    def __init__(self, Path path, list lines, bint repeats):
        self.path, self.target, self.lines, self.repeats = path, path.target, lines, repeats
        start_blame(self.target, &self.blame)

    def copy(self):
        """Return a timeline that goes on from here, down one side of a branch."""
        cdef Timeline other = Timeline(self.path, self.lines, self.repeats)
        other.blame = self.blame
        return other

    def run(self, int32_t first, int32_t end, bint describe=True):
        """Issue the words from `first` up to `end`, and return them if asked to `describe`."""
        cdef const Instruction *word
        cdef Observation seen, closed
        cdef int32_t index
        cdef int64_t previous
        steps = []
        for index in range(first, end):
            word, previous, padding = &self.path.words[index], self.blame.pipeline.cycle, None
            if self.repeats and close_hazard(self.target, &self.blame, word, &closed):
                padding = self.padding(&closed, self.blame.pipeline.cycle - previous)
            observe(self.target, &self.blame, word, index, &seen)
            if describe:
                steps.append(Step(
                    *self.lines[index], self.clock - 1 + seen.cycle - previous,
                    self.target.costs.timings[word.timing].latency, bool(word.flags & IS_NOP),
                    stall=self.stall(&seen, padding),
                    hazard=self.hazard(&closed if padding and self.path.follows_calls else &seen),
                ))
            self.clock += self.blame.pipeline.cycle - previous
            if callee_runs_after(self.path, index):
                forget(self.target, &self.blame.pipeline)
                self.calls += 1
        return steps

    cdef object padding(self, const Observation *closed, int64_t cycles):
        name = "hazard" if closed.hazard == NONE else self.target.model.hazards[closed.hazard].name
        return Stall(cycles, "hazard", name, f"{name} nops", step_of(closed.hazard_culprit))

    cdef object stall(self, const Observation *seen, padding):
        if seen.cause == NO_WAIT:
            return padding
        row = None if seen.culprit == NONE else self.path.words[seen.culprit].row
        return Stall(
            seen.stall + (padding.cycles if padding else 0),
            *describe_stall(self.target, seen.cause, seen.subject, row), step_of(seen.culprit),
        )

    cdef object hazard(self, const Observation *seen):
        if seen.hazard == NONE:
            return None
        name = self.target.model.hazards[seen.hazard].name
        return BrokenHazard(name, step_of(seen.hazard_culprit))


cdef object step_of(int32_t tag):
    return None if tag == NONE else tag

"""The control-flow graph of one file, word by word, for the questions that need no values."""

cimport cython
from libc.stdlib cimport free

from pysched.base.registers cimport has, overlap
from pysched.base.storage cimport reserve
from pysched.verifier.words cimport goes_on, is_call, is_indirect


@cython.final
cdef class ControlFlow:
    """Edges stay inside functions, and pass over calls. Each delay slot follows its jump."""

    def __init__(self, Version code, dict functions, int return_address):
        cdef Word word, last, label
        cdef list words, taken
        cdef int32_t serial
        cdef bint may_return
        self.code, self.calls, self.callers, self.returns, self.tail_calls = code, {}, {}, {}, {}
        self.ends = <WordEnds *>code.terms.arena.take(len(code.words) * sizeof(WordEnds))
        for serial in range(len(code.words)):
            self.ends[serial] = WordEnds(NONE, NONE, False)
        for head, words in functions.items():
            taken = None
            for word in words:
                if word.in_slot and not word.is_entered:
                    continue
                last = code.last_slot(word)
                for serial in range(word.serial, last.serial):
                    connect(self, code.words[serial], code.words[serial + 1], False)
                may_return = has(&word.read, return_address)
                if is_call(word):
                    self.calls[last], self.ends[last.serial].ends_call = word, True
                elif word.is_jump and word.destination is None and not may_return:
                    self.tail_calls[last] = None
                if last.next is not None and goes_on(word):
                    connect(self, last, last.next, False)
                if word.destination is not None:
                    connect(self, last, word.destination, False)
                elif is_indirect(word) and not is_call(word) and may_return:
                    self.returns.setdefault(head, []).append(last)
                elif is_indirect(word) and not is_call(word):
                    if taken is None:
                        taken = [label for label in words[1:] if code.has_visible_label(label)]
                    for label in taken:
                        connect(self, last, label, True)

    def __dealloc__(self):
        free(self.edges)

    cdef list predecessors(self, Word word):
        cdef int32_t edge = self.ends[word.serial].first_in
        found = []
        while edge != NONE:
            found.append(self.code.words[self.edges[edge].source])
            edge = self.edges[edge].next_in
        return found

    cdef bint is_doubtful(self, const WordEdge *edge) noexcept:
        """A table may be another jump's, and a call that leads to a join may never return."""
        return edge.is_in_table or (
            self.ends[edge.source].ends_call and not has_one_way_in(self, edge.goal)
        )

    cdef bint is_table_edge(self, Word word, Word successor) noexcept:
        cdef int32_t edge = self.ends[successor.serial].first_in
        while edge != NONE and not (
            self.edges[edge].is_in_table and self.edges[edge].source == word.serial
        ):
            edge = self.edges[edge].next_in
        return edge != NONE

    cdef list after(self, words, RegisterSet held, stops=None):
        """Return all that may run after `words`, up to and with a write to `held` or a stop."""
        cdef list found = [], pending = list(words)
        cdef Word word, later
        cdef int32_t edge
        self.code.visits += 1
        for word in pending:
            edge = self.ends[word.serial].first_out
            while edge != NONE:
                later, edge = self.code.words[self.edges[edge].goal], self.edges[edge].next_out
                if later.visit != self.code.visits:
                    later.visit = self.code.visits
                    found.append(later)
                    if not overlap(later.written, held) and (stops is None or later not in stops):
                        pending.append(later)
        return found

    cdef bint may_be_written(self, words, RegisterSet units) except -1:
        """Whether a write to `units` may run before one of `words`."""
        cdef list pending = list(words)
        cdef Word word, earlier
        cdef int32_t edge
        self.code.visits += 1
        for word in pending:
            edge = self.ends[word.serial].first_in
            while edge != NONE:
                earlier, edge = self.code.words[self.edges[edge].source], self.edges[edge].next_in
                if overlap(earlier.written, units):
                    return True
                if earlier.visit != self.code.visits:
                    earlier.visit = self.code.visits
                    pending.append(earlier)
        return False


cdef int connect(ControlFlow flow, Word word, Word successor, bint is_in_table) except -1:
    cdef WordEnds *source = &flow.ends[word.serial]
    cdef WordEnds *goal = &flow.ends[successor.serial]
    if successor.routine is not None:
        flow.callers.setdefault(successor, []).append(word)
        if not source.ends_call:
            flow.tail_calls[word] = successor
        return 0
    reserve(&flow.edges, &flow.edge_room, flow.edge_count + 1, sizeof(WordEdge))
    flow.edges[flow.edge_count] = WordEdge(
        word.serial, successor.serial, source.first_out, goal.first_in, is_in_table
    )
    source.first_out = goal.first_in = flow.edge_count
    flow.edge_count += 1
    return 0

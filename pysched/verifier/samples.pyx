"""Numbers for terms along one path. They guide the proof and confirm differences."""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport free

from pysched.base.storage cimport reserve
from pysched.tables.target cimport EQ, NUMBER, SELECT, Operator, apply, sign_extend
from pysched.verifier cimport terms as k
from pysched.verifier.memory cimport ORDERED
from pysched.verifier.routines cimport NEW, OLD
from pysched.verifier.terms cimport (
    Symbolic, addend_of, is_comparison, is_leaf, is_movable, is_operator,
)
from pysched.verifier.trace cimport Trace, call_of


@cython.final
cdef class Inputs:
    def __dealloc__(self):
        free(self.pending)
        free(self.operands)


@cython.final
@cython.trashcan(True)
cdef class Sample:
    """The state at the start of `point`, reached through `previous` from made-up inputs.

    Inputs are drawn from `pool` about half of the time. A history is a number too: a count of
    ordered events, plus a sum over the effects that may change places.
    """

    def __init__(self, CutPoint point not None, Sample previous, int seed=0, pool=()):
        if previous is not None:
            follow(self, point, previous)
            return
        self.point, self.inputs = point, Inputs()
        self.inputs.terms, self.inputs.seed = point.context.terms, seed
        self.inputs.values = KeyTable()
        self.inputs.pool = [self.inputs.terms.number(each).detail for each in pool]

    def along(self, points):
        cdef Sample sample = self
        for point in points:
            sample = next_sample(point, sample)
        return sample

    def value(self, int side, Symbolic term not None):
        return self.value_of(side, term.term)

    cdef int64_t value_of(self, int side, TermRef term) except? -1:
        """Terms are as deep as paths are long, so this keeps its own stack."""
        cdef Inputs inputs = self.inputs
        cdef Sample sample, source
        cdef TermRef top, only
        cdef const TermRef *args
        cdef int32_t depth = 1, was, count, index
        cdef int64_t value = 0
        reserve(&inputs.pending, &inputs.pending_room, 1, sizeof(Wanted))
        inputs.pending[0] = Wanted(<void *>self, term)
        if find(self, side, term, &value):
            return value
        while depth:
            sample, top = <Sample>inputs.pending[depth - 1].sample, inputs.pending[depth - 1].term
            source, args, count = sample, top.args, 1 if top.kind == k.ACCESS else top.count
            if is_leaf(top) and sample.previous is not None:
                only = (<Trace>sample.traces[side]).substitute(top)
                source, args, count = sample.previous, &only, 1
            elif top.kind == k.CALL:
                args, count = &call_of(top).histories[ORDERED], 1
            reserve(&inputs.pending, &inputs.pending_room, depth + count, sizeof(Wanted))
            reserve(&inputs.operands, &inputs.operand_room, count + 1, sizeof(int64_t))
            was = depth
            for index in range(count):
                if not find(source, side, args[index], &inputs.operands[index]):
                    inputs.pending[depth] = Wanted(<void *>source, args[index])
                    depth += 1
            if depth == was:
                value = inputs.operands[0] if source is not sample else combined(sample, top, count)
                inputs.values.put(top, NULL, key_of(sample, side, top))[0] = value
                depth -= 1
        return value


cdef Sample follow(Sample sample, CutPoint point, Sample previous):
    sample.point, sample.previous, sample.traces = point, previous, previous.point.traces
    sample.inputs = previous.inputs
    sample.inputs.count += 1
    sample.number = sample.inputs.count
    return sample


cdef Sample next_sample(CutPoint point, Sample previous):
    return follow(Sample.__new__(Sample), point, previous)


cdef inline int64_t key_of(Sample sample, int side, TermRef term) noexcept:
    return 2 * sample.number + side if term.flags else -1


cdef inline bint find(Sample sample, int side, TermRef term, int64_t *value) noexcept:
    if term.kind == NUMBER:
        value[0] = term.code
        return True
    cdef const int64_t *found = sample.inputs.values.find(term, NULL, key_of(sample, side, term))
    if found != NULL:
        value[0] = found[0]
    return found != NULL


cdef int64_t combined(Sample sample, TermRef term, int count) except? -1:
    cdef int64_t *inputs = sample.inputs.operands
    cdef int kind = term.kind, bits = sample.inputs.terms.bits
    if kind == k.LOW:  # it carries the whole offset, wherever the two halves are put together
        return inputs[0]
    if kind == k.PART:
        return sign_extend(stirred(k.PART, inputs[0] - addend_of(term.args[0])), bits)
    if is_operator(kind):
        return apply(<Operator>kind, inputs[0], inputs[1], bits)
    if kind == k.OFFSET:
        return sign_extend(inputs[0] + term.code, bits)
    if kind == SELECT:
        return inputs[1] if inputs[0] else inputs[2]
    if kind == k.ACCESS or kind == k.CALL:
        return inputs[0] + 1
    if kind == k.EARLIER:
        return inputs[0] - 1
    if kind == k.HISTORY:
        return 0
    if is_movable(term):
        return inputs[0] + <int64_t>(arbitrary(sample, term, inputs + 1, 1) << 32)
    if kind == k.READ:  # which of the stores before it are in sight depends on where it is
        inputs[0] = events_in(inputs[0])
    elif kind == k.OPERANDS and inputs[0] > inputs[1]:
        inputs[0], inputs[1] = inputs[1], inputs[0]
    elif kind == k.MERGE:
        inputs[term.code % k.MERGED_PLACES] = 0
    cdef uint64_t number = arbitrary(sample, term, inputs, count)
    cdef list pool = sample.inputs.pool
    if pool and number & 64 and kind in (k.REGISTER, k.RESULT, k.LOADED, k.FETCH, k.READ):
        return pool[(number >> 8) % <uint64_t>len(pool)]
    return sign_extend(number, bits)


cdef uint64_t arbitrary(Sample sample, TermRef term, const int64_t *inputs, int count) noexcept:
    cdef int index, kind = k.REGISTER if term.kind == k.ENTRY else term.kind
    cdef uint64_t mixed = stirred(sample.inputs.seed, kind)
    mixed = stirred(mixed, 0 if term.kind == k.JUNK else term.code)
    for index in range(count):
        mixed = stirred(mixed, inputs[index])
    return mixed


cdef inline uint64_t stirred(uint64_t mixed, uint64_t more) noexcept:
    mixed = (mixed + 0x632BE59BD9B4E019ULL) * 0x9E3779B97F4A7C15ULL
    mixed = ((mixed ^ mixed >> 29) + more) * 0xBF58476D1CE4E5B9ULL
    return mixed ^ mixed >> 32


@cython.final
cdef class Samples:
    """One Sample for each point, on a shortest path to it, and others on demand."""

    def __init__(self, int seed=0):
        self.seed, self.shortest, self.longer = seed, {}, {}

    cpdef Sample nearest(self, CutPoint point):
        cdef Sample sample
        cdef list path = []
        while (sample := self.shortest.get(point)) is None and point.parent is not None:
            path.append(point)
            point = point.parent
        if sample is None:
            sample = self.shortest[point] = Sample(point, None, self.seed)
        for point in reversed(path):
            sample = self.shortest[point] = next_sample(point, sample)
        return sample

    cpdef Sample wander(self, CutPoint point, int seed):
        """Return a sample on some longer path, which may go round loops."""
        cdef CutPoint each
        cdef int64_t state = seed
        key, path = (point, seed), []
        if key not in self.longer:
            while point.predecessors and len(path) < 4 + 6 * seed:
                path.append(point)
                state = state * 1103515245 + 12345 & 0x7FFFFFFF
                choices = [each for each in point.predecessors if each.predecessors]
                choices = choices or point.predecessors
                point = choices[(state >> 16) % len(choices)]
            self.longer[key] = self.nearest(point).along(reversed(path))
        return self.longer[key]


cpdef list path_to(CutPoint point):
    """Return a shortest path from the root to `point`."""
    path = [point]
    while (point := point.parent) is not None:
        path.append(point)
    return path[::-1]


cdef bint test_alike(Sample one, TermRef before, Sample other, TermRef after) except -1:
    """Whether two conditions, BEFORE's and AFTER's, make the same test of the same numbers."""
    cdef int swap
    while before.kind == k.REGISTER and one.previous is not None:
        one, before = one.previous, (<Trace>one.traces[OLD]).substitute(before)
    while after.kind == k.REGISTER and other.previous is not None:
        other, after = other.previous, (<Trace>other.traces[NEW]).substitute(after)
    if not (is_comparison(before) and is_comparison(after)):
        return one.value_of(OLD, before) == other.value_of(NEW, after)
    cdef bint has_number = before.args[1].kind == NUMBER and before.args[1] == after.args[1]
    for swap in range((1 + (before.kind == EQ and not has_number)) * (before.kind == after.kind)):
        if test_alike(one, before.args[0], other, after.args[swap]):
            if test_alike(one, before.args[1], other, after.args[1 - swap]):
                return True
    return False

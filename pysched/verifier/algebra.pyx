"""Equalities between sums, for code in which constant additions have been merged or moved."""

from pysched.tables.target cimport ADD, MUL, NUMBER, SEXT, SLL, SUB, Operator, apply, sign_extend
from pysched.verifier.memory cimport Extent
from pysched.verifier.routines cimport NEW, OLD
from pysched.verifier.samples cimport Sample
from pysched.verifier.terms cimport Terms, addend_of, base_of, is_leaf


cdef enum:
    PATHS = 3  # on which a constant distance must be seen before it is believed
    MOST_ATOMS = 16
    DEEPEST_SUM = 16

cdef struct Summands:
    int count
    int64_t constant
    TermRef atoms[MOST_ATOMS]
    int64_t factors[MOST_ATOMS]


cdef Equalities simplified(Samples samples, CutPoint point, TermRef before, TermRef after) except *:
    """Return equalities that together imply this one.

    The equality itself is returned if it is best left until more is known of its leaves.
    """
    cdef Terms terms = point.context.terms
    cdef TermRef base = base_of(terms, after)
    cdef Equalities found
    found.count = 0
    if before.kind == SEXT:
        if after.kind == SEXT and before.args[1] == after.args[1]:
            compare_low_bits(&found, point, before, after)
    elif before.kind in (ADD, SUB, MUL) and after.kind == NUMBER:
        cancel(&found, point, before, after.code)
    elif before.kind in (ADD, SUB) and base.kind == before.kind:
        share_out(&found, samples, point, before, base, addend_of(after))
    return found


cdef inline void require(Equalities *found, TermRef before, TermRef after) noexcept:
    found.before[found.count], found.after[found.count] = before, after
    found.count += 1


cdef int share_out(
    Equalities *found, Samples samples, CutPoint point, TermRef before, TermRef after,
    int64_t offset,
) except -1:
    """Share `offset` out between the operands, as the samples suggest."""
    cdef Terms terms = point.context.terms
    cdef int64_t distance, rest
    cdef int swap
    for swap in range(2 if before.kind == ADD else 1):
        if find_distance(samples, point, before.args[0], after.args[swap], &distance):
            rest = offset - distance if before.kind == ADD else distance - offset
            require(found, before.args[0], terms.shifted(after.args[swap], distance))
            require(found, before.args[1], terms.shifted(after.args[1 - swap], rest))
            break
    return 0


cdef bint find_distance(
    Samples samples, CutPoint point, TermRef before, TermRef after, int64_t *distance
) except -1:
    cdef Sample sample
    cdef int64_t value, gap
    cdef int seed
    for seed in range(PATHS):
        sample = samples.wander(point, seed) if seed else samples.nearest(point)
        value = sample.value_of(OLD, before)
        gap = sign_extend(value - sample.value_of(NEW, after), point.context.terms.bits)
        if (seed and gap != distance[0]) or not is_step(gap):
            return False
        distance[0] = gap
        if not is_step(value):  # no coincidence, then
            break
    return True


cdef int compare_low_bits(
    Equalities *found, CutPoint point, TermRef before, TermRef after
) except -1:
    """Extensions inside another one of the same width make no difference to a sum."""
    cdef Terms terms = point.context.terms
    cdef TermRef width = before.args[1]
    cdef int64_t our_offset = 0, their_offset = 0
    before, after = peeled(terms, before, &our_offset), peeled(terms, after, &their_offset)
    cdef TermRef shifted = terms.shifted(after, their_offset - our_offset)
    if point.parent is not None and (is_leaf(before) or is_leaf(after)):
        require(found, terms.operated(SEXT, before, width), terms.operated(SEXT, shifted, width))
    elif before.kind != NUMBER:
        require(found, before, shifted)
    return 0


cdef TermRef peeled(Terms terms, TermRef extension, int64_t *offset) noexcept:
    cdef TermRef term = extension
    while term.kind == SEXT and term.args[1] == extension.args[1]:
        offset[0] += addend_of(term.args[0])
        term = base_of(terms, term.args[0])
    return term


cdef int cancel(Equalities *found, CutPoint point, TermRef term, int64_t wanted) except -1:
    """Cancel what can be cancelled in a sum that is to be a constant."""
    cdef Terms terms = point.context.terms
    cdef TermRef total = terms.no_bits
    cdef Summands summands
    cdef int index
    summands.count = summands.constant = 0
    if not gather(&summands, point, term, 1):
        return 0
    for index in range(summands.count):
        if sign_extend(summands.factors[index], terms.bits):
            term = terms.constant(summands.factors[index])
            total = terms.operated(ADD, total, terms.operated(MUL, summands.atoms[index], term))
    require(found, total, terms.constant(wanted - summands.constant))
    return 0


cdef bint gather(Summands *summands, CutPoint point, TermRef term, int64_t times) except -1:
    """Add a multiple of a term, and return whether there was room."""
    cdef Terms terms = point.context.terms
    cdef Extent extent = point.context.memory.extent(term, 1)
    cdef TermRef base = extent.symbol if extent.base == NULL else base_of(terms, term)
    summands.constant += times * (extent.start if extent.base == NULL else addend_of(term))
    if base.kind in (ADD, SUB) and base.depth < DEEPEST_SUM:
        return gather(summands, point, base.args[0], times) and gather(
            summands, point, base.args[1], times if base.kind == ADD else -times
        )
    if base.kind in (SLL, MUL) and base.args[1].kind == NUMBER and base.depth < 4 * DEEPEST_SUM:
        times *= apply(<Operator>base.kind, 1, base.args[1].code, terms.bits)
        return gather(summands, point, base.args[0], times)
    return base.kind == NUMBER or add_atom(summands, base, times)


cdef bint add_atom(Summands *summands, TermRef atom, int64_t times) noexcept:
    """They are kept in order, so that a sum that has gone round a loop is the same term."""
    cdef int index
    cdef TermRef other
    for index in range(summands.count):
        if summands.atoms[index] == atom:
            summands.factors[index] += times
            return True
    if summands.count == MOST_ATOMS:
        return False
    index = summands.count
    while index:
        other = summands.atoms[index - 1]
        if other.kind < atom.kind or (other.kind == atom.kind and other.code <= atom.code):
            break
        summands.atoms[index], summands.factors[index] = other, summands.factors[index - 1]
        index -= 1
    summands.atoms[index], summands.factors[index] = atom, times
    summands.count += 1
    return True

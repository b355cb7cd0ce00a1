"""Memory as histories of effects, and which effects in a history may change places.

A history is a chain of terms, each with the one before it as its first argument:

    ORDERED  `access` and `call`, in order; or, where memory is plain, `write` and `call`
    PRIVATE  `put`, for stores to the part of the frame that no pointer reaches
    STORED   the latest `access` that is no load, which is all that a restore must stay behind
    NOTED    `note`, for what must happen on the same paths but in any order
"""

cimport cython

from pysched.base.registers cimport is_empty, no_registers, overlap
from pysched.tables.target cimport ADD, AND, NUMBER, SEXT, SLL
from pysched.verifier.terms cimport (
    CELL, COUNTER, HISTORY, LOW, PART, PUT, READ, STACK, SYMBOL, WRITE, Symbolic, addend_of,
    base_of, slot_end, slot_start,
)
from pysched.verifier.words cimport Version


cdef int64_t LOW_REACH = 2048  # low halves that are further apart may have wrapped


cdef class Pointers(Valuation):
    cdef int bases_of(self, TermRef term, RegisterSet *bases) except -1:
        """Find the base pointers that `term` may be computed from."""
        bases[0] = any_base()
        return 0


@cython.final
cdef class Memory:
    """Answers questions about addresses under one memory model."""

    def __init__(self, Version code, Terms terms, str model):
        self.terms, self.literals = terms, code.literals
        self.is_ordered, self.is_noalias = model == "ordered", model == "noalias"

    def whole_address(self, Symbolic term not None):
        """Return the symbol and offset whose two halves `term` puts together, or None."""
        cdef Extent extent = self.extent(term.term, 1)
        return (self.terms.view(extent.symbol), extent.start) if extent.base == NULL else None

    cdef Extent extent(self, TermRef address, int size) noexcept:
        cdef int slack = 0, index
        cdef TermRef low, rest, symbol
        if address.kind == AND and address.args[1].kind == NUMBER and address.args[1].code == -size:
            address, slack = address.args[0], size - 1
        cdef TermRef base = base_of(self.terms, address)
        cdef int64_t start = addend_of(address)
        for index in range(2 if base.kind == ADD else 0):
            low, rest = base.args[index], base.args[1 - index]
            if low.kind == LOW:
                start += addend_of(low.args[0]) + addend_of(rest)
                symbol, rest = base_of(self.terms, low.args[0]), base_of(self.terms, rest)
                rest = NULL if is_upper_half(self.terms, rest, low, low.args[0]) else rest
                return Extent(rest, symbol, start - slack, start + size)
        return Extent(base, NULL, start - slack, start + size)

    cdef bint is_constant(self, Extent extent) except -1:
        return extent.base == NULL and extent.start == 0 and is_literal(self, extent.symbol)

    cdef bint commute(self, TermRef one, TermRef other, Pointers pointers) except -1:
        """Whether two movable effects of one history may change places."""
        if one.kind == PUT:
            return not slots_overlap(one.code, other.code)
        return one.kind != WRITE or are_apart(
            self, self.extent(one.args[1], one.code), self.extent(other.args[1], other.code),
            pointers,
        )

    cdef TermRef frame_view(self, TermRef history, int64_t slot) except NULL:
        """Return only the part of a frame's history that decides these bytes."""
        cdef int32_t count = 0
        while history.kind == PUT:
            if slots_overlap(history.code, slot):
                self.terms.push(history)
                count += 1
                if slot_start(history.code) <= slot_start(slot):
                    if slot_end(slot) <= slot_end(history.code):
                        return self.stacked(self.terms.no_value, count)
            history = history.args[0]
        if history.kind == HISTORY:
            history = self.terms.leaf(CELL, slot)
        return self.stacked(history, count)

    cdef TermRef plain_read(
        self, TermRef history, TermRef address, int size, Pointers pointers
    ) except NULL:
        """Return the value of a load from plain memory."""
        cdef Extent extent = self.extent(address, size)
        cdef int32_t count = 0
        while history.kind == WRITE:
            if not are_apart(self, extent, self.extent(history.args[1], history.code), pointers):
                self.terms.push(history)
                count += 1
            history = history.args[0]
        return self.terms.pair(READ, size, self.stacked(history, count), address)

    cdef TermRef stacked(self, TermRef history, int32_t count) except NULL:
        """Put the last `count` effects that were pushed, latest first, on top of `history`."""
        cdef TermRef effect
        cdef TermRef args[4]
        cdef int index
        for _ in range(count):
            self.terms.stacked_count -= 1
            effect, args[0] = self.terms.stacked[self.terms.stacked_count], history
            for index in range(1, effect.count):
                args[index] = effect.args[index]
            history = self.terms.made(effect.kind, effect.code, args, effect.count)
        return history


cdef bint is_upper_half(Terms terms, TermRef term, TermRef low, TermRef address) except -1:
    """Whether `term` is what one instruction makes of `address`, for `low` to complete.

    Without `low`, the lower half is one that has no anchor.
    """
    cdef bint is_relative = term.kind == ADD and COUNTER in (term.args[0].kind, term.args[1].kind)
    if is_relative:
        term = term.args[term.args[0].kind == COUNTER]
    if term.kind == SEXT and term.args[1].kind == NUMBER and term.args[1].code == 32:
        term = term.args[0]
    if term.kind != SLL or term.args[0].kind != PART or term.args[1].kind != NUMBER:
        return False
    cdef TermRef part = term.args[0]
    _, _, pair, is_upper = terms.subject_of(part)
    _, anchored, low_pair, _ = terms.subject_of(low) if low != NULL else (None, 0, (), False)
    if not is_upper or is_relative != bool(anchored) or pair != low_pair:
        return False
    cdef bint is_near = -LOW_REACH < addend_of(address) < LOW_REACH
    return part.args[0] == address or (part.args[0] == base_of(terms, address) and is_near)


cdef bint is_literal(Memory memory, TermRef symbol) except -1:
    return (
        symbol != NULL and symbol.kind == SYMBOL
        and memory.terms.subject_of(symbol) in memory.literals
    )


cdef bint are_apart(Memory memory, Extent one, Extent other, Pointers pointers) except -1:
    cdef int64_t reach, distance = other.start - one.start
    cdef RegisterSet ours, theirs
    if one.base == other.base and one.symbol == other.symbol:
        reach = LOW_REACH if one.base != NULL and one.symbol != NULL else 1 << 30
        return -reach < distance < reach and (
            distance >= one.end - one.start or -distance >= other.end - other.start
        )
    if one.symbol != NULL and one.symbol == other.symbol:
        return False
    if memory.is_noalias:
        find_bases(one, pointers, &ours)
        find_bases(other, pointers, &theirs)
        if not overlap(ours, theirs):
            return True
    return is_outside(memory, one, other) or is_outside(memory, other, one)


cdef bint is_outside(Memory memory, Extent frame, Extent named) except -1:
    """Whether one is in the frame, and the other at a symbol or in a literal table."""
    if frame.base == NULL or frame.base.kind != STACK:
        return False
    return named.base == NULL or (
        named.base.kind == ADD and is_literal(memory, named.symbol) and (
            is_upper_half(memory.terms, named.base.args[0], NULL, named.symbol)
            or is_upper_half(memory.terms, named.base.args[1], NULL, named.symbol)
        )
    )


cdef int find_bases(Extent extent, Pointers pointers, RegisterSet *bases) except -1:
    bases[0] = no_registers()
    if extent.base != NULL:
        pointers.bases_of(extent.base, bases)
    if extent.symbol != NULL or is_empty(bases[0]) or is_large(extent.start):
        bases[0] = any_base()
    return 0


cdef inline bint slots_overlap(int64_t one, int64_t other) noexcept:
    return slot_start(one) < slot_end(other) and slot_start(other) < slot_end(one)

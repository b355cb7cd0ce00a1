"""Symbolic values. Equal terms are one object, so their addresses compare them.

A term's leaves stand for the state at the start of a trace of code: a `register`, the `history`
of one kind of effect, or a `cell` of the stack frame. Constants are folded, except in comparisons,
which are paired by their operands. A constant addend is always outermost, as an `offset`. Nothing
else is simplified. Python sees a term through a Symbolic.
"""

cimport cython
from libc.stdint cimport INT64_MAX, uint64_t
from libc.stdlib cimport calloc, free

from pysched.base.registers cimport NONE
from pysched.base.storage cimport reserve
from pysched.tables cimport target as t
from pysched.tables.target cimport Operator, apply, sign_extend

LEAVES = frozenset({"register", "history", "cell"})
COMPARISONS = frozenset({"eq", "lt", "ltu"})

cdef int64_t NAMED = 1LL << 48  # the least code of an object

cdef dict NAMES = {
    NUMBER: "number", t.OPAQUE: "opaque", t.SELECT: "select", ADD: "add", t.SUB: "sub",
    t.MUL: "mul", t.AND: "and", t.OR: "or", t.XOR: "xor", t.SLL: "sll", t.SRL: "srl", t.SRA: "sra",
    EQ: "eq", t.NE: "ne", LT: "lt", t.GE: "ge", LTU: "ltu", t.GEU: "geu", t.BOTH: "both",
    t.EITHER: "either", t.SEXT: "sext", t.ZEXT: "zext", t.FITS: "fits", t.UFITS: "ufits",
    t.MULH: "mulh", t.MULHU: "mulhu", t.MULHSU: "mulhsu", t.DIV: "div", t.DIVU: "divu",
    t.REM: "rem", REMU: "remu",
}
NAMES.update(enumerate("""
    register history cell offset nothing junk stack entry pc link symbol expression part low address
    unknown joined operands piece merge relocated after call access loaded put fetch write read note
    floor constant earlier""".split(), REGISTER))
cdef dict KINDS = {name: kind for kind, name in NAMES.items()}


class OutOfEffort(Exception):
    """The proof has asked for more terms than it may."""


cdef int kind_named(str op) except -2:
    return KINDS.get(op, NONE)


cdef bint commutes(int kind) noexcept:
    return kind in (ADD, t.MUL, t.AND, t.OR, t.XOR, EQ, t.NE, t.MULH, t.MULHU, OPERANDS)


@cython.final
cdef class Symbolic:
    @property
    def args(self):
        if self._args is None:
            self._args = tuple([self.terms.view(self.term.args[n]) for n in range(self.term.count)])
        return self._args

    @property
    def flags(self):
        return self.term.flags

    @property
    def depth(self):
        return self.term.depth

    def __repr__(self):
        inner = [] if self.detail is None else [str(self.detail)]
        inner += [repr(arg) if self.term.depth < 6 else arg.op for arg in self.args]
        return f"{self.op}({', '.join(inner)})"


cdef inline size_t hash_of(int kind, int64_t code, const TermRef *args, int count) noexcept:
    cdef uint64_t mixed = (<uint64_t>code * 131 + kind) * 0x9E3779B97F4A7C15ULL
    cdef int index
    for index in range(count):
        mixed = ((mixed ^ mixed >> 29) + <size_t>args[index]) * 0xBF58476D1CE4E5B9ULL
    return mixed >> 32


cdef inline bint is_same(
    TermRef term, int kind, int64_t code, const TermRef *args, int count
) noexcept:
    if term.kind != kind or term.code != code or term.count != count:
        return False
    while count and term.args[count - 1] == args[count - 1]:
        count -= 1
    return count == 0


cdef int enlarge(Terms terms) except -1:
    cdef size_t index, place, mask = 4 * terms.mask + 3 if terms.mask else 127
    cdef TermRef *table = <TermRef *>calloc(mask + 1, sizeof(TermRef))
    cdef TermRef term
    if table == NULL:
        raise MemoryError
    for index in range(terms.mask + 1 if terms.mask else 0):
        term = terms.table[index]
        if term != NULL:
            place = hash_of(term.kind, term.code, term.args, term.count) & mask
            while table[place] != NULL:
                place = place + 1 & mask
            table[place] = term
    free(terms.table)
    terms.table, terms.mask = table, mask
    return 0


cdef inline TermRef interned(
    Terms terms, int kind, int64_t code, const TermRef *args, int count
) except NULL:
    if 2 * terms.count >= terms.mask:
        enlarge(terms)
    cdef size_t place = hash_of(kind, code, args, count) & terms.mask
    while terms.table[place] != NULL:
        if is_same(terms.table[place], kind, code, args, count):
            return terms.table[place]
        place = place + 1 & terms.mask
    terms.table[place] = terms.fresh(kind, code, args, count)
    terms.count += 1
    return terms.table[place]


@cython.final
cdef class Terms:
    """Makes the terms of one proof, or, with a `root`, those of one routine in it."""

    def __init__(self, int bits, Terms root=None):
        cdef int index
        self.bits, self.root, self.effort, self.arena = bits, root or self, INT64_MAX, Arena()
        if root is None:
            self.views, self.subjects, self.codes = [], [], {}
            self.registers = <TermRef *>self.arena.take(MAX_UNITS * sizeof(TermRef))
            for index in range(MAX_UNITS):
                self.registers[index] = self.fresh(REGISTER, index, NULL, 0)
        else:
            self.registers = root.registers
        for index in range(HISTORIES):
            self.histories[index] = self.root.leaf(HISTORY, index)
        self.no_bits, self.no_value = self.constant(0), self.leaf(NOTHING, 0)
        self.entry_stack = self.leaf(STACK, 0)

    def __dealloc__(self):
        free(self.table)
        free(self.stacked)
        free(self.found)

    cdef TermRef made(self, int kind, int64_t code, const TermRef *args, int count) except NULL:
        cdef int index, flags = REGISTER <= kind <= CELL
        self.effort -= 1
        if self.effort < 0:
            raise OutOfEffort
        for index in range(count):
            flags |= args[index].flags
        if flags:
            return interned(self, kind, code, args, count)
        return interned(self.root, kind, code, args, count)

    cdef TermRef fresh(self, int kind, int64_t code, const TermRef *args, int count) except NULL:
        """Make a term that is equal to no other."""
        cdef TermRef term = <TermRef>self.arena.take(sizeof(TermNode) + count * sizeof(TermRef))
        cdef int index
        term.kind, term.code, term.count, term.args = kind, code, count, <TermRef *>&term[1]
        term.flags = OPEN if is_leaf(term) else CALLED if kind == CALL else 0
        for index in range(count):
            term.args[index] = args[index]
            term.flags |= args[index].flags
            term.depth = max(term.depth, args[index].depth + 1)
        return term

    cdef TermRef leaf(self, int kind, int64_t code) except NULL:
        return self.made(kind, code, NULL, 0)

    cdef TermRef unary(self, int kind, int64_t code, TermRef arg) except NULL:
        return self.made(kind, code, &arg, 1)

    cdef TermRef pair(self, int kind, int64_t code, TermRef left, TermRef right) except NULL:
        cdef TermRef args[2]
        args[0], args[1] = left, right
        return self.made(kind, code, args, 2)

    cdef TermRef constant(self, int64_t value) except NULL:
        return self.made(NUMBER, sign_extend(value, self.bits), NULL, 0)

    cdef TermRef register_at(self, int unit) except NULL:
        return self.registers[unit] if 0 <= unit < MAX_UNITS else self.leaf(REGISTER, unit)

    cdef TermRef shifted(self, TermRef term, int64_t amount) except NULL:
        if amount == 0:
            return term
        cdef int64_t offset = sign_extend(addend_of(term) + amount, self.bits)
        if term.kind == NUMBER:
            return self.constant(offset)
        term = term.args[0] if term.kind == OFFSET else term
        return self.made(OFFSET, offset, &term, 1) if offset else term

    cdef TermRef operated(self, int kind, TermRef left, TermRef right) except NULL:
        if left.kind == NUMBER:
            if right.kind == NUMBER and kind not in (EQ, LT, LTU):
                return self.constant(apply(<Operator>kind, left.code, right.code, self.bits))
            if right.kind != NUMBER and commutes(kind):
                left, right = right, left
        cdef int64_t value = right.code
        if right.kind == NUMBER:
            if kind == ADD or kind == t.SUB:
                return self.shifted(left, value if kind == ADD else -value)
            if value == 0 and kind in (t.OR, t.XOR, t.SLL, t.SRL, t.SRA):
                return left
            if value >= self.bits and kind in (t.SEXT, t.ZEXT):
                return left
            if kind == t.AND and frame_offset(left) != NO_OFFSET:
                if value == -2 or value == -4 or value == -(self.bits // 8):  # it is so aligned
                    return self.shifted(self.entry_stack, frame_offset(left) & value)
        return self.pair(kind, 0, left, right)

    cdef int push(self, TermRef term) except -1:
        reserve(&self.stacked, &self.stacked_room, self.stacked_count + 1, sizeof(TermRef))
        self.stacked[self.stacked_count] = term
        self.stacked_count += 1
        return 0

    cdef TermRef gathered(self, int kind, int64_t code, int count) except NULL:
        """Make a term of any kind, in normal form, of the last arguments that were pushed."""
        self.stacked_count -= count
        cdef TermRef *args = self.stacked + self.stacked_count
        if is_operator(kind):
            return self.operated(kind, args[0], args[1])
        if kind == OFFSET:
            return self.shifted(args[0], code)
        if kind == EARLIER and args[0].kind == CALL:
            return args[0].image
        if kind == EARLIER and args[0].kind in (ACCESS, WRITE, NOTE):
            return args[0].args[0]
        if kind == t.SELECT and self.outcome(args[0]) != NONE:
            return args[1] if self.outcome(args[0]) else args[2]
        return self.made(kind, code, args, count)

    cdef int outcome(self, TermRef term) noexcept:
        """Return whether a number, or a comparison of two, holds; or else NONE."""
        if is_comparison(term) and term.args[0].kind == NUMBER and term.args[1].kind == NUMBER:
            return apply(<Operator>term.kind, term.args[0].code, term.args[1].code, self.bits) != 0
        return term.code != 0 if term.kind == NUMBER else NONE

    cdef int32_t search(self, TermRef term) except -1:
        """Put `term` in `found`, with all that it is computed from, short of memory's history."""
        cdef int32_t index = 0, place
        self.root.visits += 1
        reserve(&self.found, &self.found_room, 1, sizeof(TermRef))
        self.found[0], self.found_count = term, 1
        while index < self.found_count:
            term = self.found[index]
            index += 1
            reserve(&self.found, &self.found_room, self.found_count + term.count, sizeof(TermRef))
            for place in range(term.kind == ACCESS, 2 if term.kind == ACCESS else term.count):
                if term.args[place].visit != self.root.visits:
                    term.args[place].visit = self.root.visits
                    self.found[self.found_count] = term.args[place]
                    self.found_count += 1
        return self.found_count

    cdef int64_t code_of(self, subject) except -1:
        code = self.root.codes.get(subject)
        if code is None:
            code = self.root.codes[subject] = NAMED + len(self.root.subjects)
            self.root.subjects.append(subject)
        return code

    cdef object subject_of(self, TermRef term):
        if term.kind == NUMBER or term.kind == OFFSET:
            return term.code
        if term.code >= NAMED and term.kind != CALL and term.kind != MERGE:
            return self.root.subjects[term.code - NAMED]
        return term.code if term.kind in (REGISTER, HISTORY, ENTRY, RESULT, PIECE) else None

    cdef Symbolic view(self, TermRef term):
        if term.view != NULL:
            return <Symbolic>term.view
        cdef Symbolic view = Symbolic.__new__(Symbolic)
        view.term, view.terms = term, self.root
        view.op, view.detail = NAMES[term.kind], self.subject_of(term)
        self.root.views.append(view)
        term.view = <void *>view
        return view

    @property
    def zero(self):
        return self.view(self.no_bits)

    @property
    def operators(self):
        """The binary operators on numbers, by name."""
        if self.root._operators is None:
            from functools import partial

            self.root._operators = {
                name: partial(_operate, kind, self.bits)
                for kind, name in NAMES.items() if is_operator(kind)
            }
        return self.root._operators

    def make(self, str op, detail, tuple args):
        cdef Symbolic arg
        for arg in args:
            self.push(arg.term)
        return self.view(self.gathered(KINDS[op], self.code_of(detail), len(args)))

    def number(self, value):
        return self.view(self.constant(wrapped(value)))

    def split(self, Symbolic term not None):
        """Return a base and the constant that is added to it."""
        return self.view(base_of(self, term.term)), addend_of(term.term)

    def plus(self, Symbolic term not None, amount):
        return self.view(self.shifted(term.term, wrapped(amount)))

    def binary(self, str op, Symbolic left not None, Symbolic right not None):
        return self.view(self.operated(KINDS[op], left.term, right.term))


cdef inline int64_t wrapped(value) except? -1:
    return <int64_t><uint64_t>(value & 0xFFFFFFFFFFFFFFFF)


def _operate(int kind, int bits, left, right):
    return apply(
        <Operator>kind, sign_extend(wrapped(left), bits), sign_extend(wrapped(right), bits), bits
    )


cdef Symbolic symbol_named(Terms terms, str name):
    return terms.view(terms.leaf(SYMBOL, terms.code_of(name)))


cpdef list subterms(Symbolic term):
    """Return `term` and all that it is computed from, short of the history of memory."""
    cdef Terms terms = term.terms
    return [terms.view(terms.found[index]) for index in range(terms.search(term.term))]

"""Symbolic values. Equal terms are one object, so `is` compares them.

A term's leaves stand for the state at the start of a trace of code: a `register`, the `history`
of one kind of effect, or a `cell` of the stack frame. Constants are folded, except in comparisons,
which are paired by their operands. A constant addend is always outermost, as an `offset`. Nothing
else is simplified.
"""

import math
from typing import Any, cast

from pysched.isa.expression import COMMUTATIVE
from pysched.verifier.arithmetic import operators, signed

OPEN = 1  # it has leaves
CALLED = 2  # it depends on a call in its own trace, so it has no meaning before that
LEAVES = frozenset({"register", "history", "cell"})
COMPARISONS = frozenset({"eq", "lt", "ltu"})
UNORDERED = COMMUTATIVE | {"operands"}

_RIGHT_ZERO = frozenset({"or", "xor", "sll", "srl", "sra"})  # x op 0 is x


class OutOfEffort(Exception):
    """The proof has asked for more terms than it may."""


class Symbolic:
    __slots__ = ("args", "depth", "detail", "flags", "op")

    def __init__(self, op: str, detail: Any, args: tuple["Symbolic", ...]) -> None:
        self.op = op
        self.detail = detail
        self.args = args
        flags = OPEN if op in LEAVES else CALLED if op == "call" else 0
        depth = 0
        for arg in args:
            flags |= arg.flags
            if arg.depth >= depth:
                depth = arg.depth + 1
        self.flags: int = flags
        self.depth: int = depth

    def __repr__(self) -> str:
        inner = [] if self.detail is None else [str(self.detail)]
        inner += [repr(arg) if self.depth < 6 else arg.op for arg in self.args]
        return f"{self.op}({', '.join(inner)})"


class Terms:
    """Makes the terms of one proof."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.effort = math.inf  # how many more times `make` may be called
        self.operators = operators(bits)
        self.known: dict[tuple[str, Any, tuple[Symbolic, ...]], Symbolic] = {}
        self.zero = self.number(0)
        self.nothing = self.make("nothing")
        self.junk = self.make("junk")  # equal to no value of the original
        self.stack = self.make("stack")  # the stack pointer on entry

    def make(self, op: str, detail: Any = None, args: tuple[Symbolic, ...] = ()) -> Symbolic:
        self.effort -= 1
        if self.effort < 0:
            raise OutOfEffort
        key = op, detail, args
        term = self.known.get(key)
        if term is None:
            term = self.known[key] = Symbolic(op, detail, args)
        return term

    def number(self, value: int) -> Symbolic:
        return self.make("number", signed(value, self.bits))

    def split(self, term: Symbolic) -> tuple[Symbolic, int]:
        """Return a base and the constant that is added to it. A number's base is zero."""
        if term.op == "offset":
            return term.args[0], term.detail
        return (self.zero, term.detail) if term.op == "number" else (term, 0)

    def plus(self, term: Symbolic, amount: int) -> Symbolic:
        if not amount:
            return term
        base, offset = self.split(term)
        offset = signed(offset + amount, self.bits)
        if base is self.zero:
            return self.make("number", offset)
        return self.make("offset", offset, (base,)) if offset else base

    def frame_offset(self, term: Symbolic) -> int | None:
        if term.op == "offset" and term.args[0] is self.stack:
            return int(term.detail)
        return 0 if term is self.stack else None

    def binary(self, op: str, left: Symbolic, right: Symbolic) -> Symbolic:
        if left.op == "number":
            if right.op == "number" and op not in COMPARISONS:
                return self.number(self.operators[op](left.detail, right.detail))
            if op in COMMUTATIVE and right.op != "number":
                left, right = right, left
        if right.op == "number":
            value = right.detail
            if op == "add" or op == "sub":
                return self.plus(left, value if op == "add" else -value)
            if op in _RIGHT_ZERO and not value:
                return left
            if op in ("sext", "zext") and value >= self.bits:
                return left
            if op == "and" and value in (-2, -4, -self.bits // 8):
                offset = self.frame_offset(left)  # the stack pointer is aligned to a word
                if offset is not None:
                    return self.plus(self.stack, offset & value)
        return self.make(op, None, (left, right))

    def folded(self, term: Symbolic) -> int | None:
        """Return the value of a number, or of a comparison of two."""
        if term.op in COMPARISONS and all(each.op == "number" for each in term.args):
            return self.operators[term.op](*(each.detail for each in term.args))
        return term.detail if term.op == "number" else None

    def apply(self, op: str, detail: Any, args: tuple[Symbolic, ...]) -> Symbolic:
        """Make a term of any kind, in normal form."""
        if op in self.operators:
            return self.binary(op, *args)
        if op == "offset":
            return self.plus(args[0], detail)
        if op == "earlier" and args[0].op in ("access", "call", "write"):  # a history, less one
            top = args[0]
            return top.args[0] if top.args else cast(Symbolic, top.detail.earlier)
        if op == "select" and (holds := self.folded(args[0])) is not None:
            return args[1] if holds else args[2]
        return self.make(op, detail, args)


def subterms(term: Symbolic) -> list[Symbolic]:
    """Return `term` and all that it is computed from, short of the history of memory."""
    found = [term]
    seen = {term}
    for each in found:
        for arg in each.args[1:2] if each.op == "access" else each.args:
            if arg not in seen:
                seen.add(arg)
                found.append(arg)
    return found

"""Numbers are run through drawn programs, and no fact may leave a state that they reach out.

On a machine of four bits, a good part of all states is tried. The compiled code takes and gives
its structs as dicts.
"""

import random

import pytest

from pysched.verifier import progressions
from pysched.verifier.joins import join
from pysched.verifier.linear import Basis
from pysched.verifier.relations import Relations

MOST_PARTS, TOO_LONG = 8, -1


def signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def progression(bits, first, count, step):
    numbers = {"mask": 2**bits - 1, "first": first % 2**bits, "length": (count - 1) * step}
    numbers |= {"has_stops": False, "stop_below": 0, "stop_above": 0}
    return numbers | {"step": step if count > 1 else 0}


def has(numbers, number):
    offset = number - numbers["first"] & numbers["mask"]
    return offset <= numbers["length"] and not offset % (numbers["step"] or 1)


def drawn_number(draw, bits):
    return (draw.randrange(4) << bits - 2) + draw.randint(-4, 4) & 2**bits - 1


def drawn_progression(draw, bits):
    """Also return its numbers."""
    step = draw.randrange(1, 9) << draw.choice([0, bits - 4])
    count = draw.randint(1, min(6, (2**bits - 1) // step + 1))
    numbers = progression(bits, drawn_number(draw, bits), count, step)
    for _ in range(draw.randrange(3)):
        numbers = progressions.stopping(numbers, drawn_number(draw, bits))
    return numbers, {numbers["first"] + n * step & numbers["mask"] for n in range(count)}


@pytest.mark.parametrize("bits", [4, 64])
def test_progressions_keep_their_numbers(bits):
    draw = random.Random(1)
    for _ in range(2000):
        (one, ours), (other, theirs) = drawn_progression(draw, bits), drawn_progression(draw, bits)
        low, high = sorted(drawn_number(draw, bits) for _ in range(2))
        hull = progressions.hull(one, other)
        assert all(progressions.includes(one, n) == (n in ours) for n in (*ours, *theirs, low))
        assert not progressions.covers(one, other) or ours >= theirs
        for numbers, kept in (
            (hull, ours | theirs),
            (progressions.widened(hull, one), ours | theirs),
            (progressions.added(one, other), {a + b for a in ours for b in theirs}),
            (progressions.excluding(one, other["first"]), ours - {other["first"]}),
            (progressions.between(one, low, high), {n for n in ours if low <= n <= high}),
        ):
            assert all(has(numbers, each) for each in kept)


class Machine:
    """A sum is a dict from registers to their factors, with its constant under None."""

    def __init__(self, bits, registers, seed):
        self.bits, self.registers, self.draw = bits, range(registers), random.Random(seed)

    def struct(self, total):
        parts = [(n, signed(total[n], self.bits)) for n in sorted(total.keys() - {None})]
        parts = [part for part in parts if part[1]]
        unknowns, factors = zip(*(parts + [(0, 0)] * MOST_PARTS)[:MOST_PARTS], strict=True)
        count = len(parts) if len(parts) <= MOST_PARTS else TOO_LONG
        head = {"bits": self.bits, "count": count, "constant": signed(total[None], self.bits)}
        return head | {"unknowns": unknowns, "factors": factors}

    def value(self, total, state):
        return sum(k * (1 if n is None else state[n]) for n, k in total.items()) % 2**self.bits

    def is_less(self, is_signed, left, right, state):
        bias = is_signed << self.bits - 1
        return self.value(left, state) ^ bias < self.value(right, state) ^ bias

    def drawn_sum(self):
        draw, top = self.draw, 2 ** (self.bits - 1)
        count = draw.choice([0, 1, 1, 1, 1, 2, len(self.registers) // 2])
        total = {
            n: draw.choice([1, 1, 1, 1, -1, 2, top]) for n in draw.sample(self.registers, count)
        }
        return total | {None: draw.choice([0, 0, 1, -1, 2, 4, top - 1])}

    def step(self, known, states):
        """Run one random instruction or branch."""
        draw, struct, value = self.draw, self.struct, self.value
        known, kind = known.copy(), draw.choice(["add", "add", "mask", "eq", "ne", "lt", "ltu"])
        left, right, is_wanted = self.drawn_sum(), self.drawn_sum(), draw.random() < 0.7
        if kind in ("eq", "ne"):
            gap = minus(left, right)
            known.note_test(struct(gap))
            known.equate(struct(gap)) if kind == "eq" else known.exclude_zero(
                struct(gap), is_wanted
            )
            return known, {each for each in states if bool(value(gap, each)) == (kind == "ne")}
        if kind in ("lt", "ltu"):
            holds, is_signed = draw.randrange(2), kind == "lt"
            test = {"left": struct(left), "right": struct(right), "result": struct({None: holds})}
            known.order(test | {"is_signed": is_signed}, is_wanted)
            return known, {n for n in states if self.is_less(is_signed, left, right, n) == holds}
        states = {(*each, value(left, each) & 3) for each in states}
        if kind == "mask":
            rest = {len(self.registers): 1, None: 0}
            known.restrict(struct(rest), progression(self.bits, 0, 4, 1))
            known.restrict(
                struct(minus(left, rest)), progression(self.bits, 0, 2**self.bits // 4, 4)
            )
            left = rest
        sums = {n: {n: 1, None: 0} for n in self.registers} | {draw.choice(self.registers): left}
        basis = Basis()
        for register, total in sums.items():
            basis.define(register, known.reduced(struct(total)))
        return known.restated(basis), {tuple(value(n, s) for n in sums.values()) for s in states}

    def check(self, known, states):
        draw, struct, value = self.draw, self.struct, self.value
        values, bounds, orderings = known.facts()
        totals = [{each["unknown"]: 1, None: 0} for each in values]
        totals = [minus(n, plain(each["value"])) for n, each in zip(totals, values, strict=True)]
        totals += [plain(each["total"]) for each in bounds]
        for total in [*totals, *(minus(self.drawn_sum(), self.drawn_sum()) for _ in range(3))]:
            numbers = {value(total, each) for each in states}
            assert all(has(each, n) for each in known.ranges(struct(total)) for n in numbers)
        tests = [(n["is_signed"], plain(n["left"]), plain(n["right"])) for n in orderings]
        for is_signed, left, right in [*tests, (True, self.drawn_sum(), self.drawn_sum())]:
            left, right = (minus(each, {None: draw.randint(-2, 2)}) for each in (left, right))
            for pair in ((left, right), (right, left)):
                result = known.result(is_signed, *map(struct, pair))
                for each in states if result["count"] != TOO_LONG else ():
                    assert self.is_less(is_signed, *pair, each) == value(plain(result), each)

    def run(self):
        draw = self.draw
        states = {tuple(drawn_number(draw, self.bits) for _ in self.registers) for _ in range(150)}
        cases = [(Relations(self.bits), states)]
        for _ in range(12):
            known, states = self.step(*cases[-1])
            if draw.random() < 0.3:
                earlier, others = draw.choice(cases[-3:])
                if not earlier.follows_from(known):
                    earlier = join(earlier, known, draw.randrange(3))
                known, states = earlier, states | others
            if states:
                self.check(known, states)
                cases.append((known, states))


def minus(total, other):
    return {key: total.get(key, 0) - other.get(key, 0) for key in total.keys() | other.keys()}


def plain(struct):
    parts = list(zip(struct["unknowns"], struct["factors"], strict=True))[: struct["count"]]
    return dict(parts) | {None: struct["constant"]}


# With many registers, sums outgrow their structs.
@pytest.mark.parametrize(("bits", "registers", "runs"), [(4, 3, 80), (64, 3, 30), (4, 14, 20)])
def test_relations_hold_in_every_state_that_is_reached(bits, registers, runs):
    for seed in range(runs):
        Machine(bits, registers, seed).run()

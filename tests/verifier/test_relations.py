"""On a machine of four bits every state can be listed, so no fact may leave a real one out."""

import random
from itertools import product

import pytest

from pysched.verifier.arithmetic import operators, signed
from pysched.verifier.linear import Linear, variable
from pysched.verifier.progressions import progression
from pysched.verifier.relations import Relations

BITS, MODULUS = 4, 16
REGISTERS, SPARE = (0, 1, 2), 3
OPERATORS = operators(BITS)


def members(numbers):
    return {(numbers.first + n * numbers.step) % MODULUS for n in range(numbers.size)}


def drawn_progression(draw):
    step = draw.randrange(1, 9)
    numbers = progression(MODULUS, draw.randrange(16), step * draw.randrange(6), step)
    return numbers.stopping(frozenset(draw.sample(range(16), draw.randrange(3))))


def test_progressions_keep_their_numbers():
    draw = random.Random(1)
    for _ in range(3000):
        one, other = drawn_progression(draw), drawn_progression(draw)
        ours, theirs, hull = members(one), members(other), one.hull(other)
        assert ours == set(filter(one.has, range(MODULUS)))
        assert not one.covers(other) or ours >= theirs
        assert members(hull.widened(one)) >= members(hull) >= ours | theirs
        assert members(one.plus(other.negated())) >= {(a - b) % 16 for a in ours for b in theirs}
        assert members(one.without(other.first)) >= ours - {other.first}
        for least in (0, -8):
            values = {(n - least) % MODULUS + least for n in ours}
            assert one.ends(least)[0] <= min(values) <= max(values) <= one.ends(least)[1]
            low, high = sorted(draw.sample(range(least, least + MODULUS), 2))
            kept = {n % MODULUS for n in values if low <= n <= high}
            assert members(one.between(low, high, least)) >= kept


def value(total, state):
    return signed(total.constant + sum(k * state[n] for n, k in total.parts), BITS)


def drawn_sum(draw):
    total = Linear(BITS).shifted(draw.choice([0, 0, 1, -1, 2, 4, 7]))
    for register in draw.sample(REGISTERS, draw.choice([0, 1, 1, 1, 2])):
        total = total.plus(variable(BITS, register), draw.choice([1, 1, 1, -1, 2]))
    return total


def step(draw, known, states):
    """Run one random instruction or branch."""
    known, kind = known.copy(), draw.choice(["add", "add", "mask", "eq", "ne", "lt", "ltu"])
    left, right = drawn_sum(draw), drawn_sum(draw)
    if kind in ("eq", "ne"):
        gap = left.minus(right)
        known.equate(gap) if kind == "eq" else known.exclude_zero(gap, draw.random() < 0.7)
        return known, {each for each in states if bool(value(gap, each)) == (kind == "ne")}
    if kind in ("lt", "ltu"):
        holds, compare = draw.random() < 0.5, OPERATORS[kind]
        known.order(kind, left, right, holds, draw.random() < 0.7)
        return known, {n for n in states if compare(value(left, n), value(right, n)) == holds}
    states = {(*each, value(left, each) & 3) for each in states}
    if kind == "mask":
        rest = variable(BITS, SPARE)
        known.restrict(rest, progression(MODULUS, 0, 3, 1))
        known.restrict(left.minus(rest), progression(MODULUS, 0, MODULUS, 4))
        left = rest
    sums = {each: variable(BITS, each) for each in REGISTERS} | {draw.choice(REGISTERS): left}
    return known.restated(sums), {tuple(value(n, each) for n in sums.values()) for each in states}


def check(draw, known, states):
    bounded = [Linear(BITS, parts) for parts in known.bounds]
    for total in [*bounded, *(drawn_sum(draw).minus(drawn_sum(draw)) for _ in range(4))]:
        values = {value(total, each) % MODULUS for each in states}
        assert all(members(each) >= values for each in known.ranges(total))
    for op, left, right in [*known.results, ("lt", drawn_sum(draw), drawn_sum(draw))]:
        left, right = left.shifted(draw.randint(-2, 2)), right.shifted(draw.randint(-1, 1))
        for pair in ((left, right), (right, left)):
            if result := known.result(op, *pair):
                for each in states:
                    assert OPERATORS[op](*(value(n, each) for n in pair)) == value(result, each)


@pytest.mark.parametrize("seed", range(2))
def test_relations_hold_in_every_state_that_can_be_reached(seed):
    draw = random.Random(seed)
    everything = list(product(range(-8, 8), repeat=len(REGISTERS)))
    for _ in range(40):
        cases = [(Relations(BITS), set(draw.sample(everything, 150)))]
        for _ in range(12):
            known, states = step(draw, *cases[-1])
            if draw.random() < 0.3:
                earlier, others = draw.choice(cases[-3:])
                if not earlier.follows_from(known):
                    earlier = earlier.join(known, draw.random() < 0.5)
                known, states = earlier, states | others
            if states:
                check(draw, known, states)
                cases.append((known, states))

"""Each word of the vocabulary, on code whose cycles can be counted from its definition."""

import pytest
from support.models import cycles, named, processor, steps

from pysched.api.pipeline import Pipeline
from pysched.model import (
    Hazard,
    OverwriteInterlock,
    ProcResource,
    ReadAdvance,
    Replay,
    WritePort,
    WriteRes,
)
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W

ADD, MUL, DIV = "add t0,t1,t2", "mul a0,a1,a2", "div a3,a1,a2"
LOAD, USE = "ld a0,0(s0)", "add a4,a0,a0"
A, B = named("A", ProcResource()), named("B", ProcResource())


def line(*instructions):
    return ";".join(instructions)


@pytest.mark.parametrize(
    ("width", "expected"), [(1, [0, 1, 2, 3]), (2, [0, 0, 1, 1]), (3, [0, 0, 0, 1])]
)
def test_issue_width(width, expected):
    assert cycles(processor(issue_width=width), line(*[ADD] * 4)) == expected


def test_latency_delays_only_readers():
    toy = processor(WriteRes(W.IMul, latency=5))
    assert cycles(toy, line(MUL, MUL, ADD, USE)) == [0, 1, 2, 6]
    assert cycles(toy, "mul zero,a1,a2; add a0,zero,zero") == [0, 1]


def test_latency_zero_lets_the_reader_share_the_cycle():
    assert cycles(processor(WriteRes(W.IMul, latency=0), issue_width=2), line(MUL, USE)) == [0, 0]


@pytest.mark.parametrize("buffer_size", [-1, 0, 1])
def test_occupancy_is_apart_from_latency(buffer_size):
    unit = named("A", ProcResource(buffer_size=buffer_size))
    toy = processor(unit, WriteRes(W.IMul, latency=2, holds={unit: 6}))
    assert cycles(toy, line(MUL, USE, MUL)) == [0, 2, 6]


def test_units_are_interchangeable():
    pair = named("Pair", ProcResource(units=2))
    assert cycles(processor(pair, WriteRes(W.IMul, holds={pair: 5})), line(*[MUL] * 4)) == [
        0, 1, 5, 6,
    ]  # fmt: skip


def test_every_listed_unit_is_needed():
    toy = processor(A, B, WriteRes(W.IMul, holds={A: 2, B: 4}), WriteRes(W.IDiv, holds={A: 1}))
    assert cycles(toy, line(MUL, DIV, MUL)) == [0, 2, 4]


def test_release_is_an_end_time_and_acquire_a_start():
    toy = processor(A, WriteRes(W.IMul, holds={A: (3, 5)}), WriteRes(W.IDiv, holds={A: 1}))
    assert cycles(toy, line(MUL, MUL, DIV)) == [0, 2, 7]


def test_release_zero_needs_the_unit_without_taking_it():
    toy = processor(
        A, WriteRes(W.IDiv, holds={A: 4}), WriteRes(W.IMul, holds={A: 0}), issue_width=3
    )
    assert cycles(toy, line(DIV, MUL, MUL, DIV)) == [0, 4, 4, 4]


def test_a_group_takes_any_member_and_a_member_counts_against_it():
    either = named("Either", ProcResource(group=[A, B]))
    toy = processor(
        A, B, either, WriteRes(W.IMul, holds={either: 4}), WriteRes(W.IDiv, holds={A: 9})
    )
    assert cycles(toy, line(MUL, MUL, MUL)) == [0, 1, 4]
    assert cycles(toy, line(DIV, MUL, MUL)) == [0, 1, 5]


def test_a_group_and_its_member_take_two_units():
    either = named("Either", ProcResource(group=[A, B]))
    both = WriteRes(W.IMul, holds={either: 3, A: 1})
    assert cycles(processor(A, B, either, both), line(MUL, MUL)) == [0, 3]


def test_a_super_resource_is_taken_too_transitively():
    middle, leaf = (
        named("Middle", ProcResource(2, super=A)),
        named("Leaf", ProcResource(2, super="Middle")),
    )
    toy = processor(
        A, middle, leaf, WriteRes(W.IMul, holds={leaf: 3}), WriteRes(W.IDiv, holds={A: 1})
    )
    assert cycles(toy, line(MUL, DIV)) == [0, 3]


def test_micro_ops_take_issue_slots():
    def timed(count, code):
        return cycles(processor(WriteRes(W.IMul, micro_ops=count), issue_width=2), code)

    assert timed(2, line(ADD, MUL, ADD)) == [0, 1, 2]
    assert timed(5, line(MUL, ADD, ADD)) == [0, 2, 3]
    assert timed(0, line(MUL, ADD, ADD, MUL, ADD)) == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("begin_group", [0, 1, 1]), ("end_group", [0, 0, 1]), ("single_issue", [0, 1, 2])],
)
def test_group_boundaries(flag, expected):
    toy = processor(WriteRes(W.IMul, **{flag: True}), issue_width=4)
    assert cycles(toy, line(ADD, MUL, ADD)) == expected


def test_an_ended_group_admits_not_even_a_free_instruction():
    toy = processor(WriteRes(W.IMul, end_group=True), WriteRes(W.IALU, micro_ops=0))
    assert cycles(toy, line(MUL, ADD)) == [0, 1]


def test_an_advance_belongs_to_one_operand():
    toy = processor(WriteRes(W.IMul, latency=5), ReadAdvance(R.StoreData, cycles=3))
    assert cycles(toy, line(MUL, "sd a0,0(s0)")) == [0, 2]
    assert cycles(toy, line(MUL, "sd s0,0(a0)")) == [0, 5]
    assert cycles(toy, line(MUL, "sd a0,0(a0)")) == [0, 5]


def test_an_advance_can_be_limited_to_some_writes():
    bypass = ReadAdvance(R.IALU, cycles=3, after=[W.LDD])
    toy = processor(WriteRes(W.IMul, W.LDD, latency=5), bypass)
    assert cycles(toy, line(LOAD, USE)) == [0, 2]
    assert cycles(toy, line(MUL, USE)) == [0, 5]


@pytest.mark.parametrize(("advance", "expected"), [(-2, 4), (9, 0)])
def test_an_advance_lengthens_if_negative_and_stops_at_zero(advance, expected):
    toy = processor(WriteRes(W.IMul, latency=2), ReadAdvance(R.IALU, cycles=advance), issue_width=2)
    assert cycles(toy, line(MUL, USE)) == [0, expected]


def test_an_incomplete_model_falls_back_on_load_latency():
    assert cycles(processor(load_latency=6), line(LOAD, USE, MUL, USE)) == [0, 6, 7, 8]


def test_the_first_variant_that_holds_is_taken():
    toy = processor(
        WriteRes(W.IMul, latency=2, when="fits(first, 8)"),
        WriteRes(W.IMul, latency=3, when="fits(first, 16) or second == 0"),
        WriteRes(W.IMul, latency=9),
    )
    cases = [(-128, 0), (128, 1), (1 << 20, 0), (1 << 20, 1), ((1 << 64) - 1, 1), ()]
    assert [Pipeline(toy).issue(MUL, values).ready for values in cases] == [2, 3, 3, 9, 2, 9]


def test_unknown_values_get_the_usual_variant():
    toy = processor(
        WriteRes(W.IMul, latency=4, when="first > 0", usual=True), WriteRes(W.IMul, latency=9)
    )
    assert [Pipeline(toy).issue(MUL, values).ready for values in ((), (-1,))] == [4, 9]


def test_an_entry_for_some_mnemonics_comes_first():
    toy = processor(
        WriteRes(W.IMul, latency=2, when="first == 0"),
        WriteRes(W.IMul, latency=3),
        WriteRes(W.IMul, latency=8, only=["mulh"]),
    )
    ready = [Pipeline(toy).issue(f"{op} a0,a1,a2", [0]).ready for op in ("mul", "mulh", "mulhu")]
    assert ready == [2, 8, 2]


@pytest.mark.parametrize(
    ("options", "code", "nops"),
    [
        ({}, line(MUL, USE), 3),
        ({}, line(MUL, ADD, USE), 2),
        ({}, line(MUL, ADD), 0),
        ({"relation": "any"}, line(MUL, ADD), 3),
        ({"relation": "any", "before": [W.IDiv]}, line(MUL, ADD), 0),
        ({"relation": "any", "before": [W.IDiv]}, line(MUL, DIV), 3),
        ({"relation": "write after read"}, line(MUL, "li a1,0"), 3),
        ({"relation": "write after read"}, line(MUL, USE), 0),
        ({"relation": "write after write"}, line(MUL, "li a0,0"), 3),
        ({"registers": "a0-a3"}, line(MUL, USE), 3),
        ({"registers": "a1-a3"}, line(MUL, USE), 0),
        ({"unless": R.StoreData}, line(MUL, "sd a0,0(s0)"), 0),
        ({"unless": R.StoreData}, line(MUL, "sd a0,0(a0)"), 3),
        ({"ended_by": [W.IDiv]}, line(MUL, DIV, USE), 0),
    ],
)
def test_hazards(options, code, nops):
    last = steps(processor(named("Gap", Hazard(W.IMul, gap=3, **options))), code)[-1]
    assert (last.nops, last.hazard) == (nops, "Gap" if nops else "")


def test_a_stall_does_not_close_a_hazard():
    toy = processor(WriteRes(W.IMul, latency=9), Hazard(W.IMul, gap=1))
    assert [(step.cycle, step.nops) for step in steps(toy, line(MUL, USE))] == [(0, 0), (9, 1)]


@pytest.mark.parametrize(
    ("features", "early", "expected"),
    [("", None, 1), ("+in-order-writeback", None, 6), ("+in-order-writeback", W.IMul, 1),
     ("+in-order-writeback", W.IALU, 1)],
)  # fmt: skip
def test_in_order_writeback(features, early, expected):
    toy = processor(
        WriteRes(W.IMul, latency=7, retire_ooo=early is W.IMul),
        WriteRes(W.IALU, retire_ooo=early is W.IALU),
    )
    assert cycles(toy, line(MUL, ADD), features) == [0, expected]


def test_overwrite_interlock():
    slow = WriteRes(W.IMul, latency=7)
    assert cycles(processor(slow), line(MUL, "li a0,1")) == [0, 1]
    assert cycles(processor(slow, OverwriteInterlock()), line(MUL, "li a0,1")) == [0, 7]


@pytest.mark.parametrize("last", [USE, MUL])
def test_a_result_waits_for_the_write_port_and_keeps_its_unit(last):
    port = WritePort(W.IMul, taken_by=[W.IALU], stage=2)
    toy = processor(A, WriteRes(W.IMul, latency=3, holds={A: 3}), port)
    assert cycles(toy, line(MUL, last))[-1] == 3
    assert cycles(toy, line(MUL, ADD, ADD, ADD, ADD, last))[-1] == 7
    assert cycles(toy, line(MUL, ADD, "sd t0,0(s0)", ADD, ADD, last))[-1] == 5


def test_a_replay_strikes_only_at_its_distance_and_repeats():
    toy = processor(Replay(W.IDiv, after=[W.IMul], distance=2, penalty=5))
    assert [cycles(toy, line(MUL, *[ADD] * n, DIV))[-1] for n in range(3)] == [1, 7, 3]
    toy = processor(Replay(W.IDiv, after=[W.IMul], distance=(1, 12), penalty=5))
    assert [cycles(toy, line(MUL, *[ADD] * n, DIV))[-1] for n in range(3)] == [16, 17, 13]


@pytest.mark.parametrize(
    ("after", "replayed"),
    [
        ("lb a0,11(s0)", True),
        ("ld a0,4(s0)", True),
        ("lb a0,12(s0)", False),
        ("ld a0,0(s0)", False),
        ("lw a0,8(s1)", False),
        ("addi s0,s0,8; lw a0,0(s0)", True),
        ("addi s0,s0,8; lw a0,8(s0)", False),
        ("mv s0,s1; lw a0,8(s0)", False),
    ],
)
def test_a_replay_by_address(after, replayed):
    rule = Replay(*W.LOADS, after=W.STORES, distance=(1, 2), penalty=5, same_address=True)
    assert steps(processor(rule), f"sw a1,8(s0);{after}")[-1].stall == 5 * replayed

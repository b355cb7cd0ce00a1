"""rocket-litex against cycles that were recorded from the RTL, by bench/rtl/sequences.py."""

from pathlib import Path

import pytest
from support.models import cycles

from pysched import Pipeline


def test_recorded_sequences():
    lines = (Path(__file__).parent / "rocket_litex_cycles.txt").read_text().splitlines()
    assert len(lines) == 60
    for sequence, recorded in (line.split(" # ") for line in lines):
        pipeline = Pipeline("rocket-litex")
        ours = [pipeline.issue(each, [70_000]).cycle for each in sequence.split(";")]
        assert ours == list(map(int, recorded.split())), sequence


@pytest.mark.parametrize(
    ("first", "recorded"),
    [(255, [4, 4, 10]), (256, [5, 5, 10]), (1 << 24, [7, 6, 10]), (1 << 32, [8, 4, 10]),
     (1 << 48, [10, 4, 10]), (-1, [10, 6, 10])],
)  # fmt: skip
def test_multiplications_by_the_first_operand(first, recorded):
    pipeline = Pipeline("rocket-litex")
    ours = [pipeline.peek(f"{op} t0,a0,a1", [first, 5]).ready for op in ("mul", "mulw", "mulhu")]
    assert ours == recorded


@pytest.mark.parametrize(
    ("values", "recorded"),
    [((1, 7), [67, 67, 67, 67]), ((7, 7), [5, 5, 5, 5]), ((100, 7), [9, 9, 9, 9]),
     ((1 << 20, 7), [23, 23, 23, 23]), ((1 << 62, 1), [67, 67, 5, 5]),
     ((-100, 7), [11, 66, 11, 34]), ((5, 0), [67, 67, 67, 67])],
)  # fmt: skip
def test_divisions_by_the_length_of_the_quotient(values, recorded):
    pipeline, ops = Pipeline("rocket-litex"), ("div", "divu", "divw", "remuw")
    ours = [pipeline.peek(f"{op} t0,a0,a1", values).ready for op in ops]
    assert ours == recorded


def test_floating_point_work_is_replayed_behind_a_division():
    after = [
        cycles("rocket-litex", f"fdiv.d ft0,fa0,fa1;{'nop;' * n}fsd fa0,0(s0)") for n in range(6)
    ]
    assert [each[-1] for each in after] == [56, 57, 58, 59, 55, 56]

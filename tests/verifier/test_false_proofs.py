"""Pairs of files that were once called the same. The first line of each names its target."""

from pathlib import Path

import pytest

import pysched

CASES = Path(__file__).parents[1] / "cases"
PAIRS = sorted([*CASES.glob("false-proof/*.before.s"), *CASES.glob("miscompiled/*.before.s")])
# No file shows that a register is a global variable, so the promise has to name it.
RESERVED = {"global-register-variable.before.s": "t6"}


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("before", PAIRS, ids=lambda path: path.name.partition(".")[0])
def test_a_wrong_result_is_refused_and_a_right_one_proved(before, abi):
    options = {"target": before.read_text()[2:].partition(";")[0], "abi": abi}
    options["reserve"] = RESERVED.get(before.name, "") if abi else ""
    after = before.with_name(before.name.replace(".before", ".after"))
    assert not pysched.verify(before, after, **options)
    verdict = pysched.verify(before, pysched.schedule(before, **options).text, **options)
    assert verdict, verdict.diagnostics[0]

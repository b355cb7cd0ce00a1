"""`check` sees the same in a file and in what GNU as makes of it, and `schedule` closes it."""

from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.drawn_hazards import draw_file
from support.objects import gnu_object

import pysched

seeds = given(seed=st.integers(0, 1 << 32))
quick = settings(max_examples=60, phases=[Phase.generate])  # a smaller seed is no simpler


def found(source):
    """Return each finding's kind, rule and distance."""
    findings = pysched.check(source, target="r3000a").findings
    return sorted(
        (each.kind, each.rule, each.message.split()[-1]) for each in findings if each.rule
    )


@quick
@seeds
def test_text_and_object_have_the_same_hazards(tmp_path_factory, seed):
    text = draw_file(Random(seed), is_rigid=True)
    assert found(text) == found(gnu_object(tmp_path_factory.getbasetemp(), "r3000a", text))


@quick
@seeds
def test_scheduling_closes_them(tmp_path_factory, seed):
    text = draw_file(Random(seed), is_rigid=False)
    output = pysched.schedule(text, target="r3000a", level=seed % 4, repair=True).text
    assert not found(output)
    assert not found(gnu_object(tmp_path_factory.getbasetemp(), "r3000a", output))


@pytest.mark.parametrize("mode", ["reorder", "noreorder"])
@pytest.mark.parametrize("read", ["mfhi", "mflo"])
@pytest.mark.parametrize("write", ["mthi", "mtlo"])
def test_only_a_write_to_the_half_that_was_read_is_a_hazard(tmp_path, mode, read, write):
    text = f".set {mode}\nf: {read} $2\n{write} $3\njr $31\n" + "nop\n" * (mode == "noreorder")
    is_hazard = mode == "noreorder" and read[2:] == write[2:]
    expected = [("hazard", "HiLoOverwrite", "0")] * is_hazard
    assert found(text) == found(gnu_object(tmp_path, "r3000a", text)) == expected
    output = pysched.schedule(text, target="r3000a", repair=True, verify=True).text
    assert not found(gnu_object(tmp_path, "r3000a", output))


def test_the_drawn_files_have_hazards_of_every_kind():
    rules = {each[:2] for seed in range(20) for each in found(draw_file(Random(seed), True))}
    assert {("open hazard", "LoadDelay"), ("hazard", "LoadDelay")} <= rules
    assert {"HiLoOverwrite", "StatusChange", "CoprocessorWrite"} <= {rule for _, rule in rules}

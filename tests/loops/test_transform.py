"""`schedule -O3`, judged by running the code before and after."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.random_loops import Machine, random_loop
from support.tools import TARGETS

import pysched

PRAGMAS = ["", "", "", "2", "3", "4", "8", "full"]


def compare(target, seed, pragma, folder):
    case = random_loop(target, seed, pragma)
    text = pysched.schedule(case.text, target=target, level=3, abi=True, repair=True).text
    assert pysched.check(text, target=target).is_clean, text
    before, after = (Machine(target, each, folder) for each in (case.text, text))
    for values in case.inputs:
        if expected := before.run(*values):
            found = after.run(*values)
            assert found and found[:2] == expected[:2], f"{values}\n{case.text}\n{text}"


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1 << 30), pragma=st.sampled_from(PRAGMAS))
def test_results_and_accesses_stay_the_same(target, tmp_path_factory, seed, pragma):
    compare(target, seed, pragma, tmp_path_factory.getbasetemp())

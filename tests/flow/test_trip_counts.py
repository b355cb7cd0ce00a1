"""Trip counts, against execution and against LLVM's ScalarEvolution."""

import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.random_loops import Machine, random_loop
from support.tools import TARGETS, call, compile_c

import pysched

COUNTED = Path(__file__).with_name("counted.c")
FLAGS = "-O1 -fno-unroll-loops"
SURELY_ENDS = 50  # trips that fit the emulator's limit


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=120)
@given(seed=st.integers(0, 1 << 30))
def test_a_count_is_what_execution_gives(target, tmp_path_factory, seed):
    case = random_loop(target, seed)
    (loop,) = pysched.loops(case.text, target=target).loops
    if loop.max_trip_count:
        run = Machine(target, case.text, tmp_path_factory.getbasetemp()).run(*case.inputs[0])
        if run is None:
            assert loop.max_trip_count > SURELY_ENDS, case.text
        else:
            assert run.trips <= loop.max_trip_count, case.text
            assert loop.trip_count in (None, run.trips), case.text


def scalar_evolution(target):
    """Return the constant counts that LLVM finds, as (function, trips)."""
    code = compile_c(target, "clang", COUNTED, f"{FLAGS} -emit-llvm")
    text = call("opt-22 -disable-output -passes=print<scalar-evolution>", input=code).stderr
    counts = Counter()
    for part in text.split("Determining loop execution counts for: @")[1:]:
        pattern = r"^Loop \S+: (?:<multiple exits> )?backedge-taken count is i(\d+) (-?\d+)$"
        for bits, taken in re.findall(pattern, part, re.MULTILINE):
            counts[part.split()[0], int(taken) % (1 << int(bits)) + 1] += 1
    return counts


@pytest.mark.parametrize("target", TARGETS)
def test_every_count_of_scalar_evolution_is_found(target):
    expected = scalar_evolution(target)
    report = pysched.loops(compile_c(target, "clang", COUNTED, FLAGS), target=target)
    found = Counter((loop.function, loop.trip_count) for loop in report.loops)
    assert expected.total() > 40
    assert not expected - found

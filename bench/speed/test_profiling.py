"""How fast `run` and `analyze` are."""

import time

import pytest
from support import corpus
from support.duktape import duktape
from support.tools import TARGETS

import pysched

CPU_TIME = pytest.mark.benchmark(timer=time.process_time, min_rounds=3, max_time=0.1)


@CPU_TIME
@pytest.mark.parametrize("target", TARGETS)
def test_run(benchmark, tmp_path, target):
    source = corpus.assembly(target, "gcc-O2", "png")
    executable = corpus.link(target, "gcc-O2", source, tmp_path / "png.elf")
    profile = benchmark(pysched.run, executable, target)
    assert (profile.exit_status, profile.stdout.decode()) == corpus.outcome(target, executable)
    rate = profile.instructions / benchmark.stats["min"] / 1e6
    print(f"\n{target}: {profile.instructions:,} instructions, {rate:.0f} million a second")


@CPU_TIME
def test_analyze(benchmark):
    analysis = benchmark(pysched.analyze, duktape("r3000a"), "r3000a")
    instructions = sum(function.instructions for function in analysis.functions)
    assert instructions > 50_000
    print(f"\n{instructions:,} instructions in {len(analysis.functions):,} functions")

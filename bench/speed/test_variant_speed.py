"""The CPU time of a sweep over 200 variants of a model, for each one."""

import time

import pytest

import pysched

VARIANTS = 200


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("name", pysched.list_targets())
def test_a_variant_compiles_in_a_millisecond(benchmark, name):
    write = pysched.load_target(name).model.isa.ops[0].write

    def sweep():
        for latency in range(VARIANTS):
            pysched.variant(name, pysched.WriteRes(write, latency=latency))

    benchmark.pedantic(sweep, rounds=5)
    assert benchmark.stats["min"] / VARIANTS < 1e-3

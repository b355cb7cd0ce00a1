"""How fast `run` is with caches and a predictor, and `analyze` with each of its reports."""

import time

import pytest
from support import corpus
from support.duktape import duktape

import pysched

CPU_TIME = pytest.mark.benchmark(timer=time.process_time, min_rounds=3, max_time=0.1)
# Each model, and the target whose programs it runs
MODELS = {"r3000a": "r3000a", "rocket-litex": "rocket-rv64", "vexriscv": "rocket-rv32"}


@CPU_TIME
@pytest.mark.parametrize("locality", [False, True], ids=["plain", "for-place"])
@pytest.mark.parametrize("program", ["png", "jpeg"])
@pytest.mark.parametrize("model", MODELS)
def test_run(benchmark, tmp_path, model, program, locality):
    source = corpus.assembly(MODELS[model], "gcc-O2", program)
    executable = corpus.link(MODELS[model], "gcc-O2", source, tmp_path / "program.elf")
    profile = benchmark(pysched.run, executable, model, locality=locality)
    outcome = corpus.outcome(MODELS[model], executable)
    assert (profile.exit_status, profile.stdout.decode()) == outcome
    rate = profile.instructions / benchmark.stats["min"] / 1e6
    print(f"\n{model}, {program}, {locality=}: {rate:.0f} million instructions a second")


@CPU_TIME
@pytest.mark.parametrize("form", ["__str__", "to_json", "to_html"])
def test_analyze(benchmark, form):
    """The last two work out every timeline."""
    path = duktape("r3000a")
    assert benchmark(lambda: getattr(pysched.analyze(path, "r3000a"), form)())

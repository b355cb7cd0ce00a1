"""Scheduling speed on Duktape and on small fragments, beside LLVM and GNU as in the same run."""

import re
import resource
import time
from pathlib import Path

import pytest
from support.duktape import SOURCE, duktape
from support.tools import ASSEMBLERS, C_FLAGS, COMPILERS, TARGETS, call

import pysched
from pysched._core import order_blocks
from pysched.api.source import read_program
from pysched.flow.build import build_graph

FRAGMENTS = sorted((Path(__file__).parent / "fragments").glob("*.s"))
pytestmark = pytest.mark.benchmark(timer=time.process_time)


def cpu_seconds(command, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call(command, *words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def test_dags_and_list_scheduling(benchmark, tmp_path):
    """Every block is scheduled here, though `schedule` skips those that waste nothing."""
    target = "rocket-rv64"
    bitcode = tmp_path / "duktape.ll"
    call(f"{COMPILERS[target]['clang']} {C_FLAGS} -O2 -emit-llvm", SOURCE, "-o", bitcode)
    report = call("llc-22 -O2 -time-passes", bitcode, "-o", tmp_path / "duktape.s").stderr
    times = re.search(r"^(.*\))\s+Machine Instruction Scheduler$", report, re.MULTILINE)[1]
    llvm_seconds = float(re.findall(r"([\d.]+) \(", times)[-2])  # user and system

    program = read_program(tmp_path / "duktape.s", pysched.load_target(target))
    benchmark(order_blocks, build_graph(program))
    seconds = benchmark.stats["min"]
    ours, theirs = (program.instruction_count / each / 1e6 for each in (seconds, llvm_seconds))
    print(
        f"\nmillions of instructions a second: {ours:.1f}, LLVM {theirs:.2f}: {ours / theirs:.1f}x"
    )


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", TARGETS)
def test_text_to_text(benchmark, target, compiler, level, tmp_path):
    path = duktape(target, compiler)
    text = path.read_text()
    benchmark(lambda: pysched.schedule(text, target=target, level=level).text)
    seconds = benchmark.stats["min"]
    # GNU as 2.40 does not know all of clang's directives.
    (plain := tmp_path / "plain.s").write_text(re.sub(r"(?m)^\t\.(addrsig|attribute).*", "", text))
    peer = min(cpu_seconds(ASSEMBLERS[target], plain, "-o", tmp_path / "out.o") for _ in range(5))
    print(
        f"\n{target} {compiler} -O{level}: {seconds * 1e3:.0f} ms, {seconds / peer:.2f} of GNU as"
    )


@pytest.mark.parametrize("path", FRAGMENTS, ids=lambda path: path.stem)
def test_fragment(benchmark, path):
    options = {"target": "rocket-rv32", "memory": "noalias", "scratch": "x5-x31"}
    result = benchmark(pysched.schedule, path.read_text(), **options)
    print(f"\n{path.stem}: {result.summary()}, in {benchmark.stats['min'] * 1e3:.2f} ms")

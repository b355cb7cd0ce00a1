"""Scheduling speed on Duktape and on small fragments, beside GNU as in the same run."""

import re
import resource
import time

import pytest
from support.corpus import CORPUS
from support.duktape import duktape
from support.tools import ASSEMBLERS, TARGETS, call

import pysched

FRAGMENTS = sorted((CORPUS / "fragments").glob("*.s"))
pytestmark = pytest.mark.benchmark(timer=time.process_time)


def cpu_seconds(command, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call(command, *words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.parametrize("abi", [False, True], ids=["default", "abi"])
@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", TARGETS)
def test_text_to_text(benchmark, target, compiler, level, abi, tmp_path):
    path = duktape(target, compiler)
    text = path.read_text()
    benchmark(lambda: pysched.schedule(text, target=target, level=level, abi=abi).text)
    seconds = benchmark.stats["min"]
    # GNU as 2.40 does not know all of clang's directives.
    (plain := tmp_path / "plain.s").write_text(re.sub(r"(?m)^\t\.(addrsig|attribute).*", "", text))
    peer = min(cpu_seconds(ASSEMBLERS[target], plain, "-o", tmp_path / "out.o") for _ in range(5))
    title = f"{target} {compiler} -O{level}{' --abi' * abi}"
    print(f"\n{title}: {seconds * 1e3:.0f} ms, {seconds / peer:.2f} of GNU as")


@pytest.mark.parametrize("path", FRAGMENTS, ids=lambda path: path.stem)
def test_fragment(benchmark, path):
    options = {"target": "rocket-rv32", "memory": "noalias", "scratch": "x5-x31"}
    result = benchmark(pysched.schedule, path.read_text(), **options)
    print(f"\n{path.stem}: {result.summary()}, in {benchmark.stats['min'] * 1e3:.2f} ms")

"""The pipeline step against llvm-mca, in instructions a second of CPU time, on the same block."""

import resource
import time

import pytest
from support.llvm_mca import command, random_blocks
from support.tools import call

from pysched import load_target
from pysched.analysis.machine_code import straight_line
from pysched.api.source import read_program

INSTRUCTIONS = 20_000_000
DOT_PRODUCT = (
    "lw a3,0(a0)\nlw a4,0(a1)\nmul a3,a3,a4\nadd a5,a5,a3\naddi a0,a0,4\naddi a1,a1,4\n"
    "bne a0,a2,.\n"
)


def llvm_mca_rate(processor, block):
    """Its start-up is left out, by taking the difference between two runs."""

    def seconds(iterations):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        options = f"--all-views=0 --call-latency=1 --iterations={iterations}"
        call(f"{command(processor)} {options}", input=block)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    length = block.count("\n")
    iterations = 1_000_000 // length
    long, short = (min(seconds(count) for _ in range(3)) for count in (iterations + 1, 1))
    return iterations * length / (long - short)


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("code", ["dot product", "random"])
@pytest.mark.parametrize("features", ["", "+in-order-writeback"])
@pytest.mark.parametrize("processor", ["rocket-rv64", "sifive-u74"])
def test_instructions_a_second(benchmark, processor, features, code):
    block = "".join(random_blocks(processor, 10, seed=2)) if code == "random" else DOT_PRODUCT
    program = read_program(block, load_target(processor, features))
    iterations = INSTRUCTIONS // program.instruction_count
    benchmark.pedantic(straight_line(program).total_cycles, (iterations,), rounds=5)
    ours = iterations * program.instruction_count / benchmark.stats["min"]
    theirs = llvm_mca_rate(processor, block)
    benchmark.extra_info.update(pysched=ours, llvm_mca=theirs)
    print(f"\n{processor} {features} {code}: {ours / 1e6:.0f} million a second, ", end="")
    print(f"llvm-mca {theirs / 1e6:.1f} million, {ours / theirs:.0f}x")


def test_memory_does_not_grow_with_the_iterations():
    program = read_program(DOT_PRODUCT, load_target("rocket-rv64", "+in-order-writeback"))
    straight_line(program).total_cycles(100)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    straight_line(program).total_cycles(30_000_000)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 1024  # KiB

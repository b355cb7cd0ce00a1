"""`analyze`, `loops`, `--exact` and the scheduler's cost model time a one-block loop alike.

The search gets no time here, so the cycles that it lists are those of the cost model.
"""

from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import corpus
from support.drawn_blocks import blocks, processors
from support.effort import examples
from support.listings import IDEAL

import pysched

MULTIPLIES_BYTES = """.set noreorder
f:
1:  lbu   $t0, 0($a0)
    addiu $a0, $a0, 1
    mult  $t0, $a2
    mflo  $t1
    addu  $v0, $v0, $t1
    bne   $a0, $a1, 1b
    nop
    jr    $ra
    nop
"""


def reported(source, target, only=None, **options):
    """Return the cycles and recurrence of each one-block loop, on which two commands agree."""
    every = pysched.loops(source, target=target, **options).loops
    loops = [loop for loop in every if loop.blocks == 1 and (only is None or loop.function in only)]
    names = {loop.function for loop in loops}
    functions = (
        pysched.analyze(source, target, functions=names, **options).functions if loops else []
    )
    timed = {loop.line: loop for function in functions for loop in function.loops}
    found = []
    for loop in loops:
        other = timed[min(line for line in timed if line >= loop.line)]
        recurrence = other.recurrence.cycles if other.recurrence else 0
        assert round(other.cycles, 2) == loop.cycles, loop
        assert round(recurrence, 2) == loop.recurrence_bound <= loop.cycles, loop
        found.append((loop.cycles, loop.recurrence_bound))
    return found


def agreed(source, target, level=0, **options):
    """The scheduler drops spare nops before it lists a loop, so all four read what it wrote."""
    result = pysched.schedule(
        source, target=target, level=level, exact=1e-9, repair=True, **options
    )
    movable = {block.function for block in result.exact}
    found = reported(result.text, target, movable, **options)
    listed = [block.listed for block in result.exact if block.is_loop]
    assert listed == [ceil(cycles) for cycles, _ in found]
    return found


def test_a_multiply_whose_operand_is_a_byte():
    assert agreed(MULTIPLIES_BYTES, "r3000a", features=IDEAL) == [(13, 10)]
    assert agreed(MULTIPLIES_BYTES, "r3000a") == [(19, 10)]  # the byte comes after 8 cycles, not 2


@pytest.mark.parametrize(
    ("target", "body", "cycles"),
    [
        ("vexriscv", "addi a1, a1, -1; nop", 3 + 1),
        ("cv32e40p", "addi a1, a1, -1; nop", 3 + 2),
        ("vexriscv", "addi a1, a1, -1; lw a0, 0(a0)", 3 + 1),
        ("vexriscv", "lw a0, 0(a0); lw a0, 0(a0)", 3 + 3),  # the branch hides in the second's wait
        ("vexriscv", "div a0, a2, a3; addi a1, a1, -1", 34 + 2 + 1),
    ],
)
def test_a_loop_pays_for_its_branch(target, body, cycles):
    assert agreed(f"f:\n1: {body}\n bnez a1, 1b\n ret\n", target)[0][0] == cycles


def test_the_exact_search_proves_the_same_recurrence():
    source = "f:\n1: mul a0, a0, a0\n mul a0, a0, a0\n addi a1, a1, -1\n bnez a1, 1b\n ret\n"
    (loop,) = pysched.schedule(source, target="rocket-rv32", level=0, exact=20).exact
    assert reported(source, "rocket-rv32") == [(loop.cycles, loop.bound)] == [(8, 8)]


def test_a_recurrence_through_memory_may_span_iterations():
    body = "lw t0, 0(a0)\n div t0, t0, t0\n sw t0, 12(a0)\n addi a0, a0, 4"
    assert agreed(f"f:\n1: {body}\n bne a0, a1, 1b\n ret\n", "rocket-rv32") == [(38, 12)]


def test_a_broken_hazard_is_marked_and_its_nop_counted():
    source = ".set noreorder\nf:\n1: lw $2, 0($2)\n bnez $2, 1b\n nop\n jr $31\n nop\n"
    assert reported(source, "r3000a") == agreed(source, "r3000a") == [(10, 8)]
    assert agreed(source, "r3000a", features=IDEAL) == [(4, 2)]
    assert pysched.analyze(source, "r3000a")["f"].loops[0].steps[1].hazard.name == "LoadDelay"


@pytest.mark.parametrize(
    ("target", "build"), [(target, build) for target, all in corpus.BUILDS.items() for build in all]
)
def test_the_corpus(target, build):
    count = 0
    for program in corpus.programs(target):
        source = corpus.assembly(target, build, program)
        reported(source, target)
        count += len(agreed(source, target))
    assert count > 10


@pytest.mark.parametrize("program", ["dsp", "xxhash"])
def test_the_corpus_where_branches_cost(program):
    assert agreed(corpus.assembly("rocket-rv32", "gcc-O2", program), "vexriscv")


def loop_of(family, steps):
    mark = "$" * (family == "mips")
    body = [step.text for step in steps if step.kind != "jump"]
    return "\n".join(["f:", "1:", *body, f"bnez {mark}a2, 1b", "nop", f"jr {mark}ra", ""])


@pytest.mark.parametrize(
    ("family", "target", "features"),
    [
        ("mips", "r3000a", ""),
        ("mips", "r3000a", IDEAL),
        ("riscv", "vexriscv", ""),
        ("riscv", "cv32e40p", ""),
        ("riscv", "rocket-litex", ""),
        ("riscv", "sifive-u74", ""),
    ],
)
@examples(40)
@given(st.data())
def test_drawn_loops(family, target, features, data):
    source = loop_of(family, data.draw(blocks(family, 10)))
    assert agreed(source, target, data.draw(st.integers(0, 1)), features=features)


@examples(25)
@given(processors("riscv", most_gaps=0), blocks("riscv", 8))
def test_stopping_at_a_repeated_state_gives_the_pace_of_a_long_run(processor, steps):
    target, source = pysched.load_target(processor[1]), loop_of("riscv", steps)
    body = source.rpartition("jr" if processor[0].delay_slots else "nop")[0]
    short, long = (
        pysched.analyze(body, target, block=True, iterations=count).total_cycles
        for count in (120, 960)
    )
    (loop,) = pysched.loops(source, target=target).loops
    assert loop.cycles == pytest.approx((long - short) / 840, abs=0.01)

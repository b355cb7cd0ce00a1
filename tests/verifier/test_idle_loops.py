"""One version may run ahead of the other, but not into a loop where that one never catches up."""

import pytest
from support.verifying import riscv

DELAY = "li t0,100|.L1: addi t0,t0,-1|bnez t0,.L1"
FILL = ".L2: sw a0,0(a1)|addi a1,a1,4|bne a1,a2,.L2|ret"


@pytest.mark.parametrize("memory", ["ordered", "plain"])
@pytest.mark.parametrize("loop", ["1: j 1b", "1: beqz a2,1b|j 1b"])
@pytest.mark.parametrize(
    "effect", ["sw a0,0(a1)", "lw t0,0(a1)", "call reset", "li t1,1", "fadd.s ft0,ft0,ft0"]
)
def test_the_last_effect_before_a_halt_is_neither_lost_nor_added(effect, loop, memory):
    options, whole = {"memory": memory, "reserve": "t1"}, f"{effect}|{loop}"
    assert riscv(whole, whole, **options)
    assert not riscv(whole, loop, **options)
    assert not riscv(loop, whole, **options)


def test_a_reserved_register_takes_the_same_values_in_an_endless_loop():
    loop = "1: sw a0,0(a1)|addi t1,t1,1|j 1b"
    assert riscv(loop, "sw a0,0(a1)|addi t1,t1,1|" + loop, reserve="t1")
    assert not riscv(loop, loop.replace("t1,1", "t1,2"), reserve="t1")


def test_no_access_crosses_a_delay():
    late = f"sw a0,0(a1)|{DELAY}|sw a2,0(a1)|ret"
    assert not riscv(late, f"sw a0,0(a1)|sw a2,0(a1)|{DELAY}|ret")
    assert not riscv(late, f"{DELAY}|sw a0,0(a1)|sw a2,0(a1)|ret")


@pytest.mark.parametrize(
    ("place", "factor", "is_freed"),
    [(".L1:", "full", True), (".L1:", "none", False), (".L2:", "2", False)],
)
def test_a_pragma_frees_only_the_delay_that_it_unrolls(place, factor, is_freed):
    before = f"{DELAY}|{FILL}".replace(place, f"{place}|# pysched: unroll={factor}|")
    assert bool(riscv(before, f"li t0,0|{FILL}")) == is_freed

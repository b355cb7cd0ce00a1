"""Loops whose tests have been dropped or replaced."""

import pytest
from support.verifying import riscv

STEP = "lw t0,{}(a1) | add a0,a0,t0"
LOOP = f"1: {STEP.format(0)} | addi a1,a1,4 | bne a1,a2,1b"
TWICE = f"{STEP.format(0)} | {STEP.format(4)} | addi a1,a1,8"
WITH_REMAINDER = (
    "sub t1,a2,a1 | andi t2,t1,7 | sub t3,a2,t2 | beq t1,t2,1f"
    f" | 2: {TWICE} | bne a1,t3,2b | beq t3,a2,3f | {LOOP} | 3: ret"
)


def test_a_count_that_is_known_outright_needs_no_bound():
    before = "li a1,0 | li t1,3 | 1: sw a1,0(a0) | addi a1,a1,1 | bne a1,t1,1b | ret"
    copies = "li a1,0 | " + "sw a1,0(a0) | addi a1,a1,1 | " * 3
    verdict = riscv(before, copies + "ret", abi=True)
    assert (verdict.status, verdict.bounded) == ("proved", False)
    assert not riscv(before, copies + "sw a1,0(a0) | ret", abi=True)


@pytest.mark.parametrize(("size", "is_right"), [(400, True), (404, False)])
def test_a_constant_count_must_be_a_multiple_of_the_factor(size, is_right):
    start = f"addi a2,a1,{size} | beqz a3,4f"
    before, after = f"{start} | {LOOP} | 4: ret", f"{start} | 1: {TWICE} | bne a1,a2,1b | 4: ret"
    assert bool(riscv(before, after, abi=True)) == is_right


def test_a_count_that_varies_gives_a_bounded_proof_that_says_so():
    verdict = riscv(LOOP + " | ret", WITH_REMAINDER, abi=True)
    assert (verdict.status, verdict.bounded) == ("proved", True)
    assert "up to 20 iterations" in verdict.diagnostics[0].message


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("andi t2,t1,7", "andi t2,t1,3"),
        ("beq t1,t2,1f", "nop"),
        ("beq t3,a2,3f", "nop"),
        ("beq t3,a2,3f", "j 3f"),
        ("lw t0,4(a1)", "lw t0,8(a1)"),
        ("bne a1,t3,2b", "blt a1,t3,2b"),  # only where the pointer crosses the sign bit
    ],
)
def test_faults_in_an_unrolled_loop_are_found(right, wrong):
    assert not riscv(LOOP + " | ret", WITH_REMAINDER.replace(right, wrong), abi=True)

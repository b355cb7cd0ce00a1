"""Cycles that short sequences lose on Mednafen and on the RTL, in `run` and in `analyze`.

bench/playstation and bench/rtl say how the numbers were taken.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.executables import executable

import pysched

TURNS = 500  # enough that the misses of the first one round away
MIPS_LOOP = f"""
    la $s0, data; li $s2, 0x7ff; lui $s4, 0x10; li $t9, {TURNS}
9:  {{}}
    nop; nop; nop; nop; nop; addiu $t9, $t9, -1; bnez $t9, 9b; nop"""
RISCV_LOOP = f"""
    la s0, data; li a1, 1000; li a2, 7; li a3, -7; li s1, {TURNS}
9:  {{}}
    nop; nop; nop; addi s1, s1, -1; bnez s1, 9b"""
REST = ".data\n.balign 64\ndata: .space 64"
CORES = ("vexriscv", "vexriscv-lite", "cv32e40p")


def loop_of(target, body):
    return (MIPS_LOOP if target == "r3000a" else RISCV_LOOP).format(body)


@cache
def image(toolchain, text):
    rest = f"leaf: {'jr $ra; nop' if toolchain == 'r3000a' else 'ret'}\n{REST}"
    with TemporaryDirectory() as folder:
        return executable(Path(folder), toolchain, text, rest).read_bytes()


@cache
def run_stalls(target, body):
    code = image(target if target == "r3000a" else "rocket-rv32", loop_of(target, body))
    return round(pysched.run(code, target).stalls / TURNS)


@cache
def analyzed_stalls(target, body):
    mode = ".set noreorder" if target == "r3000a" else ""
    (function,) = pysched.analyze(f"{mode}\nf:{loop_of(target, body)}\n", target).functions
    return function.loops[0].stalls


def lost(stalls, target, body):
    return stalls(target, body) - stalls(target, "")


@pytest.mark.parametrize("stalls", [run_stalls, analyzed_stalls])
@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("lw a0, 0(s0); add a0, a0, a0", (2, 2, 1)),
        ("lw a0, 0(s0); nop; add a0, a0, a0", (1, 1, 0)),
        ("lw a0, 0(s0); li a0, 1", (0, 0, 1)),
        ("slli a0, a1, 5; add a0, a0, a0", (1, 4, 0)),
        ("slli a0, a1, 0", (0, 0, 0)),
        ("sll a0, a1, a2", (0, 6, 0)),
        ("mul a0, a1, a2", (0, 32, 0)),
        ("mul a0, a1, a2; add a0, a0, a0", (2, 33, 0)),
        ("mulh a0, a1, a2", (0, 32, 4)),
        ("div a0, a1, a2", (33, 33, 31)),
        ("div a0, a1, a2; add a0, a0, a0", (34, 34, 31)),
        ("div a0, a1, a3", (33, 33, 30)),
        ("divu a0, a1, a3", (33, 33, 2)),
        ("sw a1, 0(s0); nop; lw a0, 0(s0)", (5, 0, 0)),
        ("sw a1, 0(s0); lw a0, 4(s0)", (0, 1, 0)),
        ("j 1f; 1: nop", (1, 1, 1)),
    ],
)
def test_the_32_bit_cores(stalls, body, cycles):
    assert tuple(lost(stalls, core, body) for core in CORES) == cycles


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("bnez a1, 1f; nop; 1: nop", (3, 3, 2)),
        ("beqz a1, 1f; nop; 1: nop", (0, 0, 0)),
        ("1: nop; beqz a1, 1b", (3, 3, 0)),
        ("jal leaf", (1 + 3, 1 + 3, 1 + 1)),
        ("la t0, leaf; jalr t0", (3 + 3, 3 + 3, 1 + 1 + 1)),
        ("call leaf", (3 + 3, 3 + 3, 1 + 2 + 1)),
    ],
)
def test_their_branches_calls_and_returns(body, cycles):
    assert tuple(lost(run_stalls, core, body) for core in CORES) == cycles


@pytest.mark.parametrize("stalls", [run_stalls, analyzed_stalls])
def test_the_branch_that_closes_their_loops(stalls):
    assert [stalls(core, "") for core in CORES] == [1, 1, 2]


def test_a_call_is_charged_as_the_jump_that_it_expands_to():
    assert lost(analyzed_stalls, "vexriscv", "jal g") == 1
    assert lost(analyzed_stalls, "vexriscv", "call g") == 3


@pytest.mark.parametrize("stalls", [run_stalls, analyzed_stalls])
@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("lw $t0, 0($s0); nop; move $t1, $t0", 9),
        ("lw $t0, 0($s0); nop; nop; nop; nop; nop; move $t1, $t0", 9),
        ("lw $t0, 0($s0); nop; li $t0, 1", 9),
        ("lw $t0, 0($s0); lw $t1, 0($s0); nop; move $t1, $t1", 6 + 9),
        ("lw $t0, 0($s0); nop; lw $t1, 0($s0); nop; move $t1, $t1", 8 + 9),
        ("sw $t0, 0($s0); sw $t0, 0($s0)", 2),
        ("mult $s2, $s4; mflo $t0; nop; nop", 10),
        ("mult $s4, $s2; mflo $t0; nop; nop", 17),
        ("div $zero, $s4, $s2; mflo $t0; nop; nop", 40),
    ],
)
def test_the_playstation(stalls, body, cycles):
    assert lost(stalls, "r3000a", body) + body.count(";") + 1 == cycles


def test_a_line_that_misses_on_the_playstation(tmp_path):
    """Four nops take 4 cycles, and their line 3 and one for each word."""
    short, long = (
        pysched.run(executable(tmp_path, "r3000a", f".space {16 * lines}"), "r3000a")
        for lines in (10, 30)
    )
    assert long.cycles - short.cycles == 20 * (4 + 3 + 4)
    assert long.instruction_misses - short.instruction_misses == 20

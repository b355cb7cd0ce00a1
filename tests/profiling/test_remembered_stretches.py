"""Remembering what a stretch of code costs gives the profile that stepping through it does."""

from random import Random

import pytest
from support.executables import executable

import pysched
from pysched.profiling import tracer
from pysched.targets import BUILT_IN

RISCV = """add {0},{1},{2}; addi {0},{1},37; slli {0},{1},5; mul {0},{1},{2}; divu {0},{1},{2}
; lw {0},{3}(sp); lbu {0},{3}(sp); sw {0},{3}(sp); lw {0},{3}(s1); sw {0},{3}(s1); xori s1,s1,64
; jal leaf; andi {0},s0,{4}|beqz {0},1f|mul {1},{1},{2}|1:; la t1,leaf|jalr t1"""
FLOATING = """; fadd.d f1,f2,f1; fmul.s f3,f3,f4; fdiv.d f2,f1,f2; fmv.x.d {0},f1; fld f1,{3}(sp)"""
MIPS = """addu {0},{1},{2}; addiu {0},{1},937; mult {0},{1}; divu $0,{0},{1}; mflo {0}; nop
; lw {0},{3}($sp); sw {0},{3}($sp); lbu {0},{3}($17); sw {0},{3}($17); xori $17,$17,64
; jal leaf|lw {0},{3}($sp); andi {0},$16,{4}|beqz {0},1f|lw {1},{3}($sp)|mult {1},{2}|1:"""


def program(family, random):
    is_mips = family == "r3000a"
    kinds = (MIPS if is_mips else RISCV + FLOATING * (family == "rocket-rv64")).split(";")
    registers = ["$8", "$9", "$10"] if is_mips else ["a1", "a2", "a3"]
    body = "\n".join(
        random.choice(kinds)
        .format(*random.choices(registers, k=3), random.choice([0, 8]), random.randrange(1, 8))
        .replace("|", "\n")
        for _ in range(150)
    )
    if is_mips:
        start, end = "addiu $sp,$sp,-256; addiu $17,$sp,128; li $16,40", "addiu $16,$16,-1"
        return f"{start}\nloop: {body}\n{end}; bnez $16,loop; nop", "leaf: jr $31; nop"
    start = "addi sp,sp,-256; addi s1,sp,128; li s0,40"
    return f"{start}\nloop: {body}\naddi s0,s0,-1; bnez s0,loop", "leaf: ret"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", BUILT_IN)
def test_profiles_are_the_same(name, seed, tmp_path, monkeypatch):
    target = pysched.load_target(name)
    family = "r3000a" if "mips" in BUILT_IN[name] else f"rocket-rv{target.bits}"
    path = executable(tmp_path, family, *program(family, Random(f"{name} {seed}")))

    def profile(memory, patience):
        monkeypatch.setattr(tracer, "MEMORY", memory)
        monkeypatch.setattr(tracer, "PATIENCE", patience)
        return pysched.run(path, target).to_json()

    stepped = profile(0, 1 << 60)
    assert stepped["instructions"] > 6000
    assert profile(1 << 24, 0) == stepped
    assert profile(0, 7) == stepped  # the memory fills up again and again

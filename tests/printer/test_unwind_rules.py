"""Unwind rules that were true are true at every address after scheduling."""

import re
from pathlib import Path
from random import Random

import pytest
from support.drawn_profiles import draw_profile
from support.tools import ASSEMBLERS, COMPILERS, compile_c
from support.unwinding import false_rules

import pysched

SOURCE = Path(__file__).with_name("frames.c")
FPU = "-mhard-float -DFLOATING"
RISCV = """
    .globl main
    .type main,@function
    .type g,@function
main: .cfi_startproc
    addi sp,sp,-16
    .cfi_def_cfa_offset 16
    {}
    lw ra,12(sp)
    .cfi_restore ra
    addi sp,sp,16
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
g:  ret
"""
MIPS = """
    .set noreorder
    .globl main
    .type main,@function
    .type g,@function
main: .cfi_startproc
    addiu $sp,$sp,-32
    .cfi_def_cfa_offset 32
    sw $31,20($sp)
    .cfi_offset 31,-12
    {}
    .cfi_endproc
g:  jr $31
    nop
"""
AFTER_A_RETURN = """sw ra,12(sp); .cfi_offset ra,-4; lui a1,0x300; {} a0,.L2
    lw a0,0(a1); addi a0,a0,1; lw ra,12(sp); .cfi_restore ra; addi sp,sp,16; .cfi_def_cfa_offset 0
    ret; .cfi_def_cfa_offset 16; .cfi_offset ra,-4; .L2: call g"""
WRITTEN = {
    "rules after a return, on its path": RISCV.format(AFTER_A_RETURN.format("bnez")),
    "rules after a return, on the other path": RISCV.format(AFTER_A_RETURN.format("beqz")),
    "a store that is no save": RISCV.format(
        """lui a1,0x300; sw ra,0(a1); lw a0,4(a1); addi a0,a0,1; sw a0,4(a1)
        sw ra,12(sp); .cfi_offset ra,-4; mv a2,sp; call g"""
    ),
    "floating-point saves": MIPS.format(
        """swc1 $f20,24($sp); .cfi_offset 52,-8; mtc1 $31,$f20; move $4,$0; jal g; nop
        mtc1 $0,$f20; lwc1 $f20,24($sp); .cfi_restore 52; lw $31,20($sp); nop
        jr $31; addiu $sp,$sp,32"""
    ),
    "a frame that grows in the slot of a call": MIPS.format(
        """addiu $sp,$sp,-64; .cfi_def_cfa_offset 96; jal g; nop
        lw $31,84($sp); nop; jr $31; addiu $sp,$sp,96"""
    ),
    "a frame that was freed in the slot of the return": MIPS.format(
        """jal g; nop; lw $31,20($sp); lw $2,16($sp); nop; addu $2,$2,$2
        jr $31; addiu $sp,$sp,32"""
    ),
    "rules after the slot of a return": MIPS.format(
        """bnez $4,1f; nop; lw $31,20($sp); lw $2,16($sp); nop; addu $2,$2,$2
        jr $31; addiu $sp,$sp,32; .cfi_def_cfa_offset 32
        1: jal g; nop; lw $31,20($sp); nop; jr $31; addiu $sp,$sp,32"""
    ),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_rules_written_by_hand(name):
    source = WRITTEN[name]
    target, features = ("r3000a", "+fpu") if "$" in source else ("rocket-rv32", "")
    output = pysched.schedule(source, target=target, features=features).text
    assert output != source
    assert false_rules(target, source)[0] == false_rules(target, output)[0] == {}


BUILDS = [
    ("r3000a", "-O2"),
    ("r3000a", "-Os -fno-omit-frame-pointer"),
    ("r3000a", "-O0"),
    ("rocket-rv32", "-O2 -fno-omit-frame-pointer"),
    ("rocket-rv32", "-O0"),
    ("rocket-rv64", "-O2 -DFLOATING"),
]


@pytest.mark.parametrize(
    ("target", "flags", "compiler"),
    [
        *((*build, compiler) for build in BUILDS for compiler in ("gcc", "clang")),
        ("r3000a", f"-O1 {FPU}", "gcc"),
    ],
)
def test_rules_of_compilers(target, flags, compiler):
    source = compile_c(target, compiler, SOURCE, f"{flags} -fasynchronous-unwind-tables")
    features = "+fpu" if FPU in flags else ""
    assembler = ASSEMBLERS[target]
    if compiler == "clang":
        assembler = f"{COMPILERS[target][compiler]} {flags} -w -c -x assembler -"
    before, _ = false_rules(target, source, assembler)
    for options in ({}, {"abi": True, "level": 3}):
        output = pysched.schedule(source, target=target, features=features, **options).text
        after, checked = false_rules(target, output, assembler)
        assert checked > 1000
        assert after.keys() <= before.keys()
    assert output != source


@pytest.mark.parametrize(
    ("target", "flags", "compiler"),
    [(*BUILDS[0], "gcc"), (*BUILDS[3], "gcc"), (*BUILDS[3], "clang")],
)
def test_rules_of_reordered_blocks(target, flags, compiler):
    source = compile_c(target, compiler, SOURCE, f"{flags} -fasynchronous-unwind-tables")
    assembler = f"{COMPILERS[target][compiler]} {flags} -w -c -x assembler -"
    assembler = assembler if compiler == "clang" else ASSEMBLERS[target]
    before, _ = false_rules(target, source, assembler)
    options = {"target": target.replace("rocket-rv32", "vexriscv"), "abi": True, "level": 3}
    for seed in range(2):
        profile = draw_profile(Random(seed), source, target)
        output = pysched.schedule(source, profile=profile, **options).text
        assert defined_labels(output) != defined_labels(source)
        assert false_rules(target, output, assembler)[0].keys() <= before.keys()


def defined_labels(text):
    return re.findall(r"(?m)^[.$]L?(?:BB)?[\d_]+(?=:)", text)

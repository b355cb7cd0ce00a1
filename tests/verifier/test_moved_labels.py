"""A label that no other file sees still has to stay, if a call or a distance names it."""

import pytest
from support.verifying import source

import pysched

CALLEE = ".globl g|g: .L1: addi a0,a0,1|addi a0,a0,2|.L2: addi a0,a0,3|ret|"
CALLER = ".globl f|f: addi sp,sp,-16|sw ra,12(sp)|{}|lw ra,12(sp)|addi sp,sp,16|ret"
USES = [
    *map(CALLER.format, ["call .L1", "jal .L1", "call .L1+4", "beqz a0,.L1+4"]),
    ".data|.skip .L2-.L1",
    ".comm block,.L2-.L1",
    ".reloc .L1+4,R_RISCV_NONE,other",
    *(f".cfi_startproc|.cfi_{rule} 0,.L1|.cfi_endproc" for rule in ("personality", "lsda")),
]


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("use", USES)
def test_it_stays_on_its_instruction(use, abi):
    options = {"target": "rocket-rv32", "abi": abi}
    before = source(CALLEE + use)
    after = source(CALLEE.replace(".L1: addi a0,a0,1|", "addi a0,a0,1|.L1: ") + use)
    assert not pysched.verify(before, after, **options)
    assert pysched.verify(before, pysched.schedule(before, **options).text, **options)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("f: j .L1|.data|.word 2|.L1: .word 1", ".word 2|.L1:", ".L1: .word 2|"),
        ("f: j other+4|.globl g|g: ret", "g: ret", "g: other: ret"),
    ],
)
def test_a_goal_that_is_not_followed_stays_too(text, old, new):
    before, target = source(text), "rocket-rv32"
    assert not pysched.verify(before, source(text.replace(old, new)), target=target)
    assert pysched.verify(before, pysched.schedule(before, target=target).text, target=target)

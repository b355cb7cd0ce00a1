"""Changes that only a caller, a handler, a clock or a computed jump can see."""

import pytest
from support.verifying import function, mips, riscv

import pysched

FAULTS = '.section .fixups,"ax"\n.word .Lload\n'
SLOT = ".data\nslot: .word .Lcase\n"
PEEK = function(
    "addi sp,sp,-16 | sw ra,12(sp) | sw s1,0(sp) | mv a0,sp | call h | lw ra,12(sp)"
    " | addi sp,sp,16 | ret",
    name="peek",
    exported=False,
)
CASES_AFTER = "jr t0 | .Lcase: {} | ret"
SUMS = "addi a0,a0,1", "addi a1,a1,1"

# The compare function, a body with a gap, what fills that before and after, and the options.
CASES = {
    "a frame that is left to the next file's code": (
        riscv, "addi sp,sp,-16 | {}", "sw a0,0(sp) | lw a1,0(sp)", "mv a1,a0", {},
    ),
    "a jump through the return address, inside a frame": (
        riscv, "addi sp,sp,-16 | sw ra,12(sp) | li t0,{} | lw ra,0(a0) | jr ra"
        " | .Lcase: mv a0,t0 | lw ra,12(sp) | addi sp,sp,16 | ret",
        "1", "2", {"tail": SLOT, "abi": True},
    ),
    "a save for a callee that scans the stack": (
        riscv, "addi sp,sp,-16 | sw ra,12(sp) | {} | lw ra,12(sp) | addi sp,sp,16 | ret",
        "sw s1,8(sp) | call g | lw s1,8(sp)", "call g", {"abi": True},
    ),
    "a frame pointer that links the frames": (
        riscv, "addi sp,sp,-16 | sw ra,12(sp) | {} | lw ra,12(sp) | addi sp,sp,16 | ret",
        "sw s0,8(sp) | addi s0,sp,16 | call g | lw s0,8(sp)", "call g", {"abi": True},
    ),
    "a write before the wait at an entry": (
        mips, "{} | nop | nop | jr $31 | nop",
        "mfc2 $2,$14 | mtc2 $4,$0", "mtc2 $4,$0 | mfc2 $2,$14", {},
    ),
    "a write before the wait after a call": (
        mips, "mfc2 $3,$14 | nop | jal g | nop | {} | nop | nop | jr $31 | nop",
        "mfc2 $2,$14 | mtc2 $4,$0", "mtc2 $4,$0 | mfc2 $2,$14", {},
    ),
    "a reserved register in a frame": (
        riscv, "addi sp,sp,-16 | sw s1,0(sp) | sw sp,0(a1) | lw a0,0(a2) | {}"
        " | addi sp,sp,16 | ret",
        "sw a3,0(a0) | lw s1,0(sp)", "lw s1,0(sp) | sw a3,0(a0)", {"abi": True, "reserve": "s1"},
    ),
    "two indices into a fixed address": (
        mips, "lui $8,0x1f80 | addu $4,$4,$8 | addu $5,$5,$8 | {} | nop | jr $31 | nop",
        "sb $6,0($4) | lbu $2,0($5)", "lbu $2,0($5) | sb $6,0($4)", {"memory": "noalias"},
    ),
    "a save slot that escapes": (
        riscv, "addi sp,sp,-16 | sw ra,12(sp) | sw s1,8(sp) | {} | call peek | lw s1,8(sp)"
        " | lw ra,12(sp) | addi sp,sp,16 | ret",
        "li s1,1", "li s1,2", {"abi": True, "tail": PEEK},
    ),
    "a load moved into a red zone": (
        riscv, "addi sp,sp,-16 | sw a0,12(sp) | {} | sw a2,-4(sp) | lw a3,-4(sp) | ret",
        "lw a1,12(sp) | addi sp,sp,16", "addi sp,sp,16 | lw a1,-4(sp)", {},
    ),
    "a fault table in an executable section": (
        riscv, "{} | ret",
        ".Lload: lw a0,0(a0) | li a1,1", ".Lload: li a1,1 | lw a0,0(a0)", {"tail": FAULTS},
    ),
    "a peeled delay": (
        riscv, "{} 1: addi a0,a0,-1 | bnez a0,1b | 2: ret",
        "", "addi a0,a0,-1 | beqz a0,2f |", {},
    ),
    "a peeled delay with a constant count": (
        riscv, "{} | 1: addi a0,a0,-1 | bnez a0,1b | ret",
        "li a0,9", "li a0,9 | addi a0,a0,-1 | addi a0,a0,-1", {},
    ),
    "half of another symbol added to a label": (
        riscv, "lui t0,%hi(.Lcase) | addi t0,t0,%lo(.Lcase) | addi t0,t0,%lo(other) | "
        + CASES_AFTER,
        " | ".join(SUMS), " | ".join(SUMS[::-1]), {},
    ),
    "an atomic sum on a label": (
        riscv, "la t1,slot | amoadd.w zero,a2,(t1) | lw t0,0(t1) | " + CASES_AFTER,
        " | ".join(SUMS), " | ".join(SUMS[::-1]), {"tail": SLOT},
    ),
    "a raw word that adds to a label": (
        riscv, "la t0,.Lcase | .word 0x0042828b | " + CASES_AFTER,
        " | ".join(SUMS), " | ".join(SUMS[::-1]), {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_only_the_unchanged_function_is_proved(name):
    compare, body, before, after, options = CASES[name]
    assert compare(body.format(before), body.format(before), **options)
    assert not compare(body.format(before), body.format(after), **options)


@pytest.mark.parametrize("convert", ["fcvt.s.w", "fcvt.d.w"])
def test_a_conversion_of_zero_is_a_wipe(convert):
    before, after = (function(f"{convert} {name},zero | ret") for name in ("ft0", "ft1"))
    assert not pysched.verify(before, after, target="rocket-rv64", abi=True)

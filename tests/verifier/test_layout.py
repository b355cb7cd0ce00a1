"""Code that keeps its layout, or its time."""

import pytest
from support.verifying import mips, riscv, source

import pysched

# Two orders of g that compute the same, and what may depend on which it is.
G = "| .globl g | g: {} | ret | .Le:"
ORDERS = "li a2,1 | li a3,2", "li a3,2 | li a2,1"
TABLE = "| .section .rodata | .Lt: .word g-.Lt"
USES = {
    "stored size": ("ret", "| .data | .word .Le-g", True),
    "size in the code": ("ret", "| .word .Le-g", True),
    "size by a name": ("ret", "| .set n,.Le-g | .data | .word n", True),
    "size as an operand": ("lui a0,%hi(.Le-g) | ret", "", True),
    "size of a buffer": ("ret", "| .data | .space .Le-g", True),
    "size of the symbol": ("ret", "| .size g,.Le-g", False),
    "size in debug data": ("ret", "| .section .debug_info | .word .Le-g", False),
    "offset from the function before": ("ret", "| .data | .word f+8", True),
    "offset of a branch": ("beqz a0,.+12 | ret", "", True),
    "plain pointer": ("la t0,g | jr t0", "", False),
    "offset in the jump": ("la t0,g | jr 4(t0)", "", True),
    "offset in another block": ("la t0,g | add t0,t0,a0 | beqz a1,1f | jr t0 | 1: ret", "", True),
    "offset through the frame": (
        "addi sp,sp,-16 | la t0,g | add t0,t0,a0 | sw t0,0(sp) | lw t1,0(sp) | jr t1",
        "",
        True,
    ),
    "offset through memory": (
        "la t0,g | add t0,t0,a0 | sw t0,0(a1) | lw t1,0(a2) | jr t1",
        "",
        True,
    ),
    "offset from a caller": ("la a0,g | addi a0,a0,4 | j h | .globl h | h: jr a0", "", True),
    "offset from a callee": (
        "mv s1,ra | jal h | mv ra,s1 | jr a0 | h: la a0,g | addi a0,a0,4 | ret",
        "",
        True,
    ),
    "offset handed to another file": ("la a0,g | addi a0,a0,4 | call keep | jr s1", "", True),
    "pointer handed to another file": ("la a0,g | addi a1,a1,4 | call keep | jr s1", "", False),
    "offset to a loaded pointer": ("lw t0,0(a0) | add t0,t0,a1 | jr t0", "| .data | .word g", True),
    "offset to the return address": ("jal h | ret | h: addi ra,ra,4 | ret", "", True),
    "table of offsets": ("la t0,.Lt | lw t1,0(t0) | add t1,t1,t0 | jr t1", TABLE, False),
    "constant address": ("li t0,0x12345678 | jr t0", "| .data | .word g", False),
}


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("case", USES)
def test_code_keeps_its_layout_if_that_is_used(case, abi):
    body, tail, is_frozen = USES[case]
    before, after = (source(f".globl f | f: {body} {G.format(each)} {tail}") for each in ORDERS)
    assert pysched.verify(before, before, target="rocket-rv32", abi=abi)
    verdict = pysched.verify(before, after, target="rocket-rv32", abi=abi)
    assert verdict.status == ("not proved" if is_frozen else "proved")


def test_a_label_may_gain_an_alignment_but_not_lose_one():
    loose, tight = (f".p2align 4 | {gap} | .globl g | g: ret" for gap in ("mv a0,a0", ""))
    assert riscv(loose, tight)
    assert not riscv(tight, loose)


@pytest.mark.parametrize(("rejoins", "is_delay"), [(".Lstep", False), (".Lhead", True)])
def test_a_loop_whose_switch_does_its_work_is_no_delay(rejoins, is_delay):
    text = (
        "beqz a5,.Lin | jr a4 | .Lin: {} | .Lhead: bltu a2,a3,.Lstep | jr a1"
        f" | .Lcase: sb a0,0(a0) | j {rejoins} | .Lstep: addi a0,a0,1 | bnez a0,.Lhead | ret"
    )
    before, after = text.format(""), text.format("bltu a2,a3,.Lstep | jr a1")
    table = source(".section .rodata | .word .Lcase")
    assert bool(riscv(before, after, table, abi=True)) != is_delay


def test_a_table_of_vectors_keeps_its_entries():
    assert not riscv("j g | j h | j k", "j g | j k | j h")


def test_every_register_is_live_where_a_fault_table_points():
    table = source('.section __ex_table,"a" | .word 1b,2b')
    body = "{} | 1: lw a0,0(a0) | {} | ret | 2: mv a0,t0 | ret"
    assert not riscv(body.format("li t0,1", ""), body.format("", "li t0,1"), table, abi=True)


RETURN = "jr $ra | nop"
COUNT = "1: addiu $t0,$t0,-1 | bnez $t0,1b | {} | {} | " + RETURN
IN_FRAME = "addiu $sp,$sp,-8 | 1: lw $t0,0($sp) | {} | bnez $t0,1b | {} | jr $ra | addiu $sp,$sp,8"
STEP, STORE = "nop | addiu $t0,$t0,-1", "sw $t0,0($sp)"
TWO_WAYS = (
    "1: beq $a0,$a1,2f | nop | li $a0,3 | b 3f | nop | "
    "2: mult $a0,$a0 | mflo $a0 | mfhi $a2 | xor $a0,$a0,$a2 | 3: {} | " + RETURN
)
TIMES = {
    "padding after a global label": (
        "lw $v0,0($a0) | .globl g | g: nop | sw $v0,0($a1) | " + RETURN,
        "lw $v0,0($a0) | nop | .globl g | g: sw $v0,0($a1) | " + RETURN,
        True,
    ),
    "no padding after a global label": (
        "lw $v0,0($a0) | .globl g | g: nop | sw $v1,0($a1) | " + RETURN,
        "lw $v0,0($a0) | nop | .globl g | g: sw $v1,0($a1) | " + RETURN,
        False,
    ),
    "slot, filled": ("li $v0,1 | " + RETURN, "jr $ra | li $v0,1", True),
    "padding, replaced": (
        "lw $v0,0($a0) | nop | addu $v0,$v0,$v0 | li $v1,1 | " + RETURN,
        "lw $v0,0($a0) | li $v1,1 | addu $v0,$v0,$v0 | " + RETURN,
        True,
    ),
    "lone nop": ("nop | " + RETURN, RETURN, False),
    "nop beyond the padding": (
        "lw $v0,0($a0) | nop | addu $v0,$v0,$v0 | nop | " + RETURN,
        "lw $v0,0($a0) | nop | addu $v0,$v0,$v0 | " + RETURN,
        False,
    ),
    "run that is longer than its hazard needs": (
        "lw $v0,0($a0) | nop | nop | addu $v0,$v0,$v0 | " + RETURN,
        "lw $v0,0($a0) | nop | addu $v0,$v0,$v0 | " + RETURN,
        False,
    ),
    "nop that has become padding": (
        "lw $v0,0($a0) | li $v1,1 | nop | addu $v0,$v0,$v0 | " + RETURN,
        "li $v1,1 | lw $v0,0($a0) | nop | addu $v0,$v0,$v0 | " + RETURN,
        True,
    ),
    "nop between two stores": (
        "sw $0,0($a0) | nop | sw $0,0($a1) | " + RETURN,
        "nop | sw $0,0($a0) | sw $0,0($a1) | " + RETURN,
        False,
    ),
    "inline nop": (
        "lw $v0,0($a0) | #APP | nop | #NO_APP | " + RETURN,
        "lw $v0,0($a0) | " + RETURN,
        False,
    ),
    "special nop": ("lw $v0,0($a0) | ssnop | " + RETURN, "lw $v0,0($a0) | nop | " + RETURN, False),
    "delay loop, slot filled": (
        COUNT.format("nop", "li $v0,1"),
        COUNT.format("li $v0,1", ""),
        False,
    ),
    "delay loop, by a register": (
        COUNT.format("nop", "li $v0,1").replace("addiu $t0,$t0,-1", "subu $t0,$t0,$t1"),
        COUNT.format("li $v0,1", "").replace("addiu $t0,$t0,-1", "subu $t0,$t0,$t1"),
        False,
    ),
    "delay loop, made longer": (
        COUNT.format("nop", ""),
        COUNT.format("nop", "").replace("1:", "1: nop |"),
        False,
    ),
    "delay loop, in the frame": (
        IN_FRAME.format(f"{STEP} | {STORE}", "nop"),
        IN_FRAME.format(STEP, STORE),
        False,
    ),
    "loop whose product changes on one of its ways": (
        TWO_WAYS.format("addiu $t0,$t0,-1 | li $a1,7 | bnez $t0,1b | nop"),
        TWO_WAYS.format("addiu $t0,$t0,-1 | bnez $t0,1b | li $a1,7"),
        True,
    ),
    "loop that works": (
        COUNT.format("nop", "").replace("bnez", "xor $v0,$v0,$t0 | bnez"),
        COUNT.format("xor $v0,$v0,$t0", ""),
        True,
    ),
}


@pytest.mark.parametrize("case", TIMES)
def test_only_filler_nops_may_go(case):
    before, after, is_right = TIMES[case]
    assert mips(before, before)
    assert mips(before, after, abi=True).status == ("proved" if is_right else "differs")


@pytest.mark.parametrize(
    "after",
    [
        "li a2,1 | sw a0,0(a1)",
        "add zero,zero,t0 | li a2,1 | sw a0,0(a1)",
        "li a2,1 | add zero,zero,sp | sw a0,0(a1)",
        "li a2,1 | add zero,zero,t0 | nop | sw a0,0(a1)",
    ],
)
def test_a_hint_stays_before_its_instruction(after):
    before = "li a2,1 | add zero,zero,t0 | sw a0,0(a1) | ret"
    assert riscv(before, "add zero,zero,t0 | sw a0,0(a1) | li a2,1 | ret")
    assert riscv(before, after + "| ret").status == "differs"

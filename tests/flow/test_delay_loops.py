"""A loop that only counts keeps its cycles, wherever its counter is. `|` ends a line."""

import re

import pytest
from support.listings import CASES, instructions
from support.tools import compile_c

import pysched

MIPS = "r3000a"
levels = pytest.mark.parametrize("level", [1, 2, 3])


def loops(text):
    """Return what lies between each backward jump and its label, with the line after the jump."""
    found = []
    for label in re.finditer(r"(?m)^([.$]\w+):", text):
        body = instructions(text[label.end() :])
        ends = [n for n, line in enumerate(body) if re.search(rf"[ ,]{re.escape(label[1])}$", line)]
        if ends and not {"jr $31", "jr $ra", "ret", "jr ra"} & set(body[: ends[-1]]):
            found.append(body[: ends[-1] + 1 + ("noreorder" in text)])
    return found


def stays(loop, level, head="f:|1:", **options):
    text = f".set noreorder|.globl f|{head}|{loop}|li $2,0|jr $31|nop|".replace("|", "\n")
    options = {"target": MIPS, "abi": True, "level": level, **options}
    return loop.replace("|", "\n") in pysched.schedule(text, **options).text


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -fPIC"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", [MIPS, "rocket-rv64"])
def test_compiled_delays(target, compiler, flags):
    if target == MIPS and "PIC" in flags:
        flags += " -mabicalls" + " --target=mipsel-linux-gnu" * (compiler == "clang")
    before = compile_c(target, compiler, CASES / "delays" / "counters.c", flags)
    assert len(loops(before)) >= 10
    for options in ({}, {"abi": True, "level": 3}):
        after = pysched.schedule(before, target=target, **options).text
        assert loops(after) == loops(before)


@levels
@pytest.mark.parametrize(
    "loop",
    [
        "lui $3,%hi(n)|lw $2,%lo(n)($3)|nop|addiu $2,$2,-1|sw $2,%lo(n)($3)|bnez $2,1b|nop",
        "lw $2,0($3)|nop|addiu $3,$2,-1|move $4,$5|sw $3,0($4)|bnez $2,1b|move $3,$5",
        "lw $3,0($4)|nop|lw $2,4($3)|nop|addiu $2,$2,-1|sw $2,4($3)|bnez $2,1b|nop",
        "mult $4,$5|mflo $3|slt $3,$2,$3|addiu $2,$2,1|bnez $3,1b|nop",
        "move $3,$2|subu $2,$2,$5|bgtz $3,1b|nop",
        "ulh $3,1($4)|addiu $2,$2,1|bnez $3,1b|nop",
    ],
)
def test_counters_and_limits(loop, level):
    assert stays(loop, level)


@levels
def test_a_loop_whose_test_is_fed_by_an_inner_one(level):
    inner = "li $3,3|2:|xor $4,$4,$3|addiu $3,$3,-1|bnez $3,2b|nop"
    assert stays(f"{inner}|addiu $4,$4,-1|bgtz $4,1b|nop", level, verify=True)


@levels
def test_a_count_that_passes_through_inline_assembly(level):
    assert stays("addiu $3,$4,-1|#APP|move $4,$3|#NO_APP|li $5,1|bnez $4,1b|nop", level)


@levels
def test_a_floating_point_counter(level):
    loop = "c.lt.s $f0,$f12|add.s $f0,$f0,$f14|bc1t 1b|nop"
    assert stays(loop, level, target="mips1", features="+fpu")


@levels
@pytest.mark.parametrize("head", ["f:", ".weak f|f:"])
@pytest.mark.parametrize(
    "loop",
    [
        "move $2,$4|addiu $4,$4,-1|bnez $2,f|nop",
        "beqz $4,2f|nop|addiu $4,$4,-1|j f|nop|2:",
    ],
)
def test_a_global_label_as_the_head(loop, head, level):
    assert stays(loop, level, head)


@levels
@pytest.mark.parametrize(
    "loop",
    [
        "move $2,$4|.globl g|g:|addiu $4,$4,-1|bnez $2,1b|nop",
        "move $2,$4|.globl g|g:|addiu $4,$4,-1|bnez $2,f|nop",
        "move $2,$4|j g|nop|.globl g|g:|addiu $4,$4,-1|bnez $2,f|nop",
    ],
)
def test_a_global_label_in_the_middle(loop, level):
    assert stays(loop, level, verify=True)
    before = f".set noreorder|.globl f|f:|1:|{loop}|jr $31|nop|".replace("|", "\n")
    after = re.sub(r"(addiu.*)\n(bnez.*)\nnop", r"\2\n\1", before)
    assert "delay loop" in pysched.verify(before, after, target=MIPS).diagnostics[0].message


@pytest.mark.parametrize(
    "loop",
    [
        "lw $4,0($4)|nop|.globl g|g:|addiu $2,$2,1|bnez $4,1b|nop",
        "lw $4,0($4)|nop|addiu $2,$2,1|bnez $4,1b|nop",
        "lw $3,0($4)|nop|lw $2,0($3)|addiu $3,$3,4|sw $3,0($4)|bnez $2,1b|nop",
        "lw $4,%lo(p)($3)|nop|lw $2,0($4)|addiu $4,$4,4|sw $4,%lo(p)($3)|bnez $2,1b|nop",
        "mult $2,$2|mflo $3|slt $3,$3,$4|addiu $2,$2,1|bnez $3,1b|nop",
        "addiu $4,$4,-1|xor $3,$3,$4|bnez $4,f|nop",
    ],
)
def test_a_loop_that_works_is_no_delay(loop):
    assert not stays(loop, 2)


@levels
@pytest.mark.parametrize("work", ["lbu $9,0($4)|addiu $4,$4,1|sb $9,0($5)", "jal g|nop"])
@pytest.mark.parametrize(
    "delay", ["addiu $8,$8,-1|bnez $8,1b|nop", "beqz $8,2f|nop|addiu $8,$8,-1|b 1b|nop|2:"]
)
def test_a_delay_that_starts_where_the_loop_around_it_does(delay, work, level):
    text = f".set noreorder|f:|li $8,100|1:|{delay}|{work}|bnez $9,1b|li $8,100|jr $31|nop|"
    after = pysched.schedule(text.replace("|", "\n"), target=MIPS, level=level).text
    assert f"1:|{delay}".replace("|", "\n") in after


@levels
@pytest.mark.parametrize(
    ("target", "counter"),
    [
        ("rocket-rv64", "addiw a0,a0,1"),
        ("rocket-rv64", "addi a0,a0,STEP"),
        ("rocket-rv64", "addiw a0,a0,STEP"),
        ("rocket-rv64", "lw t1,0(a0)|addiw t1,t1,1|sw t1,0(a0)"),
        (
            "rocket-rv32",
            "lui a0,%hi(n)|lbu t1,%lo(n)(a0)|addi t1,t1,1|andi t2,t1,255|sb t2,%lo(n)(a0)",
        ),
        (MIPS, "addu $2,$2,0x10000"),
        (MIPS, "subu $2,$2,0x12345"),
        (MIPS, "lw $2,n|addiu $2,$2,1|sw $2,n"),
        (MIPS, "abs $2,$4"),
    ],
)
def test_a_second_counter_that_no_test_reads(target, counter, level):
    count, leave = ("$8", "jr $31") if target == MIPS else ("t0", "ret")
    step = f"{'addiu' if target == MIPS else 'addi'} {count},{count},-1"
    loop = f"1:|{counter}|{step}|bnez {count},1b".replace("|", "\n")
    before = f"f:\nli {count},12\n{loop}\n{leave}\n.equ STEP,1\n"
    after = pysched.schedule(before, target=target, level=level, abi=True, verify=True).text
    assert [line for line in instructions(after) if line != "nop"] == instructions(before)
    swapped = before.replace(f"{step}\n", "").replace("1:", f"1:\n{step}")
    assert "delay loop" in pysched.verify(before, swapped, target=target).diagnostics[0].message


def test_the_branch_inside_a_macro_is_no_test_of_the_loop():
    text = "f:\n1:\naddiu $6,$6,-1\nabs $3,$3\naddu $3,$3,$2\nbnez $6,1b\njr $31\n"
    assert pysched.schedule(text, target=MIPS, verify=True).text != text


def test_a_loop_with_the_same_operations_does_not_stand_in_for_a_delay():
    poll, scan = "lw t0,0(a0)|addi a1,a1,4|", "2:|lw t0,0(a2)|addi a2,a2,4|bnez t0,2b"
    before = f"f:|1:|{poll}bnez t0,1b|{scan}|ret|"
    after = before.replace(poll, "addi a1,a1,4|lw t0,0(a0)|")
    verdict = pysched.verify(
        *(each.replace("|", "\n") for each in (before, after)), target="rocket-rv32"
    )
    assert "delay loop" in verdict.diagnostics[0].message

"""The modes in which a changed function is written reach no other code."""

import re

import pytest
from support.tools import ASSEMBLERS, call

import pysched

CHANGED = """
    .text
    .globl f
f:  lw $2,0($4)
    addu $2,$2,$2
    addiu $5,$5,1
    jr $31
{}
.Lback:
    lw $3,0($6)
    addu $3,$3,$3
    addiu $6,$6,1
    jr $31
    .data
    .word .Lcold
"""
COLD = ".Lcold: j .Lback\n"
ENTER, LEAVE = '.section .text.cold,"ax"\n', ".text\n"
INSIDE = {
    "section": ENTER + COLD + LEAVE,
    "previous": ENTER + COLD + ".previous",
    "one line": '.pushsection .text.cold,"ax"; .Lcold: j .Lback; .popsection',
    "hazard": ENTER + ".Lcold: lw $2,0($4)\n beqz $2,.Lback\n j .Lback\n" + LEAVE,
    "push": ENTER + ".set push\n.set noreorder\nb 1f\nnop\n.set pop\n1:\n" + COLD + LEAVE,
    "own push": ".set push\n.set noreorder\n" + ENTER + ".set pop\n" + COLD + LEAVE,
    "noreorder": ".set noreorder\n" + ENTER + COLD + "move $2,$3\n" + LEAVE + ".set reorder",
    "macro": f".macro cold\n{ENTER}.Lat\\@: {COLD}{LEAVE}.endm\ncold",
    "repetition": ENTER + ".Lcold:\n.rept 2\nbeqz $2,.Lback\n.endr\nj .Lback\n" + LEAVE,
    "include": '.include "cold.inc"',
}


def words(text, section, folder):
    call(ASSEMBLERS["r3000a"], "--fatal-warnings", "-o", "a.o", input=text, cwd=folder)
    listing = call("llvm-objdump-22 -dz -j", section, "a.o", cwd=folder).stdout
    return re.findall(r"(?m)^ +\w+:.*?\t(\w+)", listing)


@pytest.mark.parametrize("name", INSIDE)
def test_code_of_another_section_assembles_as_it_did(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cold.inc").write_text(INSIDE["section"])
    source = CHANGED.format(INSIDE[name])
    output = pysched.schedule(source, target="r3000a").text
    before, after = (words(text, ".text.cold", tmp_path) for text in (source, output))
    assert after == before != []
    assert words(output, ".text", tmp_path)[:8] == ["lw", "addiu", "jr", "addu"] * 2


def test_a_subsection_keeps_its_delay_slot(tmp_path):
    source = CHANGED.format(".subsection 1\n" + COLD + "1: j 1b\n.subsection 0")
    found = words(pysched.schedule(source, target="r3000a").text, ".text", tmp_path)
    assert found[:12] == ["lw", "addiu", "jr", "addu"] * 2 + ["j", "nop"] * 2


@pytest.mark.parametrize(
    ("last", "cold"),
    [("g2: .globl g2; jr $31", "lw addiu addu jr nop"), ("jr $31", "lw addiu jr addu")],
)
def test_a_function_gets_its_modes_back_after_another_that_changed(last, cold, tmp_path):
    inner = f".globl g\n.Lcold: nop\ng: lw $2,0($4)\naddu $2,$2,$2\naddiu $5,$5,1\n{last}\n"
    source = CHANGED.replace("jr $31", "beqz $7,.Lback", 1).format(ENTER + inner + LEAVE)
    output = pysched.schedule(source, target="r3000a", level=1).text
    assert words(output, ".text", tmp_path) == "lw addiu beqz addu lw addiu jr addu".split()
    assert words(output, ".text.cold", tmp_path) == ["nop", *cold.split()]


PLACED = {
    "branch": ".set noreorder|1: sw $2,0($4)|addiu $4,$4,4|bne $4,$5,1b|1: nop|jr $31|nop",
    "address": "lw $5,0($5)|addiu $5,$5,1|1: lui $4,%hi(1f)|addiu $4,$4,%lo(1f)|jr $31|.data|1:",
    "slot": ".data|1: .word 0|.text|addiu $4,$4,%lo(1b)|.reloc 1f,R_MIPS_JALR,g|1: jalr $25|j g",
    "ifdef": "lw $4,0($4)|addiu $4,$4,1|.Lm:|.ifdef .Lm|li $5,1|.else|li $5,2|.endif|j g",
}


@pytest.mark.parametrize("name", PLACED)
def test_text_that_depends_on_its_place_keeps_its_meaning(name):
    source = f".globl f|f:|{PLACED[name]}|".replace("|", "\n")
    assert pysched.verify(source, pysched.schedule(source, target="r3000a").text, target="r3000a")

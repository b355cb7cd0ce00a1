"""Delay slots, reorder mode, and hazards in AFTER."""

import pytest
from support.verifying import function, mips

import pysched

RETURN = "jr $ra | nop"
HAZARDS = {
    "load and use": ("lw $v0,0($a0) | {} addu $v0,$v0,$a1 | " + RETURN, "LoadDelay"),
    "at the target": (
        "beqz $a1,1f | lw $v0,0($a0) | nop | 1: {} addu $v0,$v0,$a1 | " + RETURN,
        "LoadDelay",
    ),
    "round a loop": (
        "1: {} addu $v0,$v0,$t0 | bnez $a1,1b | lw $t0,0($a0) | " + RETURN,
        "LoadDelay",
    ),
    "result overwritten": ("mflo $v0 | nop | {} mult $a0,$a1 | " + RETURN, "HiLoOverwrite"),
    "across empty data": (
        "lw $v0,0($a0) | .space 0 | {} addu $v0,$v0,$a1 | " + RETURN,
        "LoadDelay",
    ),
    "into a raw word": ("lw $v0,0($a0) | {} .word 0x00421021 | " + RETURN, "LoadDelay"),
    "into a subsection": (
        f"lw $v0,0($a0) | {{}} .subsection 1 | addu $v0,$v0,$a1 | {RETURN}",
        "LoadDelay",
    ),
    "through a return": (
        f"jal g | nop | nop | {{}} swc2 $0,0($a0) | {RETURN} | g: jr $ra | mtc0 $a1,$12",
        "StatusChange",
    ),
    "into a callee": (
        f"jal g | lw $a0,0($a0) | {RETURN} | g: {{}} move $v0,$a0 | {RETURN}",
        "LoadDelay",
    ),
}


@pytest.mark.parametrize("case", HAZARDS)
def test_before_is_read_as_if_interlocked_and_after_is_not(case):
    body, name = HAZARDS[case]
    unsafe, padded = body.format(""), body.format("nop |")
    assert mips(unsafe, padded)
    verdict = mips(padded, unsafe)
    assert verdict.status == "differs"
    assert name in verdict.diagnostics[0].message


def test_a_load_may_not_be_open_when_unknown_code_runs():
    assert mips("lw $v0,0($a0) | " + RETURN, "jr $ra | lw $v0,0($a0)").status == "differs"


def test_the_halves_of_an_unaligned_load_may_be_neighbours():
    body = "lwl $v0,3($a0) | {} lwr $v0,0($a0) | " + RETURN
    assert mips(body.format("nop |"), body.format(""))


def test_a_slot_runs_after_its_branch_has_decided():
    before = "addiu $a0,$a0,-1 | bnez $a0,1f | nop | li $v0,1 | 1: " + RETURN
    after = "bnez $a0,1f | addiu $a0,$a0,-1 | li $v0,1 | 1: " + RETURN
    assert mips(before, after).status == "differs"


@pytest.mark.parametrize(("register", "status"), [("$t0", "proved"), ("$v0", "differs")])
def test_a_slot_filled_from_the_target_runs_on_both_paths(register, status):
    rest = f"sw {register},0($a2) | li $v0,0 | {RETURN}"
    before = f"beqz $a0,1f | nop | {RETURN} | 1: li {register},1 | {rest}"
    after = f"beqz $a0,1f | li {register},1 | {RETURN} | 1: {rest}"
    assert mips(before, after, scratch="t0").status == status


def test_reorder_mode_has_no_slots_and_pads_loads():
    before = function("lw $v0,0($a0) | addiu $v0,$v0,1 | jr $ra | li $v1,9")
    explicit = ".set noreorder\n" + function("lw $v0,0($a0) | nop | jr $ra | addiu $v0,$v0,1")
    assert pysched.verify(before, before, target="r3000a")
    assert pysched.verify(before, explicit, target="r3000a")
    assert pysched.verify(before, ".set noreorder\n" + before, target="r3000a").status == "differs"


def test_reorder_mode_does_not_pad_what_the_assembler_does_not_know():
    body = "lwc2 $0,0($a0) | {} cop2 0x180001 | mfc2 $v0,$9 | jr $ra"
    assert mips(body.format(""), body.format("nop | nop |"), mode="reorder")
    assert mips(body.format(""), body.format(""), mode="reorder").status == "differs"


def test_macros_with_branches_of_their_own_are_followed():
    body = "div $v0,$a0,$a1 | abs $v1,{} | jr $ra"
    assert mips(body.format("$a2"), body.format("$a2"), mode="reorder")
    assert mips(body.format("$a2"), body.format("$a3"), mode="reorder").status == "differs"


def test_code_that_depends_on_its_layout_must_be_unchanged():
    body = "beqz $a0,.+12 | nop | {} | {} | " + RETURN
    before = body.format("li $v0,1", "li $v1,2")
    assert mips(before, before)
    assert mips(before, body.format("li $v1,2", "li $v0,1")).status == "not proved"


def test_the_assembler_may_not_be_left_to_put_a_command_in_a_slot():
    before = "cop2 0x180001 | jr $ra"
    assert mips(before, before, mode="reorder").status == "differs"


@pytest.mark.parametrize(("start", "status"), [("2f", "proved"), (".Lslot", "differs")])
def test_a_slot_runs_on_its_own_only_if_its_label_is_jumped_to(start, status):
    body = (
        f"beqz $a1,{start} | nop | b 1f | .Lslot: lw $v0,0($a0) | 2: addu $v0,$v0,$v0"
        f" | 1: nop | {RETURN}"
    )
    assert mips(body, body).status == status


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("mflo $t0 | la $a1,x | mult $a0,$a0", "differs"),
        ("mflo $t0 | li $a1,0x12345678 | mult $a0,$a0", "proved"),
        ("lw $t0,0($a0) | sw $t0,x", "differs"),
        ("lw $t0,0($a0) | la $t0,x", "proved"),
        ("lw $t0,0($a0) | lw $t1,x($t0)", "differs"),
    ],
)
def test_a_word_that_small_data_does_without_closes_no_hazard(body, status):
    body += f" | {RETURN}"
    assert mips(body, body, ".comm x,4\n").status == status


@pytest.mark.parametrize(
    ("start", "status"),
    [
        ("lw $t0,0($a0)", "proved"),
        (".word 0x8c880000", "differs"),
        ("lw $t0,0($a0) | .data | .text", "differs"),
        ("mflo $t1 | .word 0x00e03025", "differs"),
    ],
)
def test_the_assembler_pads_only_the_hazards_that_it_remembers(start, status):
    body = f"move $a2,$a3 | {start} | .set reorder | mult $t0,$t0 | jr $ra"
    assert mips(body, body).status == status


def test_a_macro_in_a_slot_may_be_a_single_word():
    small, store = ".comm x,4\n", "jr $ra | sb {},x"
    assert mips(store.format("$a0"), store.format("$a0"), small)
    assert not mips(store.format("$a0"), store.format("$a1"), small)
    body = "beqz $a0,1f | {} sw $a1,x | 1: sw $a1,y | " + RETURN
    assert not mips(body.format("nop |"), body.format(""), small)


@pytest.mark.parametrize(
    "inline",
    [
        "1: lw $8,0($3)|addiu $5,$5,-1|addiu $3,$3,4|bnez $5,1b",
        "addiu $3,$3,4|beqz $5,1f|addiu $3,$3,-1|1:",
        "beqz $5,1f|addiu $3,$3,-1|1:",
        "addiu $6,$6,1",
    ],
)
def test_the_assemblers_swap_in_inline_assembly_may_be_spelt_out(inline):
    before = f"f:|lw $3,0($4)|addiu $3,$3,1|lw $7,4($4)|addiu $2,$7,1|#APP|{inline}|#NO_APP|jr $31|"
    before = before.replace("|", "\n")
    after = pysched.schedule(before, target="r3000a").text
    assert after != before and pysched.verify(before, after, target="r3000a")


def test_inline_assembly_may_not_move_into_a_slot_that_decides_otherwise():
    before = "#APP|addiu $5,$5,-1|bnez $5,1f|nop|#NO_APP|li $2,1|1: jr $31|nop"
    after = before.replace("addiu $5,$5,-1|bnez $5,1f|nop", "bnez $5,1f|addiu $5,$5,-1")
    assert not mips(before, after)


def test_an_unknown_jump_has_no_slot_in_reorder_mode():
    before = "beql $3,$0,g|addiu $2,$2,1|jr $31"
    after = "beql $3,$0,g|.set noreorder|jr $31|addiu $2,$2,1"
    assert mips(before, after, mode="reorder")
    assert not mips(before, ".set noreorder|beql $3,$0,g|addiu $2,$2,1|jr $31|nop", mode="reorder")

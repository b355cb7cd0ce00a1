"""Reloads, saves and restores go where they may, and `verify` knows where they may not."""

import pytest
from support.listings import instructions
from support.unwinding import false_rules

import pysched

MIPS, RV = "r3000a", "rocket-rv32"


def lines(code):
    return code.replace("|", "\n") + "\n"


def proved(code, target=RV, **options):
    text = pysched.schedule(lines(code), target=target, **options).text
    assert pysched.verify(lines(code), text, target=target, **options).status == "proved"
    return text


def on_stack(text):
    return [each for each in instructions(text) if each.endswith(("sp)", "($29)", "fp)"))]


def framed(body):
    return f"f:|addi sp,sp,-16|{body}|addi sp,sp,16|ret"


def calling(body):
    return framed(f"sw ra,12(sp)|{body}|lw ra,12(sp)")


class TestReloads:
    def test_a_store_is_forwarded_across_blocks_and_goes(self):
        code = framed("sw a1,0(sp)|beqz a0,1f|addi a0,a0,1|1: lw a2,0(sp)|add a0,a0,a2")
        assert on_stack(proved(code)) == []

    def test_only_a_free_register_keeps_a_value(self):
        code = framed("sw a1,0(sp)|li a1,5|sw a1,0(a2)|li a2,1|lw a1,0(sp)|add a0,a1,a2")
        assert on_stack(proved(code, abi=True)) == []
        crowded = framed("sw a1,0(sp)|li a1,5|sw a1,0(a2)|lw a1,0(sp)|add a1,a1,a1")
        assert on_stack(proved(crowded)) == ["sw a1,0(sp)", "lw a1,0(sp)"]

    def test_a_loop_loads_once(self):
        body = "sw a1,0(sp)|call g|mv a2,a0|addi a3,a0,64|"
        body += "1: lw a4,0(sp)|add a0,a0,a4|sw a0,0(a2)|addi a2,a2,4|bne a2,a3,1b"
        before, _, loop = proved(calling(body), abi=True).partition("1:")
        assert len([each for each in on_stack(before) if ",0(sp)" in each]) == 2
        assert on_stack(loop) in ([], ["lw ra,12(sp)"])

    def test_a_loop_keeps_its_sum_in_a_register(self):
        loop = "1: lw a4,0(sp)|lw a5,0(a2)|add a4,a4,a5|sw a4,0(sp)|addi a2,a2,4|bne a2,a3,1b"
        assert on_stack(proved(framed(f"sw a1,0(sp)|{loop}|lw a0,0(sp)"), abi=True)) == []

    def test_a_callee_may_read_and_change_any_slot(self):
        body = "sw a1,0(sp)|lw a2,0(sp)|add a0,a2,a2|call g|lw a0,0(sp)|add a0,a0,a0"
        found = on_stack(proved(calling(body), abi=True))
        assert [each for each in found if "ra" not in each] == ["sw a1,0(sp)", "lw a0,0(sp)"]

    @pytest.mark.parametrize(
        "body",
        [
            "sw a1,16(sp)|lw a1,16(sp)",  # the caller's
            "sw sp,0(a0)|sw a1,0(sp)|lw a1,0(sp)",
            "sw a1,0(sp)|sb a2,1(sp)|lw a1,0(sp)",
            "sb a1,0(sp)|lbu a1,0(sp)",
            "sw a1,0(sp)|fence|lw a1,0(sp)",
            "lui a1,%hi(__stack_chk_guard)|sw a1,0(sp)|lw a1,0(sp)",
        ],
    )
    def test_these_stay(self, body):
        code = framed(f"{body}|add a0,a1,a1")
        assert on_stack(proved(code, abi=True)) == on_stack(lines(code))

    def test_a_store_that_reaches_into_the_callers_frame_is_no_slot(self):
        code = framed("lw a1,0(a0)|sw a1,14(sp)|lh a0,16(sp)|addi a0,a0,1")
        assert on_stack(proved(code)) == on_stack(lines(code))

    def test_a_wipe_stays(self):
        code = framed("sw a1,4(sp)|sw zero,0(sp)|lw a1,0(sp)|add a0,a1,a0")
        assert sorted(on_stack(proved(code, abi=True))) == ["sw a1,4(sp)", "sw zero,0(sp)"]


class TestSaves:
    SPLIT = "sw s0,8(sp)|mv s0,a1|bgez a0,1f|call g|add a0,s0,a0|1: lw s0,8(sp)"
    CLANG = """.set noreorder|.globl main|.ent main|main: .cfi_startproc
        .frame $fp,32,$ra|.mask 0xc0030000,-4|addiu $sp,$sp,-32|.cfi_def_cfa_offset 32
        sw $ra,28($sp)|sw $fp,24($sp)|sw $s1,20($sp)|sw $s0,16($sp)
        .cfi_offset 31,-4|.cfi_offset 30,-8|.cfi_offset 17,-12|.cfi_offset 16,-16
        move $fp,$sp|.cfi_def_cfa_register 30|addiu $s1,$a0,3|addu $s0,$s1,$s1|{} $a0,1f|nop
        jal g|addiu $a0,$fp,4|addu $s0,$s0,$v0
        1: move $v0,$s0|move $sp,$fp|lw $s0,16($sp)|lw $s1,20($sp)|lw $fp,24($sp)|lw $ra,28($sp)
        nop|jr $ra|addiu $sp,$sp,32|.cfi_endproc|.end main
        .ent g|g: .frame $sp,0,$ra|.mask 0,0|jr $ra|li $v0,1|.end g"""

    def test_a_register_that_never_changes_is_not_saved(self):
        assert on_stack(proved(framed("sw s0,8(sp)|addi a0,a0,1|lw s0,8(sp)"))) == []

    @pytest.mark.parametrize(
        "unseen", ["ecall", "#APP|custom s1|#NO_APP", "#APP|call g|#NO_APP", "call scan_stack"]
    )
    def test_a_save_for_code_that_is_not_seen_stays(self, unseen):
        code = calling(f"sw s1,8(sp)|{unseen}|lw s1,8(sp)")
        assert sorted(on_stack(proved(code, abi=True))) == sorted(on_stack(lines(code)))

    def test_a_save_on_behalf_of_a_helper_stays(self):
        code = calling("sw s1,8(sp)|lw s1,0(a0)|sw s1,0(a1)|call helper|lw s1,8(sp)")
        assert "s1" not in proved(code, abi=True)
        assert "lw s1,8(sp)" in proved(f"{code}|helper:|li s1,4|ret", abi=True)

    def test_a_free_register_stands_in(self):
        code = framed("sw s0,8(sp)|lw s0,0(a0)|mul a0,s0,a1|add a0,a0,s0|lw s0,8(sp)")
        assert "s0" not in proved(code, abi=True)
        assert len(on_stack(proved(code))) == 2
        assert len(on_stack(proved(code, abi=True, reserve="s0"))) == 2

    def test_only_the_path_that_calls_saves(self):
        found = instructions(proved(calling(self.SPLIT), abi=True))
        branch = found.index("bgez a0,1f")
        assert on_stack("\n".join(found[:branch])) == []
        assert on_stack(proved(calling(self.SPLIT), abi=True).partition("1:")[2]) == []

    def test_a_frame_record_stays(self):
        code = calling("sw s0,8(sp)|addi s0,sp,16|addi a0,a0,1|lw s0,8(sp)")
        text = proved(code, abi=True)
        assert len(on_stack(text)) == 4
        assert "addi s0,sp,16" in text

    @pytest.mark.parametrize("branch", ["bgez", "bltz"])
    def test_unwind_data_follows_on_mips(self, branch):
        text = proved(self.CLANG.format(branch), MIPS, abi=True)
        assert ".frame $sp,32,$ra" in text
        assert ".mask 0x80010000,-4" in text
        slots = {each.split(",")[1].split("(")[0] for each in on_stack(text)}
        assert slots == {"28", "24"}
        found, checked = false_rules(MIPS, text)
        assert (found, checked > 5) == ({}, True)
        assert ".frame $fp" in proved(self.CLANG.format(branch), MIPS, abi=True, reserve="fp")

    @pytest.mark.parametrize("branch", ["bgez", "bltz"])
    def test_unwind_rules_follow_a_save(self, branch):
        code = f""".globl main|.type main,@function|.type g,@function|main: .cfi_startproc
            addi sp,sp,-16|.cfi_def_cfa_offset 16|sw ra,12(sp)|sw s0,8(sp)
            .cfi_offset ra,-4|.cfi_offset s0,-8|mv s0,a1|{branch} a0,2f
            1: .cfi_remember_state|lw ra,12(sp)|.cfi_restore ra|lw s0,8(sp)|.cfi_restore s0
            addi sp,sp,16|.cfi_def_cfa_offset 0|ret
            2: .cfi_restore_state|call g|add a0,s0,a0|j 1b|.cfi_endproc|g: ret"""
        text = proved(code, abi=True)
        assert on_stack(text.partition("2:")[0]) == []
        found, checked = false_rules(RV, text)
        assert (found, checked > 3) == ({}, True)


SPILL = "sw a1,0(sp)|lw a0,0(sp)"
KEPT = "sw s0,8(sp)|mv s0,a1|call g|add a0,a0,s0|lw s0,8(sp)"
CANARY = "lw a1,__stack_chk_guard"
WRONG = {
    "another register": (framed(SPILL), framed("mv a0,a2")),
    "a byte as a word": (framed("sb a1,0(sp)|lbu a0,0(sp)"), framed("mv a0,a1")),
    "past a partial store": (
        framed("sw a1,0(sp)|sb a2,1(sp)|lw a0,0(sp)"),
        framed("sw a1,0(sp)|sb a2,1(sp)|mv a0,a1"),
    ),
    "an argument": (calling(f"{SPILL}|call g"), calling("mv a0,a1|call g")),
    "across a call": (
        calling("sw s1,0(sp)|call g|lw a0,0(sp)"),
        calling("sw s1,0(sp)|call g|mv a0,s1"),
    ),
    "one path only": (
        framed("sw a1,0(sp)|beqz a0,1f|sw a2,0(sp)|1: lw a0,0(sp)"),
        framed("beqz a0,1f|1: mv a0,a1"),
    ),
    "a wipe": (framed("sw zero,0(sp)|lw a0,0(sp)"), framed("li a0,0")),
    "a canary": (framed(f"{CANARY}|{SPILL}"), framed(f"{CANARY}|mv a0,a1")),
    "a save that is needed": (calling(KEPT), calling("mv s0,a1|call g|add a0,a0,s0")),
    "a stand-in across a call": (calling(KEPT), calling("mv t0,a1|call g|add a0,a0,t0")),
    "a restore on too few paths": (
        framed("sw s0,8(sp)|li s0,1|beqz a0,1f|add a0,a0,s0|1: lw s0,8(sp)"),
        framed("sw s0,8(sp)|li s0,1|beqz a0,1f|add a0,a0,s0|lw s0,8(sp)|1:"),
    ),
    "two saves in one slot": (calling(KEPT), calling(KEPT.replace("8(sp)", "12(sp)"))),
}


@pytest.mark.parametrize("abi", [False, True])
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_change_is_not_proved(name, abi):
    assert not pysched.verify(*map(lines, WRONG[name]), target=RV, abi=abi)


def test_only_the_abi_hides_a_save_from_a_callee():
    saving = calling("sw s0,8(sp)|call g|li s0,1|add a0,a0,s0|lw s0,8(sp)")
    pair = lines(saving), lines(calling("call g|addi a0,a0,1"))
    assert pysched.verify(*pair, target=RV, abi=True)
    assert not pysched.verify(*pair, target=RV)


def test_a_mask_may_not_leave_out_a_register_that_is_written():
    before = lines(TestSaves.CLANG.format("bgez"))
    for old, new in ("0xc0030000", "0xc0020000"), (".frame $fp", ".frame $sp"):
        assert not pysched.verify(before, before.replace(old, new), target=MIPS, abi=True)


@pytest.mark.parametrize("switch", ["", "bltz a1,2f|jr a2|2:"])
def test_a_callee_may_come_back_at_a_label_with_any_registers(switch):
    """A non-local goto restores only the stack pointer, so the landing needs every save."""
    body = f"sw s1,8(sp)|sw sp,0(a0)|la t0,.Lout|sw t0,4(a0)|{switch}|beqz a1,.Lout|bgtz a1,1f|"
    body += "lw s1,0(a2)|sw s1,0(a3)|j .Lout|1: call g|.Lout: lw s1,8(sp)"
    before = calling(body)
    assert "sw s1,8(sp)" in instructions(proved(before, abi=True).partition("beqz")[0])
    wrapped = body.replace("sw s1,8(sp)|", "").replace(" lw s1,8(sp)", "")
    wrapped = wrapped.replace("lw s1,0(a2)|sw s1,0(a3)", "lw t1,0(a2)|sw t1,0(a3)")
    assert not pysched.verify(lines(before), lines(calling(wrapped)), target=RV, abi=True)


@pytest.mark.parametrize("section", [".init_array", ".init_array.00101", ".fini_array", ".ctors"])
def test_a_constructor_is_a_function_like_any_other(section):
    code = framed("sw s0,8(sp)|lw s0,0(a0)|sw s0,0(a1)|lw s0,8(sp)")
    assert on_stack(proved(f'{code}|.section {section},"aw"|.word f', abi=True)) == []


def test_a_load_from_an_overwritten_slot_is_no_restore():
    body = "sw sp,0(a0)|sw ra,12(sp)|sw a2,12(sp)|lw a1,0(a3)|addi a1,a1,1|lw ra,12(sp)"
    assert instructions(proved(framed(body)))[4].startswith("lw a1")
    swapped = "sw sp,0(a0)|sw ra,12(sp)|sw a2,12(sp)|lw ra,12(sp)|lw a1,0(a3)|addi a1,a1,1"
    assert instructions(proved(framed(swapped)))[4].startswith("lw ra")


def test_a_frame_that_is_open_at_a_jump_to_unknown_code_escapes():
    code = "f:|addi sp,sp,-16|sw a0,0(sp)|lw a5,0(a1)|jr a5"
    assert instructions(proved(code, abi=True))[1] == "sw a0,0(sp)"


def test_a_partial_load_is_no_literal():
    code = "f:|lui $8,%hi($LC0)|sw $5,0($4)|lwr $2,%lo($LC0)($8)|addiu $2,$2,1|jr $31"
    code += '|.section .rodata|.byte 1|$LC0: .ascii "abcd"'
    text = proved(code, MIPS)
    assert text.index("sw") < text.index("lwr")
